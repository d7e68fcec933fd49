"""The unbounded, standardised coordinates in which a flow lives."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from jetsurf.jets import Jets

_EDGE = 1 - 1e-7
_SURVEYED_JETS = 50_000


@dataclass(frozen=True)
class FlowSpace:
    """(ln pT, Δη, Δφ) → ((ln pT, Δη pT^c, π atanh(Δφ/π) pT^c) - mean) / deviation.

    The atanh is the identity within a jet's radius to 2%, and keeps every sampled Δφ inside ±π.
    With `collimation` c > 0, hard constituents, which lie close to the axis, are spread out like soft ones.
    """

    collimation: float
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def fit(cls, jets: Jets, collimation: float) -> Self:
        jets = jets[:_SURVEYED_JETS]
        values = cls(collimation, np.zeros(3), np.ones(3)).forward(jets)[0][jets.mask]
        return cls(collimation, values.mean(axis=0), np.maximum(values.std(axis=0), 1e-3))

    def forward(self, jets: Jets) -> tuple[np.ndarray, np.ndarray]:
        """The coordinates, (jets, slots, 3), and ln |Jacobian| per jet."""
        mask = jets.mask
        log_pt = np.log(np.where(mask, jets.pt, 1), dtype=np.float64)
        turn = np.clip(jets.dphi.astype(np.float64) / np.pi, -_EDGE, _EDGE)
        stretch = np.exp(self.collimation * log_pt)
        x = np.stack([log_pt, jets.deta * stretch, np.pi * np.arctanh(turn) * stretch])
        x = (x - self.mean[:, None, None]) / self.deviation[:, None, None] * mask
        jacobian = 2 * self.collimation * log_pt - np.log1p(-(turn**2)) - np.log(self.deviation).sum()
        return np.ascontiguousarray(np.moveaxis(x, 0, 2)), (jacobian * mask).sum(axis=1)

    def inverse(self, x: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(pT, Δη, Δφ)."""
        log_pt, eta, phi = np.moveaxis(x * self.deviation + self.mean, 2, 0)
        shrink = np.exp(-self.collimation * log_pt)
        return np.exp(log_pt) * mask, eta * shrink, np.pi * np.tanh(phi * shrink / np.pi)
