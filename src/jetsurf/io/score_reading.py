"""Anyone's scores, for a ROC curve: ours, weaver's, or a table with a score and a label."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError, reading
from jetsurf.io.layouts.columns import one_hot_label
from jetsurf.io.reading import named_tables
from jetsurf.io.scores import CONSTITUENTS, JET_ID, ROLES, score_checksums
from jetsurf.io.tables import open_tables
from jetsurf.io.tables.arrays import SOLE_ARRAY
from jetsurf.io.tables.table import Table
from jetsurf.jets import class_index
from jetsurf.jets.arrange import as_array
from jetsurf.jets.classes import (
    USUAL_BACKGROUNDS,
    choose_pair,
    class_key,
    merge_classes,
    parse_labels,
    translate_labels,
)

_SCORE_NAMES = ("score", "scores", "y_score", "y_pred", "prediction", "predictions", "pred", "prob", "probability")
_LABEL_NAMES = ("label", "labels", "class", "y", "y_true", "truth", "target")

Pair = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Choice:
    """What the user said about a score file. All else is inferred, or refused as ambiguous."""

    signal: str | None = None
    background: str | None = None
    score: str | None = None
    label: str | None = None
    tree: str | None = None


@dataclass(frozen=True)
class LabelledScores:
    names: tuple[str, str]  # of the signal and the background
    scores: Pair
    exact: bool = False  # the file's record shows that these are the log ratio of their jets' own densities
    ids: Pair | None = None
    is_signal: np.ndarray | None = None  # of the file's rows that belong to either class


@dataclass(frozen=True)
class OneClass:
    """The scores of a file that tells no two classes apart."""

    scores: np.ndarray
    is_signal: bool | None  # where its label says so


def _compact(name: str, column: object) -> np.ndarray:
    """Text as a NumPy string array, which takes a fifth of the memory of Python's strings."""
    array = as_array(column)
    if not isinstance(array, np.ndarray):
        raise JetsurfError(f"{name} must hold one value per jet")
    return array.astype(str) if array.dtype.kind in "OS" else array


class _Columns:
    """A table's columns by name, in any letter case. One array of several columns counts as a table."""

    def __init__(self, table: Table) -> None:
        self.table, self.names = table, table.columns
        self.loaded: dict[str, np.ndarray] = {}
        if self.names == [SOLE_ARRAY] and (array := self[SOLE_ARRAY]).ndim == 2:
            self.loaded = {str(index): column for index, column in enumerate(array.T)}
            self.names = list(self.loaded)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.loaded:
            parts = [_compact(name, piece[name]) for piece in self.table.pieces([name])]
            if not parts:
                raise JetsurfError("it holds no scores")
            if len({part.dtype.kind in "biuf" for part in parts}) > 1:
                raise JetsurfError(f"{name} mixes numbers and text")
            column = np.concatenate(parts)
            self.loaded[name] = column[:, 0] if column.shape[1:] == (1,) else column
        return self.loaded[name]

    def find(self, given: str | None, usual: Sequence[str], option: str) -> str | None:
        wanted = usual if given is None else [given.casefold()]
        found = [given] if given in self.names else [name for name in self.names if name.casefold() in wanted]
        if given is not None and not found:
            raise JetsurfError(f"no column {given!r}; it has {self.table.listing()}")
        if len(found) > 1:
            raise JetsurfError(f"{' or '.join(map(str, found))} could be the {option}; choose with --{option}")
        return found[0] if found else None

    def numbers(self, name: str) -> np.ndarray:
        column = self[name]
        if column.dtype.kind not in "biuf" or column.ndim != 1:
            raise JetsurfError(f"{name} must hold one number per jet, not {column.dtype} {column.shape[1:]}")
        return column.astype(np.float64)


def _is_binary(column: np.ndarray) -> bool:
    return column.dtype.kind not in "iuf" or set(np.unique(column).tolist()) == {0, 1}


def _labels(columns: _Columns, choice: Choice) -> tuple[tuple[str, ...], np.ndarray, list[str]] | None:
    """The classes, an index per jet, and the columns that gave them."""
    flags = [name for name in columns.names if name.startswith("label_")]
    if choice.label is None and len(flags) > 1:
        index = one_hot_label({name: columns[name] for name in flags})
        return *parse_labels(index, [name.removeprefix("label_") for name in flags], len(index)), flags
    name = columns.find(choice.label, _LABEL_NAMES, "label")
    if name is None:
        name = columns.find(None, [n.casefold() for n in columns.names if n.casefold().startswith("is_")], "label")
    if name is None and len(columns.names) == 2:
        binary = [name for name in columns.names if _is_binary(columns[name])]
        name = binary[0] if len(binary) == 1 else None
    if name is None:
        return None
    values = columns[name]
    classes, index = parse_labels(values, (), len(values))
    flagged = name.casefold().removeprefix("is_") if name.casefold().startswith("is_") else None
    if flagged and {class_key(c) for c in classes} in ({"0", "1"}, {"false", "true"}) and choice.signal not in classes:
        # is_top names its signal, and is_qcd its background.
        others = [n for n in (choice.signal, choice.background) if n and class_key(n) != class_key(flagged)]
        named_both = choice.signal and choice.background and len(others) == 1
        names = [others[0] if named_both else f"not {flagged}", flagged]
        return merge_classes(names), translate_labels(index, names, merge_classes(names)), [name]
    return classes, index, [name]


