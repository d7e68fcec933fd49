"""Class-conditional flow matching, with the exact likelihood of the flow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from scipy.special import ndtri
from torch import Tensor

from jetsurf.base.seeds import generator
from jetsurf.jets import Jets, class_index
from jetsurf.models.density import BLOCK, Density, Sampled
from jetsurf.models.flows.flow_space import FlowSpace
from jetsurf.models.flows.ode import Solver
from jetsurf.models.model import Batch, ModelSettings
from jetsurf.models.multiplicities import Multiplicities
from jetsurf.models.pt_scale import leading_pt_from_spread
from jetsurf.models.trainable import Survey, Trainable

RESOLUTION = 1e-3  # the noise left at t = 1, in units of each coordinate's spread; it bounds the density


class FlowSettings(ModelSettings):
    collimation: float = Field(0, ge=0, le=1)
    pairing: Literal["random", "pt"] = "random"
    late_emphasis: float = Field(1, ge=1, le=4)  # above 1, more training near t = 1, where the detail is
    solver: Literal["gauss", "euler"] = "gauss"
    nodes: int = Field(16, ge=4, le=512)
    tolerance: float = Field(0.05, ge=1e-3)
    euler_steps: int = Field(300, ge=1, le=100_000)
    refinements: int = Field(0, ge=0, le=100)


@dataclass(frozen=True)
class _JetField:
    """The model's field for a batch of jets of given classes and multiplicities."""

    model: "Flow"
    label: Tensor
    mask: Tensor

    def velocity(self, x: Tensor, t: float) -> Tensor:
        return self.model.velocity(x, x.new_full((len(x),), t), self.label, self.mask)

    def divergence(self, x: Tensor, t: float) -> Tensor:
        batch = x, x.new_full((len(x),), t), self.label, self.mask
        size = self.model.divergence_batch()
        return torch.cat([self.model.divergence(*part) for part in zip(*(v.split(size) for v in batch), strict=True)])

    def rows(self, rows: Tensor) -> "_JetField":
        return replace(self, label=self.label[rows], mask=self.mask[rows])


