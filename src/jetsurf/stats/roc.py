"""ROC curves, counted and ratio-weighted, with errors.

Both kinds are one sum. The threshold c is the signal's quantile, and the background efficiency is Σ w p over all jets.
A jet's share p is 1 above c, 0 below, and at c whatever gives the signal efficiency asked for: across tied scores, the
curve is a straight line. Counting gives w = 1/n_b to background jets and 0 to signal jets. Where s is the exact log
ratio of the densities that the jets came from, every jet gets the ratio weight w = 1/(n_b + n_s e^s), so that signal
jets measure the background's tail. Errors follow from each jet's influence on that sum, through the threshold too.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from scipy.special import betaincinv, expit, logit, ndtr

from jetsurf.base.cautions import warn
from jetsurf.base.drawing import draw_curve, given_or_current, label_roc
from jetsurf.base.errors import JetsurfError
from jetsurf.base.rows import are_labels_of
from jetsurf.stats.calibration import check_calibration
from jetsurf.stats.estimate import BOUND_LEVEL, ONE_SIGMA, Band, Estimate, sigmas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Pair = tuple[np.ndarray, np.ndarray]  # a value per signal jet, and per background jet

EFFICIENCIES = np.arange(10, 100) / 100  # along which a curve is stored and drawn
_FEW_JETS = 10
_CALIBRATED_JETS = 100_000  # at most, a side
_SMALLEST_WEIGHT = 1e-150  # its square is still a float


@dataclass(frozen=True, repr=False)
class Rejection(Estimate):
    """1 / background efficiency at one working point, as `Curve.rejection` gives it.

    Attributes:
        value, low, high, error: the rejection, its interval, and half the width of its 68% interval.
        bound: "lower" where no background jet passes. `value` is then a 95% lower limit.
        efficiency: the signal efficiency that is reached. Without ties, it is rounded up to a whole signal jet.
        threshold: the cut on the score.
        jets: the background jets that pass, tied ones by their share. With ratio weights, the effective number.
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
    """Jets above the threshold pass, and `share` of each jet at it. The counts are for signal and background."""

    threshold: float
    share: float
    above: tuple[int, ...]
    tied: tuple[int, ...]

    def shares(self, scores: np.ndarray) -> np.ndarray:
        return np.where(scores == self.threshold, self.share, scores > self.threshold)

    def passing(self, side: int, power: int = 1) -> float:
        """Σ p^power over the jets of one class."""
        return self.above[side] + self.share**power * self.tied[side]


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


def _binomial_quantile(cut: _Cut, background: int, chance: float) -> float:
    """A quantile of Jeffreys' posterior for the counted background efficiency.

    Shares of tied jets scatter less than whole jets, so they count as a larger binomial sample of the same variance.
    That variance includes the prior's half a jet that passes and half a jet that fails.
    """
    mean, mean_square = ((cut.passing(1, power) + 0.5) / (background + 1) for power in (1, 2))
    gain = (mean - mean**2) / (mean_square - mean**2)
    return float(betaincinv(gain * cut.passing(1) + 0.5, gain * (background - cut.passing(1)) + 0.5, chance))


