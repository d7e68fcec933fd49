"""Which columns of a table hold the labels and the score. What could be read in two ways is refused."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError
from jetsurf.base.rows import has_two_whole_values
from jetsurf.io.layouts.layout import numbered_label, one_hot_label
from jetsurf.io.names import atlas_label, is_called, plain_name, weight_names
from jetsurf.io.scores import JET_ID, LOG_P, LOGIT
from jetsurf.io.tables.events import by_jet
from jetsurf.io.tables.parts import find_parts, with_parts
from jetsurf.io.tables.table import SOLE_ARRAY, Table, dimensions, rectangular
from jetsurf.jets.arrange import Ragged
from jetsurf.jets.classes import choose_pair, class_key, merge_classes, parse_labels, translate_labels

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
_FLAG_PREFIX = re.compile(r"^(label_|([a-z]+_)?is(_|(?=[A-Z])))")  # label_QCD, jet_isTop
_WEAVER_LABEL, _OMNILEARNED_LABEL = "_label_", "pid"
_MOST_CLASSES = 20  # in a column of unknown name that is suspected of holding labels


@dataclass(frozen=True)
class Choice:
    """What the user said about a score file. All else is inferred, or refused as ambiguous."""

    signal: str | None = None
    background: str | None = None
    score: str | None = None
    label: str | None = None
    tree: str | None = None
    weight: str | None = None  # the column of event weights, or "none"


@dataclass(frozen=True)
class Labels:
    classes: tuple[str, ...]
    index: np.ndarray  # into the classes, per jet
    columns: list[str]
    outputs: Mapping[str, str] = field(default_factory=dict)  # the column that scores each class, if there is one

    def __str__(self) -> str:
        if len(self.columns) == 1:
            return f"label {self.columns[0]}"
        return "labels label_*" if self.columns[0].startswith("label_") else f"labels {', '.join(self.columns)}"


def _compact(name: str, column: object) -> np.ndarray:
    """Text as a NumPy string array, which takes a fifth of the memory of Python's strings."""
    array = rectangular(column)
    if not isinstance(array, np.ndarray):
        raise JetsurfError(f"{name} must hold one value per jet")
    return array.astype(str) if array.dtype.kind in "OS" else array


def _lists_of_jets(table: Table, score: str | None, label: str | None) -> bool:
    """Whether a row is an event. Lists of one length hold a jet's classes, unless their labels cannot be one-hot."""
    piece = next(table.pieces(list(dict.fromkeys(filter(None, (score, label))))), {}) if score or label else {}
    lists = {name: rectangular(column) for name, column in piece.items() if dimensions(column) == 2}
    if any(isinstance(column, Ragged) for column in lists.values()):
        return True
    labels = lists.get(label or "")
    if not isinstance(labels, np.ndarray) or labels.shape[1] < 2 or labels.dtype.kind not in "biuf":
        return False
    return not (np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) <= 1).all())


