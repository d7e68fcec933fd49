"""The ROC curves of score files, side by side."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError, reading
from jetsurf.io.score_reading import Choice, LabelledScores, OneClass, read_scores
from jetsurf.stats.roc import roc
from jetsurf.studies.summaries import passed, same_jets, summarise_checks, summarise_curve


def read_labelled(paths: Sequence[Path], choice: Choice) -> dict[str, LabelledScores]:
    found = [read_scores(path, choice) for path in paths]
    if len(found) == 2 and isinstance(found[0], OneClass) and isinstance(found[1], OneClass):
        order = -1 if found[0].is_signal is False or found[1].is_signal else 1
        if found[0].is_signal is found[1].is_signal is not None:
            raise JetsurfError(
                f"{paths[0]} and {paths[1]} both hold {'signal' if found[0].is_signal else 'background'} jets"
            )
        (signal, first), (background, second) = [(paths[0], found[0].scores), (paths[1], found[1].scores)][::order]
        return {
            f"{signal.name} against {background.name}": LabelledScores((signal.name, background.name), (first, second))
        }
    unique = len({path.name for path in paths}) == len(paths)
    named = {}
    for path, scores in zip(paths, found, strict=True):
        if isinstance(scores, OneClass):
            raise JetsurfError(
                f"{path}: it has no label that tells two classes apart; name that column with --label, "
                "or give two files: the signal's scores, then the background's"
            )
        named[path.name if unique else str(path)] = scores
    return named


def _holds_up(name: str, scores: LabelledScores) -> bool:
    """A coarse solver can make a flow's ratio inexact on its very own samples."""
    if not scores.exact:
        return False
    if passed(summarise_checks(roc(*scores.scores, exact=True))):
        return True
    warn(f"{name}: the likelihood ratio does not fit its own samples, so its curve is counted, not weighted.")
    return False


def summarise_scores(named: Mapping[str, LabelledScores], working_points: Sequence[float]) -> dict[str, Any]:
    """A curve for each, over the first. Curves are weighted where one of them is their jets' exact ratio."""
    first = next(iter(named.values()))
    truths = [scores for name, scores in named.items() if _holds_up(name, scores)]
    summaries, baseline = {}, None
    for name, scores in named.items():
        truth = next((each for each in truths if same_jets(each, scores)), None)
        with reading(name):
            curve = roc(*scores.scores, log_ratio=truth.scores if truth else None)
        summary = summarise_curve(curve, baseline, paired=same_jets(scores, first), working_points=working_points)
        summaries[name] = {"signal": scores.names[0], "background": scores.names[1]} | summary
        baseline = baseline or curve
    return summaries