class Curve:
    """The ROC curve of a score: its background rejection at every signal efficiency. `jetsurf.roc` makes one."""

    def __init__(self, scores: Pair, log_ratio: Pair | None = None) -> None:
        self.scores, self.log_ratio = scores, log_ratio
        self.sizes = len(scores[0]), len(scores[1])
        self._signal = np.sort(scores[0])
        self._background = np.sort(scores[1])

    def __repr__(self) -> str:
        jets = f"{self.sizes[0]:,} signal and {self.sizes[1]:,} background jets"
        method = "ratio-weighted" if self.weighted else "counted"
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

    @cached_property
    def _background_weights(self) -> Pair:
        """What each jet adds to the background efficiency if it passes."""
        signal, background = self.sizes
        if self.log_ratio is None:
            return np.zeros(signal), np.full(background, 1 / background)
        first, second = (np.exp(-np.logaddexp(math.log(background), math.log(signal) + s)) for s in self.log_ratio)
        return first, second

    @cached_property
    def _tail_sums(self) -> list[np.ndarray]:
        """Per class, Σw and Σw² over the k highest scores, (2, jets + 1)."""
        falling = (w[np.argsort(scores)[::-1]] for w, scores in zip(self._background_weights, self.scores, strict=True))
        return [np.cumulative_sum(np.stack([w, w * w]), axis=1, include_initial=True) for w in falling]

    def _cut(self, efficiency: float) -> _Cut:
        wanted = efficiency * self.sizes[0]
        threshold = float(self._signal[-min(max(math.ceil(wanted - 1e-9), 1), self.sizes[0])])
        ends = [
            (len(side), int(side.searchsorted(threshold, "left")), int(side.searchsorted(threshold, "right")))
            for side in (self._signal, self._background)
        ]
        above, tied = tuple(size - right for size, _, right in ends), tuple(right - left for _, left, right in ends)
        share = 1 if sum(tied) == 1 else min((wanted - above[0]) / tied[0], 1)
        return _Cut(threshold, share, above, tied)

    def _sums(self, cut: _Cut, weight_power: int = 1, share_power: int = 1) -> np.ndarray:
        """Σ w^weight_power p^share_power, for signal and background jets."""
        if not self.weighted:
            return np.array([0, cut.passing(1, share_power) / self.sizes[1] ** weight_power])
        share, tails = cut.share**share_power, (sums[weight_power - 1] for sums in self._tail_sums)
        sides = zip(tails, cut.above, cut.tied, strict=True)
        return np.array([(1 - share) * tail[above] + share * tail[above + tied] for tail, above, tied in sides])

    def _efficiency_error(self, efficiency: float) -> float:
        return math.sqrt(efficiency * (1 - efficiency) / self.sizes[0])

    def _slope(self, efficiency: float) -> float:
        """d ln(background efficiency) / d(signal efficiency), over a window that shrinks as jets grow."""
        signal = self.sizes[0]
        reach = min(efficiency, 1 - efficiency) * min(0.9, signal**-0.25)
        if self._cut(efficiency).tied[0] > max(reach * signal, _FEW_JETS):
            # So wide a tie measures its own slope, and the next tie's matters only within the efficiency's error.
            reach = min(reach, self._efficiency_error(efficiency))
        low, high = (float(self._sums(self._cut(efficiency + side * reach)).sum()) for side in (-1, 1))
        floor = _SMALLEST_WEIGHT if self.weighted else 0.5 / self.sizes[1]
        return math.log(max(high, floor) / max(low, floor)) / (2 * reach) if reach else 0.0

    @cached_property
    def _heaviest_mistake(self) -> float:
        """The largest weight among the best-scoring background jets. The ratio itself makes no mistakes."""
        if self.log_ratio is None or all(map(np.array_equal, self.scores, self.log_ratio)):
            return 0.0
        return float(self._background_weights[1][self.scores[1] >= self._background[-_FEW_JETS:][0]].max())

    def _unseen(self, cut: _Cut) -> float:
        """The weight of a jet that could pass and happened not to, where few background jets pass.

        A tagger may pass background that looks nothing like signal to the ratio. Signal jets cannot measure that.
        """
        return self._heaviest_mistake if cut.above[1] + cut.tied[1] < _FEW_JETS else 0.0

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
        cut, (signal, background) = self._cut(efficiency), self.sizes
        sums, squares = self._sums(cut), self._sums(cut, 2, 2)
        passed, reached, threshold = float(sums.sum()), cut.passing(0) / signal, cut.threshold
        if not passed:
            limit = -1 / math.expm1(math.log(1 - BOUND_LEVEL) / background)
            return Rejection(limit, math.nan, limit, math.inf, "lower", reached, threshold, 0, limit)

        # The variance of ln Σ w p has a part from the threshold, one from the sum at a fixed cut, and their covariance.
        slope = self._slope(efficiency)
        share_variance = efficiency * (1 - efficiency) - cut.share * (1 - cut.share) * cut.tied[0] / signal
        of_threshold = slope**2 * max(share_variance, 0) / signal
        of_sum = float((squares - sums**2 / self.sizes).sum() + self._unseen(cut) ** 2) / passed**2
        covariance = slope * float(self._sums(cut, 1, 2)[0] - reached * sums[0]) / passed / signal
        log_error = math.sqrt(max(of_sum + of_threshold - 2 * covariance, 0))
        jets = passed**2 / float(squares.sum()) if self.weighted else cut.passing(1)

        def edge(z: float) -> float:
            """The rejection z standard deviations from the estimate."""
            if self.weighted:
                return max(math.exp(min(z * log_error, 300)) / passed, 1)
            # Jeffreys' binomial interval, which is right for a few jets too, widened by the threshold's error.
            binomial = math.log(passed / _binomial_quantile(cut, background, ndtr(-z)))
            shift = math.hypot(max(binomial * math.copysign(1, z), 0), z * math.sqrt(of_threshold))
            return max(math.exp(math.copysign(shift, z)) / passed, 1)

        low, high, limit = edge(-sigmas(level)), edge(sigmas(level)), edge(-sigmas(2 * BOUND_LEVEL - 1))
        error = (edge(1) - edge(-1)) / 2
        return Rejection(
            max(1 / passed, 1), error, low, high, None, reached, threshold, jets, limit, log_error, self.weighted
        )

    def passing_background(self, efficiency: float) -> Pair:
        """Each jet's share of the background efficiency at a working point. They sum to 1 / rejection."""
        weights, cut = self._reliable(efficiency)._background_weights, self._cut(efficiency)
        return weights[0] * cut.shares(self.scores[0]), weights[1] * cut.shares(self.scores[1])

    def _influence(self, efficiency: float) -> Pair:
        """Each jet's share of ln(background efficiency)."""
        cut, weights = self._cut(efficiency), self._background_weights
        passed = self._sums(cut).sum()
        signal, background = map(cut.shares, self.scores)
        moves_threshold = self._slope(efficiency) / self.sizes[0]
        return signal * (weights[0] / passed - moves_threshold), background * weights[1] / passed

    def ratio(self, other: "Curve", efficiency: float, *, paired: bool, level: float = ONE_SIGMA) -> Estimate | None:
        """This curve's rejection over that of `other`, as an `Estimate`.

        Say `paired=True` if both are of the same jets in the same order, which makes the error smaller. If no
        background passes on one curve, the ratio is a bound, and if none passes on either, it is None.
        """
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
            unseen = (c._unseen(c._cut(efficiency)) * r.value for c, r in ((first, mine), (second, theirs)))
            points = [efficiency]
            if max(curve._cut(efficiency).tied[0] for curve in (self, other)) > _FEW_JETS:
                # At the end of a tie, a rounded score passes the same jets as the unrounded one, by the sample's luck.
                error = self._efficiency_error(efficiency)
                points += [at for at in (efficiency - error, efficiency + error) if 0 < at <= 1]
            usable = (at for at in points if all(curve._sums(curve._cut(at)).any() for curve in (first, second)))
            variance = fmean(_variance(self._difference(first._influence(at), second._influence(at))) for at in usable)
            log_error = math.hypot(math.sqrt(variance), *unseen)
        value = mine.value / theirs.value
        interval = Estimate.logarithmic(value, sigmas(level) * log_error)
        return replace(interval, error=Estimate.logarithmic(value, log_error).error)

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
    def _separates(self) -> bool:
        """Whether all of one class scores above all of the other. DeLong's error is then zero."""
        return bool(self._signal[0] > self._background[-1] or self._background[0] > self._signal[-1])

    @property
    def auc(self) -> float:
        """The area under the curve: the chance that a signal jet scores above a background jet. Always counted."""
        total = min(float(self._placements[0].sum()), 1.0)
        return float(round(total)) if self._separates else total

    @property
    def auc_error(self) -> float:
        """The AUC's standard error: DeLong's or, where the classes separate perfectly, that of `auc_estimate`."""
        return self.auc_estimate().error if self._separates else math.sqrt(_variance(self._placements))

    def auc_estimate(self, level: float = ONE_SIGMA) -> Estimate:
        """The AUC with a central interval of coverage `level`, which stays between 0 and 1.

        It is DeLong's, on the logit scale. But n jets hold none of a share q of their class with the chance (1 - q)^n,
        so the interval always reaches as far as such unseen jets could move the AUC.
        """
        auc = self.auc
        logit_error = math.sqrt(_variance(self._placements)) / (auc * (1 - auc)) if 0 < auc < 1 else 0

        def edges(z: float) -> tuple[float, float]:
            unseen = 1 - ndtr(-z) ** (1 / min(self.sizes))
            low, high = expit(logit(auc) + np.array([-z, z]) * logit_error)
            return float(min(low, auc * (1 - unseen))), float(max(high, auc + (1 - auc) * unseen))

        low, high = edges(1)
        return Estimate(auc, (high - low) / 2, *edges(sigmas(level)))

    def auc_difference(self, other: "Curve", level: float = ONE_SIGMA) -> Estimate:
        """This AUC minus that of another score on the same jets, with the paired error."""
        value = self.auc - other.auc
        paired = math.sqrt(_variance(self._difference(self._placements, other._placements)))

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


