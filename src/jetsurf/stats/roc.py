"""ROC curves, counted and weighted, with errors.

Both kinds are one sum. The threshold c is the signal's quantile, and the background efficiency is Σ w [t ≥ c]
over all jets. Counting gives w = 1/n_b to background jets and 0 to signal jets. Where s is the exact log ratio
of the densities that the jets came from, every jet gets w = 1/(n_b + n_s e^s), so that signal jets measure the
background's tail. Errors follow from each jet's influence on that sum, through the threshold too.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import betaincinv, ndtr

from jetsurf.base.errors import JetsurfError
from jetsurf.stats.estimate import BOUND_LEVEL, ONE_SIGMA, Estimate, sigmas

Pair = tuple[np.ndarray, np.ndarray]  # a value per signal jet, and per background jet

_FEW_JETS = 10
_SMALLEST_WEIGHT = 1e-150  # its square is still a float


@dataclass(frozen=True)
class Rejection(Estimate):
    """1 / background efficiency at one working point."""

    efficiency: float = math.nan  # as reached; ties can lift it above what was asked
    threshold: float = math.nan
    jets: float = 0  # the background jets that pass or, if weighted, the effective number
    lower_limit: float = 1  # one-sided, at 95%
    log_error: float = math.nan
    weighted: bool = False


def as_scores(values: Any, name: str) -> np.ndarray:
    try:
        scores = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise JetsurfError(f"the {name} scores are not numbers") from None
    if scores.ndim == 2 and scores.shape[1] == 1:
        scores = scores[:, 0]
    if scores.ndim != 1 or not len(scores):
        raise JetsurfError(f"the {name} scores must be one number per jet, but have the shape {scores.shape}")
    if np.isnan(scores).any():
        raise JetsurfError(f"{name} score {np.flatnonzero(np.isnan(scores))[0]} is NaN")
    return scores


def _variance(influence: Pair) -> float:
    """Of a sum over the jets, whose numbers per class are fixed."""
    return float(sum(len(side) * side.var() for side in influence))


class Curve:
    """The ROC curve of a score. `jetsurf.roc` makes one."""

    def __init__(self, scores: Pair, log_ratio: Pair | None = None) -> None:
        self.scores, self.log_ratio = scores, log_ratio
        self.sizes = len(scores[0]), len(scores[1])
        self._signal = np.sort(scores[0])
        self._background = np.sort(scores[1])

    @property
    def weighted(self) -> bool:
        return self.log_ratio is not None

    def counted(self) -> "Curve":
        return self._counted if self.weighted else self

    @cached_property
    def _counted(self) -> "Curve":
        return Curve(self.scores)

    @cached_property
    def _weights(self) -> Pair:
        signal, background = self.sizes
        if self.log_ratio is None:
            return np.zeros(signal), np.full(background, 1 / background)
        first, second = (np.exp(-np.logaddexp(math.log(background), math.log(signal) + s)) for s in self.log_ratio)
        return first, second

    @cached_property
    def _tail_sums(self) -> list[np.ndarray]:
        """Per class, Σw and Σw² over the k highest scores, (2, jets + 1)."""
        falling = (
            weights[np.argsort(scores)[::-1]] for weights, scores in zip(self._weights, self.scores, strict=True)
        )
        return [np.cumulative_sum(np.stack([w, w * w]), axis=1, include_initial=True) for w in falling]

    def _passing(self, threshold: float) -> tuple[int, int]:
        first, second = (len(side) - int(np.searchsorted(side, threshold)) for side in (self._signal, self._background))
        return first, second

    def _sums(self, threshold: float) -> np.ndarray:
        """Σw and Σw² above a threshold, (class, 2)."""
        passing = self._passing(threshold)
        if not self.weighted:
            return np.array([[0, 0], [passing[1] / self.sizes[1], passing[1] / self.sizes[1] ** 2]])
        return np.array([sums[:, count] for sums, count in zip(self._tail_sums, passing, strict=True)])

    def _threshold(self, efficiency: float) -> float:
        passing = min(max(math.ceil(efficiency * self.sizes[0] - 1e-9), 1), self.sizes[0])
        return float(self._signal[-passing])

    def _slope(self, efficiency: float) -> float:
        """d ln(background efficiency) / d(signal efficiency), over a window that shrinks as jets grow."""
        reach = min(efficiency, 1 - efficiency) * min(0.9, self.sizes[0] ** -0.25)
        low, high = (float(self._sums(self._threshold(efficiency + side * reach))[:, 0].sum()) for side in (-1, 1))
        floor = _SMALLEST_WEIGHT if self.weighted else 0.5 / self.sizes[1]
        return math.log(max(high, floor) / max(low, floor)) / (2 * reach) if reach else 0.0

    @cached_property
    def _heaviest_mistake(self) -> float:
        """The largest weight among the best-scoring background jets. The ratio itself makes no mistakes."""
        if self.log_ratio is None or all(map(np.array_equal, self.scores, self.log_ratio)):
            return 0.0
        return float(self._weights[1][self.scores[1] >= self._background[-_FEW_JETS:][0]].max())

    def _unseen(self, threshold: float) -> float:
        """The weight of a jet that could pass and happened not to, where few background jets pass.

        A tagger may pass background that looks nothing like signal to the ratio. Signal jets cannot measure that.
        """
        return self._heaviest_mistake if self._passing(threshold)[1] < _FEW_JETS else 0.0

    def _reliable(self, efficiency: float) -> "Curve":
        """This curve or, where its weights rest on too few jets, the counted one."""
        if not 0 < efficiency <= 1:
            raise JetsurfError(f"an efficiency lies between 0 and 1, not at {efficiency}")
        threshold = self._threshold(efficiency)
        total, squares = self._sums(threshold).sum(axis=0)
        enough = total > _SMALLEST_WEIGHT and total**2 >= _FEW_JETS * (squares + self._unseen(threshold) ** 2)
        return self if enough else self.counted()

    def rejection(self, efficiency: float, level: float = ONE_SIGMA) -> Rejection:
        """The background rejection at a signal efficiency, with a central interval of coverage `level`.

        Where no background survives, the value is a 95% lower limit, and `bound` says so. A weighted curve counts
        where its weights rest on fewer than ten jets, and `weighted` says so.
        """
        if (reliable := self._reliable(efficiency)) is not self:
            return reliable.rejection(efficiency, level)
        threshold, (signal, background) = self._threshold(efficiency), self.sizes
        sums, reached = self._sums(threshold), self._passing(threshold)[0] / signal
        passed = float(sums[:, 0].sum())
        if not passed:
            limit = -1 / math.expm1(math.log(1 - BOUND_LEVEL) / background)
            return Rejection(limit, math.nan, limit, math.inf, "lower", reached, threshold, 0, limit)

        slope = self._slope(efficiency)
        of_threshold = slope**2 * efficiency * (1 - efficiency) / signal
        of_weights = float((sums[:, 1] - sums[:, 0] ** 2 / self.sizes).sum() + self._unseen(threshold) ** 2) / passed**2
        covariance = slope * (1 - reached) * float(sums[0, 0]) / passed / signal
        log_error = math.sqrt(max(of_weights + of_threshold - 2 * covariance, 0))
        jets = passed**2 / float(sums[:, 1].sum()) if self.weighted else self._passing(threshold)[1]

        def edge(z: float) -> float:
            """The rejection z standard deviations from the estimate."""
            if self.weighted:
                return max(math.exp(min(z * log_error, 300)) / passed, 1)
            # Jeffreys' binomial interval, which is right for a few jets too, widened by the threshold's error.
            binomial = math.log(passed / betaincinv(jets + 0.5, background - jets + 0.5, ndtr(-z)))
            shift = math.hypot(max(binomial * math.copysign(1, z), 0), z * math.sqrt(of_threshold))
            return max(math.exp(math.copysign(shift, z)) / passed, 1)

        low, high, limit = edge(-sigmas(level)), edge(sigmas(level)), edge(-sigmas(2 * BOUND_LEVEL - 1))
        error = (edge(1) - edge(-1)) / 2
        return Rejection(
            max(1 / passed, 1), error, low, high, None, reached, threshold, jets, limit, log_error, self.weighted
        )

    def passing_background(self, efficiency: float) -> Pair:
        """Each jet's share of the background efficiency at a working point. They sum to 1 / rejection."""
        curve, threshold = self._reliable(efficiency), self._threshold(efficiency)
        signal, background = (w * (side >= threshold) for w, side in zip(curve._weights, self.scores, strict=True))
        return signal, background

    def _influence(self, efficiency: float) -> Pair:
        """Each jet's share of ln(background efficiency)."""
        threshold = self._threshold(efficiency)
        passed = self._sums(threshold)[:, 0].sum()
        signal, background = (side >= threshold for side in self.scores)
        moves_threshold = self._slope(efficiency) / self.sizes[0]
        return signal * (self._weights[0] / passed - moves_threshold), background * self._weights[1] / passed

    def ratio(self, other: "Curve", efficiency: float, *, paired: bool) -> Estimate | None:
        """This rejection over `other`'s. `paired` curves are of the same jets, in the same order.

        It is a limit if one of the rejections is, and None if both are.
        """
        mine, theirs = self.rejection(efficiency), other.rejection(efficiency)
        if mine.bound or theirs.bound:
            if mine.bound and theirs.bound:
                return None
            return Estimate.limit(mine.value / theirs.value, "lower" if mine.bound else "upper")
        log_error = math.hypot(mine.log_error, theirs.log_error)
        if paired:
            first, second = self._reliable(efficiency), other._reliable(efficiency)
            unseen = (first._unseen(mine.threshold) * mine.value, second._unseen(theirs.threshold) * theirs.value)
            variance = _variance(self._difference(first._influence(efficiency), second._influence(efficiency)))
            log_error = math.hypot(math.sqrt(variance), *unseen)
        return Estimate.logarithmic(mine.value / theirs.value, log_error)

    @staticmethod
    def _difference(mine: Pair, theirs: Pair) -> Pair:
        if [len(side) for side in mine] != [len(side) for side in theirs]:
            raise JetsurfError("paired curves must be of the same jets")
        return mine[0] - theirs[0], mine[1] - theirs[1]

    @cached_property
    def _placements(self) -> Pair:
        """Each jet's share of the AUC (DeLong). A tie counts half."""

        def below(ordered: np.ndarray, scores: np.ndarray, own_order: np.ndarray) -> np.ndarray:
            share = np.empty(len(scores))
            twice = np.searchsorted(ordered, own_order, "left") + np.searchsorted(ordered, own_order, "right")
            share[np.argsort(scores)] = twice / (2 * len(ordered))  # sorted look-ups are far faster
            return share

        signal = below(self._background, self.scores[0], self._signal)
        background = 1 - below(self._signal, self.scores[1], self._background)
        return signal / self.sizes[0], background / self.sizes[1]

    @property
    def auc(self) -> float:
        """Always counted: the chance that a signal jet scores above a background jet."""
        return min(float(self._placements[0].sum()), 1.0)

    @property
    def auc_error(self) -> float:
        return math.sqrt(_variance(self._placements))

    def auc_difference(self, other: "Curve") -> Estimate:
        """This AUC minus that of another score on the same jets, with the paired error."""
        return Estimate.linear(
            self.auc - other.auc, _variance(self._difference(self._placements, other._placements)) ** 0.5
        )


def roc(signal: Any, background: Any, *, exact: bool = False, log_ratio: tuple[Any, Any] | None = None) -> Curve:
    """The ROC curve of a score that is high for signal. Ties and ±inf are legal; NaN is an error.

    Args:
        exact: the scores are ln p(signal) - ln p(background) of the very densities that the jets were drawn
            from, so the weighted estimate holds. It reaches rejections far beyond the number of jets.
        log_ratio: that exact ratio for the signal and the background jets, to weight any other score with.

    >>> roc([3, 2, 1, 0], [2.5, -1, -1, -2]).rejection(0.5).value
    4.0
    """
    scores = as_scores(signal, "signal"), as_scores(background, "background")
    if log_ratio is None:
        return Curve(scores, scores if exact else None)
    ratios = as_scores(log_ratio[0], "signal"), as_scores(log_ratio[1], "background")
    if exact or [len(side) for side in ratios] != [len(side) for side in scores]:
        raise JetsurfError("log_ratio goes without exact=True, and needs one value for each score")
    return Curve(scores, ratios)
