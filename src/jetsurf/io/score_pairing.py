"""What several score files are to each other: a tagger each, a class each, or labels and scores."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError, reading
from jetsurf.base.pairs import ScorePair
from jetsurf.base.rows import are_labels_of, has_two_whole_values, rows_correlate
from jetsurf.io.score_columns import LABEL_NAME, Choice, plain_name, possible_labels
from jetsurf.io.score_reading import LabelledScores, OneClass, ScoreTable, are_complementary, open_score_table
from jetsurf.io.tables.arrays import in_memory
from jetsurf.jets.class_pairs import ClassPair, choose_pairs, parse_pair
from jetsurf.jets.classes import USUAL_BACKGROUNDS, class_key, merge_classes
from jetsurf.jets.extras import WEIGHT

_SIGNAL_WORDS, _BACKGROUND_WORDS = {"signal", "sig"}, {"background", "bkg", "bg"}


@dataclass(frozen=True, eq=False)
class ScoreFile:
    path: Path
    name: str  # as short as tells it from the other files
    table: ScoreTable

    def is_called(self, name: str | None) -> bool:
        spellings = (str(self.path), self.path.name, self.path.stem)
        return name is not None and name.casefold() in map(str.casefold, spellings)

    def sole_column(self) -> np.ndarray | None:
        columns = self.table.columns
        with reading(self.path):
            return (
                columns[columns.names[0]] if len(columns.names) == 1 and columns[columns.names[0]].ndim == 1 else None
            )

    def classes(self) -> tuple[str, ...]:
        with reading(self.path):
            return self.table.classes

    def one_class(self, pair: Sequence[str] = ()) -> OneClass:
        with reading(self.path):
            return self.table.one_class(pair)


def signal_by_file_name(files: Sequence[ScoreFile], choice: Choice) -> int | None:
    """Which of two files is the signal's, where the options name a file, or its name says signal or background."""
    words = [set(plain_name(file.path.stem).split("_")) for file in files]
    by_option = [file.is_called(choice.signal) - file.is_called(choice.background) for file in files]
    by_word = [bool(each & _SIGNAL_WORDS) - bool(each & _BACKGROUND_WORDS) for each in words]
    return next((votes.index(max(votes)) for votes in (by_option, by_word) if votes[0] != votes[1]), None)


def label_file(files: Sequence[ScoreFile], choice: Choice) -> ScoreFile | None:
    """The file of one column that holds the others' labels: by the option, by its name, or else by its values."""
    sole = {file: column for file in files if (column := file.sole_column()) is not None}
    names = {file: (file.path.stem, file.table.columns.names[0]) for file in sole}
    chosen = [file for file in sole if file.is_called(choice.label) or choice.label in names[file]]
    named = [
        file
        for file, column in sole.items()
        if column.dtype.kind == "U" or any(LABEL_NAME.fullmatch(plain_name(name)) for name in names[file])
    ]
    for found in (chosen, named):
        if len(found) == 1:
            return found[0]
    if len(files) == 2 and signal_by_file_name(files, choice) is not None:
        return None
    two_valued = [file for file, column in sole.items() if column.dtype.kind in "biuf" and has_two_whole_values(column)]
    if len(two_valued) != 1:
        return None
    other = next(file for file in files if file is not two_valued[0])
    fits = not other.classes() and are_labels_of(sole[two_valued[0]], other.one_class().scores)
    return two_valued[0] if fits else None


def _with_labels_from(labels: ScoreFile, file: ScoreFile, choice: Choice) -> LabelledScores:
    file.table.choice = replace(choice, label=None)  # --label meant the other file
    if len(file.classes()) > 1:
        raise JetsurfError(f"{file.path} has labels of its own; leave out {labels.name}")
    header = labels.table.columns.names[0]  # is_qcd says what its 1 means
    label = next((name for name in (header, labels.path.stem) if plain_name(name).startswith("is_")), "label")
    scores = file.one_class()
    with reading(f"{labels.path} and {file.path}"):
        weights = {} if scores.weights is None else {WEIGHT: scores.weights}
        joined = in_memory({label: labels.sole_column(), "score": scores.scores} | weights)
        found = ScoreTable(joined, replace(choice, label=label, score="score", weight=None)).labelled()
    words = f"{scores.columns} in {file.name}" if file.sole_column() is None else f"score {file.name}"
    return replace(found, columns=f"{words}, label {labels.name}")


def _joined(files: Sequence[ScoreFile], sides: Sequence[OneClass], names: tuple[str, str]) -> dict[str, LabelledScores]:
    words = [f"{side.columns} in {file.name}" for file, side in zip(files, sides, strict=True)]
    columns = f"{sides[0].columns} in each file" if sides[0].columns == sides[1].columns else "; ".join(words)
    shared = {key: value for key, value in sides[0].description.items() if sides[1].description.get(key) == value}
    first, second = (np.ones(len(side.scores)) if side.weights is None else side.weights for side in sides)
    weights = None if all(side.weights is None for side in sides) else (first, second)
    scores = LabelledScores(
        names, ScorePair((sides[0].scores, sides[1].scores), weights), columns=columns, description=shared
    )
    return {f"{files[0].name} against {files[1].name}": scores}


