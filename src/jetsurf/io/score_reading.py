"""One file of anyone's scores, for a ROC curve: ours, weaver's, or a table with a score and a label."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError, reading
from jetsurf.base.pairs import Pair, ScorePair
from jetsurf.base.rows import rows_correlate
from jetsurf.io.score_columns import SCORE_NAME, Choice, Columns, Labels, class_outputs, find_labels, find_score
from jetsurf.io.score_weights import find_weight
from jetsurf.io.scores import CONSTITUENTS, JET_ID, LOG_P, ROLES, class_checksum, score_checksums
from jetsurf.io.tables import named_tables, open_tables
from jetsurf.io.tables.table import SOLE_ARRAY, Table
from jetsurf.jets.classes import choose_pair, class_index, class_key, parse_labels

__all__ = ["Choice", "LabelledScores", "OneClass", "ScoreTable", "open_score_table", "read_scores"]

_ROUNDING = 0.011  # of two probabilities that were saved with two digits, or in bfloat16


@dataclass(frozen=True)
class LabelledScores:
    names: tuple[str, str]  # of the signal and the background
    scores: Pair  # with the event weights, if any
    exact: bool = False  # the file's record shows that these are the log ratio of their jets' own densities
    ids: Pair | None = None
    is_signal: np.ndarray | None = None  # of the file's rows that belong to either class
    columns: str = ""  # which were used, in plain words
    description: Mapping[str, Any] = field(default_factory=dict)  # what jetsurf noted in a file of its own


@dataclass(frozen=True)
class OneClass:
    """The scores of a file that tells no two classes apart."""

    scores: np.ndarray
    columns: str = ""
    description: Mapping[str, Any] = field(default_factory=dict)
    weights: np.ndarray | None = None


def are_complementary(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether each row holds one jet's two class probabilities, their logarithms, or a logit and its negative."""
    if len(first) != len(second) or len(np.unique(first)) < 5:
        return False
    with np.errstate(all="ignore"):
        totals = first + second, np.exp(first) + np.exp(second)
    return np.array_equal(first, -second) or any(np.allclose(total, 1, rtol=0, atol=_ROUNDING) for total in totals)


