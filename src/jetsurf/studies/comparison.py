"""The ROC curves of score files, side by side."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jetsurf.base.errors import JetsurfError, reading
from jetsurf.io.score_reading import Choice, LabelledScores, read_scores
from jetsurf.stats.roc import roc
from jetsurf.studies.summaries import same_jets, summarise_curve


def _labelled(paths: Sequence[Path], choice: Choice) -> dict[str, LabelledScores]:
    found = [read_scores(path, choice) for path in paths]
    if len(found) == 2 and isinstance(found[0], np.ndarray) and isinstance(found[1], np.ndarray):
        names = paths[0].name, paths[1].name
        return {" against ".join(names): LabelledScores(names, (found[0], found[1]))}
    unique = len({path.name for path in paths}) == len(paths)
    named = {}
    for path, scores in zip(paths, found, strict=True):
        if isinstance(scores, np.ndarray):
            raise JetsurfError(
                f"{path}: it has no label that tells two classes apart; name that column with --label, "
                "or give two files: the signal's scores, then the background's"
            )
        named[path.name if unique else str(path)] = scores
    return named


def compare_scores(paths: Sequence[Path], choice: Choice, working_points: Sequence[float]) -> dict[str, Any]:
    """A curve per file, each over the first. Curves are weighted where a file has their jets' exact ratio."""
    named = _labelled(paths, choice)
    first = next(iter(named.values()))
    summaries, baseline = {}, None
    for name, scores in named.items():
        truth = next((each for each in named.values() if each.exact and same_jets(each, scores)), None)
        with reading(name):
            curve = roc(*scores.scores, log_ratio=truth and truth.scores)
        summary = summarise_curve(
            curve, baseline, paired=same_jets(scores, first), working_points=working_points
        )
        summaries[name] = {"signal": scores.names[0], "background": scores.names[1]} | summary
        baseline = baseline or curve
    return summaries
