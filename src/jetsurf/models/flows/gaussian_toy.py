"""MLP flows for points in ten dimensions, on which the flow likelihood is checked against a closed form."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, cast

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from jetsurf.base.errors import JetsurfError
from jetsurf.jets import class_index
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


@dataclass
class Points:
    x: np.ndarray  # (points, DIMENSIONS)
    label: np.ndarray

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: np.ndarray | slice) -> "Points":
        return Points(self.x[rows], self.label[rows])


class ToySettings(ModelSettings):
    width: int = Field(64, ge=1, le=4096)


class ToyFlow(Trainable):
    """One flow per class, as in SURF's appendix."""

    kind = "toy-fm"
    revision = 2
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

    def encode(self, points: Points, rng: np.random.Generator) -> Batch:
        if not isinstance(points, Points):
            raise JetsurfError("toy-fm describes points, not jets; `jetsurf study gaussian` trains it")
        noise = rng.standard_normal(points.x.shape, dtype=np.float32)
        values = {"x": points.x, "noise": noise, "t": rng.random((len(points), 1)), "label": points.label}
        return {name: self.tensor(value) for name, value in values.items()}

    def loss(self, batch: Batch) -> Tensor:
        errors = []
        for label in range(len(self.classes)):
            x, noise, t = (batch[name][batch["label"] == label] for name in ("x", "noise", "t"))
            errors.append((self.field(label)(noise.lerp(x, t), t) - (x - noise)).square().sum())
        return torch.stack(errors).sum() / DIMENSIONS

    def sample_points(self, count: int, name: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Points of a class, and the ln p that the sampler gathered on its way."""
        noise = rng.standard_normal((count, DIMENSIONS), dtype=np.float32)
        x, integral = self._integrate(noise, name, backward=False)
        return x, _log_prob(noise, integral)

    def point_log_prob(self, x: np.ndarray, name: str) -> np.ndarray:
        return _log_prob(*self._integrate(x, name, backward=True))

    @torch.inference_mode()
    def _integrate(self, x: np.ndarray, name: str, backward: bool) -> tuple[np.ndarray, np.ndarray]:
        field, batches = (
            self.field(class_index(self.classes, name)),
            self.tensor(x).split(batch_size(self.device, 1024)),
        )
        ends, integrals = zip(*(Solver().integrate(field, batch, backward=backward) for batch in batches), strict=True)
        return torch.cat(ends).cpu().numpy(), torch.cat(integrals).cpu().numpy()


def _log_prob(noise: np.ndarray, integral: np.ndarray) -> np.ndarray:
    """ln p = ln N(z) - ∫ div v dt."""
    return -(np.square(noise, dtype=np.float64).sum(axis=1) + DIMENSIONS * math.log(2 * math.pi)) / 2 - integral
