"""What the truths share: the number of constituents, the jet's pT and axis, and the ends of the angles."""

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from jetsurf.base import maxima
from jetsurf.jets import Jets
from jetsurf.models.density import BLOCK, Density, Sampled
from jetsurf.models.model import ModelSettings
from jetsurf.models.truths.factors import Normal

LOG_JET_PT = Normal(math.log(500), 0.1)  # of the scalar sum, in GeV
CENTROID = Normal(0, 0.005)  # weighted by pT, in Δη and in Δφ

_TYPICAL_LEADING_PT = 200
_UNSQUEEZED = 2  # larger angles are squeezed, so that they stay inside their limits
_NEAREST_TO_LIMIT = 1e-7  # as a share of the squeezed range; float32 cannot tell nearer angles from the limit
_TERMS_AT_ONCE = 2**16  # the arrays of so many stay in the processor's cache
_FEWEST_JETS_AT_ONCE = 8


class TruthSettings(ModelSettings):
    contrast: float = Field(0.5, ge=0, le=1)  # how unlike the classes are


def squeeze(x: np.ndarray, limit: float) -> np.ndarray:
    """Into ±limit: beyond a, |angle| = a + b u / (1 + u), with u = (|x| - a) / b and b = limit - a."""
    room = limit - _UNSQUEEZED
    u = np.maximum(np.abs(x) - _UNSQUEEZED, 0) / room
    return np.where(u > 0, np.sign(x) * (_UNSQUEEZED + room * u / (1 + u)), x)


def unsqueeze(angle: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
    """x, and ln dx/d(angle) = 2 ln(1 + u)."""
    room = limit - _UNSQUEEZED
    share = np.clip((np.abs(angle) - _UNSQUEEZED) / room, 0, 1 - _NEAREST_TO_LIMIT)
    u = share / (1 - share)
    return np.where(u > 0, np.sign(angle) * (_UNSQUEEZED + room * u), angle), 2 * np.log1p(u)


class Truth(Density):
    """p(jet) = P(N) p(ln pT_jet) p(centroid) p(inside | N, pT_jet), where N - 1 is binomial.

    The inside is all that a common shift of the constituents in ln pT, Δη or Δφ leaves alone. Such a shift is a shear
    of the coordinates, so its Jacobian is 1. A kind of truth defines `draw_inside`, `log_inside` and `terms`, whose
    arrays are (N, jets), of jets with the same N.

    The sampler knows the one history that it drew, and ln p sums over all. So it gathers no ln p.
    """

    CLASSES = ("qcd", "top")
    Settings: ClassVar[type[TruthSettings]]
    settings: TruthSettings
    adjustable = ("cap", "contrast")

    def between(self, low: float, high: float) -> float:
        """A number that runs geometrically from `low` to `high` as the contrast runs from 0 to 1."""
        return low * (high / low) ** self.settings.contrast

    def constituent_chance(self, jet_class: str) -> float:
        """That each of the `cap` - 1 further constituents is there."""
        raise NotImplementedError

    def draw_inside(
        self, size: int, jet_pt: np.ndarray, jet_class: str, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The constituents' pT, which sum to `jet_pt`, and their directions about any point."""
        raise NotImplementedError

    def log_inside(self, pt: np.ndarray, direction: np.ndarray, jet_class: str) -> np.ndarray:
        """ln p(inside | N, pT_jet), for at least two constituents in random order."""
        raise NotImplementedError

    def terms(self, size: int) -> int:
        """About how many numbers per jet the largest array of `log_inside` holds."""
        raise NotImplementedError

    def scoring_batch(self) -> int:
        return BLOCK

    def estimate_leading_pt(self) -> float:
        return _TYPICAL_LEADING_PT

    def sample_batch(self, count: int, label: int, rng: np.random.Generator, with_log_prob: bool) -> Sampled:
        jet_class = self.classes[label]
        sizes = 1 + rng.binomial(self.cap - 1, self.constituent_chance(jet_class), count)
        jet_pt = np.exp(LOG_JET_PT.draw(rng, count))
        pt, direction = np.zeros((self.cap, count)), np.zeros((self.cap, count), complex)
        for size in np.unique(sizes).tolist():
            same = sizes == size
            pt[:size, same], direction[:size, same] = self.draw_inside(size, jet_pt[same], jet_class, rng)
        direction += CENTROID.draw(rng, count) + 1j * CENTROID.draw(rng, count) - np.average(direction, 0, pt)
        deta, dphi = squeeze(direction.real, maxima.DELTA_ETA), squeeze(direction.imag, math.pi)
        return self.jets_from(pt.T, deta.T, dphi.T), None

    def log_prob_batch(self, jets: Jets, label: int) -> np.ndarray:
        jet_class, sizes = self.classes[label], jets.multiplicity
        pt, deta, dphi = (column.T.astype(np.float64, order="C") for column in jets.columns)
        (x, of_deta), (y, of_dphi) = unsqueeze(deta, maxima.DELTA_ETA), unsqueeze(dphi, math.pi)
        direction = x + 1j * y
        centroid = np.average(direction, 0, pt)
        log_prob = (of_deta + of_dphi).sum(axis=0) + LOG_JET_PT.log_density(np.log(pt.sum(axis=0)))
        log_prob += CENTROID.log_density(centroid.real) + CENTROID.log_density(centroid.imag)
        log_prob += log_binomial(self.cap - 1, self.constituent_chance(jet_class))[sizes - 1]
        for size in np.unique(sizes[sizes > 1]).tolist():
            same, step = np.flatnonzero(sizes == size), max(_TERMS_AT_ONCE // self.terms(size), _FEWEST_JETS_AT_ONCE)
            for start in range(0, len(same), step):
                some = same[start : start + step]
                log_prob[some] += self.log_inside(pt[:size].take(some, 1), direction[:size].take(some, 1), jet_class)
        return log_prob


def log_binomial(trials: int, chance: float) -> np.ndarray:
    """ln P(k), for k from 0 to `trials`."""
    return np.log([math.comb(trials, k) * chance**k * (1 - chance) ** (trials - k) for k in range(trials + 1)])