class Columns:
    """A table's columns, each loaded when it is first used. One array of several columns counts as a table."""

    def __init__(self, table: Table, choice: Choice) -> None:
        self.table, self._stored, self.names = table, table, table.columns
        self.loaded: dict[str, np.ndarray] = {}
        self._given: list[str] = []
        if self.names != [SOLE_ARRAY]:
            self._take_choice(choice)
        elif (array := self[SOLE_ARRAY]).ndim == 2:
            self.loaded = {str(index): column for index, column in enumerate(array.T)}
            self.names = list(self.loaded)

    def _take_choice(self, choice: Choice) -> None:
        """Add the fields and entries that the user names, and give each jet a row."""
        named = choice.score, choice.label, choice.weight
        self._given = [name for name in named if name and find_parts(self.table, name)]
        self.table = with_parts(self.table, self._given)
        score, label = (
            given if given in self._given else next(iter(self.matching(usual)), None)
            for given, usual in ((choice.score, SCORE_NAME), (choice.label, LABEL_NAME))
        )
        if self.table.format != "CSV" and _lists_of_jets(self.table, score, label):
            self.table = by_jet(self.table, str(score or label))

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

    def entries(self, name: str | None) -> list[str]:
        """Of a column of (jets, classes), each class's entry as a column of its own."""
        if name is None or self[name].ndim != 2:
            return []
        entries = {f"{name}[{index}]": column for index, column in enumerate(self[name].T)}
        self.loaded |= entries
        return list(entries)

    def distinct(self, name: str) -> np.ndarray:
        """The values of a column that nobody asked for, or none if it does not hold one readable value per jet."""
        try:
            return np.unique(self[name]) if self[name].ndim == 1 else np.array([])
        except JetsurfError:
            return np.array([])

    def holds_lists(self, name: str) -> bool:
        """Whether a column has other than one value per jet, as the weights of an event's particles do."""
        first = self._stored.peek(name)
        return first is not None and dimensions(first) > 1 and not len(self.distinct(name))

    def matching(self, pattern: re.Pattern[str]) -> list[str]:
        return [name for name in self.names if is_called(name, pattern)]

    def find(self, given: str | None, usual: re.Pattern[str], option: str) -> str | None:
        """The column that the user gave, in any letter case, or else the one with a usual name."""
        if given is None:
            found = self.matching(usual)
        else:
            is_exact = given in self.names or given in self._given
            found = [given] if is_exact else [n for n in self.names if n.casefold() == given.casefold()]
            if not found:
                raise JetsurfError(f"no column {given!r}; it has {self.listing()}")
        if len(found) > 1:
            raise JetsurfError(f"{' or '.join(found)} could be the {option}; choose with --{option}")
        return found[0] if found else None

    def listing(self) -> str:
        return self.table.listing() if self.names is self.table.columns else ", ".join(self.names[:12])


def _names_another_quantity(name: str) -> bool:
    return bool(weight_names([name])) or is_called(name, _ROW_NUMBER_NAME) or is_called(name, _OTHER_QUANTITY_NAME)


def possible_labels(columns: Columns, used: Sequence[str]) -> list[str]:
    """The other columns that hold a few names or whole numbers."""

    def could_be_labels(values: np.ndarray) -> bool:
        return 2 <= len(values) <= _MOST_CLASSES and (values.dtype.kind != "f" or (values == np.round(values)).all())

    return [name for name in columns.names if name not in used and could_be_labels(columns.distinct(name))]


def _class_scores(columns: Columns, choice: Choice) -> list[str]:
    found = columns.matching(SCORE_NAME) if choice.score is None else [columns.find(choice.score, SCORE_NAME, "score")]
    return columns.entries(found[0]) if len(found) == 1 else []


def _label_column(columns: Columns, choice: Choice) -> str | None:
    name = columns.find(choice.label, LABEL_NAME, "label") or columns.find(None, _FLAG_NAME, "label")
    name = name or atlas_label(columns.table)
    if name is None and (numbers := [x for x in (_WEAVER_LABEL, _OMNILEARNED_LABEL) if x in columns.names]):
        name = numbers[0] if _class_scores(columns, choice) else None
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


def _labels_of_entries(name: str, label: np.ndarray, names: Sequence[str], scores: list[str], choice: Choice) -> Labels:
    """Labels that number the entries of an array of (jets, classes)."""
    numbers = [str(index) for index in range(len(scores))]
    names = names if len(names) == len(scores) else numbers
    if name == _WEAVER_LABEL and len(scores) == 2 and not {choice.signal, choice.background} & set(numbers):
        warn(
            f"{name} 0 is taken as the signal, as in weaver's examples. If it is the background, give 1 as the signal."
        )
        names = ["signal", "background"]
    return Labels(*parse_labels(label, names, len(label)), [name], dict(zip(names, scores, strict=True)))


def _flags(columns: Columns) -> list[str]:
    """A column for each class. weaver's predictions have `score_` and its name beside each."""
    flags = [name for name in columns.names if name.startswith("label_")]
    scored = [name for name in columns.names if f"score_{name}" in columns.names]
    return scored if len(scored) > len(flags) and _WEAVER_LABEL in columns.names else flags


