"""The interface of every supervised tagger, and the features that taggers see."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from jetsurf.base.errors import JetsurfError
from jetsurf.jets import Jets, kinematics
from jetsurf.jets.classes import choose_pair
from jetsurf.models.model import Batch, ModelSettings
from jetsurf.models.per_jet import per_jet
from jetsurf.models.pt_scale import leading_pt_from_spread
from jetsurf.models.trainable import Survey, Trainable

PARTICLE_FEATURES = 7
JET_FEATURES = 6
_LOG_PT = 2  # its place among the particle features
_SURVEYED_JETS = 20_000


def raw_features(jets: Jets) -> tuple[np.ndarray, np.ndarray]:
    """Per constituent and per jet. All follow from pT, Δη and Δφ, which is all that the generators model."""
    pt, deta, dphi = jets.columns
    total = pt.sum(axis=1, keepdims=True, dtype=np.float64)
    share = (pt / total).astype(np.float32)
    log_pt, radius = np.log(np.where(jets.mask, pt, 1)), np.hypot(deta, dphi)
    log_total = np.log(total).astype(np.float32)
    particles = [deta, dphi, log_pt, log_pt - log_total, np.sqrt(share), radius, np.log(radius + 0.005)]
    mass = kinematics.mass(pt, deta, dphi)
    centroid = [np.arcsinh(100 * (share * angle).sum(axis=1, dtype=np.float64)) for angle in (deta, dphi)]
    whole = [log_total[:, 0], np.arcsinh(mass / 100), np.log(mass + 1), jets.multiplicity, *centroid]
    return np.stack(particles, axis=2), np.stack(whole, axis=1)


def _spread(values: np.ndarray) -> list[list[float]]:
    deviation = values.std(axis=0, dtype=np.float64)
    return [values.mean(axis=0, dtype=np.float64).tolist(), np.where(deviation > 1e-6, deviation, 1).tolist()]


class Tagger(Trainable):
    """A classifier, whose score estimates the log likelihood ratio. A kind of tagger defines `logits`."""

    noun = "tagger"

    def __init__(self, settings: ModelSettings, classes: Sequence[str], statistics: dict[str, Any]) -> None:
        super().__init__(settings, classes, statistics)
        if len(classes) < 2:
            raise JetsurfError(f"a tagger needs two classes or more, and the jets have only {classes[0]!r}")

    @classmethod
    def measure(cls, settings: Any, survey: Survey) -> dict[str, Any]:
        sample = survey.sample[:_SURVEYED_JETS]
        particles, whole = raw_features(sample)
        return {
            "particle_spread": _spread(particles[sample.mask]),
            "jet_spread": _spread(whole),
            "class_counts": survey.multiplicities.sum(axis=1).tolist(),
        }

    def estimate_leading_pt(self) -> float | None:
        spread = self.statistics.get("particle_spread")
        return spread and leading_pt_from_spread(*(row[_LOG_PT] for row in spread))

    def logits(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def inputs(self, jets: Jets) -> Batch:
        batch = {"mask": self.tensor(jets.mask), "angles": self.tensor(np.stack(jets.columns[1:], axis=2))}
        for name, values in zip(("particle", "jet"), raw_features(jets), strict=True):
            mean, deviation = self.tensor(np.array(self.statistics[f"{name}_spread"]))
            batch[name] = (self.tensor(values) - mean) / deviation
        return batch

    def encode(self, jets: Jets, rng: np.random.Generator) -> Batch:
        return self.inputs(jets) | {"label": self.tensor(jets.label).long()}

    def loss(self, batch: Batch) -> Tensor:
        return torch.nn.functional.cross_entropy(self.logits(batch), batch["label"], reduction="sum")

    def score(self, jets: Jets, signal: str, background: str) -> np.ndarray:
        first, second = map(self.classes.index, choose_pair(self.classes, signal, background))
        counts = self.statistics["class_counts"]

        def log_odds(batch: Jets) -> Tensor:
            with self.rounding():
                logits = self.logits(self.inputs(batch))
            return logits[:, first] - logits[:, second]

        # Without the training set's own odds, the score estimates the likelihood ratio.
        return per_jet(self, jets, log_odds, np.nan) - np.log(counts[first] / counts[second])
