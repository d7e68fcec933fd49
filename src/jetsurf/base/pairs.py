"""A value per signal jet and per background jet, together with what else a statistic must know of those jets."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from jetsurf.base.errors import JetsurfError

Pair = tuple[np.ndarray, np.ndarray]  # a value per signal jet, and per background jet


class ScorePair(tuple[np.ndarray, np.ndarray]):
    """A `Pair` that carries its jets' event weights, so that no statistic can forget them. A plain tuple has none.

    It carries their `masses` only where the background efficiency must be the same at every mass.
    """

    event_weights: Pair | None
    masses: Pair | None

    def __new__(cls, scores: Pair, event_weights: Pair | None = None, masses: Pair | None = None) -> Self:
        pair = super().__new__(cls, scores)
        for column in filter(None, (event_weights, masses)):
            if [len(side) for side in column] != [len(side) for side in scores]:
                raise JetsurfError("event weights and masses need one value for each score")
        pair.event_weights, pair.masses = event_weights, masses
        return pair


def weights_of(pair: Pair) -> Pair | None:
    """The event weights, or None where all jets count equally."""
    return pair.event_weights if isinstance(pair, ScorePair) else None


def masses_of(pair: Pair) -> Pair | None:
    return pair.masses if isinstance(pair, ScorePair) else None


def like(pair: Pair, values: Pair) -> ScorePair:
    """Other values of the same jets."""
    return ScorePair(values, weights_of(pair), masses_of(pair))


def each_side(change: Callable[[np.ndarray], np.ndarray], pair: Pair) -> ScorePair:
    """`change` must keep the jets and their order."""
    return like(pair, (change(pair[0]), change(pair[1])))


def rows_of(pair: Pair, rows: Any, of_background: Any = None) -> ScorePair:
    """The same `rows` of each side, unless the background has its own."""

    def chosen(column: Pair) -> Pair:
        return column[0][rows], column[1][rows if of_background is None else of_background]

    return ScorePair(chosen(pair), *(column and chosen(column) for column in (weights_of(pair), masses_of(pair))))
