"""The ROC curves of score files, side by side."""

from collections.abc import Mapping, Sequence
from typing import Any

from jetsurf.base.cautions import warn
from jetsurf.base.errors import reading
from jetsurf.io.score_reading import LabelledScores
from jetsurf.stats.roc import Curve, roc
from jetsurf.studies.summaries import passed, same_jets, summarise_checks, summarise_curve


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
            curve = Curve(scores.scores, truth.scores if truth else None)
        summary = summarise_curve(curve, baseline, paired=same_jets(scores, first), working_points=working_points)
        summaries[name] = {
            "signal": scores.names[0],
            "background": scores.names[1],
            "columns": scores.columns,
        } | summary
        baseline = baseline or curve
    return summaries
