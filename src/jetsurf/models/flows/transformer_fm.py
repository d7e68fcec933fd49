"""`transformer-fm`: the flow with a transformer in place of EPiC."""

from collections.abc import Sequence
from typing import Any, ClassVar

from torch import Tensor

from jetsurf.models.flows.epic_fm import EpicFm
from jetsurf.models.flows.flow import Flow, FlowSettings
from jetsurf.models.flows.transformer_field import TransformerField
from jetsurf.models.transformer_settings import TransformerSettings
from jetsurf.nets.hardware import batch_size
from jetsurf.nets.transformer import Block


class TransformerFmSettings(FlowSettings, TransformerSettings):
    pass


_TRAINING = {name: value for name, value in EpicFm.presets["small"].items() if name != "global_width"}


class TransformerFm(Flow):
    kind = "transformer-fm"
    static_shapes = True
    Settings = TransformerFmSettings
    settings: TransformerFmSettings
    presets: ClassVar = {
        "small": _TRAINING | {"layers": 3, "heads": 2, "feedforward": 128, "steps": 5000, "batch": 128},
        "paper": EpicFm.presets["paper"] | {"layers": 8, "width": 128, "feedforward": 512},
    }

    def __init__(self, settings: TransformerFmSettings, classes: Sequence[str], statistics: dict[str, Any]) -> None:
        super().__init__(settings, classes, statistics)
        size = settings.width, settings.heads, settings.feedforward, settings.dropout
        blocks = [Block(*size) for _ in range(settings.layers)]
        self.network = TransformerField(len(classes), self.cap, settings.width, blocks)

    @classmethod
    def rough_size(cls, settings: TransformerFmSettings, classes: int) -> int:
        return settings.layers * (settings.block_size + settings.width**2)

    def velocity(self, x: Tensor, t: Tensor, label: Tensor, mask: Tensor) -> Tensor:
        return self.network(x, t, label, mask)

    def divergence(self, x: Tensor, t: Tensor, label: Tensor, mask: Tensor) -> Tensor:
        return self.network.divergence(x, t, label, mask)

    def scoring_batch(self) -> int:
        return batch_size(self.device, self.cap * max(self.settings.feedforward, self.settings.heads * self.cap))

    def divergence_batch(self) -> int:
        return max(1, self.scoring_batch() // (2 * self.settings.layers))
