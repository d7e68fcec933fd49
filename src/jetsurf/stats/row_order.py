"""Whether scores belong to the jets in the same rows.

Scores that are shuffled within a class keep their ROC curve. But they are then independent of every other score, so
that a mean of scores would seem to beat the true limit. Rows that are in order show in a rank correlation, within
each class, between the score and simple observables of the jets.

Two scores that separate the classes by d₁ < d₂ standard deviations correlate with ρ = d₁/d₂ if the first is the
second with noise. A tagger may use more than the observables, so only a fraction of that is asked for. A weak tagger
needs little correlation, and few jets can show none: rows are refused only if the correlation is clearly absent.
"""

import math
from dataclasses import dataclass
from enum import Enum

import numpy as np
from scipy.special import chdtrc, chndtr, ndtri
from scipy.stats import rankdata

from jetsurf.stats.roc import Curve, Pair

_BY_CHANCE = 1e-4
_CLEAR_PULL = 3
_SHARE_EXPECTED = 1 / 3
_SHARE_OF_STRONGEST = 2 / 3  # of the correlation in the other rows of the same class
_PER_SEPARATION = 0.06
_PARTS = 8  # of a class, since a loader or a list of files may misplace only some rows
_MOST_JETS = 20_000  # of one stretch of rows, taken evenly
_WEAKEST_AUC = 0.55  # which must be ruled out before scores count as random numbers
_HIGHEST_AUC = 0.999  # keeps a separation finite


class Order(Enum):
    FOLLOWS = "follows"
    UNKNOWN = "unknown"
    SHUFFLED = "shuffled"


def _ranks(values: np.ndarray) -> np.ndarray:
    """Along the first axis, with mean 0 and, without ties, variance 1."""
    return (rankdata(values, axis=0) - (len(values) + 1) / 2) * math.sqrt(12) / len(values)


def _fitted(target: np.ndarray, observables: np.ndarray) -> tuple[np.ndarray, int]:
    """The least-squares fit of a centred target by the observables' ranks and their squares, and its freedom."""
    ranks = _ranks(observables)
    terms = np.column_stack([ranks, ranks**2 - (ranks**2).mean(axis=0)])
    weights, _, freedom, _ = np.linalg.lstsq(terms, target, rcond=1e-6)
    return terms @ weights, int(freedom)


def _evenly(values: np.ndarray) -> np.ndarray:
    return values[:: 1 + len(values) // _MOST_JETS]


@dataclass(frozen=True)
class _Correlation:
    """χ² = n R², of the multiple rank correlation R."""

    chi_square: float
    freedom: int
    jets: float  # fewer where scores are tied

    @staticmethod
    def of(scores: np.ndarray, observables: np.ndarray) -> "_Correlation":
        ranks = _ranks(_evenly(scores))
        if not ranks.any():
            return _Correlation(0, 0, 0)
        fit, freedom = _fitted(ranks, _evenly(observables))
        return _Correlation(float(fit @ fit / ranks.var()), freedom, float(ranks @ ranks))

    def __add__(self, other: "_Correlation") -> "_Correlation":
        return _Correlation(self.chi_square + other.chi_square, self.freedom + other.freedom, self.jets + other.jets)

    @property
    def is_seen(self) -> bool:
        return bool(self.freedom and chdtrc(self.freedom, self.chi_square) < _BY_CHANCE)

    @property
    def at_least(self) -> float:
        """A lower limit on R."""
        return max(math.sqrt(max(self.chi_square - self.freedom, 0)) - _CLEAR_PULL, 0) / math.sqrt(self.jets or 1)

    def rules_out(self, correlation: float) -> bool:
        """Whether none is seen, where one of that size would have given a higher χ² but for a rare chance."""
        chance = chndtr(self.chi_square, self.freedom, self.jets * correlation**2) if self.freedom else 1
        return not self.is_seen and chance < _BY_CHANCE


def _separation(auc: float) -> float:
    return math.sqrt(2) * float(ndtri(np.clip(auc, 0.5, _HIGHEST_AUC)))


def _least_correlation(auc: float, observables: Pair, sees_others: bool) -> float:
    signal, background = map(_evenly, observables)
    is_signal = np.arange(len(signal) + len(background)) < len(signal)
    fit = _fitted(is_signal - is_signal.mean(), np.concatenate([signal, background]))[0]
    weaker, stronger = sorted(map(_separation, (auc, Curve((fit[is_signal], fit[~is_signal])).auc)))
    return min(_SHARE_EXPECTED * weaker / (stronger or 1), _PER_SEPARATION * weaker if sees_others else 1)


def _stretches(files: np.ndarray) -> list[np.ndarray]:
    """Of one class's rows: each file, each half, and smaller parts."""
    rows = np.arange(len(files))
    by_file = np.split(rows, 1 + np.flatnonzero(np.diff(files)))
    return [part for part in (*by_file, *np.array_split(rows, 2), *np.array_split(rows, _PARTS)) if len(part)]


def judge_order(scores: Pair, observables: Pair, files: Pair, sees_others: bool = False) -> Order:
    """`observables` are (jets, any number), and `files` has the number of each jet's file.

    A tagger that `sees_others`, such as impact parameters, may be nearly independent of the observables, unless both
    separate the classes well.
    """
    curve, whole = Curve(scores), [_Correlation.of(*side) for side in zip(scores, observables, strict=True)]
    least, both = _least_correlation(curve.auc, observables, sees_others), whole[0] + whole[1]
    if any(each.rules_out(least) for each in (both, *whole)):
        return Order.SHUFFLED
    if not both.is_seen:
        low, high = (curve.auc + side * _CLEAR_PULL * curve.auc_error for side in (-1, 1))
        return Order.SHUFFLED if both.jets and low < 0.5 and high < _WEAKEST_AUC else Order.UNKNOWN
    for own, described, file in zip(scores, observables, files, strict=True):
        found = [_Correlation.of(own[rows], described[rows]) for rows in _stretches(file)]
        strongest = max(each.at_least for each in found)
        if any(each.rules_out(max(least, strongest * _SHARE_OF_STRONGEST)) for each in found):
            return Order.SHUFFLED
    return Order.FOLLOWS
