"""Which columns of a table hold the labels and the score. What could be read in two ways is refused."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.base.rows import has_two_whole_values
from jetsurf.io.layouts.columns import one_hot_label
from jetsurf.io.names import is_called, is_weight_name, plain_name
from jetsurf.io.tables.table import SOLE_ARRAY, Table
from jetsurf.jets.arrange import as_array
from jetsurf.jets.classes import class_key, merge_classes, parse_labels, translate_labels

# These match whole names, as `plain_name` spells them.
SCORE_NAME = re.compile(r"(y_)?(scores?|preds?|predictions?|proba?|probs|probability)")
LABEL_NAME = re.compile(
    r"(y|class|truth|targets?|y_true|y_test|(true|truth)_(y|class))|((true|truth|jet|class|mc|gen|test)_?)?labels?"
)
_FLAG_NAME = re.compile(r"is_.+")
_DECISION_NAME = re.compile(r"(.*_)?(pred|pass|tagged|decision).*")
_ROW_NUMBER_NAME = re.compile(r"index|unnamed_0")
_OTHER_QUANTITY_NAME = re.compile(
    r"(.*_)?(index|idx|ids?|event|evt|entry|row|run|number|fold|p_?t|eta|phi|m|(sd)?mass|energy|constituents)(_.*)?"
)
_MOST_CLASSES = 20  # in a column of unknown name that is suspected of holding labels


@dataclass(frozen=True)
class Choice:
    """What the user said about a score file. All else is inferred, or refused as ambiguous."""

    signal: str | None = None
    background: str | None = None
    score: str | None = None
    label: str | None = None
    tree: str | None = None


@dataclass(frozen=True)
class Labels:
    classes: tuple[str, ...]
    index: np.ndarray  # into the classes, per jet
    columns: list[str]

    def __str__(self) -> str:
        return f"label {self.columns[0]}" if len(self.columns) == 1 else "labels label_*"


def _compact(name: str, column: object) -> np.ndarray:
    """Text as a NumPy string array, which takes a fifth of the memory of Python's strings."""
    array = as_array(column)
    if not isinstance(array, np.ndarray):
        raise JetsurfError(f"{name} must hold one value per jet")
    return array.astype(str) if array.dtype.kind in "OS" else array


class Columns:
    """A table's columns, each loaded when it is first used. One array of several columns counts as a table."""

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

    def numbers(self, name: str) -> np.ndarray:
        column = self[name]
        if column.dtype.kind not in "biuf" or column.ndim != 1:
            raise JetsurfError(f"{name} must hold one number per jet, not {column.dtype} {column.shape[1:]}")
        return column.astype(np.float64)

    def distinct(self, name: str) -> np.ndarray:
        """The values of a column that nobody asked for, or none if it does not hold one readable value per jet."""
        try:
            return np.unique(self[name]) if self[name].ndim == 1 else np.array([])
        except JetsurfError:
            return np.array([])

    def matching(self, pattern: re.Pattern[str]) -> list[str]:
        return [name for name in self.names if is_called(name, pattern)]

    def find(self, given: str | None, usual: re.Pattern[str], option: str) -> str | None:
        """The column that the user gave, in any letter case, or else the one with a usual name."""
        if given is None:
            found = self.matching(usual)
        else:
            found = [given] if given in self.names else [n for n in self.names if n.casefold() == given.casefold()]
            if not found:
                raise JetsurfError(f"no column {given!r}; it has {self.listing()}")
        if len(found) > 1:
            raise JetsurfError(f"{' or '.join(found)} could be the {option}; choose with --{option}")
        return found[0] if found else None

    def listing(self) -> str:
        return self.table.listing() if self.names is self.table.columns else ", ".join(self.names[:12])


def _names_another_quantity(name: str) -> bool:
    return is_weight_name(name) or is_called(name, _ROW_NUMBER_NAME) or is_called(name, _OTHER_QUANTITY_NAME)


def possible_labels(columns: Columns, used: Sequence[str]) -> list[str]:
    """The other columns that hold a few names or whole numbers."""

    def could_be_labels(values: np.ndarray) -> bool:
        return 2 <= len(values) <= _MOST_CLASSES and (values.dtype.kind != "f" or (values == np.round(values)).all())

    return [name for name in columns.names if name not in used and could_be_labels(columns.distinct(name))]


