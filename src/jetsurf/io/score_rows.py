"""One tagger's scores row by row, from one file, from several, or from an array."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from jetsurf.base.errors import JetsurfError, reading
from jetsurf.base.files import PathLike, as_path
from jetsurf.io.inputs import find_files
from jetsurf.io.score_columns import Choice, plain_name
from jetsurf.io.score_pairing import label_file, open_files, signal_by_file_name
from jetsurf.io.score_reading import ScoreTable
from jetsurf.io.score_weights import varying_weights
from jetsurf.io.scores import JET_ID, ROLES
from jetsurf.io.tables.arrays import in_memory
from jetsurf.jets.classes import USUAL_BACKGROUNDS, class_key, merge_classes, parse_labels, translate_labels

_ROUNDING = 0.01  # of probabilities in bfloat16
_ID_TYPES = np.uint64, np.int64, np.float64  # the last, as text is read, still has 53 of the 64 bits
_OPTION = re.compile(r"--(score|label|tree|signal|background)\b")


@dataclass(frozen=True)
class ScoreRows:
    scores: np.ndarray
    columns: str  # which were used, in plain words
    labels: np.ndarray | None = None  # the class's name per row
    ids: np.ndarray | None = None
    role: np.ndarray | None = None  # where the labels tell: 0 for the signal, 1 for the background, and else -1
    weight_columns: Sequence[str] = ()  # which are not used: the test jets' own event weights count


def _words(name: str) -> set[str]:
    return set(plain_name(Path(name).stem).split("_"))


def find_score_files(patterns: Sequence[PathLike], test_files: Sequence[str]) -> list[Path]:
    """In the order given, unless each is named after one of the test files, as top_scores.csv is after top_test.h5."""
    paths = []
    for pattern in patterns:
        folder = as_path(pattern)
        text = sorted(folder.glob("[!.]*.csv")) if folder.is_dir() else []
        paths += text or find_files(pattern)
    shared = set.intersection(*map(_words, test_files))
    named = [[path for path in paths if _words(name) - shared <= _words(path.name)] for name in test_files]
    ordered = [path for found in named for path in found]
    return ordered if all(len(found) == 1 for found in named) and sorted(ordered) == sorted(paths) else paths


@contextmanager
def _with_a_taggers_options() -> Iterator[None]:
    """The reader's remedies name the options of `jetsurf roc`."""
    try:
        yield
    except JetsurfError as error:
        message, found = _OPTION.subn(r"the option `\1`", str(error))
        example = ", as in --tagger NAME=FILE,score=COLUMN" * bool(found)
        raise JetsurfError(message + example) from error.__cause__


def _own_pair(choice: Choice, pair: Sequence[str]) -> tuple[str, str]:
    return choice.signal or pair[0], choice.background or pair[1]


def _table_rows(table: ScoreTable, pair: Sequence[str]) -> ScoreRows:
    if table.has_column_per_class:
        found = table.labelled()
        return ScoreRows(np.concatenate(found.scores), found.columns, np.repeat(ROLES, list(map(len, found.scores))))
    scores, columns = table._scores(_own_pair(table.choice, pair), rows=False)  # a NaN may be in an unused row
    labels = None if table.labels is None else np.array([*table.labels.classes, ""])[table.labels.index]
    ids = table.columns[JET_ID] if JET_ID in table.columns.names else None
    ids = ids if ids is not None and ids.dtype in _ID_TYPES else None
    return ScoreRows(scores, columns, labels, ids, None, varying_weights(table.columns, table.used, table.labels))


def _with_roles(rows: ScoreRows, choice: Choice, pair: Sequence[str]) -> ScoreRows:
    """Labels tell the roles if they name the study's classes, or are two of which one is a usual background."""
    if rows.labels is None:
        return rows
    classes, index = parse_labels(rows.labels, (), len(rows.labels))
    keys, names = [class_key(name) for name in classes], list(_own_pair(choice, pair))
    known = [class_key(name) in keys for name in names]
    others = [name for name in classes if class_key(name) not in map(class_key, names)]
    usual = [name for name in others if class_key(name) in USUAL_BACKGROUNDS]
    if len(classes) == 2 and sum(known) == 1:
        names[known.index(False)] = others[0]
    elif len(classes) == 2 and not any(known) and len(usual) == 1:
        names = sorted(classes, key=usual.__contains__)
    elif not all(known):
        return rows
    return replace(rows, role=translate_labels(index, classes, merge_classes(names[:1]) + merge_classes(names[1:])))


def _joined(parts: Sequence[np.ndarray | None]) -> np.ndarray | None:
    found = [part for part in parts if part is not None]
    return np.concatenate(found) if len(found) == len(parts) else None


def read_rows(paths: Sequence[Path], choice: Choice, pair: Sequence[str]) -> ScoreRows:
    """The files follow each other. One of them may hold the labels, and two may be called signal and background."""
    with _with_a_taggers_options(), ExitStack() as closing:
        files, parts = open_files(paths, choice, closing), []
        labels = label_file(files, choice) if len(files) > 1 else None
        for file in (file for file in files if file is not labels):
            file.table.choice = replace(choice, label=None) if labels else choice
            with reading(file.path):
                parts.append(_table_rows(file.table, pair))
        scores, names = np.concatenate([x.scores for x in parts]), _joined([x.labels for x in parts])
        if labels:
            names = labels.sole_column()
            if names is None or len(names) != len(scores):
                raise JetsurfError(f"{labels.name} must hold a label for each of the {len(scores):,} scores")
        elif names is None and len(files) == 2 and (signal := signal_by_file_name(files, choice)) is not None:
            names = np.repeat(ROLES[::-1] if signal else ROLES, [len(part.scores) for part in parts])
        ids, weights = _joined([x.ids for x in parts]), [name for x in parts for name in x.weight_columns]
        return _with_roles(ScoreRows(scores, parts[0].columns, names, ids, None, weights), choice, pair)


def one_score_per_row(output: Any) -> np.ndarray:
    """A score per jet as it is, or the log ratio from each jet's two logits or probabilities, the signal's second."""
    values = np.asarray(output)
    if values.dtype.kind not in "biuf" or not values.size or not values.ndim:
        raise JetsurfError("it must be a file, an array of scores, a jetsurf model, or a function that gives scores")
    if values.shape[1:] not in ((), (1,), (2,)):
        raise JetsurfError(
            f"it must have one score per jet, not the shape {values.shape}; "
            "of a logit for each of several classes, give the signal's minus the background's"
        )
    if values.shape[1:] != (2,):
        return values.ravel().astype(np.float64)
    with np.errstate(all="ignore"):
        are_probabilities = (values >= 0).all() and np.allclose(values.sum(axis=1), 1, atol=_ROUNDING)
        background, signal = (np.log if are_probabilities else np.asarray)(values.astype(np.float64)).T
        return signal - background


def array_rows(array: Any, choice: Choice, pair: Sequence[str]) -> ScoreRows:
    """Of a list or an array with a row per jet, or of a table in memory."""
    fields = getattr(array, "fields", None) or getattr(getattr(array, "dtype", None), "names", None)
    if not (isinstance(array, Mapping) or hasattr(array, "columns") or fields):
        return ScoreRows(one_score_per_row(array), "")
    with _with_a_taggers_options():
        return _with_roles(_table_rows(ScoreTable(in_memory(array), choice), pair), choice, pair)
