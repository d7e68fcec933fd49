"""The user's own tagger against a surrogate's optimum, from its scores of an export's test jets."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jetsurf.base import cautions, files
from jetsurf.base.errors import JetsurfError, reading
from jetsurf.base.pairs import weights_of
from jetsurf.base.rows import rank_correlation_pull
from jetsurf.evaluation.score_curves import ScoreCurve, summarise_scores
from jetsurf.evaluation.serialising import to_json
from jetsurf.evaluation.stored_curves import Rows, StoredCurves, format_stored
from jetsurf.evaluation.verdict import StoredVerdict
from jetsurf.io.reading import stream
from jetsurf.io.score_reading import Choice, LabelledScores, OneClass, read_scores
from jetsurf.io.scores import EXPORT, EXPORT_FORMAT, EXPORTED_TRUTH
from jetsurf.stats.roc import Curve, as_scores

if TYPE_CHECKING:
    from matplotlib.axes import Axes

OPTIMUM = "optimum"
_LEAST_PULL = 4


def _by_class(given: LabelledScores | OneClass, truth: LabelledScores, name: str) -> tuple[np.ndarray, ...]:
    """The scores of each class, in the order of `truth`."""
    assert truth.is_signal is not None and truth.ids is not None
    count = len(given.scores) if isinstance(given, OneClass) else sum(map(len, given.scores))
    if count != len(truth.is_signal):
        raise JetsurfError(f"it has {count:,} scores, but {name} has {len(truth.is_signal):,} jets")
    if isinstance(given, OneClass):
        return given.scores[truth.is_signal], given.scores[~truth.is_signal]
    if given.ids is not None:
        if not all(np.array_equal(np.sort(a), np.sort(b)) for a, b in zip(given.ids, truth.ids, strict=True)):
            raise JetsurfError(f"its jet_id and labels are not those of {name}; keep jet_id as a 64-bit integer")
        sides = zip(given.scores, given.ids, truth.ids, strict=True)
        return tuple(scores[np.argsort(mine)][np.argsort(np.argsort(theirs))] for scores, mine, theirs in sides)
    one_class_after_the_other = given.is_signal is None or np.count_nonzero(np.diff(given.is_signal)) == 1
    if len(given.scores[0]) != len(truth.scores[0]) or not (
        one_class_after_the_other or np.array_equal(given.is_signal, truth.is_signal)  # type: ignore[arg-type]
    ):
        raise JetsurfError(f"its labels do not follow those of {name}; keep the rows' order, or add the column jet_id")
    return given.scores


def _check_pairing(scores: Sequence[np.ndarray], truth: LabelledScores, name: str) -> None:
    """Within a class, any useful score follows the exact ratio. Shuffled rows do not, and would take wrong weights."""
    # The later half, since a loader that mixes its batches leaves the first one in place.
    pulls = [
        rank_correlation_pull(*(x[len(x) // 2 :] for x in side)) for side in zip(scores, truth.scores, strict=True)
    ]
    if sum(pulls) < -_LEAST_PULL * np.sqrt(2):
        raise JetsurfError(f"its scores are high for {truth.names[1]}; they must be high for {truth.names[0]}")
    if sum(pulls) < _LEAST_PULL * np.sqrt(2):
        raise JetsurfError(f"its scores have nothing to do with the jets in the same rows of {name}; keep their order")


def measure_gaps(
    export: files.PathLike, scores: Sequence[Any], choice: Choice, efficiencies: Sequence[float]
) -> dict[str, ScoreCurve]:
    folder = files.as_path(export)
    if not (folder / EXPORT).exists():
        raise JetsurfError(f"{folder} holds no export; `jetsurf export` makes one")
    description = files.read_versioned(folder / EXPORT, EXPORT_FORMAT)
    with cautions.recording() as warnings:
        truth = read_scores(folder / EXPORTED_TRUTH, Choice())
        if not (isinstance(truth, LabelledScores) and truth.exact):
            raise JetsurfError(f"{folder / EXPORTED_TRUTH} was changed; export again")
        named = {OPTIMUM: truth}
        for number, each in enumerate(scores, 1):
            is_file = isinstance(each, str | os.PathLike)
            name = str(each) if is_file else f"scores {number}"
            given = _read(files.as_path(each), truth, choice) if is_file else None
            with reading(name):
                if given and (given.weights is not None if isinstance(given, OneClass) else weights_of(given.scores)):
                    raise JetsurfError("it has event weights, but an export's jets count equally; say --weight none")
                sides = _by_class(given or OneClass(as_scores(each, "given")), truth, description["test"])
                _check_pairing(sides, truth, description["test"])
            columns = given.columns if given else "an array"
            named[name] = replace(truth, scores=(sides[0], sides[1]), exact=False, columns=columns, description={})
        curves = summarise_scores(named, efficiencies)
    with reading(folder / EXPORT):
        stored = description.get("trust", {})  # None for a known truth, which stands in for no real jets
        trust = None if stored is None else StoredVerdict.model_validate(stored)
    cap = truth.description.get("cap") or next(iter(stream(folder / description["test"]))).cap
    optimum = Curve(truth.scores)
    return {
        name: replace(
            found,
            cap=cap,
            curve=replace(found.curve, jets="jets generated by the surrogate" if trust else "jets of a known truth"),
            warnings=warnings,
            auc_gap=None if name == OPTIMUM else optimum.auc_difference(Curve(named[name].scores)),
            trust=trust,
        )
        for name, found in curves.items()
    }


class Gaps(StoredCurves):
    """What `gap` returns: a dictionary with the curve of the "optimum", and then of each tagger."""

    def __repr__(self) -> str:
        optimum = self[OPTIMUM]
        lines = [f"Gaps for {optimum['signal']} against {optimum['background']}, at a cap of {optimum['cap']}"]
        for name, curve in self.items():
            lines.append(f"  {name}: {curve.describe()}")
            if ratios := curve.get("over_baseline"):
                shares = (f"{format_stored(ratios[point])} of the optimal {point.upper()}" for point in curve.points)
                lines.append(f"    That is {', and '.join(shares)}")
        if trust := optimum.get("trust"):
            lines.append(f"Verdict on this optimum as the limit for real jets: {trust['verdict']}")
        return "\n".join(lines)

    def table(self) -> Rows:
        """Rows for `pandas.DataFrame`, one per curve and working point. `share` is that of the optimal rejection."""
        rows = []
        for name, curve in self.items():
            for point, row in zip(curve.points, curve.table(), strict=True):
                share = curve.get("over_baseline", {}).get(point) or {}
                ends = {f"share_{key}": share.get(key) for key in ("low", "high", "bound")}
                rows.append({"curve": name, **row, "share": share.get("value"), **ends})
        return rows

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw every curve on a matplotlib `Axes`, by default the current one, and return it."""
        return self._plot_curves(ax, list(self))


