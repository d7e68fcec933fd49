"""`particlenet`: the tagger of the first paper."""

from collections.abc import Sequence
from typing import Any, ClassVar

from pydantic import Field
from torch import Tensor

from jetsurf.models.model import Batch, RoundingSettings
from jetsurf.models.tagger import Tagger
from jetsurf.models.taggers.particlenet_network import ParticleNet
from jetsurf.nets.hardware import batch_size


class ParticleNetSettings(RoundingSettings):
    layers: int = Field(3, ge=1, le=8)
    width: int = Field(64, ge=1, le=16384)  # of the first block; each next one is twice as wide
    neighbours: int = Field(16, ge=1, le=64)
    head_width: int = Field(256, ge=1, le=16384)
    dropout: float = Field(0.1, ge=0, lt=1)

    @property
    def widths(self) -> list[int]:
        return [self.width << layer for layer in range(self.layers)]


class ParticleNetTagger(Tagger):
    kind = "particlenet"
    Settings = ParticleNetSettings
    settings: ParticleNetSettings
    adjustable = ("inference",)
    presets: ClassVar = {
        "small": {
            "layers": 2,
            "width": 32,
            "neighbours": 7,
            "head_width": 128,
            "steps": 3000,
            "batch": 128,
            "optimizer": "muon",
            "learning_rate": 4e-3,
            "weight_decay": 0.05,
            "validate_every": 500,
            "validation_jets": 2500,
        },
        "paper": {"epochs": 20, "batch": 384, "learning_rate": 3e-3, "warmup": 1000, "weight_decay": 1e-4},
    }

    def __init__(self, settings: ParticleNetSettings, classes: Sequence[str], statistics: dict[str, Any]) -> None:
        super().__init__(settings, classes, statistics)
        self.network = ParticleNet(
            self.particle_features,
            len(classes),
            settings.widths,
            settings.neighbours,
            settings.head_width,
            settings.dropout,
        )

    @classmethod
    def rough_size(cls, settings: ParticleNetSettings, classes: int) -> int:
        return settings.widths[-1] * (5 * settings.widths[-1] + settings.head_width)

    def logits(self, batch: Batch) -> Tensor:
        return self.network(batch["angles"], batch["particle"], batch["mask"])

    def scoring_batch(self) -> int:
        return batch_size(
            self.device, self.cap * self.settings.neighbours * self.settings.widths[-1], 2**23 if self.rounds else 2**22
        )
