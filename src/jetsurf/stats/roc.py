"""ROC curves, counted and ratio-weighted, with errors.

Both kinds are one sum. The threshold c is the signal's quantile, and the background efficiency is Σ w p over all jets.
A jet's share p is 1 above c, 0 below, and at c whatever gives the signal efficiency asked for: across tied scores, the
curve is a straight line. Counting gives w = 1/n_b to background jets and 0 to signal jets. Where s is the exact log
ratio of the densities that the jets came from, every jet gets the ratio weight w = 1/(n_b + n_s e^s), so that signal
jets measure the background's tail. Errors follow from each jet's influence on that sum, through the threshold too.
Event weights, scaled to a mean of 1 in each class, multiply every jet's part in the quantile and in the sum.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from scipy.special import expit, logit, ndtr

from jetsurf.base.drawing import draw_curve, given_or_current, label_roc
from jetsurf.base.errors import JetsurfError
from jetsurf.base.pairs import Pair as Pair
from jetsurf.base.pairs import each_side
from jetsurf.stats.counting import Counted, Passing, counted_class, running_sums
from jetsurf.stats.estimate import BOUND_LEVEL, ONE_SIGMA, Band, Estimate, sigmas
from jetsurf.stats.event_weights import relative_weights, same_weights

if TYPE_CHECKING:
    from matplotlib.axes import Axes

EFFICIENCIES = np.arange(10, 100) / 100  # along which a curve is stored and drawn
_FEW_JETS = 10
_SMALLEST_WEIGHT = 1e-150  # its square is still a float


@dataclass(frozen=True, repr=False)
class Rejection(Estimate):
    """1 / background efficiency at one working point, as `Curve.rejection` gives it.

    Attributes:
        value, low, high, error: the rejection, its interval, and half the width of its 68% interval.
        bound: "lower" where no background jet passes, or the event weights of those that do add up to next to nothing.
            `value` is then a 95% lower limit.
        efficiency: the signal efficiency that is reached. Without ties, it is rounded up to a whole signal jet.
        threshold: the cut on the score.
        jets: the background jets that pass, tied ones by their share. With any weights, the effective number.
        lower_limit: the one-sided lower limit, at 95% confidence.
        weighted: whether it rests on ratio weights, and not on counting.
    """

    efficiency: float = math.nan
    threshold: float = math.nan
    jets: float = 0
    lower_limit: float = 1
    log_error: float = math.nan
    weighted: bool = False

    def __repr__(self) -> str:
        return f"<rejection {self} at efficiency {self.efficiency:.3g}>"


@dataclass(frozen=True)
class _Cut:
    """Jets above the threshold pass, and the same share of each jet at it."""

    threshold: float
    signal: Passing
    background: Passing

    def shares(self, scores: np.ndarray) -> np.ndarray:
        return np.where(scores == self.threshold, self.signal.share, scores > self.threshold)


def as_scores(values: Any, name: str, noun: str = "score") -> np.ndarray:
    try:
        scores = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise JetsurfError(f"the {name} {noun}s are not numbers") from None
    if scores.ndim == 2 and scores.shape[1] == 1:
        scores = scores[:, 0]
    if scores.ndim != 1 or not len(scores):
        raise JetsurfError(f"the {name} {noun}s must be one number per jet, but have the shape {scores.shape}")
    if np.isnan(scores).any():
        raise JetsurfError(f"{name} {noun} {np.flatnonzero(np.isnan(scores))[0]} is NaN")
    return scores


class Curve:
    """The ROC curve of a score: its background rejection at every signal efficiency. `jetsurf.roc` makes one.

    Attributes:
        sizes: the numbers of signal and of background jets.
        event_weights: those of the signal and the background, each with a mean of 1. None where jets count equally.
        effective_sizes: (Σw)² / Σw² of each class's event weights.
    """

    def __init__(self, scores: Pair, log_ratio: Pair | None = None) -> None:
        self.scores, self.log_ratio, self.event_weights = scores, log_ratio, relative_weights(scores)
        self.sizes = len(scores[0]), len(scores[1])
        self._signal, self._background = map(counted_class, scores, self.event_weights or (None, None))
        self.effective_sizes = self._signal.effective_size, self._background.effective_size

    def __repr__(self) -> str:
        jets = f"{self.sizes[0]:,} signal and {self.sizes[1]:,} background jets"
        method = ("ratio-weighted" if self.weighted else "counted") + " with event weights" * bool(self.event_weights)
        return f"<curve of {jets}, {method}: AUC {self.auc_estimate()}, R50 {self.rejection(0.5)}>"

    def table(self, efficiencies: Sequence[float] = (0.3, 0.5, 0.8)) -> list[dict[str, Any]]:
        """Rows for `pandas.DataFrame`: the rejection at each efficiency, with the fields of `Rejection`."""
        fields = "low", "high", "bound", "lower_limit", "threshold", "jets", "weighted"
        return [
            {"efficiency": efficiency, "rejection": found.value} | {name: getattr(found, name) for name in fields}
            for efficiency, found in zip(efficiencies, self.rejection(efficiencies), strict=True)
        ]

    def plot(self, ax: "Axes | None" = None, **look: Any) -> "Axes":
        """Draw the rejection with its 68% band on a matplotlib `Axes`, by default the current one, and return it.

        The curve ends where no background jet passes. `look` goes to `Axes.plot`, as in `label="mine"`.
        """
        ax, band = given_or_current(ax), Band.of(self.rejection(EFFICIENCIES))
        draw_curve(ax, EFFICIENCIES, band.value, band.low, band.high, **look)
        label_roc(ax)
        return ax

    @property
    def weighted(self) -> bool:
        """Whether the jets have ratio weights."""
        return self.log_ratio is not None

    def counted(self) -> "Curve":
        """The same curve without ratio weights."""
        return self._counted if self.weighted else self

    @cached_property
    def _counted(self) -> "Curve":
        return Curve(self.scores)

    def _times_event_weights(self, signal: np.ndarray, background: np.ndarray) -> Pair:
        if self.event_weights is None:
            return signal, background
        return signal * self.event_weights[0], background * self.event_weights[1]

    def _variance(self, influence: Pair) -> float:
        """Of a sum over the jets, each with its event weight in it, where each class's total weight is fixed."""
        if self.event_weights is None:
            return float(sum(len(side) * side.var() for side in influence))
        return float(sum(np.square(x - u * x.mean()).sum() for x, u in zip(influence, self.event_weights, strict=True)))

    @cached_property
    def _background_weights(self) -> Pair:
        """What each jet adds to the background efficiency if it passes."""
        signal, background = self.sizes
        if self.log_ratio is None:
            return self._times_event_weights(np.zeros(signal), np.full(background, 1 / background))
        first, second = (np.exp(-np.logaddexp(math.log(background), math.log(signal) + s)) for s in self.log_ratio)
        return self._times_event_weights(first, second)

    @cached_property
    def _tail_sums(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Per class, Σw and Σw² over the k highest scores."""
        falling = (w[np.argsort(scores)[::-1]] for w, scores in zip(self._background_weights, self.scores, strict=True))
        return [(running_sums(w), running_sums(w * w)) for w in falling]

    def _cut(self, efficiency: float) -> _Cut:
        wanted = efficiency * self.sizes[0]
        threshold = self._signal.threshold(wanted)
        signal, background = (side.passing(threshold) for side in (self._signal, self._background))
        least, most = self._signal.total(replace(signal, share=0)), self._signal.total(signal)
        is_tie = signal.tied + background.tied > 1 and most > least
        share = min((wanted - least) / (most - least), 1) if is_tie else 1
        return _Cut(threshold, replace(signal, share=share), replace(background, share=share))

    def _sums(self, cut: _Cut, weight_power: int = 1, share_power: int = 1) -> np.ndarray:
        """Σ w^weight_power p^share_power, for signal and background jets."""
        if not (self.weighted or self.event_weights):
            return np.array([0, cut.background.count(share_power) / self.sizes[1] ** weight_power])
        sides = zip((cut.signal, cut.background), self._tail_sums, strict=True)
        return np.array([passing.of(sums[weight_power - 1], share_power) for passing, sums in sides])

    def _efficiency_error(self, efficiency: float) -> float:
        return math.sqrt(efficiency * (1 - efficiency) / self.effective_sizes[0])

    def _slope(self, efficiency: float) -> float:
        """d ln(background efficiency) / d(signal efficiency), over a window that shrinks as jets grow."""
        reach = min(efficiency, 1 - efficiency) * min(0.9, self.effective_sizes[0] ** -0.25)
        if self._cut(efficiency).signal.tied > max(reach * self.sizes[0], _FEW_JETS):
            # So wide a tie measures its own slope, and the next tie's matters only within the efficiency's error.
            reach = min(reach, self._efficiency_error(efficiency))
        low, high = (float(self._sums(self._cut(efficiency + side * reach)).sum()) for side in (-1, 1))
        floor = _SMALLEST_WEIGHT if self.weighted else 0.5 / self.sizes[1]
        return math.log(max(high, low, floor) / max(low, floor)) / (2 * reach) if reach else 0.0

    @cached_property
    def _heaviest_mistake(self) -> float:
        """The largest weight among the best-scoring background jets. The ratio itself makes no mistakes."""
        if self.log_ratio is None or all(map(np.array_equal, self.scores, self.log_ratio)):
            return 0.0
        return float(self._background_weights[1][self.scores[1] >= self._background.rising[-_FEW_JETS:][0]].max())

    def _unseen(self, cut: _Cut) -> float:
        """The weight of a jet that could pass and happened not to, where few background jets pass.

        A tagger may pass background that looks nothing like signal to the ratio. Signal jets cannot measure that.
        """
        return self._heaviest_mistake if cut.background.above + cut.background.tied < _FEW_JETS else 0.0

    def _unseen_heavy(self, cut: _Cut) -> float:
        """Likewise for a counted curve with event weights, as an error of ln(rejection)."""
        return 0.0 if self.weighted else self._background.unseen_log_error(cut.background)

    def _reliable(self, efficiency: float) -> "Curve":
        """This curve or, where its ratio weights rest on too few jets, the counted one."""
        if not 0 < efficiency <= 1:
            raise JetsurfError(f"an efficiency lies between 0 and 1, not at {efficiency}")
        cut = self._cut(efficiency)
        total, squares = self._sums(cut).sum(), self._sums(cut, 2, 2).sum()
        enough = total > _SMALLEST_WEIGHT and total**2 >= _FEW_JETS * (squares + self._unseen(cut) ** 2)
        return self if enough else self.counted()

    @overload
    def rejection(self, efficiency: float, level: float = ...) -> Rejection: ...

    @overload
    def rejection(self, efficiency: Iterable[float], level: float = ...) -> list[Rejection]: ...

    def rejection(self, efficiency: Any, level: float = ONE_SIGMA) -> Rejection | list[Rejection]:
        """The background rejection at a signal efficiency, with a central interval of coverage `level`.

        A list of efficiencies gives a list. Where no background survives, the value is a 95% lower limit, and `bound`
        says so. A ratio-weighted curve counts where its weights rest on fewer than ten jets, and `weighted` says so.
        """
        if np.iterable(efficiency):
            return [self.rejection(float(each), level) for each in efficiency]
        if (reliable := self._reliable(efficiency)) is not self:
            return reliable.rejection(efficiency, level)
        cut = self._cut(efficiency)
        passed, reached = float(self._sums(cut).sum()), self._signal.total(cut.signal) / self.sizes[0]
        jets = self._background.effective(cut.background)
        if not self._is_measured(cut):
            limit = self.lower_limit(efficiency)
            return Rejection(limit, math.nan, limit, math.inf, "lower", reached, cut.threshold, jets, limit)
        if self.weighted:
            jets = passed**2 / float(self._sums(cut, 2, 2).sum())
        errors = self._log_errors(efficiency)
        low, high, below, above = (self._edge(cut, errors, z) for z in (-sigmas(level), sigmas(level), -1, 1))
        limit = self._edge(cut, errors, -sigmas(2 * BOUND_LEVEL - 1), cautious=True)
        value, error = max(1 / passed, 1), (above - below) / 2
        return Rejection(value, error, low, high, None, reached, cut.threshold, jets, limit, errors[0], self.weighted)

    def lower_limit(self, efficiency: float, risk: float = 1 - BOUND_LEVEL) -> float:
        """The rejection that the true one lies under with no more than the chance `risk`.

        With event weights, it allows for a heavy background jet that could have passed, and happened not to.
        """
        if (reliable := self._reliable(efficiency)) is not self:
            return reliable.lower_limit(efficiency, risk)
        cut = self._cut(efficiency)
        if self._is_measured(cut):
            return self._edge(cut, self._log_errors(efficiency), -sigmas(1 - 2 * risk), cautious=True)
        limit = self._background.rejection_without_jets(risk)
        if self._sums(cut, 2).any():
            return min(limit, 1 / self._background.efficiency(cut.background, 1 - risk, cautious=True))
        return limit

    def _is_measured(self, cut: _Cut) -> bool:
        return bool(self._sums(cut).sum() > 0) and (self.weighted or self._background.fixes_efficiency(cut.background))

    def _log_errors(self, efficiency: float) -> tuple[float, float]:
        """Of ln Σ w p: the whole error, and the threshold's part."""
        if self.event_weights:
            shifts = self.threshold_shifts(efficiency)
            of_jets = math.sqrt(self._variance(self._influence(efficiency)))
            return math.hypot(of_jets, self._unseen_heavy(self._cut(efficiency))), math.sqrt(shifts @ shifts)
        # The variance has a part from the threshold, one from the sum at a fixed cut, and their covariance.
        cut, slope, signal = self._cut(efficiency), self._slope(efficiency), self.sizes[0]
        sums, share = self._sums(cut), cut.signal.share
        passed, reached = float(sums.sum()), cut.signal.count() / signal
        share_variance = efficiency * (1 - efficiency) - share * (1 - share) * cut.signal.tied / signal
        of_threshold = slope**2 * max(share_variance, 0) / signal
        of_sum = float((self._sums(cut, 2, 2) - sums**2 / self.sizes).sum() + self._unseen(cut) ** 2) / passed**2
        covariance = slope * float(self._sums(cut, 1, 2)[0] - reached * sums[0]) / passed / signal
        return math.sqrt(max(of_sum + of_threshold - 2 * covariance, 0)), math.sqrt(of_threshold)

    def _edge(self, cut: _Cut, log_errors: tuple[float, float], z: float, *, cautious: bool = False) -> float:
        """The rejection z standard deviations from the estimate."""
        passed, (log_error, of_threshold) = float(self._sums(cut).sum()), log_errors
        if self.weighted:
            return max(math.exp(min(z * log_error, 300)) / passed, 1)
        # Jeffreys' binomial interval, which is right for a few jets too, widened by the threshold's error.
        if not (quantile := self._background.efficiency(cut.background, ndtr(-z), cautious=cautious)):
            return math.inf
        shift = math.hypot(max(math.log(passed / quantile) * math.copysign(1, z), 0), z * of_threshold)
        return max(math.exp(math.copysign(shift, z)) / passed, 1)

    def passing_shares(self, efficiency: float) -> Pair:
        """The share of each jet that passes at a working point: 1 above the threshold, and 0 below it."""
        return each_side(self._cut(efficiency).shares, self.scores)

    def passing_background(self, efficiency: float) -> Pair:
        """Each jet's share of the background efficiency at a working point. They sum to 1 / rejection."""
        weights, shares = self._reliable(efficiency)._background_weights, self.passing_shares(efficiency)
        return weights[0] * shares[0], weights[1] * shares[1]

    def threshold_shifts(self, efficiency: float) -> np.ndarray:
        """What each signal jet adds to ln(background efficiency) by moving the threshold."""
        passes, weights = self._cut(efficiency).shares(self.scores[0]), self.event_weights and self.event_weights[0]
        shifts = self._slope(efficiency) * (np.average(passes, weights=weights) - passes) / len(passes)
        return np.asarray(shifts if weights is None else shifts * weights)

    def _influence(self, efficiency: float) -> Pair:
        """Each jet's share of ln(background efficiency)."""
        cut, weights = self._cut(efficiency), self._background_weights
        passed = self._sums(cut).sum()
        signal, background = map(cut.shares, self.scores)
        moves_threshold = self._slope(efficiency) / self.sizes[0] * (self.event_weights or (1,))[0]
        return signal * (weights[0] / passed - moves_threshold), background * weights[1] / passed

    def ratio(self, other: "Curve", efficiency: float, *, paired: bool, level: float = ONE_SIGMA) -> Estimate | None:
        """This curve's rejection over that of `other`, as an `Estimate`.

        Say `paired=True` if both are of the same jets in the same order, which makes the error smaller. If no
        background passes on one curve, the ratio is a bound, and if none passes on either, it is None.
        """
        if paired:
            self._check_same_jets(other)
        mine, theirs = self.rejection(efficiency), other.rejection(efficiency)
        if mine.bound or theirs.bound:
            if mine.bound and theirs.bound:
                return None
            # The other rejection counts at its unfavourable end.
            if mine.bound:
                return Estimate.limit(mine.value / theirs.high, "lower")
            return Estimate.limit(mine.high / theirs.value, "upper")
        log_error = math.hypot(mine.log_error, theirs.log_error)
        if paired:
            first, second = self._reliable(efficiency), other._reliable(efficiency)
            cuts = [(c, c._cut(efficiency), r.value) for c, r in ((first, mine), (second, theirs))]
            unseen = (c._unseen(cut) * value + c._unseen_heavy(cut) for c, cut, value in cuts)
            points = [efficiency]
            if max(curve._cut(efficiency).signal.tied for curve in (self, other)) > _FEW_JETS:
                # At the end of a tie, a rounded score passes the same jets as the unrounded one, by the sample's luck.
                error = self._efficiency_error(efficiency)
                points += [at for at in (efficiency - error, efficiency + error) if 0 < at <= 1]
            usable = (at for at in points if all(curve._sums(curve._cut(at)).sum() > 0 for curve in (first, second)))
            variance = fmean(self._paired_variance(first._influence(at), second._influence(at)) for at in usable)
            log_error = math.hypot(math.sqrt(variance), *unseen)
        value = mine.value / theirs.value
        interval = Estimate.logarithmic(value, sigmas(level) * log_error)
        return replace(interval, error=Estimate.logarithmic(value, log_error).error)

    def _check_same_jets(self, other: "Curve") -> None:
        if self.sizes != other.sizes:
            raise JetsurfError("paired curves must be of the same jets")
        if not same_weights(self.scores, other.scores):
            raise JetsurfError("paired curves must have the same event weights")

    def _paired_variance(self, mine: Pair, theirs: Pair) -> float:
        return self._variance((mine[0] - theirs[0], mine[1] - theirs[1]))

    @cached_property
    def _placements(self) -> Pair:
        """Each jet's share of the AUC (DeLong). A tie counts half."""

        def below(other: Counted, scores: np.ndarray, own: Counted) -> np.ndarray:
            share = np.empty(len(scores))
            share[np.argsort(scores)] = other.share_below(own.rising)  # sorted look-ups are far faster
            return share

        signal = below(self._background, self.scores[0], self._signal)
        background = 1 - below(self._signal, self.scores[1], self._background)
        return self._times_event_weights(signal / self.sizes[0], background / self.sizes[1])

    @cached_property
    def _separates(self) -> bool:
        """Whether all of one class scores above all of the other. DeLong's error is then zero."""
        counts = (weights != 0 for weights in self.event_weights) if self.event_weights else (..., ...)
        signal, background = (scores[rows] for scores, rows in zip(self.scores, counts, strict=True))
        return bool(signal.min() > background.max() or background.min() > signal.max())

    @property
    def auc(self) -> float:
        """The area under the curve: the chance that a signal jet scores above a background jet. Always counted."""
        total = min(max(float(self._placements[0].sum()), 0.0), 1.0)
        return float(round(total)) if self._separates else total

    @property
    def auc_error(self) -> float:
        """The AUC's standard error: DeLong's or, where the classes separate perfectly, that of `auc_estimate`."""
        return self.auc_estimate().error if self._separates else math.sqrt(self._variance(self._placements))

    @property
    def _has_negative_weights(self) -> bool:
        return any(side.min() < 0 for side in self.event_weights or ())

    def auc_estimate(self, level: float = ONE_SIGMA) -> Estimate:
        """The AUC with a central interval of coverage `level`, which stays between 0 and 1.

        It is DeLong's, on the logit scale. But n jets hold none of a share q of their class with the chance (1 - q)^n,
        so the interval always reaches as far as such unseen jets could move the AUC.
        """
        auc, error = self.auc, math.sqrt(self._variance(self._placements))

        def edges(z: float) -> tuple[float, float]:
            unseen, steps = 1 - ndtr(-z) ** (1 / min(self.effective_sizes)), np.array([-z, z])
            if min(auc, 1 - auc) > error * self._has_negative_weights:
                low, high = expit(logit(auc) + steps * (error / (auc * (1 - auc))))
            else:  # negative weights can cancel the misordered pairs, and then the error is no factor
                low, high = np.clip(auc + steps * error * self._has_negative_weights, 0, 1)
            return float(min(low, auc * (1 - unseen))), float(max(high, auc + (1 - auc) * unseen))

        low, high = edges(1)
        return Estimate(auc, (high - low) / 2, *edges(sigmas(level)))

    def auc_difference(self, other: "Curve", level: float = ONE_SIGMA) -> Estimate:
        """This AUC minus that of another score on the same jets, with the paired error."""
        self._check_same_jets(other)
        value = self.auc - other.auc
        paired = math.sqrt(self._paired_variance(self._placements, other._placements))

        def edges(level: float) -> tuple[float, float]:
            """A curve that separates perfectly adds nothing to the paired error, so its own interval is added."""
            below, above = [sigmas(level) * paired], [sigmas(level) * paired]
            for curve, lowers, raises in ((self, below, above), (other, above, below)):
                if curve._separates:
                    own = curve.auc_estimate(level)
                    lowers.append(own.value - own.low)
                    raises.append(own.high - own.value)
            return max(value - math.hypot(*below), -1), min(value + math.hypot(*above), 1)

        low, high = edges(ONE_SIGMA)
        return Estimate(value, (high - low) / 2, *edges(level))