def _is_calibrated(log_ratio: Pair) -> bool:
    signal, background = (side[:: 1 + len(side) // _CALIBRATED_JETS] for side in log_ratio)
    check = check_calibration("the log ratio's calibration", signal, background)
    if check.outcome == "failed":
        warn(f"The curve is counted, since the ratio is not exact: {check.deciding[0]}.")
    elif check.conditions[0].found is None:
        warn("The curve is counted, since too few jets overlap to check the ratio. To vouch for it, give checked=True.")
    else:
        return True
    return False


def roc(
    signal: Any,
    background: Any,
    *,
    exact: bool = False,
    log_ratio: tuple[Any, Any] | None = None,
    checked: bool = False,
) -> Curve:
    """The ROC curve of a score that is high for signal. Ties and ±inf are legal; NaN is an error.

    Args:
        signal, background: the scores of the signal jets, and those of the background jets.
        exact: the scores are ln p(signal) - ln p(background) of the very densities that the jets were drawn
            from, so ratio weights hold. They reach rejections far beyond the number of jets.
        log_ratio: that exact ratio for the signal and the background jets, to weight any other score with.
        checked: you have held that ratio against its sampler. Without this, a ratio whose calibration fails, or
            whose classes do not overlap, gives a counted curve and a warning.

    >>> roc([3, 2, 1, 0], [2.5, -1, -1, -2]).rejection(0.5).value
    4.0
    """
    scores = as_scores(signal, "signal"), as_scores(background, "background")
    if are_labels_of(*scores) or are_labels_of(*scores[::-1]):
        raise JetsurfError(
            "these look like labels and scores, but roc takes the signal's scores and then the background's: "
            "call roc(scores[labels == 1], scores[labels == 0])"
        )
    if log_ratio is None:
        return Curve(scores, scores if exact and (checked or _is_calibrated(scores)) else None)
    ratios = as_scores(log_ratio[0], "signal"), as_scores(log_ratio[1], "background")
    if exact or [len(side) for side in ratios] != [len(side) for side in scores]:
        raise JetsurfError("log_ratio goes without exact=True, and needs one value for each score")
    return Curve(scores, ratios if checked or _is_calibrated(ratios) else None)
