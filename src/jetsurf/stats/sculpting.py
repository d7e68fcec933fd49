"""How much a cut on a score changes the background's mass spectrum."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, rel_entr

from jetsurf.stats.estimate import Estimate
from jetsurf.stats.event_weights import effective_jets, quantile
from jetsurf.stats.roc import Curve

_FEWEST_BINS, _MOST_BINS = 2, 20
_JETS_PER_BIN = 10  # that pass, on average
_OUTSIDE = 0.002  # the share of the jets beyond each outer edge
_RARE_CHANCE = 0.003


@dataclass(frozen=True)
class Sculpting:
    """Shares of the background in bins of mass, which are about equal before the cut. The outer bins are open."""

    edges: np.ndarray  # in GeV
    before: np.ndarray
    after: np.ndarray
    after_error: np.ndarray
    passing_jets: float  # the effective number
    divergence: Estimate  # Jensen-Shannon's, in bits: 0 for equal spectra, and 1 for spectra without overlap
    expected: float  # its mean for a cut that does not sculpt, from statistics alone
    chance: float  # of so large a change from such a cut
    sculpts: bool  # whether that chance is under 0.3%


def jensen_shannon(first: np.ndarray, second: np.ndarray) -> float:
    """In bits. A bin whose weights add up to less than nothing counts as empty."""
    first, second = (x.clip(0) / x.clip(0).sum() for x in (first, second))
    middle = (first + second) / 2
    return max(float(rel_entr(first, middle).sum() + rel_entr(second, middle).sum()) / math.log(4), 0)


def measure_sculpting(curve: Curve, mass: np.ndarray, efficiency: float) -> Sculpting | None:
    """`mass` is that of the curve's background jets. None if no background passes, or all of it has one mass.

    Without sculpting, a bin's share after the cut differs from its share b before by a variance V, which gives
    χ² = Σ (a - c b)² / V at the best c, and a mean divergence of Σ V (1 - b) / (8 b ln 2).
    """
    weights = curve.event_weights[1] if curve.event_weights else np.ones(len(mass))
    shares = curve.passing_shares(efficiency)[1]
    passing = weights * shares
    if not (jets := effective_jets(passing)):
        return None
    bins = int(np.clip(jets // _JETS_PER_BIN, _FEWEST_BINS, _MOST_BINS))
    edges = np.unique(quantile(mass, np.linspace(0, 1, bins + 1).clip(_OUTSIDE, 1 - _OUTSIDE), weights))
    region = np.searchsorted(edges[1:-1], mass)

    def by_bin(values: np.ndarray) -> np.ndarray:
        return np.bincount(region, values, len(edges) - 1)

    if len(edges) <= _FEWEST_BINS or by_bin(weights).min() <= 0:
        return None
    before, after = by_bin(weights) / weights.sum(), by_bin(passing) / passing.sum()
    # The heavier of a bin's jets and of those that pass in it set its variance, so one heavy jet is no sculpting.
    of_all, of_passing = by_bin(weights**2), by_bin(weights**2 * shares)
    heavier = np.maximum(of_all, of_passing * by_bin(np.abs(weights)) / by_bin(np.abs(passing)).clip(1e-300))
    rate = passing.sum() / weights.sum()
    variance = heavier * rate * max(shares @ shares / shares.sum() - rate, 1 / len(mass)) / passing.sum() ** 2
    pulls, common = (after - before) / np.sqrt(variance), before / np.sqrt(variance)
    chance = float(chdtrc(len(before) - 1, max(pulls @ pulls - (pulls @ common) ** 2 / (common @ common), 0)))
    expected = float(variance @ (1 / before - 1)) / (8 * math.log(2))

    squares = by_bin(passing**2) / passing.sum() ** 2
    after_error = np.sqrt(squares * (1 - 2 * after) + after**2 * squares.sum())
    # The divergence moves with a by ½ log₂(2a / (a + b)). Where that vanishes, it scatters as a χ² does.
    filled = np.maximum(after, 0.5 / jets)
    slopes = np.log2(2 * filled / (filled + before)) / 2
    error = math.sqrt(max(squares @ (slopes - slopes @ after) ** 2, 2 * expected**2 / (len(before) - 1)))
    value = jensen_shannon(before, after)
    divergence = Estimate(value, error, max(value - error, 0), min(value + error, 1))
    return Sculpting(edges, before, after, after_error, jets, divergence, expected, chance, chance < _RARE_CHANCE)
