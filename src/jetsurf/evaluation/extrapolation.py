"""From the best measured score to an estimate of the optimum.

Each method estimates the gap: the cross entropy L of that score, less that of the optimum. The estimated curve is that
of the score together with one more feature, which is just strong enough to close the gap. The constants were chosen
on the truths prongs-30, prongs-300, shower-100 and shower-1000, which `study coverage` therefore leaves out. Only the
generous exponent also rests on shower-300, whose taggers improve more slowly than β = 2/3.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean, variance

from jetsurf.base.pairs import Pair, masses_of
from jetsurf.stats.conditions import CONFIDENT
from jetsurf.stats.decorrelation import decorrelated_curve
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.roc import Curve
from jetsurf.stats.separation import (
    BetterScore,
    CalibratedScore,
    DecorrelatedBetterScore,
    cross_entropy,
    exact_cross_entropy,
    excess_cross_entropy,
)

SMALLER_SHARE = 0.25  # of the training jets, for the learning curve
_OWN_SHARES = 2 / 3, 1  # the likely and the generous one
_LEARNING_EXPONENTS = 1, 1 / 2  # the same
_LARGEST_LOG_ERROR = 5
_MISFIT = 0.1  # about how far a calibrated score's smooth curve can be off in ln R, however many the jets


@dataclass(frozen=True)
class Method:
    """gap = factor × a measured difference in L - `closed`, with a `likely` factor and a `generous` one."""

    name: str
    differences: Sequence[Estimate]  # one for each training seed
    likely: float
    generous: float
    closed: float = 0  # what the best score has already gained over the one that the method starts from

    def gap(self, factor: float) -> Estimate:
        """Seeds share most of their jets, so their mean is no surer than one, and their spread adds to its error."""
        values, error = [each.value for each in self.differences], fmean(each.error for each in self.differences)
        of_seeds = variance(values) / len(values) if len(values) > 1 else 0
        return Estimate.linear(factor * fmean(values) - self.closed, factor * math.sqrt(error**2 + of_seeds))


def by_densities(best: Pair, own_ratios: Sequence[Pair]) -> Method:
    """difference = L(best score, real jets) - L(a refined density's ratio, its own jets).

    A density's errors separate its own jets, and not the real ones. So the optimum lies short of the density's own.
    The first term's error is left out: it moves the gap and the measured curve in opposite ways.
    """
    real, own = cross_entropy(best), map(exact_cross_entropy, own_ratios)
    differences = [Estimate.linear(real.value - each.value, each.error) for each in own]
    return Method("the refined density", differences, *_OWN_SHARES)


def by_learning_curve(with_fewer_jets: Sequence[Pair], with_all_jets: Sequence[Pair], best: Sequence[Pair]) -> Method:
    """The taggers have L(D) = L∞ + B D^-β for D jets, so L(D) - L∞ = [L(share × D) - L(D)] / (share^-β - 1)."""
    differences = [excess_cross_entropy(*both) for both in zip(with_fewer_jets, with_all_jets, strict=True)]
    likely, generous = (1 / (SMALLER_SHARE**-beta - 1) for beta in _LEARNING_EXPONENTS)
    closed = fmean(excess_cross_entropy(*both).value for both in zip(with_all_jets, best, strict=True))
    return Method("the learning curve", differences, likely, generous, closed)


class Extrapolation:
    """Each method misses what its own networks cannot see, so the one with the larger gap counts.

    If `best` carries its jets' masses, all rejections are those of decorrelated scores.
    """

    def __init__(self, best: Pair, methods: Sequence[Method]) -> None:
        self.calibrated, self.methods = CalibratedScore.fit(best), methods
        self.better = (DecorrelatedBetterScore if masses_of(best) else BetterScore)(self.calibrated.log_ratio)
        self.counted = decorrelated_curve(best) if masses_of(best) else Curve(best)
        self._width = cache(self.better.width_for)
        # A decorrelated cut rests on the number of background jets at the signal's masses.
        self._spectrum_error = self.counted.effective_sizes[1] ** -0.5 if masses_of(best) else 0
        self.leading = max(methods, key=lambda method: method.gap(method.likely).value)
        self.gap = self.leading.gap(self.leading.likely)

    def _correction(self, efficiency: float) -> float:
        """The factor that moves the smooth curve to the counted one, as far as that is the more precise."""
        counted = self.counted.rejection(efficiency)
        if counted.bound:
            return 1
        return (counted.value / self.better.rejection(efficiency, 0)) ** (1 / (1 + (counted.log_error / _MISFIT) ** 2))

    def _rejection(self, efficiency: float, gap: Estimate) -> Estimate:
        """With the gap's error alone."""
        correction, widths = self._correction(efficiency), map(self._width, (gap.value, gap.low, gap.high))
        value, low, high = (max(correction * self.better.rejection(efficiency, width), 1) for width in widths)
        return Estimate(value, (high - low) / 2, low, high)

    def value(self, efficiency: float) -> float:
        return self._rejection(efficiency, self.gap).value

    def upper(self, efficiency: float) -> float:
        """The highest 95% limit of the generous gaps, with the errors of the gap and of the measured curve."""
        of_curve = min(math.hypot(self.calibrated.log_error(efficiency), self._spectrum_error), _LARGEST_LOG_ERROR)
        generous = (self._rejection(efficiency, method.gap(method.generous)) for method in self.methods)
        return max(x.value * math.exp(CONFIDENT * math.hypot(of_curve, math.log(x.high / x.value))) for x in generous)

    def by_method(self, efficiency: float) -> dict[str, Estimate]:
        return {method.name: self._rejection(efficiency, method.gap(method.likely)) for method in self.methods}

    def by_seed(self, efficiency: float) -> list[Estimate]:
        alone = (replace(self.leading, differences=[each]) for each in self.leading.differences)
        return [self._rejection(efficiency, method.gap(method.likely)) for method in alone]

    def reach(self, efficiency: float) -> Estimate:
        """The estimate over the best score's own rejection."""
        found, measured = (
            self._rejection(efficiency, self.gap),
            self._rejection(efficiency, Estimate.linear(0, 0)).value,
        )
        return Estimate(found.value / measured, found.error / measured, found.low / measured, found.high / measured)
