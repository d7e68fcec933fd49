"""`epic-fm`: flow matching with an EPiC network, SURF's reference."""

from collections.abc import Sequence
from typing import Any, ClassVar

from pydantic import Field
from torch import Tensor

from jetsurf.models.flows.epic import Epic
from jetsurf.models.flows.epic_divergence import divergence
from jetsurf.models.flows.flow import Flow, FlowSettings
from jetsurf.models.model import RoundingSettings
from jetsurf.nets.hardware import batch_size


class EpicSettings(FlowSettings, RoundingSettings):
    layers: int = Field(12, ge=1, le=256)
    width: int = Field(300, ge=1, le=16384)
    global_width: int = Field(32, ge=1, le=4096)


class EpicFm(Flow):
    kind = "epic-fm"
    static_shapes = True
    Settings = EpicSettings
    settings: EpicSettings
    adjustable = (*Flow.adjustable, "inference")
    presets: ClassVar = {
        "small": {
            "layers": 4,
            "width": 64,
            "global_width": 16,
            "collimation": 0.35,
            "pairing": "pt",
            "late_emphasis": 1.5,
            "steps": 14_000,
            "optimizer": "muon",
            "learning_rate": 5e-3,
            "weight_decay": 0.01,
            "validate_every": 2000,
            "validation_jets": 4000,
        },
        "paper": {
            "epochs": 1000,
            "batch": 1024,
            "learning_rate": 1e-4,
            "schedule": "plateau",
            "patience": 50,
            "validation_fraction": 0.2,
            "validation_jets": 2_000_000,  # of SURF's 10 million a class
        },
    }

    def __init__(self, settings: EpicSettings, classes: Sequence[str], statistics: dict[str, Any]) -> None:
        super().__init__(settings, classes, statistics)
        self.network = Epic(len(classes), self.cap, settings.layers, settings.width, settings.global_width)

    @classmethod
    def rough_size(cls, settings: EpicSettings, classes: int) -> int:
        return settings.layers * settings.width * (4 * settings.width + 3 * settings.global_width)

    def velocity(self, x: Tensor, t: Tensor, label: Tensor, mask: Tensor) -> Tensor:
        return self.network(x, t, label, mask)

    def divergence(self, x: Tensor, t: Tensor, label: Tensor, mask: Tensor) -> Tensor:
        return divergence(self.network, x, t, label, mask, rough=self.rounds)

    def scoring_batch(self) -> int:
        return batch_size(self.device, self.cap * self.settings.width)

    def divergence_batch(self) -> int:
        return batch_size(self.device, self.cap * self.settings.width * self.settings.global_width, 3 * 2**19)