class Flow(Density, Trainable):
    """ln p = ln P(N | class) + ln N(z) - ∫ div v dt + ln |Jacobian of the flow's coordinates|.

    Noise is at t = 0 and data at t = 1, joined by straight paths. A kind of flow defines `velocity` and `divergence`.
    """

    noun = "flow"
    settings: FlowSettings
    adjustable: ClassVar[tuple[str, ...]] = ("solver", "nodes", "tolerance", "euler_steps", "refinements")

    def __init__(self, settings: FlowSettings, classes: Sequence[str], statistics: dict[str, Any]) -> None:
        super().__init__(settings, classes, statistics)
        self.space = FlowSpace(settings.collimation, np.array(statistics["mean"]), np.array(statistics["deviation"]))
        self.multiplicities = Multiplicities(statistics["multiplicities"])
        self.solver = Solver(
            settings.solver, settings.nodes, settings.tolerance, settings.euler_steps, settings.refinements
        )

    @classmethod
    def measure(cls, settings: FlowSettings, survey: Survey) -> dict[str, Any]:
        space = FlowSpace.fit(survey.sample, settings.collimation)
        return {
            "mean": space.mean.tolist(),
            "deviation": space.deviation.tolist(),
            "multiplicities": survey.multiplicities[:, 1:].tolist(),
        }

    def estimate_leading_pt(self) -> float:
        return leading_pt_from_spread(self.space.mean[0], self.space.deviation[0])

    def velocity(self, x: Tensor, t: Tensor, label: Tensor, mask: Tensor) -> Tensor:
        raise NotImplementedError

    def divergence(self, x: Tensor, t: Tensor, label: Tensor, mask: Tensor) -> Tensor:
        raise NotImplementedError

    def sampling_batch(self) -> int:
        return BLOCK

    def divergence_batch(self) -> int:
        raise NotImplementedError

    def encode(self, jets: Jets, rng: np.random.Generator) -> Batch:
        mask = jets.mask
        noise = rng.standard_normal((*mask.shape, 3), dtype=np.float32)
        if self.settings.pairing == "pt":
            # A jet is a set, so its noise may be handed out in any order. In pT order the paths cross less.
            noise[..., 0] = np.where(mask, -np.sort(np.where(mask, -noise[..., 0], np.inf), axis=1), 0)
        spread = (rng.permutation(len(jets)) + rng.random(len(jets))) / len(jets)
        times = 1 - spread**self.settings.late_emphasis
        values = {"x": self.space.forward(jets)[0], "noise": noise, "t": times, "label": jets.label, "mask": mask}
        return {name: self.tensor(value) for name, value in values.items()}

    def loss(self, batch: Batch) -> Tensor:
        """Squared error of the velocity, per coordinate of a full jet."""
        noise, t, mask = batch["noise"], batch["t"], batch["mask"]
        target = (batch["x"] - (1 - RESOLUTION) * noise) * mask[..., None]
        velocity = self.velocity(noise + t[:, None, None] * target, t, batch["label"], mask)
        return (velocity - target).square().sum() / (3 * self.cap)

    def _field(self, label: int, mask: np.ndarray) -> _JetField:
        return _JetField(self, self.tensor(np.full(len(mask), label)), self.tensor(mask))

    def _log_prob(self, label: int, mask: np.ndarray, noise: Tensor, integral: Tensor, jacobian: np.ndarray) -> Tensor:
        count = mask.sum(axis=1)
        fixed = self.multiplicities.log_prob(label, count) - 1.5 * count * math.log(2 * math.pi) + jacobian
        squares = (noise.double().square().sum(dim=2) * self.tensor(mask)).sum(dim=1)
        return torch.from_numpy(fixed) - (squares / 2 + integral).cpu()

    def _start(self, count: int, label: int, rng: np.random.Generator) -> tuple[np.ndarray, Tensor]:
        """Which slots are filled, and the noise at t = 0."""
        uniform = rng.random((count, self.cap, 4))
        counts = self.multiplicities.draw(label, uniform[:, 0, 3])
        return np.arange(self.cap) < counts[:, None], self.tensor(ndtri(np.maximum(uniform[..., :3], 2.0**-54)))

    def round_trip_errors(self, count: int, jet_class: str, seed: int) -> np.ndarray:
        """For every coordinate and Euler step of some sampled jets, the relative error of a step forward and back."""
        label = class_index(self.classes, jet_class)
        mask, noise = self._start(count, label, generator(seed, "round trip"))
        with torch.inference_mode():
            return self.solver.round_trip_errors(self._field(label, mask), noise).cpu().numpy()[:, mask].ravel()

    def sample_batch(self, count: int, label: int, rng: np.random.Generator, with_log_prob: bool) -> Sampled:
        mask, noise = self._start(count, label, rng)
        end, integral = np.zeros(noise.shape), noise.new_zeros(len(noise), dtype=torch.float64)
        counts = mask.sum(axis=1)
        # Jets of like size go together, and so need little padding.
        for rows in np.array_split(np.argsort(counts, kind="stable"), math.ceil(len(mask) / self.scoring_batch())):
            part = rows, slice(counts[rows[-1]])
            field = self._field(label, mask[part])
            end[part] = self.solver.push(field, noise[part]).cpu().numpy()
            if with_log_prob:
                integral[rows] = self.solver.integrate(field, noise[part], backward=False)[1]
        jets = self.jets_from(*self.space.inverse(end, mask))
        if not with_log_prob:
            return jets, None
        jacobian = self.space.forward(jets)[1]
        return jets, self._log_prob(label, mask, noise, integral, jacobian).numpy()

    def log_prob_batch(self, jets: Jets, label: int) -> Tensor:
        x, jacobian = self.space.forward(jets)
        noise, integral = self.solver.integrate(self._field(label, jets.mask), self.tensor(x), backward=True)
        return self._log_prob(label, jets.mask, noise, integral, jacobian)
