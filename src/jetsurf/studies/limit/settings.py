"""The parts of the limit study, and how large each is."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from jetsurf.base import maxima
from jetsurf.base.settings import Listed, check_names
from jetsurf.models.density import Density
from jetsurf.models.tagger import Tagger
from jetsurf.studies.definition import Share, TestJets, TrainingJets, TwoClassSettings
from jetsurf.training.settings import overlay

USUAL = ("bound", "optimum", "gap", "surf", "tests")
SCANS = ("power", "regions", "sizes", "caps")


class LimitSettings(TwoClassSettings):
    """Numbers of jets are per class."""

    parts: Annotated[tuple[str, ...], Listed] = USUAL
    scans: Annotated[tuple[str, ...], Listed] = ()
    test_fraction: float = Field(gt=0, lt=1)
    data_test_jets: int = Field(ge=2, le=250_000)
    test_jets: TestJets
    seeds: int = Field(3, ge=1, le=100)
    target_seeds: int = Field(1, ge=1, le=100)
    target_jets: TrainingJets | None = None
    classifier_jets: TrainingJets
    stretches: Annotated[tuple[Share, ...], Listed] = (0.01, 0.02, 0.05)
    tagger_jets: Annotated[list[TrainingJets], Listed, Field(min_length=1)]
    caps: Annotated[list[Annotated[int, Field(ge=1, le=maxima.CONSTITUENTS)]], Listed, Field(min_length=1)]
    surrogate: dict[str, Any]
    target: dict[str, Any]  # changes to the surrogate's table, unless it names another kind
    tagger: dict[str, Any]
    classifier: dict[str, Any]

    def table(self, role: str) -> dict[str, Any]:
        if role == "target" and self.target.get("kind", self.surrogate["kind"]) == self.surrogate["kind"]:
            return overlay(self.surrogate, self.target)
        return super().table(role)

    @model_validator(mode="after")
    def _roles_fit(self) -> Self:
        self.recipe("surrogate", Density), self.recipe("target", Density)
        self.recipe("tagger", Tagger), self.recipe("classifier", Tagger)
        check_names(self.parts, USUAL + SCANS, "part")
        check_names(self.scans, SCANS, "scan")
        return self

    def chosen_parts(self) -> list[str]:
        return [part for part in USUAL + SCANS if part in self.parts + self.scans]


_MODELS = {"surrogate": {"kind": "continuous"}, "target": {}, "tagger": {"kind": "tagger"}}
PRESETS: dict[str, dict[str, Any]] = {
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
