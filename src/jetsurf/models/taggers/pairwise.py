"""`pairwise`: a tagger that attends to every pair of constituents, by their Lorentz invariants."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from jetsurf.models.model import Batch
from jetsurf.models.tagger import Tagger
from jetsurf.models.taggers.crowd_network import PooledNet
from jetsurf.models.taggers.pet_network import mlp
from jetsurf.models.taggers.surroundings import Surrounded
from jetsurf.models.transformer_settings import TransformerSettings
from jetsurf.nets import compiled
from jetsurf.nets.hardware import batch_size
from jetsurf.nets.kernels import Linear

_PAIR_FEATURES = 4
_ANGLE_FLOOR, _PT_FLOOR = 1e-4, 1e-3  # of ΔR², and in GeV
_NEVER = -1e4


def _pairs(jets: Surrounded) -> Tensor:
    """ln ΔR, ln kT, ln mass and ΔR of each pair, (jets, slots, 4, slots), scaled to a spread of about one."""
    log_angle = (jets.squared + _ANGLE_FLOOR).log() / 2
    log_pt = (jets.points[:, 0] * jets.jet_pt[:, None] + _PT_FLOOR).log()
    log_kt = log_angle + torch.minimum(log_pt[..., None], log_pt[:, None])
    log_mass = log_angle + (log_pt[..., None] + log_pt[:, None]) / 2
    return torch.stack([log_angle + 1.7, (log_kt + 0.5) / 1.3, log_mass / 1.3, 4 * jets.squared.sqrt() - 1], dim=2)


def _attend(qkv: Tensor, for_pairs: Tensor, pairs: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The means of the values and of the pairs' features, (jets, slots, heads, width or features)."""
    if qkv.shape[4] <= compiled.LANES and compiled.pays(qkv):
        from jetsurf.nets.compiled.attention import attend_with_pairs

        return attend_with_pairs(qkv, for_pairs, pairs, mask.sum(dim=1), causal=False)
    query, key, value = qkv.permute(2, 0, 3, 1, 4)
    scores = ((query * query.shape[3] ** -0.5) @ key.mT).add_((for_pairs @ pairs).transpose(1, 2))
    weights = scores.add_(torch.where(mask, 0, _NEVER)[:, None, None].to(scores.dtype)).softmax(dim=3).to(value.dtype)
    return (weights @ value).transpose(1, 2), weights.transpose(1, 2) @ pairs.mT


class PairBlock(nn.Module):
    """A query weighs the pairs' features as well as the keys, and gets their mean back beside that of the values."""

    def __init__(self, width: int, heads: int, feedforward: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.sizes = heads, [3 * width, _PAIR_FEATURES * heads]
        self.norm, self.project = nn.LayerNorm(width), Linear(width, sum(self.sizes))
        self.output, self.dropout = Linear(width + _PAIR_FEATURES * heads, width), nn.Dropout(dropout)
        self.mlp = nn.Sequential(nn.LayerNorm(width), mlp(width, feedforward, width))

    def forward(self, x: Tensor, pairs: Tensor, mask: Tensor) -> Tensor:
        usual, for_pairs = self.project(self.norm(x)).split(self.sizes, dim=2)
        heard = _attend(usual.unflatten(2, (3, self.heads, -1)), for_pairs.unflatten(2, (self.heads, -1)), pairs, mask)
        x = x + self.dropout(self.output(torch.cat([each.flatten(2) for each in heard], dim=2)))
        return x + self.dropout(self.mlp(x))


class PairwiseSettings(TransformerSettings):
    invariant: bool = True


class PairNet(PooledNet):
    def __init__(self, inputs: tuple[int, int], classes: int, settings: PairwiseSettings) -> None:
        super().__init__(inputs, settings.invariant, settings.width)
        size = settings.width, settings.heads, settings.feedforward, settings.dropout
        self.blocks = nn.ModuleList(PairBlock(*size) for _ in range(settings.layers))
        self.add_head(classes, settings.width)

    def forward(self, jets: Surrounded) -> Tensor:
        x = self.embedded(jets)
        pairs = _pairs(jets).to(x.dtype)
        for block in self.blocks:
            x = block(x, pairs, jets.mask)
        return self.logits(x, jets)


class PairwiseTagger(Tagger):
    kind = "pairwise"
    static_shapes = thread_safe = True
    Settings = PairwiseSettings
    settings: PairwiseSettings
    presets: ClassVar = {
        "small": {
            "layers": 2,
            "width": 48,
            "heads": 4,
            "feedforward": 96,
            "reflections": True,
            "steps": 6000,
            "epochs": 20,
            "batch": 192,
            "optimizer": "muon",
            "learning_rate": 4e-3,
            "weight_decay": 0.1,
            "validation_jets": 2000,
        },
        "paper": {
            "layers": 8,
            "width": 128,
            "feedforward": 512,
            "reflections": True,
            "epochs": 20,
            "batch": 1024,
            "optimizer": "muon",
            "learning_rate": 1e-3,
            "weight_decay": 0.05,
            "warmup": 500,
        },
    }

    def __init__(self, settings: PairwiseSettings, classes: Sequence[str], statistics: dict[str, Any]) -> None:
        super().__init__(settings, classes, statistics)
        self.network = PairNet((self.particle_features, self.jet_features), len(classes), settings)

    @classmethod
    def rough_size(cls, settings: PairwiseSettings, classes: int) -> int:
        return settings.layers * settings.block_size + 16 * settings.width**2

    def logits(self, batch: Batch) -> Tensor:
        return self.network(Surrounded.of(batch, self.settings.invariant))

    def scoring_batch(self) -> int:
        return batch_size(self.device, self.cap * max(self.cap * self.settings.heads, self.settings.feedforward), 2**21)
