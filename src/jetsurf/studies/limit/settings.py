"""The settings of the limit study."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from jetsurf.base import maxima
from jetsurf.base.settings import Listed
from jetsurf.models.density import Density
from jetsurf.models.tagger import Tagger
from jetsurf.studies.settings import Efficiencies, HeldOutSettings, RawSettings, Share, TestJets, TrainingJets
from jetsurf.training.settings import overlay


class LimitSettings(HeldOutSettings):
    """Numbers of jets are per class."""

    efficiencies: Efficiencies = (0.3, 0.5, 0.8)
    parts: Annotated[tuple[str, ...], Listed] | None = None
    scans: Annotated[tuple[str, ...], Listed] = ()
    data_test_jets: int = Field(ge=2, le=250_000)
    test_jets: TestJets
    seeds: int = Field(3, ge=1, le=100)
    target_seeds: int = Field(1, ge=1, le=100)
    target_jets: TrainingJets | None = None
    stretches: Annotated[tuple[Share, ...], Listed] = (0.01, 0.02, 0.05)
    tagger_jets: Annotated[list[TrainingJets], Listed, Field(min_length=1)]
    caps: Annotated[list[Annotated[int, Field(ge=1, le=maxima.CONSTITUENTS)]], Listed, Field(min_length=1)]
    surrogate: RawSettings
    target: RawSettings  # changes to the surrogate's table, unless it names another kind
    tagger: RawSettings

    def table(self, role: str) -> RawSettings:
        if role == "target" and self.target.get("kind", self.surrogate["kind"]) == self.surrogate["kind"]:
            return overlay(self.surrogate, self.target)
        return super().table(role)

    @model_validator(mode="after")
    def _roles_fit(self) -> Self:
        self.recipe("surrogate", Density), self.recipe("target", Density)
        self.recipe("tagger", Tagger), self.recipe("classifier", Tagger)
        return self

    @property
    def real_test_jets(self) -> int:
        return self.data_test_jets


_MODELS = {"surrogate": {"kind": "continuous"}, "target": {}, "tagger": {"kind": "tagger"}}
PRESETS: dict[str, RawSettings] = {
    "small": _MODELS
    | {
        "test_fraction": 0.1,
        "data_test_jets": 10_000,
        "test_jets": 5000,
        "classifier_jets": 40_000,
        "tagger_jets": [1000, 5000, 20_000],
        "caps": [16, 32, 64, 128],
        "classifier": {"kind": "tagger", "steps": 1000, "validate_every": 250, "validation_jets": 1000},
    },
    "paper": _MODELS
    | {
        "test_fraction": 0.03,
        "data_test_jets": 200_000,
        "test_jets": 200_000,
        "classifier_jets": 2_000_000,
        "tagger_jets": [10_000, 100_000, 1_000_000],
        "caps": [16, 32, 64, 128],
        "classifier": {"kind": "tagger"},
    },
}
