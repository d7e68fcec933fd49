"""Event weights: how much each jet counts. They may be negative, and only their proportions within a class matter.

They are not the ratio weights of `stats.roc`, by which signal jets stand in for background.
"""

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.base.pairs import Pair, weights_of

Weights = np.ndarray | None  # an event weight per jet, or None where all count equally

_ROUNDING = 1e-5  # of weights that were saved in float32, or as text


def with_mean_one(weights: np.ndarray, jets: str = "the jets") -> np.ndarray:
    if (bad := np.flatnonzero(~np.isfinite(weights))).size:
        raise JetsurfError(f"event weight {bad[0]} of {jets} is {weights[bad[0]]}")
    if not weights.sum() > 0:
        raise JetsurfError(f"the event weights of {jets} add up to {weights.sum():.3g}, and need a positive sum")
    return weights / weights.mean()


def relative_weights(pair: Pair) -> Pair | None:
    """With a mean of 1 in each class. None where all jets of a class count equally."""
    if (weights := weights_of(pair)) is None:
        return None
    signal, background = with_mean_one(weights[0], "the signal"), with_mean_one(weights[1], "the background")
    return (signal, background) if np.ptp(signal) or np.ptp(background) else None


def relative_weights_or_ones(pair: Pair) -> Pair:
    return relative_weights(pair) or (np.ones(len(pair[0])), np.ones(len(pair[1])))


def same_weights(first: Pair, second: Pair) -> bool:
    """Of two pairs of as many jets."""
    if weights_of(first) is weights_of(second):
        return True
    sides = zip(relative_weights_or_ones(first), relative_weights_or_ones(second), strict=True)
    return all(np.allclose(*x, rtol=_ROUNDING, atol=0) for x in sides)


def effective_jets(weights: np.ndarray) -> float:
    """(Σw)² / Σw²: so many unweighted jets have the same statistical power."""
    return float(max(weights.sum(), 0) ** 2 / (weights @ weights)) if weights.any() else 0.0


def quantile(values: np.ndarray, shares: np.ndarray | float, weights: Weights) -> np.ndarray:
    """The values under which these shares of the weight lie."""
    if weights is None:
        return np.asarray(np.quantile(values, shares))
    order = np.argsort(values)
    below = np.maximum.accumulate(np.cumsum(weights[order]))
    return np.asarray(values[order[np.searchsorted(below[:-1], np.multiply(shares, weights.sum()))]])


def without_negative(sums: np.ndarray) -> np.ndarray:
    """A histogram along the last axis, in which a negative bin is taken off the next ones."""
    if (sums >= 0).all():
        return sums
    return np.diff(np.maximum.accumulate(np.cumsum(sums, axis=-1).clip(0), axis=-1), prepend=0)
