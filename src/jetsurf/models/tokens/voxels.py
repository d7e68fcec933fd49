"""Jets to voxel tokens and back, with the density of the smearing (equation 2 of SURF)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from jetsurf.jets import Jets
from jetsurf.jets.kinematics import PI

ANGLE_RANGE = 0.8
_PT_TAIL = 0.5
_ANGLE_TAIL = 0.2


@dataclass(frozen=True)
class Axis:
    """Even bins, flat inside, with a bin on either side that falls off exponentially for `reach`."""

    low: float
    high: float
    bins: int  # without the two outer ones
    tail: float
    reach: float = np.inf
    logarithmic: bool = False

    @property
    def width(self) -> float:
        return (self.high - self.low) / self.bins

    @cached_property
    def edges(self) -> np.ndarray:
        """In the stored unit and precision, so that a jet's bins are the same once written and read."""
        return self._stored(np.linspace(self.low, self.high, self.bins + 1))

    @property
    def _tail_mass(self) -> float:
        return -np.expm1(-self.reach / self.tail)

    def _stored(self, x: np.ndarray) -> np.ndarray:
        return (np.exp(x) if self.logarithmic else x).astype(np.float32)

    def index(self, values: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges, values, side="right")

    def log_density(self, values: np.ndarray) -> np.ndarray:
        """Of each value, given its bin."""
        x = np.log(values, dtype=np.float64) if self.logarithmic else values.astype(np.float64)
        beyond = np.maximum(self.low - x, x - self.high)
        outer = (values < self.edges[0]) | (values >= self.edges[-1])
        return np.where(outer, -beyond / self.tail - np.log(self.tail * self._tail_mass), -np.log(self.width))

    def centre(self, index: np.ndarray) -> np.ndarray:
        """That of an outer bin lies half a bin beyond its edge."""
        return self._stored(self.low + (index - 0.5) * self.width)

    def smear(self, index: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        beyond = -self.tail * np.log1p(-uniform * self._tail_mass)
        inner = self.low + (index - 1 + uniform) * self.width
        x = np.where(index == 0, self.low - beyond, np.where(index > self.bins, self.high + beyond, inner))
        bounds = np.array([-np.inf, *self.edges, np.inf], np.float32)
        return np.clip(self._stored(x), bounds[index], np.nextafter(bounds, np.float32(-np.inf))[index + 1])


class Voxels:
    """One binning of (ln pT, Δη, Δφ) for all classes. Token 0 is stop or padding; pT is the slowest index."""

    def __init__(self, log_pt_range: tuple[float, float], pt_bins: int, angle_bins: int) -> None:
        self.axes = (
            Axis(*log_pt_range, pt_bins, _PT_TAIL, logarithmic=True),
            Axis(-ANGLE_RANGE, ANGLE_RANGE, angle_bins, _ANGLE_TAIL),
            Axis(-ANGLE_RANGE, ANGLE_RANGE, angle_bins, _ANGLE_TAIL, reach=float(PI) - ANGLE_RANGE),
        )
        self.description = [*log_pt_range, pt_bins, angle_bins]
        self.shape = tuple(axis.bins + 2 for axis in self.axes)
        self.per_pt_bin = self.shape[1] * self.shape[2]
        self.count = self.shape[0] * self.per_pt_bin

    @staticmethod
    def log_pt_range(jets: Jets) -> tuple[float, float]:
        """From the 0.1% quantile to the maximum, as in both papers."""
        log_pt = np.log(jets.pt[jets.mask], dtype=np.float64)
        low = float(np.quantile(log_pt, 0.001))
        return low, max(float(log_pt.max()), low + 1)

    def tokens(self, jets: Jets) -> np.ndarray:
        indices = tuple(axis.index(values) for axis, values in zip(self.axes, jets.columns, strict=True))
        return np.where(jets.mask, 1 + np.ravel_multi_index(indices, self.shape), 0)

    def pt_bin(self, tokens: np.ndarray) -> np.ndarray:
        """-1 for padding."""
        return (tokens - 1) // self.per_pt_bin

    def centred(self, jets: Jets) -> Jets:
        """Each constituent at the centre of its voxel."""
        pt, deta, dphi = (axis.centre(axis.index(x)) for axis, x in zip(self.axes, jets.columns, strict=True))
        return jets.with_kinematics(pt * jets.mask, deta, dphi)

    def smeared(self, jets: Jets, rng: np.random.Generator) -> Jets:
        """Each constituent drawn anew within its voxel."""
        pt, deta, dphi = self.smear(self.tokens(jets), rng.random((*jets.pt.shape, 3)))
        return jets.with_kinematics(pt, deta, dphi)

    def smear(self, tokens: np.ndarray, uniform: np.ndarray) -> tuple[np.ndarray, ...]:
        """(pT, Δη, Δφ) within the voxels, from `uniform`, (jets, slots, 3), in the order of the tokens."""
        mask = tokens > 0
        indices = np.unravel_index(np.maximum(tokens - 1, 0), self.shape)
        pt, deta, dphi = (axis.smear(indices[k], uniform[..., k]) * mask for k, axis in enumerate(self.axes))
        # The pT draws are sorted, never the tokens. Equal draws are moved apart by one float32 step.
        steps = np.arange(pt.shape[1], dtype=np.int32)
        bits = np.minimum.accumulate(np.sort(pt, axis=1)[:, ::-1].view(np.int32) + steps, axis=1) - steps
        return np.where(mask, bits, 0).view(np.float32), deta, dphi

    def log_density(self, jets: Jets) -> np.ndarray:
        """ln p(jet | its tokens) = Σ ln q(x | voxel) + Σ_k ln N_k! - ln N!, with N_k in pT bin k."""
        mask = jets.mask
        rows = np.nonzero(mask)[0]
        within = sum(axis.log_density(values[mask]) for axis, values in zip(self.axes, jets.columns, strict=True))
        cells = rows * self.shape[0] + self.axes[0].index(jets.pt[mask])
        sharing = np.bincount(cells, minlength=len(jets) * self.shape[0]).reshape(len(jets), -1)
        orderings = gammaln(sharing + 1).sum(axis=1) - gammaln(jets.multiplicity + 1)
        return np.bincount(rows, within, minlength=len(jets)) + orderings
