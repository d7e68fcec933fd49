"""`pet`: the OmniLearn tagger, trained from scratch."""

from collections.abc import Sequence
from typing import Any, ClassVar

from pydantic import Field
from torch import Tensor

from jetsurf.models.model import Batch
from jetsurf.models.tagger import Tagger
from jetsurf.models.taggers.pet_network import Pet
from jetsurf.models.transformer_settings import TransformerSettings
from jetsurf.nets.hardware import batch_size


class PetSettings(TransformerSettings):
    class_layers: int = Field(2, ge=1, le=256)
    edge_width: int = Field(256, ge=1, le=16384)
    neighbours: int = Field(10, ge=1, le=64)
    layer_scale: float = Field(1e-5, gt=0)


class PetTagger(Tagger):
    kind = "pet"
    static_shapes = True
    Settings = PetSettings
    settings: PetSettings
    presets: ClassVar = {
        "small": {
            "layers": 2,
            "class_layers": 1,
            "width": 48,
            "heads": 3,
            "feedforward": 96,
            "edge_width": 32,
            "layer_scale": 0.5,
            "steps": 3500,
            "batch": 256,
            "optimizer": "muon",
            "learning_rate": 4e-3,
            "weight_decay": 0.05,
            "validate_every": 500,
            "validation_jets": 2500,
        },
        "paper": {
            "layers": 8,
            "width": 128,
            "heads": 4,
            "feedforward": 256,
            "epochs": 30,
            "batch": 512,
            "learning_rate": 5e-4,
            "weight_decay": 0.01,
            "warmup": 1000,
            "schedule": "cosine",
            "patience": 10,
        },
    }

    def __init__(self, settings: PetSettings, classes: Sequence[str], statistics: dict[str, Any]) -> None:
        super().__init__(settings, classes, statistics)
        size = settings.model_dump(exclude={"cap", "features"})
        self.network = Pet(
            features=self.particle_features, jet_features=self.jet_features, classes=len(classes), **size
        )

    @classmethod
    def rough_size(cls, settings: PetSettings, classes: int) -> int:
        blocks = settings.layers + settings.class_layers + 1
        return blocks * settings.block_size + 4 * settings.width * settings.edge_width

    def logits(self, batch: Batch) -> Tensor:
        return self.network(batch["angles"], batch["particle"], batch["jet"], batch["mask"])

    def scoring_batch(self) -> int:
        return batch_size(self.device, self.cap * self.settings.neighbours * self.settings.edge_width, 2**21)
