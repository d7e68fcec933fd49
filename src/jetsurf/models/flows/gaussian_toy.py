"""MLP flows for points in ten dimensions, on which the flow likelihood is checked against a closed form.

A point travels as a jet of ten constituents with fixed pT, whose Δη are its coordinates. So it goes through the
training loop, the solver and the stages that jets go through. Its ln p is that of the ten coordinates alone.
"""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, cast

import numpy as np
import torch
from pydantic import Field
from scipy.special import ndtri
from torch import Tensor, nn

from jetsurf.jets import Jets
from jetsurf.models.density import Density, Sampled
from jetsurf.models.flows.mlp_field import MlpField
from jetsurf.models.flows.ode import Solver
from jetsurf.models.model import Batch, ModelSettings
from jetsurf.models.trainable import Trainable
from jetsurf.nets.hardware import batch_size

DIMENSIONS = 10
_TRAINING: dict[str, Any] = {
    "steps": 4000,
    "batch": 4096,
    "learning_rate": 2e-3,
    "weight_decay": 0.1,
    "validate_every": 1000,
    "precision": "float32",
}


def as_columns(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return (np.tile(np.arange(DIMENSIONS, 0, -1, dtype=np.float32), (len(points), 1)), points, np.zeros_like(points))


class ToySettings(ModelSettings):
    width: int = Field(64, ge=1, le=4096)


class ToyFlow(Density, Trainable):
    """One flow per class, as in SURF's appendix."""

    kind = "toy-fm"
    Settings = ToySettings
    presets: ClassVar = {"small": _TRAINING, "paper": _TRAINING | {"steps": 20_000}}

    def __init__(self, settings: ToySettings, classes: Sequence[str], statistics: dict[str, Any]) -> None:
        super().__init__(settings, classes, statistics)
        self.networks = nn.ModuleList(MlpField(DIMENSIONS, settings.width) for _ in classes)

    @classmethod
    def rough_size(cls, settings: ToySettings, classes: int) -> int:
        return classes * settings.width**2

    def field(self, label: int) -> MlpField:
        return cast(MlpField, self.networks[label])

    def encode(self, jets: Jets, rng: np.random.Generator) -> Batch:
        noise = rng.standard_normal(jets.deta.shape, dtype=np.float32)
        values = {"x": jets.deta, "noise": noise, "t": rng.random((len(jets), 1)), "label": jets.label}
        return {name: self.tensor(value) for name, value in values.items()}

    def loss(self, batch: Batch) -> Tensor:
        errors = []
        for label in range(len(self.classes)):
            x, noise, t = (batch[name][batch["label"] == label] for name in ("x", "noise", "t"))
            errors.append((self.field(label)(noise.lerp(x, t), t) - (x - noise)).square().sum())
        return torch.stack(errors).sum() / DIMENSIONS

    def sample_batch(self, count: int, label: int, rng: np.random.Generator, with_log_prob: bool) -> Sampled:
        noise = self.tensor(ndtri(np.maximum(rng.random((count, self.cap)), 2.0**-54)))
        points, integral = Solver().integrate(self.field(label), noise, backward=False)
        return self.jets_from(*as_columns(points.cpu().numpy())), _log_prob(noise, integral).cpu().numpy()

    def log_prob_batch(self, jets: Jets, label: int) -> Tensor:
        return _log_prob(*Solver().integrate(self.field(label), self.tensor(jets.deta), backward=True))

    def scoring_batch(self) -> int:
        return batch_size(self.device, 1024)


def _log_prob(noise: Tensor, integral: Tensor) -> Tensor:
    return -(noise.double().square().sum(dim=1) + DIMENSIONS * math.log(2 * math.pi)) / 2 - integral
