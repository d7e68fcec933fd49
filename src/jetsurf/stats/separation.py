"""How well a score separates the classes, as one number, and the curve of a score that separates them better.

That number is the cross entropy L = -<ln P(true class)>, for even classes. The optimum has the lowest. Unlike a
rejection, which rests on the few background jets that pass, it is measured on all jets.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.special import entr, expit, ndtr

from jetsurf.base.pairs import Pair, each_side, like
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.event_weights import quantile, relative_weights, relative_weights_or_ones, without_negative
from jetsurf.stats.mass_slices import matching_slices
from jetsurf.stats.roc import Curve
from jetsurf.stats.stacking import LARGEST_LOG_RATIO, fit_logistic

_BEND_SCALE = 0.2  # about how far the slope of a calibration may change, before any jet says otherwise
_BEND_AT_EFFICIENCY = 0.8
_BIN_WIDTH = 0.05
_WIDEST_FEATURE = 8.0
_CUTS = 500  # at which a decorrelated curve is computed
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(21)


def _mean_of_classes(values: Pair) -> Estimate:
    first, second = map(Estimate.of_mean, values, relative_weights(values) or (None, None))
    return Estimate.linear((first.value + second.value) / 2, math.hypot(first.error, second.error) / 2)


def _losses(log_ratio: Pair) -> Pair:
    signal, background = (side.clip(-LARGEST_LOG_RATIO, LARGEST_LOG_RATIO) for side in log_ratio)
    return like(log_ratio, (np.logaddexp(0, -signal), np.logaddexp(0, background)))


def _entropy(log_ratio: np.ndarray) -> np.ndarray:
    return entr(expit(log_ratio)) + entr(expit(-log_ratio))


def cross_entropy(log_ratio: Pair) -> Estimate:
    return _mean_of_classes(_losses(log_ratio))


def excess_cross_entropy(log_ratio: Pair, better: Pair) -> Estimate:
    """Of one score over another on the same jets, with the paired error."""
    first, second = _losses(log_ratio), _losses(better)
    return _mean_of_classes(like(log_ratio, (first[0] - second[0], first[1] - second[1])))


def exact_cross_entropy(log_ratio: Pair) -> Estimate:
    """An exact ratio gives each jet's chance to be signal, so its labels need not add their noise."""
    return _mean_of_classes(each_side(_entropy, log_ratio))


@dataclass(frozen=True)
class CalibratedScore:
    """A score s as the log ratio a + b s + c softplus(s - s80) + d softplus(-s), fitted to the jets' labels.

    Signal jets then measure the background's tail, as with an exact ratio. That gives a smooth curve, also where few
    background jets pass. It rests on the fit, so it serves estimates and never a bound.
    """

    features: Pair
    weights: np.ndarray
    covariance: np.ndarray

    @staticmethod
    def fit(score: Pair) -> "CalibratedScore":
        signal, background = (side.clip(-LARGEST_LOG_RATIO, LARGEST_LOG_RATIO) for side in score)
        bend = quantile(signal, 1 - _BEND_AT_EFFICIENCY, (relative_weights(score) or (None,))[0])

        def terms(s: np.ndarray) -> np.ndarray:
            return np.stack([np.ones_like(s), s, *_BEND_SCALE * np.logaddexp(0, [s - bend, -s])], axis=1)

        features = like(score, (terms(signal), terms(background)))
        return CalibratedScore(features, *fit_logistic(features, np.array([0, 1, 0, 0])))

    @cached_property
    def log_ratio(self) -> Pair:
        return each_side(lambda side: side @ self.weights, self.features)

    @cached_property
    def _weighted(self) -> Curve:
        return Curve(self.log_ratio, self.log_ratio)

    def log_error(self, efficiency: float) -> float:
        """Of the rejection: that of a curve with exact weights, and what the fit adds."""
        weighted = self._weighted
        shares = np.concatenate(weighted.passing_background(efficiency))
        if (found := weighted.rejection(efficiency)).bound:
            return math.inf
        slopes = (shares * expit(np.concatenate(self.log_ratio))) @ np.concatenate(self.features) / shares.sum()
        return math.hypot(found.log_error, math.sqrt(slopes @ self.covariance @ slopes))


