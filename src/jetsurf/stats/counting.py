"""The jets of one class that pass a cut, and how well they fix its efficiency.

With event weights u of mean 1, and each jet's passing share p, the efficiency is ε = Σ u p / n, and its variance is
Σ u² (p - ε)² / n².
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri

from jetsurf.stats.event_weights import effective_jets

_ROUNDING = 1e-9  # of a number of jets
# The jets that pass, ten more, and three times as many again show how heavy a jet could have passed.
_SPARE_JETS, _NEIGHBOURHOOD = 10, 4


@dataclass(frozen=True)
class Passing:
    """Of the jets in falling order of their scores, the first `above` pass, and `share` of each of the next `tied`."""

    above: int
    tied: int
    share: float

    def count(self, power: int = 1) -> float:
        """Σ p^power."""
        return self.above + self.share**power * self.tied

    def of(self, sums: np.ndarray, power: int = 1) -> float:
        """Σ x p^power, from the sums of x over the first k jets."""
        share = self.share**power
        return float((1 - share) * sums[self.above] + share * sums[self.above + self.tied])


def running_sums(values: np.ndarray) -> np.ndarray:
    """Over the first k values, from k = 0."""
    return np.cumulative_sum(values, include_initial=True)


class Counted:
    """The scores of one class, whose jets count equally."""

    def __init__(self, scores: np.ndarray) -> None:
        self.rising, self.size = np.sort(scores), len(scores)
        self.effective_size: float = len(scores)

    def passing(self, threshold: float) -> Passing:
        """With the whole of each jet at the threshold."""
        left, right = (int(self.rising.searchsorted(threshold, side)) for side in ("left", "right"))
        return Passing(self.size - right, right - left, 1)

    def threshold(self, wanted: float) -> float:
        """The highest score at or above which so many jets lie."""
        return float(self.rising[-min(max(math.ceil(wanted - _ROUNDING), 1), self.size)])

    def total(self, passing: Passing) -> float:
        """Σ u p."""
        return passing.count()

    def effective(self, passing: Passing) -> float:
        """(Σ u p)² / Σ u² p."""
        return passing.count()

    def fixes_efficiency(self, passing: Passing) -> bool:
        """Whether the jets that pass give an estimate, and not only a limit."""
        return passing.count() > 0

    def share_below(self, scores: np.ndarray) -> np.ndarray:
        """Of this class, under each of the scores. A tie counts half."""
        twice = np.searchsorted(self.rising, scores, "left") + np.searchsorted(self.rising, scores, "right")
        return twice / (2 * self.size)

    def efficiency(self, passing: Passing, chance: float, *, cautious: bool = False) -> float:
        """A quantile of Jeffreys' posterior for the efficiency.

        Shares of tied jets scatter less than whole jets, so they count as a larger binomial sample of the same
        variance. That variance includes the prior's half a jet that passes and half a jet that fails.
        """
        mean, mean_square = ((passing.count(power) + 0.5) / (self.size + 1) for power in (1, 2))
        gain = (mean - mean**2) / (mean_square - mean**2)
        return float(betaincinv(gain * passing.count() + 0.5, gain * (self.size - passing.count()) + 0.5, chance))

    def unseen_log_error(self, passing: Passing) -> float:
        """What half of a heavy jet more would add to ln(efficiency), beyond what half of a mean one would."""
        return 0.0

    def rejection_without_jets(self, risk: float) -> float:
        """The lower limit where no jet passes: under it, that has less than the chance `risk`."""
        return -1 / math.expm1(math.log(risk) / self.size)


class EventWeighted(Counted):
    """The scores of one class, with event weights of mean 1."""

    def __init__(self, scores: np.ndarray, weights: np.ndarray) -> None:
        super().__init__(scores)
        self._falling = weights[np.argsort(scores)[::-1]]
        self._sums, self._magnitudes, self._squares = map(
            running_sums, (self._falling, np.abs(self._falling), self._falling**2)
        )
        self.effective_size = effective_jets(weights)

    @cached_property
    def _reached(self) -> np.ndarray:
        """The weight that passes a cut at each jet, and every looser cut. Negative weights make the two differ."""
        at_or_above = self._sums[self.size - self.rising.searchsorted(self.rising)]
        return np.minimum.accumulate(at_or_above)[::-1]

    def threshold(self, wanted: float) -> float:
        wanted = min(wanted, self._sums[-1]) * (1 - _ROUNDING / self.size) - _ROUNDING
        return float(self.rising[-1 - self._reached[:-1].searchsorted(max(wanted, _ROUNDING))])

    def total(self, passing: Passing) -> float:
        return passing.of(self._sums)

    def effective(self, passing: Passing) -> float:
        """Many light jets are worth little, if half of a heavy one that could have passed would outweigh them."""
        total, unseen = self.total(passing), (self._heavy_jet(passing, cautious=False) ** 2 - 1) / 2
        return total**2 / max(passing.of(self._squares), unseen) if total > 0 else 0

    def fixes_efficiency(self, passing: Passing) -> bool:
        """The weight that passes must exceed half of what a heavy jet has over a mean one, and its own error."""
        is_enough = self.total(passing) > max(self._heavy_jet(passing, cautious=False) - 1, 0) / 2
        return is_enough and self.efficiency(passing, ndtr(-1)) > 0

    def share_below(self, scores: np.ndarray) -> np.ndarray:
        left, right = (self._sums[self.size - np.searchsorted(self.rising, scores, x)] for x in ("left", "right"))
        return np.asarray(1 - (left + right) / (2 * self._sums[-1]))

    def _heavy_jet(self, passing: Passing, cautious: bool) -> float:
        """The weight of a jet that could have passed, and happened not to.

        A typical one has Σu² / Σ|u|, of all jets or of those near the cut. The `cautious` one is the heaviest of those.
        """
        near = min(_NEIGHBOURHOOD * (passing.above + passing.tied + _SPARE_JETS), self.size)
        if cautious:
            return float(max(self._squares[-1] / self.size, self._falling[:near].max()))
        return float(max(self._squares[k] / (self._magnitudes[k] or 1) for k in (near, self.size)))

    def _variance(self, passing: Passing, efficiency: float) -> float:
        """Σ u² (p - ε)²."""
        squares = passing.of(self._squares, 2) - 2 * efficiency * passing.of(self._squares)
        return float(max(squares + efficiency**2 * self._squares[-1], 0))

    def efficiency(self, passing: Passing, chance: float, *, cautious: bool = False) -> float:
        """A quantile of the beta distribution that has the efficiency's mean and variance, with two more jets.

        One of them passes and one fails. Each is half of a heavy jet, as in Jeffreys' prior. The `cautious` one is
        whole, as in Fay and Feuer's limit, but for half of a mean jet. So equal weights give Jeffreys' posterior.
        Negative weights scatter like positive ones. So the distribution is that for |u|, moved to the signed sum.
        """
        heavy, magnitude = self._heavy_jet(passing, cautious), float(self._magnitudes[-1])
        added, added_square = (heavy - 0.5, heavy**2 - 0.5) if cautious else (heavy / 2, heavy**2 / 2)
        failing = min(added, 0.5) if cautious else added
        signed, unsigned = np.clip(self.total(passing) / self.size, 0, 1), passing.of(self._magnitudes) / magnitude

        def variance(mean: float) -> float:
            prior = added_square * (1 - mean) ** 2 + added_square * failing / added * mean**2
            return self._variance(passing, mean) + prior

        total = magnitude + added + failing
        mean = (unsigned * magnitude + added) / total
        jets = mean * (1 - mean) * total**2 / variance(mean)
        shift = float(betaincinv(jets * mean, jets * (1 - mean), chance)) - unsigned
        if chance < 0.5:  # they also take away some of its skew, which shortens the way down
            even = ndtri(chance) * math.sqrt(variance(mean)) / total
            shift = even + (shift - even) * self.size / magnitude
        scale = magnitude / self.size * math.sqrt(variance(mean + signed - unsigned) / variance(mean))
        return float(np.clip(signed + scale * shift, 0, 1))

    def unseen_log_error(self, passing: Passing) -> float:
        return math.log1p(max(self._heavy_jet(passing, cautious=False) - 1, 0) / 2 / self.total(passing))

    def rejection_without_jets(self, risk: float) -> float:
        return -1 / math.expm1(math.log(risk) * self._heavy_jet(Passing(0, 0, 0), cautious=True) / self.size)


def counted_class(scores: np.ndarray, weights: np.ndarray | None) -> Counted:
    return Counted(scores) if weights is None else EventWeighted(scores, weights)
