"""Whether two equally long arrays describe the same jets, row by row, or two independent samples."""

import math

import numpy as np

_LEAST_PULL = 5


def has_two_whole_values(values: np.ndarray) -> bool:
    """As labels have: 0 and 1, or -1 and 1."""
    low, high = float(values.min()), float(values.max())
    return low < high and low.is_integer() and high.is_integer() and bool(((values == low) | (values == high)).all())


def _ranks(values: np.ndarray) -> np.ndarray:
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: np.ndarray = (np.cumsum(counts) - counts / 2)[index]
    return ranks - ranks.mean()


def _pull(mine: np.ndarray, theirs: np.ndarray) -> float:
    return float(mine @ theirs / (math.sqrt((mine @ mine) * (theirs @ theirs) / len(mine)) or 1))


def rank_correlation_pull(first: np.ndarray, second: np.ndarray) -> float:
    """The rank correlation of two equally long arrays, in units of what chance gives."""
    return _pull(_ranks(first), _ranks(second))


def rows_correlate(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether the rank correlation is beyond chance. Two sorted samples agree perfectly, and do not count."""
    if len(first) != len(second):
        return False
    mine, theirs = _ranks(first), _ranks(second)
    if abs(_pull(mine, theirs)) <= _LEAST_PULL:
        return False
    theirs *= np.sign(mine @ theirs)
    return bool((np.diff(theirs[np.lexsort((theirs, mine))]) < 0).any())


def are_labels_of(labels: np.ndarray, scores: np.ndarray) -> bool:
    """Whether `labels` are the classes of the jets that have `scores`, and not another class's scores."""
    if len(labels) != len(scores) or not has_two_whole_values(labels):
        return False
    # A score such as a cut's decision or a count may well take only two values in one class.
    is_discrete = (scores == np.round(scores)).all() or np.isin(scores, (labels.min(), labels.max())).mean() >= 0.5
    return not is_discrete or rows_correlate(labels, scores)