def _histograms(log_ratio: Pair, slices: Pair) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The filled bins' log ratios, and the signal's and the background's shares of each slice, (slices, bins).

    Every jet counts for both classes, by its chance to be of each.
    """
    edges = np.arange(-LARGEST_LOG_RATIO, LARGEST_LOG_RATIO + _BIN_WIDTH, _BIN_WIDTH) - _BIN_WIDTH / 2
    row, column = np.concatenate(slices), np.searchsorted(edges[1:-1], np.concatenate(log_ratio), "right")
    jets = np.zeros((row.max() + 1, len(edges) - 1))
    np.add.at(jets, (row, column), np.concatenate(relative_weights_or_ones(log_ratio)))
    jets = without_negative(jets)
    filled, odds = jets.any(axis=0), math.log(len(log_ratio[0]) / len(log_ratio[1]))
    centres = (edges[:-1] + _BIN_WIDTH / 2)[filled]
    signal, background = (np.ascontiguousarray(jets[:, filled]) * expit(sign * (centres + odds)) for sign in (1, -1))
    return centres, signal / signal.sum(axis=1, keepdims=True), background / background.sum(axis=1, keepdims=True)


class BetterScore:
    """A log ratio s, plus that of one more, independent feature: a Gaussian of width δ about ±δ²/2."""

    def __init__(self, log_ratio: Pair) -> None:
        self.log_ratio, signal, background = _histograms(
            log_ratio, each_side(lambda x: np.zeros(len(x), int), log_ratio)
        )
        self.signal, self.background = signal[0], background[0]

    def _cross_entropy(self, width: float) -> float:
        feature = width**2 / 2 + width * _NODES[:, None]
        losses = np.logaddexp(0, -self.log_ratio - feature) @ self.signal
        losses += np.logaddexp(0, self.log_ratio - feature) @ self.background
        return float(losses @ _NODE_WEIGHTS / _NODE_WEIGHTS.sum() / 2)

    def width_for(self, gain: float) -> float:
        """The δ that lowers the cross entropy by `gain`."""
        wanted = self._cross_entropy(0) - gain
        if gain <= 0 or wanted <= self._cross_entropy(_WIDEST_FEATURE):
            return 0 if gain <= 0 else _WIDEST_FEATURE
        return brentq(lambda width: self._cross_entropy(width) - wanted, 0, _WIDEST_FEATURE, xtol=1e-4)

    def rejection(self, efficiency: float, width: float) -> float:
        width = max(width, _BIN_WIDTH)  # which smooths the bins

        def passing(shares: np.ndarray, sign: int, cut: float) -> float:
            return float(shares @ ndtr((self.log_ratio + sign * width**2 / 2 - cut) / width))

        reach = LARGEST_LOG_RATIO + width * (width + 10)
        cut = brentq(lambda cut: passing(self.signal, 1, cut) - efficiency, -reach, reach)
        return 1 / passing(self.background, -1, cut)


class DecorrelatedBetterScore(BetterScore):
    """The same, cut in each slice of mass so that all have one background efficiency. The feature is alike in all."""

    def __init__(self, log_ratio: Pair) -> None:
        super().__init__(log_ratio)
        slices, self._signal_shares = matching_slices(log_ratio)
        self._by_slice, self._curve = _histograms(log_ratio, slices), cache(self._curve_for)

    def _curve_for(self, width: float) -> tuple[np.ndarray, np.ndarray]:
        """The signal efficiency at each of a range of ln(background efficiency)."""
        centres, *shares = self._by_slice
        reach = width * (width + 10)
        cuts = np.linspace(centres[-1] + reach, centres[0] - reach, _CUTS)
        signal, background = (
            side @ ndtr((centres[:, None] + sign * width**2 / 2 - cuts) / width)
            for side, sign in zip(shares, (1, -1), strict=True)
        )
        log_background = np.log(background.clip(np.finfo(float).tiny))
        along = np.linspace(-LARGEST_LOG_RATIO - width**2, 0, _CUTS)
        by_slice = [np.interp(along, *each) for each in zip(log_background, signal, strict=True)]
        return self._signal_shares @ by_slice, along

    def rejection(self, efficiency: float, width: float) -> float:
        return math.exp(-np.interp(efficiency, *self._curve(max(width, _BIN_WIDTH))))