def _label_column(columns: Columns, choice: Choice) -> str | None:
    name = columns.find(choice.label, LABEL_NAME, "label") or columns.find(None, _FLAG_NAME, "label")
    if name is not None or len(columns.names) != 2:
        return name
    scores = [columns.find(choice.score, SCORE_NAME, "score")]
    binary = [
        name
        for name in columns.names
        if name not in scores
        and not (_names_another_quantity(name) or _DECISION_NAME.fullmatch(plain_name(name)))
        and (columns[name].dtype.kind not in "iuf" or set(columns.distinct(name).tolist()) == {0, 1})
    ]
    return binary[0] if len(binary) == 1 else None


def find_labels(columns: Columns, choice: Choice) -> Labels | None:
    flags = [name for name in columns.names if name.startswith("label_")]
    if choice.label is None and len(flags) > 1:
        index = one_hot_label({name: columns[name] for name in flags})
        return Labels(*parse_labels(index, [name.removeprefix("label_") for name in flags], len(index)), flags)
    name = _label_column(columns, choice)
    if name is None:
        return None
    classes, index = parse_labels(columns[name], (), len(columns[name]))
    keys = [class_key(each) for each in classes]
    if _FLAG_NAME.fullmatch(plain_name(name)) and {"0", "1", "false", "true"} >= set(keys):
        if choice.signal in ("0", "1") or choice.signal in classes:
            return Labels(classes, index, [name])
        # is_top names its signal, and is_qcd its background.
        flagged = name[len("is") :].lstrip("_ -").casefold()
        others = [n for n in (choice.signal, choice.background) if n and class_key(n) != class_key(flagged)]
        other = others[0] if choice.signal and choice.background and len(others) == 1 else f"not {flagged}"
        names = [flagged if key in ("1", "true") else other for key in keys]
        classes, index = merge_classes(names), translate_labels(index, names, merge_classes(names))
    return Labels(classes, index, [name])


def _class_ratio(columns: Columns, names: Sequence[str]) -> np.ndarray:
    """From weaver's class probabilities or logits. With more than two classes, the two-class score is their ratio."""
    signal, background = map(columns.numbers, names)
    are_logits = (signal < 0).any() or (background < 0).any()
    with np.errstate(all="ignore"):
        ratio = signal - background if are_logits else np.log(signal) - np.log(background)
    return np.where(signal == background, 0, ratio)


def _score_column(columns: Columns, usual: str | None, labels: Sequence[str]) -> str:
    """The column of a usual name or else the only one left, unless its name or its values speak against that."""
    ignored = [*labels, *columns.matching(_ROW_NUMBER_NAME)]
    left = [name for name in columns.names if name not in ignored]
    others = [name for name in left if name != usual and not _names_another_quantity(name)]
    if usual is not None:
        if has_two_whole_values(columns.numbers(usual)):  # a decision, perhaps beside the score that it came from
            for name in others:
                if (values := columns.distinct(name)).dtype.kind == "f" and (values != np.round(values)).any():
                    raise JetsurfError(f"{usual} (two values only) or {name} could be the score; choose with --score")
        return usual
    if not others:
        raise JetsurfError(f"none of {columns.listing()} looks like a score; if one is, name it with --score")
    if len(left) > 1:
        raise JetsurfError(f"cannot tell which of {columns.listing()} is the score; choose with --score")
    values = columns.numbers(left[0])
    if len(columns.names) > 1 and len(values) > 2 and values[0] in (0, 1) and (np.diff(values) == 1).all():
        raise JetsurfError(f"column {left[0]} only counts the rows; if it is the score, name it with --score")
    return left[0]


def find_score(
    columns: Columns, choice: Choice, pair: Sequence[str], labels: Sequence[str]
) -> tuple[np.ndarray, list[str]]:
    """The score for the signal and background `pair`, if that is known, and the columns that gave it."""
    name = columns.find(choice.score, SCORE_NAME, "score")
    by_class = {class_key(n.removeprefix("score_").removeprefix("label_")): n for n in columns.names if "score_" in n}
    if name is None and pair and all(class_key(each) in by_class for each in pair):
        names = [by_class[class_key(each)] for each in pair]
        return _class_ratio(columns, names), names
    if name is None or choice.score is None:
        name = _score_column(columns, name, labels)
    return columns.numbers(name), [name]


def refuse_event_weights(columns: Columns, used: Sequence[str], labels: Labels | None) -> None:
    """Weights that are equal within each class change no curve."""

    def is_constant(name: str) -> bool:
        values = columns.distinct(name)
        if len(values) < 2 or labels is None or len(columns[name]) != len(labels.index):
            return len(values) == 1
        return all(len(np.unique(columns[name][labels.index == index])) < 2 for index in range(len(labels.classes)))

    for name in filter(is_weight_name, columns.names):
        if name not in used and not is_constant(name):
            raise JetsurfError(
                f"{name} looks like event weights, which curves cannot use yet; drop it to count every jet once"
            )