def gap(
    export: files.PathLike,
    *scores: Any,
    score: str | None = None,
    label: str | None = None,
    tree: str | None = None,
    weight: str | None = None,
    efficiencies: Sequence[float] = (0.3, 0.5),
) -> Gaps:
    """How far your taggers are from the optimum on the generated jets of an export, where that optimum is known.

    Each tagger's curve has its paired ratio to the optimum's in `over_baseline`, and its `auc_gap`. These are about
    the generated jets, at their `cap`. `trust` is the verdict on them as a stand-in for real jets.

    Args:
        export: the folder that `jetsurf.export` wrote.
        scores: files or arrays, with one score for each row of the export's test file.
        score, label, tree: for files, the columns and the table, where these are not plain.
        weight: "none" passes over a column that looks like event weights. An export's jets have none.
        efficiencies: the signal efficiencies at which rejections are quoted.
    """
    return Gaps(
        to_json(measure_gaps(export, scores, Choice(score=score, label=label, tree=tree, weight=weight), efficiencies))
    )


def _read(path: Path, truth: LabelledScores, choice: Choice) -> LabelledScores | OneClass:
    """A file may name the export's classes, or just mark the signal with 1."""
    try:
        return read_scores(path, replace(choice, signal=truth.names[0], background=truth.names[1]))
    except JetsurfError:
        return read_scores(path, choice)
