"""The settings of the SURF study."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from jetsurf.base.errors import JetsurfError
from jetsurf.base.settings import Listed
from jetsurf.models.density import Density
from jetsurf.models.tagger import Tagger
from jetsurf.studies.settings import HeldOutSettings, RawSettings, Share, TestJets, TrainingJets


class SurfSettings(HeldOutSettings):
    """Numbers of jets are per class."""

    parts: Annotated[list[str], Listed, Field(min_length=1)] | None = None
    train_jets: TrainingJets
    reference_test_jets: TestJets
    target_test_jets: TestJets
    data_test_jets: int = Field(ge=2, le=250_000)
    fidelity_jets: TestJets
    smearings: int = Field(ge=1, le=1000)
    shares: Annotated[list[Share], Listed, Field(min_length=1, max_length=20)]
    share_test_jets: int = Field(ge=20, le=250_000)
    order_share: Share
    orderings: int = Field(ge=2, le=1000)
    solver_jets: TestJets
    euler_steps: Annotated[tuple[int, int], Listed] = (300, 1000)
    reference: RawSettings
    target: RawSettings
    tagger: RawSettings
    baseline_tagger: RawSettings

    @model_validator(mode="after")
    def _roles_fit(self) -> Self:
        for role in ("reference", "target"):
            self.recipe(role, Density)
        for role in ("tagger", "baseline_tagger", "classifier"):
            self.recipe(role, Tagger)
        if not 1 <= self.euler_steps[0] < self.euler_steps[1] <= 100_000:
            raise JetsurfError("euler_steps must be two rising numbers from 1 to 100,000")
        return self

    @property
    def real_test_jets(self) -> int:
        return self.data_test_jets


_SMALL: RawSettings = {
    "train_jets": 100_000,
    "reference_test_jets": 6000,
    "target_test_jets": 12_000,
    "data_test_jets": 3000,
    "classifier_jets": 30_000,
    "fidelity_jets": 400,
    "smearings": 4,
    "shares": [0.03, 0.1, 0.3, 1],
    "share_test_jets": 1500,
    "order_share": 0.3,
    "orderings": 6,
    "solver_jets": 120,
    "reference": {"kind": "epic-fm"},
    "target": {"kind": "gpt"},
    "tagger": {"kind": "pet", "steps": 7500, "learning_rate": 3e-3},
    "baseline_tagger": {"kind": "pet", "steps": 1200},
    "classifier": {"kind": "pet", "steps": 400, "validate_every": 200, "validation_jets": 1000},
}
_DEMO_TRAINING = {"validate_every": 200, "validation_jets": 500}
PRESETS: dict[str, RawSettings] = {
    "demo": _SMALL
    | {
        "parts": ["inflation"],
        "cap": 16,
        "train_jets": 20_000,
        "reference_test_jets": 2000,
        "target_test_jets": 4000,
        "data_test_jets": 800,
        "reference": {"kind": "epic-fm", "layers": 3, "width": 48, "global_width": 12, "steps": 3000} | _DEMO_TRAINING,
        "target": {"kind": "gpt", "pt_bins": 14, "angle_bins": 17, "width": 48, "feedforward": 96, "steps": 800}
        | _DEMO_TRAINING,
        "tagger": {"kind": "pet", "width": 32, "heads": 2, "feedforward": 64, "neighbours": 5, "steps": 600}
        | _DEMO_TRAINING,
    },
    "small": _SMALL,
    "paper": {
        "train_jets": 10_000_000,
        "reference_test_jets": 50_000,
        "target_test_jets": 500_000,
        "data_test_jets": 50_000,
        "test_fraction": 0.01,
        "classifier_jets": 2_000_000,
        "fidelity_jets": 5000,
        "smearings": 16,
        "shares": [0.01, 0.1, 1],
        "share_test_jets": 50_000,
        "order_share": 1,
        "orderings": 32,
        "solver_jets": 5000,
        "reference": {"kind": "epic-fm"},
        "target": {"kind": "gpt"},
        **{role: {"kind": "pet"} for role in ("tagger", "baseline_tagger", "classifier")},
    },
}