class ScoreTable:
    """An open table of scores. Its labels are found first, since the score may depend on the classes compared."""

    def __init__(self, table: Table, choice: Choice) -> None:
        self.columns, self.choice, self.description = Columns(table, choice), choice, table.description
        self.used: list[str] = []  # the columns that gave the scores, the labels and the event weights
        self.of_many_pairs = False  # if several pairs are read from it, the other classes are not left out

    @cached_property
    def labels(self) -> Labels | None:
        return None if self.has_column_per_class else find_labels(self.columns, self.choice)

    @property
    def has_column_per_class(self) -> bool:
        return self.choice.score is None and sorted(name.casefold() for name in self.columns.names) == sorted(ROLES)

    @property
    def classes(self) -> tuple[str, ...]:
        return ROLES if self.has_column_per_class else self.labels.classes if self.labels else ()

    def with_outputs(self, classes: Sequence[str]) -> list[str]:
        """Those that have an output of their own."""
        score = self.columns.find(self.choice.score, SCORE_NAME, "score")
        keys = set(map(class_key, class_outputs(self.columns, self.labels, score)))
        return [name for name in classes if class_key(name) in keys]

    @cached_property
    def recorded_pair(self) -> list[str]:
        """The signal and background that a score of ours was made for."""
        if "signal" in self.description:
            return [self.description[role] for role in ROLES]
        if {JET_ID, *ROLES} <= set(self.columns.names):
            return [parse_labels(self.columns[role][:1], (), 1)[0][0] for role in ROLES]
        return []

    def chosen_pair(self) -> Sequence[str]:
        """The recorded pair in the order that the user wants, or nothing if the user names another class."""
        named, recorded = (self.choice.signal, self.choice.background), self.recorded_pair
        if recorded and {class_key(name) for name in named if name} <= set(map(class_key, recorded)):
            return choose_pair(recorded, *(named if any(named) else recorded))
        return ()

    def pair_among(self, classes: Sequence[str]) -> tuple[str, str]:
        return choose_pair(classes, *(self.chosen_pair() or (self.choice.signal, self.choice.background)))

    @cached_property
    def _filled(self) -> np.ndarray | bool:
        """Which rows have a score. Ours keep a row for a jet without constituents."""
        filled = self.columns[CONSTITUENTS] > 0 if {CONSTITUENTS, JET_ID} <= set(self.columns.names) else True
        if empty := np.count_nonzero(np.logical_not(filled)):
            warn(f"{empty:,} jets without constituents are left out.")
        return filled

    def _is_turned(self, pair: Sequence[str]) -> bool:
        """Whether our own score was made with the two classes the other way round."""
        opposite = zip(pair, reversed(self.recorded_pair), strict=False)
        return self.choice.score in (None, "score") and any(class_key(a) == class_key(b) for a, b in opposite)

    def _scores(self, pair: Sequence[str], rows: np.ndarray | bool) -> tuple[np.ndarray, str]:
        """Every row's score, of which `rows` must be numbers, and where scores and labels come from."""
        label_columns = self.labels.columns if self.labels else []
        scores, names = find_score(self.columns, self.choice, pair, self.labels)
        self.used = [*names, *label_columns]
        if self.labels and len(scores) != len(self.labels.index):
            raise JetsurfError(f"it has {len(scores):,} scores, but {len(self.labels.index):,} labels")
        if (bad := np.flatnonzero(np.isnan(scores) & rows)).size:
            raise JetsurfError(f"the score of jet {bad[0]} is NaN")
        turned = self._is_turned(pair)
        words = "the only array" if names == [SOLE_ARRAY] else f"score {' over '.join(names)}{' negated' * turned}"
        return -scores if turned else scores, f"{words}, {self.labels}" if self.labels else words

    def _weights(self, count: int, rows: np.ndarray | bool) -> tuple[np.ndarray | None, str]:
        """Once the scores are found: the event weights of all `count` rows, and where they come from."""
        if (name := find_weight(self.columns, self.choice.weight, self.used, self.labels)) is None:
            return None, ""
        self.used.append(name)
        if len(weights := self.columns.numbers(name)) != count:
            raise JetsurfError(f"it has {count:,} scores, but {len(weights):,} event weights in {name}")
        if (bad := np.flatnonzero(~np.isfinite(weights) & rows)).size:
            raise JetsurfError(f"the event weight of jet {bad[0]} in {name} is {weights[bad[0]]}")
        return weights, f", event weights {name}"

    def _is_exact(self, pair: Sequence[str], scores: Pair) -> bool:
        """Whether the file's record shows that these are the log ratio of their jets' own densities."""
        seals = {class_key(name): (name, seal) for name, seal in self.description.get("seals", {}).items()}
        if (
            self.choice.score is None
            and self.choice.label in (None, "label")
            and seals.keys() >= set(map(class_key, pair))
        ):
            rows = {
                name: self.columns[name] for name in self.columns.names if name == "label" or name.startswith(LOG_P)
            }
            return all(class_checksum(rows, name) == seal for name, seal in (seals[class_key(x)] for x in pair))
        as_written = (-scores[1], -scores[0]) if self._is_turned(pair) else scores
        return bool(self.description.get("exact")) and score_checksums(*as_written) == self.description.get("seal")

    def one_class(self, pair: Sequence[str] = ()) -> OneClass:
        named = [name for name in (self.choice.signal, self.choice.background) if name]
        scores, words = self._scores(pair or self.recorded_pair or (named if len(named) == 2 else ()), self._filled)
        (weights, more), rows = self._weights(len(scores), self._filled), np.broadcast_to(self._filled, len(scores))
        return OneClass(scores[rows], words + more, self.description, None if weights is None else weights[rows])

    def _column_per_class(self) -> LabelledScores:
        if find_weight(self.columns, self.choice.weight, (), None):
            raise JetsurfError("event weights need a table with a score, a label and a weight for each jet")
        names = sorted(self.columns.names, key=str.casefold, reverse=True)
        named = [(name or "").casefold() for name in (self.choice.signal, self.choice.background)]
        if named[0] == "background" or named[1] == "signal":
            names.reverse()
        signal, background = map(self.columns.numbers, names)
        for name, scores in zip(names, (signal, background), strict=True):
            if (bad := np.flatnonzero(np.isnan(scores))).size:
                raise JetsurfError(f"the score of jet {bad[0]} in {name} is NaN")
        if are_complementary(signal, background):
            raise JetsurfError(
                f"{' and '.join(names)} are each jet's two class scores, and there is no label; add a column of labels"
            )
        if not set(named) & set(ROLES) and rows_correlate(signal, background):
            raise JetsurfError(
                f"{' and '.join(names)} go together row by row. If they are each jet's two class scores, add a column "
                "of labels; if they are two samples, say --signal signal"
            )
        words = f"the signal's scores {names[0]}, the background's {names[1]}"
        return LabelledScores((names[0].casefold(), names[1].casefold()), (signal, background), columns=words)

    def labelled(self) -> LabelledScores:
        if self.labels is None:
            return self._column_per_class()
        pair = self.pair_among(self.classes)
        signal, background = ((self.labels.index == class_index(self.classes, name)) & self._filled for name in pair)
        scores, words = self._scores(pair, signal | background)
        if not self.of_many_pairs and (others := np.count_nonzero(self._filled & ~signal & ~background)):
            warn(f"{others:,} jets that are neither {pair[0]} nor {pair[1]} are left out.")
        weights, more = self._weights(len(scores), signal | background)
        split = scores[signal], scores[background]
        split = ScorePair(split, None if weights is None else (weights[signal], weights[background]))
        exact = weights is None and self._is_exact(pair, split)
        ids = (self.columns[JET_ID][signal], self.columns[JET_ID][background]) if JET_ID in self.columns.names else None
        return LabelledScores(pair, split, exact, ids, signal[signal | background], words + more, self.description)


@contextmanager
def open_score_table(path: Path, choice: Choice) -> Iterator[ScoreTable]:
    with open_tables(path, text=True) as tables:
        tables = named_tables(tables, choice.tree)
        if len(tables) > 1:
            raise JetsurfError(
                f"it has the tables {', '.join(table.name or '/' for table in tables)}; choose with --tree"
            )
        yield ScoreTable(tables[0], choice)


def read_scores(path: Path, choice: Choice) -> LabelledScores | OneClass:
    """The signal's and the background's scores or, if the file tells no two classes apart, all of its scores."""
    with reading(path), open_score_table(path, choice) as table:
        return table.labelled() if len(table.classes) > 1 else table.one_class()
