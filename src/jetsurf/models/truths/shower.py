"""A parton shower of 1 → 2 splittings, whose likelihood is summed over all of its histories."""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from pydantic import Field
from scipy.special import expit

from jetsurf.models.truths.factors import Normal, draw_separation, log_per_area, log_root, log_sum, square
from jetsurf.models.truths.truth import Truth, TruthSettings, log_binomial

TOP_MASS, W_MASS = 173, 80.4  # GeV
_W_CONSTITUENT_CHANCE = 0.7  # that a further constituent of a top jet comes from the W
_LARGEST_W_PART = 0.8  # of the top's squared mass, for a W that is too soft to be on its mass shell

# Angular ordering fades out at this width, as a real shower ends in hadrons. It sets the smallest angles.
RESOLUTION = 0.03
_LOG_RATIO_UNORDERED = math.log(0.6)


class ShowerSettings(TruthSettings):
    cap: int = Field(10, ge=1, le=12)


@dataclass(frozen=True)
class Radiation:
    """A splitting into daughters A and B, of which A takes the share z of the pT.

    Their numbers of constituents are uniform, logit z is normal about ln(n_A / n_B), and the log of each daughter's
    width over the opening angle is normal. That ratio is mostly well below 1, which orders the angles.
    """

    z_spread: float
    ratio: float
    ratio_spread: float

    def log_chances(self, size: int) -> np.ndarray:
        """ln P(n_A), for n_A from 1 to `size` - 1."""
        return np.full(size - 1, -math.log(size - 1))

    def draw_sizes(self, size: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(1, size)

    def logit_z(self, size_a: np.ndarray, size_b: np.ndarray) -> Normal:
        return Normal(np.log(size_a / size_b), self.z_spread)

    def log_ratios(self, width: np.ndarray, logit_z: np.ndarray) -> tuple[Normal, Normal]:
        """Of A and B. With the parent's width r, the mean passes to its unordered value as r₀² / (r² + r₀²)."""
        unordered = RESOLUTION**2 / (width**2 + RESOLUTION**2)
        both = Normal((1 - unordered) * math.log(self.ratio) + unordered * _LOG_RATIO_UNORDERED, self.ratio_spread)
        return both, both


@dataclass(frozen=True)
class TopDecay(Radiation):
    """t → W b. The W is daughter A: it takes more of the constituents and the pT, and its width gives it its mass."""

    w_spread: float

    def log_chances(self, size: int) -> np.ndarray:
        return log_binomial(size - 2, _W_CONSTITUENT_CHANCE)

    def draw_sizes(self, size: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return 1 + rng.binomial(size - 2, _W_CONSTITUENT_CHANCE)

    def logit_z(self, size_a: np.ndarray, size_b: np.ndarray) -> Normal:
        return Normal(math.log(2), self.z_spread)

    def log_ratios(self, width: np.ndarray, logit_z: np.ndarray) -> tuple[Normal, Normal]:
        """The W makes the part u = m_W² / (z m_t²) of the top's squared mass if (r_W / θ)² = (1 - z) u / (1 - u)."""
        part = np.minimum((W_MASS / TOP_MASS) ** 2 / expit(logit_z), _LARGEST_W_PART)
        of_w = Normal(log_root(expit(-logit_z) * part / (1 - part)), self.w_spread)
        return of_w, super().log_ratios(width, logit_z)[1]


class Process(NamedTuple):
    log_mass: Normal  # of the jet, in GeV
    first: Radiation
    later: Radiation  # symmetric in its daughters


class _Partons(NamedTuple):
    """A parton is the sum of the constituents that it ends in. Its mass is pT r."""

    size: np.ndarray  # how many
    pt: np.ndarray
    direction: np.ndarray  # their pT-weighted mean
    width: np.ndarray  # r, their pT-weighted rms distance from it


class _Subsets(NamedTuple):
    """Every subset of a jet's constituents as a parton, (2^N, jets). Bit i of the index stands for constituent i."""

    size: np.ndarray  # (2^N, 1)
    log_pt: np.ndarray
    direction: np.ndarray
    log_width: np.ndarray

    @classmethod
    def of(cls, pt: np.ndarray, direction: np.ndarray) -> "_Subsets":
        """Each constituent joins every subset of those before it, and r² = z r_A² + (1 - z) r_B² + z (1 - z) θ²."""
        shape = 2 ** len(pt), pt.shape[1]
        total, centre, squared_width = np.zeros(shape), np.zeros(shape, complex), np.zeros(shape)
        for i in range(len(pt)):
            without, joined = slice(2**i), slice(2**i, 2 ** (i + 1))
            total[joined] = total[without] + pt[i]
            z, rest = total[without] / total[joined], pt[i] / total[joined]
            separation = centre[without] - direction[i]
            centre[joined] = direction[i] + z * separation
            squared_width[joined] = z * (squared_width[without] + rest * square(separation))
        total[0] = 1  # the empty set, which is no parton
        return cls(_sizes(len(pt))[:, None], np.log(total), centre, log_root(squared_width))


def _sizes(constituents: int) -> np.ndarray:
    return np.bitwise_count(np.arange(2**constituents)).astype(int)


@cache
def _splits(constituents: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The subsets with `size` members, and the daughter A of each way to split them, (2^size - 2, subsets).

    In the first half of the rows, A lacks the last member. So those hold each pair {A, B} once.
    """
    parents = np.flatnonzero(_sizes(constituents) == size)
    members = np.nonzero(parents[:, None] >> np.arange(constituents) & 1)[1].reshape(-1, size)
    chosen = np.arange(1, 2**size - 1)[:, None] >> np.arange(size) & 1
    return parents, chosen @ (1 << members.T)


class Shower(Truth):
    """p(inside) = p(ln mass) T(jet) / N!, where T sums over the histories of a set S of constituents:

    T(S) = Σ P(n_A) p(logit z) p(ln r_A/θ) p(ln r_B/θ) T(A) T(B) / (2π θ²),   over ordered splits of S into A and B.

    One constituent has T = 1 and no factor for its width, which is zero. A parent's width fixes the opening angle θ
    once z and both ratios are drawn, and the map from (ln r, ln r_A/θ, ln r_B/θ) to (ln θ, ln r_A, ln r_B) has
    Jacobian 1. Each factor depends on A and B alone, so T follows for all subsets from smaller ones, in 3^N / 2 terms.
    """

    kind = "shower"
    Settings = ShowerSettings

    def constituent_chance(self, jet_class: str) -> float:
        return {"qcd": self.between(0.68, 0.62), "top": 0.7}[jet_class]

    def process(self, jet_class: str) -> Process:
        """Top jets start with a resonance. QCD jets have any mass, softer splittings and looser angular ordering."""
        if jet_class == "top":
            decay = TopDecay(self.between(0.75, 0.6), self.between(0.18, 0.12), 0.45, self.between(0.5, 0.12))
            return Process(Normal(math.log(TOP_MASS), self.between(0.25, 0.07)), decay, Radiation(1, 0.18, 0.45))
        radiation = Radiation(self.between(1, 1.5), self.between(0.19, 0.28), 0.45)
        return Process(Normal(math.log(self.between(145, 70)), 0.4), radiation, radiation)

    def terms(self, size: int) -> int:
        return max(math.comb(size, k) * 2**k for k in range(size + 1))

    def draw_inside(
        self, size: int, jet_pt: np.ndarray, jet_class: str, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """A parton waits in the row of its first constituent, and all that have more than one split at once."""
        log_mass, radiation, later = self.process(jet_class)
        partons = _Partons(*(np.zeros((size, len(jet_pt)), dtype) for dtype in (int, float, complex, float)))
        partons.size[0], partons.pt[0] = size, jet_pt
        partons.width[0] = np.exp(log_mass.draw(rng, len(jet_pt))) / jet_pt
        while (splitting := partons.size > 1).any():
            row, jet = np.nonzero(splitting)
            a, b = _draw_daughters(_Partons(*(column[row, jet] for column in partons)), radiation, rng)
            for column, of_a, of_b in zip(partons, a, b, strict=True):
                column[row, jet], column[row + a.size, jet] = of_a, of_b
            radiation = later
        return partons.pt, partons.direction

    def log_inside(self, pt: np.ndarray, direction: np.ndarray, jet_class: str) -> np.ndarray:
        (log_mass, first, later), size = self.process(jet_class), len(pt)
        subsets = _Subsets.of(pt, direction)
        log_t = np.zeros_like(subsets.log_pt)
        for members in range(2, size):
            parents, a = _splits(size, members)
            log_t[parents] = math.log(2) + _log_histories(subsets, log_t, parents, a[: len(a) // 2], later)
        of_jet = _log_histories(subsets, log_t, *_splits(size, size), first)[0]
        return log_mass.log_density(subsets.log_pt[-1] + subsets.log_width[-1]) + of_jet - math.lgamma(size + 1)


def _draw_daughters(parent: _Partons, radiation: Radiation, rng: np.random.Generator) -> tuple[_Partons, _Partons]:
    """The daughters keep the parent's pT, direction and width: r² = θ² [z (r_A/θ)² + (1 - z) (r_B/θ)² + z (1 - z)]."""
    count = len(parent.size)
    size_a = radiation.draw_sizes(parent.size, rng)
    size_b = parent.size - size_a
    logit_z = radiation.logit_z(size_a, size_b).draw(rng, count)
    z, rest = expit(logit_z), expit(-logit_z)
    of_a, of_b = radiation.log_ratios(parent.width, logit_z)
    ratio_a, ratio_b = np.exp(of_a.draw(rng, count)) * (size_a > 1), np.exp(of_b.draw(rng, count)) * (size_b > 1)
    angle = parent.width / np.sqrt(z * ratio_a**2 + rest * ratio_b**2 + z * rest)
    separation = draw_separation(rng, angle)
    return (
        _Partons(size_a, z * parent.pt, parent.direction + rest * separation, ratio_a * angle),
        _Partons(size_b, rest * parent.pt, parent.direction - z * separation, ratio_b * angle),
    )


def _log_histories(
    subsets: _Subsets, log_t: np.ndarray, parents: np.ndarray, a: np.ndarray, radiation: Radiation
) -> np.ndarray:
    """ln T of `parents` of one size, summed over their daughters `a`, (splits, parents)."""
    b = parents - a
    size_a, size_b = subsets.size[a[:, :1]], subsets.size[b[:, :1]]
    logit_z = subsets.log_pt[a] - subsets.log_pt[b]
    log_angle = log_root(square(subsets.direction[a] - subsets.direction[b]))
    of_a, of_b = radiation.log_ratios(np.exp(subsets.log_width[parents]), logit_z)
    terms = log_t[a] + log_t[b] + log_per_area(log_angle)
    terms += radiation.log_chances(subsets.size[parents[0]].item())[size_a - 1]
    terms += radiation.logit_z(size_a, size_b).log_density(logit_z)
    terms += of_a.log_density(subsets.log_width[a] - log_angle) * (size_a > 1)
    terms += of_b.log_density(subsets.log_width[b] - log_angle) * (size_b > 1)
    return log_sum(terms)