def _file_per_labelled_class(files: Sequence[ScoreFile], choice: Choice) -> dict[str, LabelledScores]:
    by_class: dict[str, ScoreFile] = {}
    for file in files:
        (name,) = file.table.classes
        if (other := by_class.setdefault(class_key(name), file)) is not file:
            raise JetsurfError(f"{other.path} and {file.path} both hold {name} jets; give one file for each class")
    classes = [file.table.classes[0] for file in files]
    hints = choice.signal, choice.background, files[0].table.recorded_pair, by_class.keys() & set(USUAL_BACKGROUNDS)
    if len(files) == 2 and not any(hints) and not any(name.startswith("not ") for name in classes):
        pair = classes[0], classes[1]
    else:
        with reading(", ".join(file.name for file in files)):
            pair = files[0].table.pair_among(merge_classes(classes))
    chosen = [by_class.pop(class_key(name)) for name in pair]
    for file in () if files[0].table.of_many_pairs else by_class.values():
        warn(f"{file.name} holds neither {pair[0]} nor {pair[1]} jets, and is left out.")
    return _joined(chosen, [file.one_class(pair) for file in chosen], pair)


def _signal_by_label(files: Sequence[ScoreFile], choice: Choice) -> int | None:
    """Which of two files is the signal's, where one of them has a label."""
    for index, file in enumerate(files):
        for name in file.table.classes:
            roles = file.table.chosen_pair() or (choice.signal, choice.background)
            signal, background = (role and class_key(role) for role in roles)
            if signal and background and class_key(name) not in (signal, background):
                raise JetsurfError(f"{file.path} holds {name} jets, which are neither {roles[0]} nor {roles[1]}")
            if signal or background:
                return index if (class_key(name) == signal if signal else class_key(name) != background) else 1 - index
            if class_key(name) in USUAL_BACKGROUNDS:
                return 1 - index
    return None


def _refuse_other_readings(files: Sequence[ScoreFile], sides: Sequence[OneClass]) -> None:
    """Before two files are taken as signal and background on their order alone."""
    as_classes = f"if each file is one class, say --signal {files[0].name}"
    for file in files:
        with reading(file.path):
            if not file.table.classes and (found := possible_labels(file.table.columns, file.table.used)):
                raise JetsurfError(f"if {found[0]} is the label, say --label {found[0]}; {as_classes}")
    if are_complementary(sides[0].scores, sides[1].scores) or rows_correlate(sides[0].scores, sides[1].scores):
        raise JetsurfError(
            f"{files[0].name} and {files[1].name} go together row by row. If they are of the same jets, "
            f"name a file of labels with --label; {as_classes}"
        )


def _signal_and_background(files: Sequence[ScoreFile], choice: Choice) -> dict[str, LabelledScores]:
    signal = _signal_by_label(files, choice)
    if signal is None:
        signal = signal_by_file_name(files, choice)
    files = files[::-1] if signal else files
    pair = files[0].table.chosen_pair() or files[0].table.recorded_pair
    sides = [file.one_class(pair) for file in files]
    if signal is None:
        _refuse_other_readings(files, sides)
    return _joined(files, sides, (files[0].name, files[1].name))


def open_files(paths: Sequence[Path], choice: Choice, closing: ExitStack) -> list[ScoreFile]:
    unique, files = len({path.name for path in paths}) == len(paths), []
    for path in paths:
        with reading(path):
            table = closing.enter_context(open_score_table(path, choice))
        files.append(ScoreFile(path, path.name if unique else str(path), table))
    return files


def _curves_of(files: Sequence[ScoreFile], choice: Choice) -> dict[str, LabelledScores]:
    if len(files) > 1 and (labels := label_file(files, choice)):
        return {file.name: _with_labels_from(labels, file, choice) for file in files if file is not labels}

    counts = [len(file.classes()) for file in files]
    if len(files) > 1 and set(counts) == {1}:
        return _file_per_labelled_class(files, choice)
    if len(files) == 2 and max(counts) < 2:
        return _signal_and_background(files, choice)
    curves = {}
    for file, count in zip(files, counts, strict=True):
        with reading(file.path):
            if count < 2:
                raise JetsurfError(
                    "it has no label that tells two classes apart; name that column with --label, "
                    "or give two files: the signal's scores, then the background's"
                )
            curves[file.name] = file.table.labelled()
    return curves


def _pairs_of(files: Sequence[ScoreFile], choice: Choice, asked: Sequence[str]) -> list[ClassPair]:
    """Those asked for or, of more than two classes, every signal against the background. None leaves it to `choice`."""
    if asked and (choice.signal or choice.background):
        raise JetsurfError("give either --pairs, or --signal and --background")
    if (choice.signal and choice.background) or (len(files) > 1 and not asked and label_file(files, choice)):
        return []
    classes, first = merge_classes(name for file in files for name in file.classes()), files[0].table
    with reading(", ".join(file.name for file in files)):
        if asked:
            return list(dict.fromkeys(parse_pair(classes, text) for text in asked))
        if len(classes) < 3 or first.recorded_pair:
            return []
        scored = first.with_outputs(classes)
        # Neither a single score nor numbered classes say what the background is.
        if not choice.background and (not scored or all(name.lstrip("-").isdigit() for name in classes)):
            return []
        if scored and (others := [name for name in classes if name not in scored]):
            warn(f"There is no score for {', '.join(others)}, whose jets are left out.")
        return choose_pairs(scored or classes, choice.signal, choice.background)


def read_pairs(paths: Sequence[Path], choice: Choice, asked: Sequence[str] = ()) -> list[dict[str, LabelledScores]]:
    """For each pair of classes, the scores for each curve that the files give, by a name for it."""
    with ExitStack() as closing:
        files, found = open_files(paths, choice, closing), []
        for signal, background in (pairs := _pairs_of(files, choice, asked)):
            of_pair = replace(choice, signal=signal, background=background)
            for file in files:
                file.table.choice, file.table.of_many_pairs = of_pair, len(pairs) > 1
            found.append(_curves_of(files, of_pair))
        return found or [_curves_of(files, choice)]