def _score(columns: _Columns, choice: Choice, pair: Sequence[str], labels: list[str]) -> np.ndarray:
    name = columns.find(choice.score, _SCORE_NAMES, "score")
    by_class = {class_key(n.removeprefix("score_").removeprefix("label_")): n for n in columns.names if "score_" in n}
    if name is None and pair and all(class_key(each) in by_class for each in pair):
        # weaver's class probabilities. With more than two classes, the two-class score is their ratio.
        signal, background = (columns.numbers(by_class[class_key(each)]) for each in pair)
        with np.errstate(all="ignore"):
            ratio = (
                np.log(signal) - np.log(background) if min(signal.min(), background.min()) >= 0 else signal - background
            )
        return np.where(signal == background, 0, ratio)
    others = [n for n in columns.names if n not in labels and n.casefold() not in ("index", "unnamed: 0")]
    if name is None and len(others) != 1:
        raise JetsurfError(f"cannot tell which of {columns.table.listing()} is the score; choose with --score")
    return columns.numbers(name or others[0])


def _check_numbers(scores: np.ndarray, rows: np.ndarray | bool = True) -> None:
    if (bad := np.flatnonzero(np.isnan(scores) & rows)).size:
        raise JetsurfError(f"the score of jet {bad[0]} is NaN")


def _recorded_pair(columns: _Columns) -> list[str]:
    """The signal and background that a score of ours was made for."""
    if "signal" in columns.table.description:
        return [columns.table.description[role] for role in ROLES]
    if {JET_ID, *ROLES} <= set(columns.names):
        return [parse_labels(columns[role][:1], (), 1)[0][0] for role in ROLES]
    return []


def _interpret(table: Table, choice: Choice) -> LabelledScores | OneClass:
    columns, description = _Columns(table), table.description
    if sorted(name.casefold() for name in columns.names) == ["background", "signal"]:
        signal, background = (columns.numbers(name) for name in sorted(columns.names, key=str.casefold, reverse=True))
        return LabelledScores(("signal", "background"), (signal, background))
    labels = _labels(columns, choice)
    filled = columns[CONSTITUENTS] > 0 if {CONSTITUENTS, JET_ID} <= set(columns.names) else True
    if empty := np.count_nonzero(np.logical_not(filled)):
        warn(f"{empty:,} jets without constituents are left out.")
    for name in columns.names:
        if name.casefold().endswith(("weight", "weights")):
            warn(f"The column {name} is not used: every jet counts once.")
    recorded, named = _recorded_pair(columns), (choice.signal, choice.background)
    if labels is None or len(labels[0]) < 2:
        roles = recorded or [name or "" for name in named]
        scores = _score(columns, choice, roles if all(roles) else (), labels[2] if labels else [])
        _check_numbers(scores, filled)
        own = class_key(labels[0][0]) if labels and labels[0] else None
        sides = dict.fromkeys(USUAL_BACKGROUNDS, False) | {class_key(roles[1]): False, class_key(roles[0]): True}
        return OneClass(scores[np.broadcast_to(filled, len(scores))], sides.get(own) if own else None)

    classes, index, label_columns = labels
    pair = choose_pair(recorded, *(named if any(named) else recorded)) if recorded else choose_pair(classes, *named)
    scores = _score(columns, choice, pair, label_columns)
    if len(scores) != len(index):
        raise JetsurfError(f"it has {len(scores):,} scores, but {len(index):,} labels")
    rows = [(index == class_index(classes, name)) & filled for name in pair]
    _check_numbers(scores, rows[0] | rows[1])
    if others := np.count_nonzero(filled & ~rows[0] & ~rows[1]):
        warn(f"{others:,} jets that are neither {pair[0]} nor {pair[1]} are left out.")
    split = scores[rows[0]], scores[rows[1]]
    turned = bool(recorded) and class_key(pair[0]) != class_key(recorded[0])
    exact = bool(description.get("exact")) and score_checksums(*split[:: -1 if turned else 1]) == description["seal"]
    if turned and choice.score in (None, "score"):
        split = -split[0], -split[1]
    ids = (columns[JET_ID][rows[0]], columns[JET_ID][rows[1]]) if JET_ID in columns.names else None
    return LabelledScores(pair, split, exact, ids, rows[0][rows[0] | rows[1]])


def read_scores(path: Path, choice: Choice) -> LabelledScores | OneClass:
    """The signal's and the background's scores or, if the file tells no two classes apart, all of its scores."""
    with reading(path), open_tables(path, text=True) as tables:
        tables = named_tables(tables, choice.tree)
        if len(tables) > 1:
            raise JetsurfError(
                f"it has the tables {', '.join(table.name or '/' for table in tables)}; choose with --tree"
            )
        return _interpret(tables[0], choice)
