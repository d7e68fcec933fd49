"""`tagger`: our strongest per minute of training."""

from collections.abc import Sequence
from typing import Any, ClassVar

from pydantic import Field
from torch import Tensor

from jetsurf.models.model import Batch, ModelSettings
from jetsurf.models.tagger import Tagger
from jetsurf.models.taggers.crowd_network import CrowdNet
from jetsurf.models.taggers.surroundings import Surrounded
from jetsurf.nets.hardware import batch_size


class QuickTaggerSettings(ModelSettings):
    layers: int = Field(2, ge=1, le=256)
    edge_layers: int = Field(1, ge=0, le=256)
    width: int = Field(48, ge=1, le=16384)
    neighbours: int = Field(6, ge=1, le=64)
    subjets: int = Field(0, ge=0, le=64)
    invariant: bool = False


class QuickTagger(Tagger):
    kind = "tagger"
    static_shapes = thread_safe = True
    Settings = QuickTaggerSettings
    settings: QuickTaggerSettings
    presets: ClassVar = {
        "small": {
            "reflections": True,
            "steps": 6000,
            "epochs": 20,
            "batch": 192,
            "optimizer": "muon",
            "learning_rate": 4e-3,
            "weight_decay": 0.05,
            "validation_jets": 2000,
        },
        "paper": {
            "layers": 6,
            "edge_layers": 3,
            "width": 128,
            "neighbours": 10,
            "reflections": True,
            "epochs": 20,
            "batch": 1024,
            "optimizer": "muon",
            "learning_rate": 1e-3,
            "weight_decay": 0.05,
            "warmup": 500,
        },
    }

    def __init__(self, settings: QuickTaggerSettings, classes: Sequence[str], statistics: dict[str, Any]) -> None:
        super().__init__(settings, classes, statistics)
        size = settings.model_dump(exclude={"cap", "features"})
        self.network = CrowdNet((self.particle_features, self.jet_features), len(classes), **size)

    @classmethod
    def rough_size(cls, settings: QuickTaggerSettings, classes: int) -> int:
        return settings.width**2 * (16 + 12 * settings.layers + 3 * settings.edge_layers)

    def logits(self, batch: Batch) -> Tensor:
        return self.network(Surrounded.of(batch, self.settings.invariant))

    def scoring_batch(self) -> int:
        return batch_size(self.device, self.cap * max(self.cap, self.settings.neighbours * self.settings.width), 2**22)
