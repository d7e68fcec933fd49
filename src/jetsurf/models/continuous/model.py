"""`continuous`: an autoregressive density without bins, in one network for all classes."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from scipy.special import gammaln
from torch import Tensor

from jetsurf.jets import Jets
from jetsurf.jets.reflections import MIRRORS, is_symmetric, reflected
from jetsurf.models.continuous.angle_space import RadialStretch, fit_knots, unbound
from jetsurf.models.continuous.history import History
from jetsurf.models.continuous.next_constituent import UNIFORMS, NextConstituent
from jetsurf.models.density import Density, Sampled
from jetsurf.models.model import Batch
from jetsurf.models.multiplicities import Multiplicities
from jetsurf.models.pt_scale import median_leading_pt
from jetsurf.models.trainable import Survey, Trainable
from jetsurf.models.transformer_settings import TransformerSettings
from jetsurf.nets.hardware import batch_size
from jetsurf.nets.transformer import CausalTransformer

_SURVEYED_PAIRS = 2**22


class ContinuousSettings(TransformerSettings):
    resolution: float = Field(1e-3, ge=1e-4, le=0.1)
    mirrored: bool = False


class Continuous(Density, Trainable):
    """ln p = ln P(N | class) + Σ ln p(constituent | the harder ones, N, class) - ln N!.

    A `mirrored` model is the even mixture of that density's four mirror images, whose errors partly cancel.
    """

    kind = "continuous"
    static_shapes = True
    Settings = ContinuousSettings
    settings: ContinuousSettings
    adjustable = ("mirrored",)
    presets: ClassVar = {
        "small": {
            "layers": 3,
            "width": 64,
            "heads": 4,
            "feedforward": 160,
            "mirrored": True,
            "reflections": True,
            "average": 0.05,
            "steps": 5600,
            "epochs": 40,
            "batch": 192,
            "optimizer": "muon",
            "learning_rate": 8e-3,
            "weight_decay": 0.02,
            "validation_jets": 1000,
        },
        "paper": {
            "layers": 8,
            "mirrored": True,
            "reflections": True,
            "epochs": 20,
            "batch": 1024,
            "optimizer": "muon",
            "learning_rate": 2e-3,
            "weight_decay": 0.02,
            "warmup": 500,
        },
    }

    def __init__(self, settings: ContinuousSettings, classes: Sequence[str], statistics: dict[str, Any]) -> None:
        super().__init__(settings, classes, statistics)
        self.multiplicities = Multiplicities(statistics["multiplicities"])
        self.mirrors = MIRRORS if settings.mirrored and statistics["symmetric"] else MIRRORS[:1]
        size = settings.layers, settings.width, settings.heads, settings.feedforward, settings.dropout
        self.network = NextConstituent(
            len(classes),
            CausalTransformer(*size, "gelu"),
            RadialStretch(statistics["knots"]),
            torch.tensor(statistics["spread"]),
            statistics["leading_pt"],
            statistics["radius"],
            settings.resolution,
        )

    @classmethod
    def measure(cls, settings: ContinuousSettings, survey: Survey) -> dict[str, Any]:
        jets = survey.sample
        radii = np.hypot(jets.deta[jets.mask], unbound(torch.from_numpy(jets.dphi[jets.mask]), math.pi)[0].numpy())
        points = torch.tensor(np.stack(jets[: 1 + _SURVEYED_PAIRS // settings.cap**2].columns, axis=1))
        present, previous = points[:, 0] > 0, torch.nn.functional.pad(points[..., :-1], (1, 0))
        history = History(points, present.sum(dim=1), settings.cap, settings.resolution)
        features = history.extend(previous).features[present].double()
        return {
            "knots": fit_knots(radii),
            "spread": [features.mean(dim=0).tolist(), features.std(dim=0).clamp_min(0.05).tolist()],
            "leading_pt": median_leading_pt(jets),
            "radius": max(float(np.quantile(radii, 0.997)), 0.01),
            "multiplicities": survey.multiplicities[:, 1:].tolist(),
            "symmetric": is_symmetric(jets),
        }

    @classmethod
    def rough_size(cls, settings: ContinuousSettings, classes: int) -> int:
        return settings.layers * settings.block_size + settings.width * (5 * settings.width + 400 + 4 * classes)

    def estimate_leading_pt(self) -> float:
        return self.statistics["leading_pt"]

    def _log_prob_of_count(self, label: int | np.ndarray, count: np.ndarray) -> np.ndarray:
        return self.multiplicities.log_prob(label, count) - gammaln(count + 1)

    def encode(self, jets: Jets, rng: np.random.Generator) -> Batch:
        of_count = self._log_prob_of_count(jets.label, jets.multiplicity)
        values = {"points": np.stack(jets.columns, axis=1), "label": jets.label, "of_count": of_count}
        return {name: self.tensor(value) for name, value in values.items()}

    def loss(self, batch: Batch) -> Tensor:
        return -self.network.log_prob(batch["points"], batch["label"], self.cap).sum() - batch["of_count"].sum()

    def sample_batch(self, count: int, label: int, rng: np.random.Generator, with_log_prob: bool) -> Sampled:
        uniform = rng.random((count, self.cap, UNIFORMS + 2))  # the last two choose the mirror image and the count
        counts = self.multiplicities.draw(label, uniform[:, 0, -1])
        order, labels = np.argsort(-counts, kind="stable"), self.tensor(np.full(count, label))
        chances = torch.tensor(uniform[order, :, :UNIFORMS], device=self.device)
        drawn = self.network.sample(chances, labels, self.tensor(counts[order]), with_log_prob)
        points, log_prob = (values.cpu().numpy()[np.argsort(order)] for values in drawn)
        jets = self.jets_from(*points.swapaxes(0, 1))
        signs = self.mirrors[(uniform[:, 0, -2] * len(self.mirrors)).astype(int)]
        mirrored = self.jets_from(*reflected(jets, signs.T[..., None]).columns)
        if not with_log_prob:
            return mirrored, None
        return mirrored, self._mixed(jets, label, [torch.from_numpy(log_prob)]).numpy()

    def log_prob_batch(self, jets: Jets, label: int) -> Tensor:
        return self._mixed(jets, label, [])

    def _mixed(self, jets: Jets, label: int, known: list[Tensor]) -> Tensor:
        """ln p, given the network's sums for the first of the mirror images."""
        images, labels = list(known), self.tensor(np.full(len(jets), label))
        for signs in self.mirrors[len(known) :]:
            points = self.tensor(np.stack(reflected(jets, signs).columns, axis=1))
            images.append(self.network.log_prob(points, labels, self.cap).sum(dim=1, dtype=torch.float64).cpu())
        of_count = self._log_prob_of_count(label, jets.multiplicity)
        return torch.stack(images).logsumexp(dim=0) - math.log(len(images)) + torch.from_numpy(of_count)

    def sampling_batch(self) -> int:
        return batch_size(self.device, 2 * self.settings.layers * self.settings.width * self.cap, 2**25, copies=2)

    def scoring_batch(self) -> int:
        return batch_size(self.device, self.cap * max(self.settings.feedforward, self.settings.heads * self.cap))