def find_labels(columns: Columns, choice: Choice) -> Labels | None:
    flags = _flags(columns)
    if choice.label is None and len(flags) > 1:
        index = one_hot_label({name: columns[name] for name in flags})
        return Labels(*parse_labels(index, [_FLAG_PREFIX.sub("", name) for name in flags], len(index)), flags)
    name = _label_column(columns, choice)
    if name is None:
        return None
    label, names = numbered_label(name, columns[name], columns.table.class_names.get(name, ()))
    is_flag = is_called(name, _FLAG_NAME)
    if label.dtype.kind in "biuf" and not is_flag and (scores := _class_scores(columns, choice)):
        return _labels_of_entries(name, label, names, scores, choice)
    classes, index = parse_labels(label, names, len(label))
    keys = [class_key(each) for each in classes]
    if is_flag and {"0", "1", "false", "true"} >= set(keys):
        if choice.signal in ("0", "1") or choice.signal in classes:
            return Labels(classes, index, [name])
        # is_top names its signal, and is_qcd its background.
        flagged = name.rpartition(".")[2][len("is") :].lstrip("_ -").casefold()
        others = [n for n in (choice.signal, choice.background) if n and class_key(n) != class_key(flagged)]
        other = others[0] if choice.signal and choice.background and len(others) == 1 else f"not {flagged}"
        names = [flagged if key in ("1", "true") else other for key in keys]
        classes, index = merge_classes(names), translate_labels(index, names, merge_classes(names))
    return Labels(classes, index, [name])


def _own_outputs(columns: Columns) -> dict[str, str]:
    """The column for each class, in a file of all classes that jetsurf wrote."""
    if JET_ID not in columns.names or "score" in columns.names:
        return {}
    return {name.removeprefix(x): name for x in (LOG_P, LOGIT) for name in columns.names if name.startswith(x)}


def class_outputs(columns: Columns, labels: Labels | None, score: str | None) -> Mapping[str, str]:
    """The column for each class, where the file has one. `score` is the column that holds scores, if any."""
    if labels and labels.outputs:
        return labels.outputs
    if score is not None:
        return {str(index): name for index, name in enumerate(columns.entries(score))}
    named = (name for name in columns.names if name.startswith("score_"))
    return _own_outputs(columns) or {_FLAG_PREFIX.sub("", name.removeprefix("score_")): name for name in named}


def _outputs(columns: Columns, labels: Labels | None, score: str | None, pair: Sequence[str]) -> list[str]:
    """The columns of the signal's and the background's outputs, where the file has one for each class."""
    outputs = class_outputs(columns, labels, score)
    by_class = {class_key(name): column for name, column in outputs.items()}
    if pair and all(class_key(name) in by_class for name in pair):
        return [by_class[class_key(name)] for name in pair]
    if labels and labels.outputs and len(outputs) == 2:  # its classes are numbers, which the pair does not name
        signal, background = (name if name in outputs else None for name in pair or ("", ""))
        return [outputs[name] for name in choose_pair(list(outputs), signal, background)]
    if not score and len(outputs) > 1 and _own_outputs(columns):
        raise JetsurfError(f"it scores the classes {', '.join(outputs)}; name two with --signal and --background")
    if score and outputs:
        raise JetsurfError(
            f"{score} has an entry for each of {len(outputs)} classes; give the numbers of two with --signal and "
            f"--background, or choose one entry, as in --score {score}[1]"
        )
    return []


def _class_ratio(columns: Columns, names: Sequence[str]) -> np.ndarray:
    """From class probabilities or logits. With more than two classes, the two-class score is their ratio."""
    signal, background = map(columns.numbers, names)
    if _own_outputs(columns):  # a ln p may be positive for every jet
        with np.errstate(invalid="ignore"):
            return np.asarray(signal - background)
    are_logits = (signal < 0).any() or (background < 0).any()
    with np.errstate(all="ignore"):
        ratio = signal - background if are_logits else np.log(signal) - np.log(background)
    return np.where(signal == background, 0, ratio)


def _score_column(columns: Columns, usual: str | None, labels: Sequence[str]) -> str:
    """The column of a usual name or else the only one left, unless its name or its values speak against that."""
    ignored = [*labels, *columns.matching(_ROW_NUMBER_NAME), *weight_names(columns.names)]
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
    columns: Columns, choice: Choice, pair: Sequence[str], labels: Labels | None
) -> tuple[np.ndarray, list[str]]:
    """The score for the signal and background `pair`, if that is known, and the columns that gave it."""
    name = columns.find(choice.score, SCORE_NAME, "score")
    if names := _outputs(columns, labels, name, pair):
        return _class_ratio(columns, names), names
    if name is None or choice.score is None:
        name = _score_column(columns, name, labels.columns if labels else [])
    return columns.numbers(name), [name]
