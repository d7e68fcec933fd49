"""A score whose background efficiency is the same at every jet mass.

Among such taggers, the best cuts the likelihood ratio at the background's quantile for each mass. A sample fixes
those quantiles only roughly, and a cut that is too loose where the signal peaks would seem to beat that limit. So the
curve is measured against background that is weighted to the signal's mass spectrum. That changes nothing for a tagger
that is decorrelated, and charges any other for the background that it passes where the signal lies. It also makes the
error rest on the background jets at those masses, as it must.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from jetsurf.base.pairs import Pair, ScorePair, like, rows_of
from jetsurf.stats.event_weights import effective_jets, quantile, relative_weights_or_ones
from jetsurf.stats.mass_slices import fine_edges, known_masses, merged_edges, with_signal_spectrum
from jetsurf.stats.roc import Curve
from jetsurf.stats.stacking import LARGEST_LOG_RATIO

_FOLDS = 5
_LEVEL_STEP = 1.0  # between two fitted quantiles, in the logit of the efficiency
_JETS_BEYOND = 25  # at least, of a slice beyond its quantile
_CLOSEST_QUANTILES = 1e-6
_TIE_BREAKING = 1e-3
_LARGEST_SHARE_BEYOND = 0.25  # of a small background, beyond each end of its range of masses
_UNREACHED = 0.001  # the share of the signal beyond each end of its range of masses


def ranks_without_ties(scores: Pair) -> Pair:
    """Among the jets of both classes. Tied jets get a seeded random order."""
    values = np.concatenate(scores)
    ranks = np.argsort(np.lexsort([np.random.default_rng(0).random(len(values)), values])).astype(float)
    return ranks[: len(scores[0])], ranks[len(scores[0]) :]


def _with_ties_broken(scores: Pair) -> ScorePair:
    """By a seeded chance. No cut could otherwise pass the same share of tied jets at every mass."""
    rng = np.random.default_rng(0)
    signal, background = (
        side.clip(-LARGEST_LOG_RATIO, LARGEST_LOG_RATIO) + _TIE_BREAKING * rng.random(len(side)) for side in scores
    )
    return like(scores, (signal, background))


@dataclass(frozen=True)
class _Background:
    """In rising mass."""

    mass: np.ndarray
    scores: np.ndarray
    weights: np.ndarray
    edges: np.ndarray

    def moved(self, start: np.ndarray, knots: np.ndarray, level: float) -> np.ndarray:
        """From a curve along the `knots` to the quantile with the share sigmoid(level) of the background under it.

        The shift is measured in slices with enough jets beyond that quantile, so the curve keeps any finer detail.
        """
        edges = merged_edges(self.edges, self.mass, self.weights, _JETS_BEYOND / expit(-abs(level)))
        excess, ends = self.scores - np.interp(self.mass, knots, start), np.searchsorted(self.mass, edges, "right")
        slices = zip(*(np.split(x, ends) for x in (self.mass, excess, self.weights)), strict=True)
        centres, shifts = np.array([(mass[len(mass) // 2], quantile(x, expit(level), w)) for mass, x, w in slices]).T
        return np.asarray(start + np.interp(knots, centres, shifts))


@dataclass(frozen=True)
class MassQuantiles:
    """The background's quantiles of a score at each mass, as straight lines between `knots`."""

    knots: np.ndarray
    levels: np.ndarray  # the logit of the share of the background under each quantile
    quantiles: np.ndarray  # (levels, knots)

    @staticmethod
    def fit(scores: Pair) -> "MassQuantiles":
        """From the median outwards, as far as there are jets for two slices."""
        masses, weights = known_masses(scores), relative_weights_or_ones(scores)[1]
        order = np.argsort(masses[1])
        jets = _Background(masses[1][order], scores[1][order], weights[order], fine_edges(masses))
        ends = np.concatenate([jets.mass[:1], jets.edges, jets.mass[-1:]])
        knots = np.unique(np.concatenate([ends, (ends[1:] + ends[:-1]) / 2]))
        # The second pass mends what a steep trend within a slice, and the straight lines, did to the first.
        by_level = {0: jets.moved(jets.moved(np.zeros(len(knots)), knots, 0), knots, 0)}
        steps = int(np.log(max(effective_jets(weights) / (2 * _JETS_BEYOND) - 1, 1)) / _LEVEL_STEP)
        for sign in (1, -1):
            for step in range(sign, sign * (steps + 1), sign):
                inner = by_level[step - sign]
                distance = sign * (jets.moved(inner, knots, step * _LEVEL_STEP) - inner)
                by_level[step] = inner + sign * np.maximum(distance, _CLOSEST_QUANTILES)
        rising = sorted(by_level)
        return MassQuantiles(knots, _LEVEL_STEP * np.array(rising), np.array([by_level[step] for step in rising]))

    def level(self, scores: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """The level that each jet reaches at its mass. Beyond the outer quantiles, it follows the score."""
        low = np.interp(mass, self.knots, self.quantiles[0])
        reached = self.levels[0] + np.minimum(scores - low, 0)
        for each in self.quantiles[1:]:
            high = np.interp(mass, self.knots, each)
            reached += _LEVEL_STEP * np.clip((scores - low) / (high - low), 0, 1)
            low = high
        return np.asarray(reached + np.maximum(scores - low, 0))


def _shared_range(scores: Pair) -> tuple[float, float]:
    """The masses that both classes reach.

    Beyond the signal's, a log ratio falls too steeply to follow, and a cut gains nothing. Among the background's
    outermost jets, too few show where its quantiles lie, and a score could still use the mass.
    """
    (signal, background), weights = known_masses(scores), relative_weights_or_ones(scores)[1]
    beyond = min(_JETS_BEYOND / effective_jets(weights), _LARGEST_SHARE_BEYOND)
    ends = (
        np.quantile(signal, [_UNREACHED, 1 - _UNREACHED]),
        quantile(background, np.array([beyond, 1 - beyond]), weights),
    )
    return max(low for low, _ in ends), min(high for _, high in ends)


def decorrelated(scores: Pair) -> ScorePair:
    """Of about a log ratio that carries its jets' masses. Each jet is held against quantiles of other jets.

    Outside the masses that both classes reach, jets pass by a seeded chance.
    """
    scores, masses = _with_ties_broken(scores), known_masses(scores)
    rng = np.random.default_rng(1)
    levels = rng.logistic(size=len(scores[0])), rng.logistic(size=len(scores[1]))
    folds = np.arange(len(scores[0])) % _FOLDS, np.arange(len(scores[1])) % _FOLDS
    for fold in range(_FOLDS):
        others = rows_of(scores, folds[0] != fold, folds[1] != fold)
        quantiles, (low, high) = MassQuantiles.fit(others), _shared_range(others)
        for level, side, mass, own in zip(levels, scores, masses, folds, strict=True):
            rows = (own == fold) & (low <= mass) & (mass <= high)
            level[rows] = quantiles.level(side[rows], mass[rows])
    return like(scores, levels)


def decorrelated_curve(scores: Pair) -> Curve:
    return Curve(with_signal_spectrum(decorrelated(scores)))
