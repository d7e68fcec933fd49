"""From the best measured score to an estimate of the optimum.

Each method estimates the gap: the cross entropy of that score, less that of the optimum. The estimated curve is that
of the score together with one more feature, which is just strong enough to close the gap.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from jetsurf.stats.conditions import CONFIDENT
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.roc import Pair
from jetsurf.stats.separation import (
    BetterScore,
    CalibratedScore,
    cross_entropy,
    exact_cross_entropy,
    excess_cross_entropy,
)
from jetsurf.stats.stacking import stacked

SMALLER_SHARE = 0.25  # of the training jets, for the learning curve
_LEARNING_EXPONENT = 0.5


def density_gap(own: Pair, held_out: Pair, best_on_fold: Pair, best: Pair) -> Estimate:
    on_own, on_best = exact_cross_entropy(own), cross_entropy(best)
    excess = excess_cross_entropy(stacked([held_out]), best_on_fold)
    return Estimate.linear(
        (on_best.value - on_own.value - excess.value) / 2, math.hypot(on_best.error, on_own.error, excess.error) / 2
    )


def learning_gap(with_fewer_jets: Pair, with_all_jets: Pair) -> Estimate:
    gain, factor = excess_cross_entropy(with_fewer_jets, with_all_jets), SMALLER_SHARE**-_LEARNING_EXPONENT - 1
    return Estimate.linear(gain.value / factor, gain.error / factor)


class Extrapolation:
    def __init__(self, best: Pair, gaps: Mapping[str, Sequence[Estimate]]) -> None:
        self.calibrated, self.gaps = CalibratedScore.fit(best), gaps
        self.better = BetterScore(self.calibrated.log_ratio)

    @cached_property
    def gap(self) -> float:
        return float(np.mean([x.value for each in self.gaps.values() for x in each]))

    def rejection(self, efficiency: float, gap: float) -> float:
        return self.better.rejection(efficiency, self.better.width_for(gap))

    def value(self, efficiency: float) -> float:
        return self.rejection(efficiency, self.gap)

    def upper(self, efficiency: float) -> float:
        return self.rejection(efficiency, 2 * self.gap) * math.exp(
            CONFIDENT * min(self.calibrated.log_error(efficiency), 5)
        )

    def of_gap(self, efficiency: float, gap: Estimate) -> Estimate:
        value, low, high = (self.rejection(efficiency, each) for each in (gap.value, gap.low, gap.high))
        return Estimate(value, (high - low) / 2, low, high)

    def by_method(self, efficiency: float) -> dict[str, Estimate]:
        return {name: self.of_gap(efficiency, each[0]) for name, each in self.gaps.items()}

    def by_seed(self, efficiency: float) -> list[Estimate]:
        return [self.of_gap(efficiency, each) for each in next(iter(self.gaps.values()))]

    def reach(self, efficiency: float) -> Estimate:
        return Estimate.logarithmic(self.value(efficiency) / self.rejection(efficiency, 0), 0.1)
