"""The ROC curves of score files, side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from jetsurf.base.cautions import recording, warn
from jetsurf.base.errors import reading
from jetsurf.evaluation.curves import USUAL_POINTS, CurveSummary, summarise_curve
from jetsurf.evaluation.ratio import check_ratio
from jetsurf.evaluation.serialising import INLINE, UNLESS_NONE, WorkingPoint
from jetsurf.evaluation.verdict import StoredVerdict
from jetsurf.io.score_pairing import read_pairs
from jetsurf.io.score_reading import Choice, LabelledScores
from jetsurf.jets.class_pairs import pair_key
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.event_weights import same_weights
from jetsurf.stats.roc import Curve


@dataclass(frozen=True)
class ScoreCurve:
    signal: str
    background: str
    cap: int | None  # the leading constituents that the score saw, where its file says
    columns: str
    curve: CurveSummary = field(metadata=INLINE)
    warnings: Sequence[str] = ()
    tagger: str | None = field(default=None, metadata=UNLESS_NONE)  # among many pairs, where each has several curves
    auc_gap: Estimate | None = field(default=None, metadata=UNLESS_NONE)
    trust: StoredVerdict | None = field(
        default=None, metadata=UNLESS_NONE
    )  # of the generator, as the real jets' stand-in


def _same_jets(first: LabelledScores, second: LabelledScores) -> bool:
    if first.ids is None or second.ids is None:
        return False
    return all(map(np.array_equal, first.ids, second.ids)) and same_weights(first.scores, second.scores)


def _may_weight(name: str, scores: LabelledScores) -> bool:
    """A coarse solver can make a flow's ratio inexact on its very own samples."""
    if not scores.exact:
        return False
    sampler = scores.description.get("sampler")
    outcome = check_ratio(f"model behind {name!r}", scores.scores, sampler or "inconclusive", {}).outcome
    if outcome == "inconclusive" and not sampler:
        warn(f"{name} has no record of a check of its sampler. Scoring or exporting again makes one.")
    return outcome == "passed"


def summarise_scores(named: Mapping[str, LabelledScores], efficiencies: Sequence[float]) -> dict[str, ScoreCurve]:
    """A curve for each, over the first. Curves have ratio weights where one of them is their jets' exact ratio."""
    first, points = next(iter(named.values())), [WorkingPoint(each) for each in efficiencies] or USUAL_POINTS
    truths = [scores for name, scores in named.items() if _may_weight(name, scores)]
    summaries, baseline = {}, None
    for name, scores in named.items():
        for message in scores.description.get("warnings", ()):
            warn(f"{name}: {message}")
        truth = next((each for each in truths if _same_jets(each, scores)), None)
        with reading(name):
            curve = Curve(scores.scores, truth.scores if truth else None)
        if baseline and bool(baseline.event_weights) != bool(curve.event_weights):
            warn(f"Only one of {next(iter(named))} and {name} has event weights, so their curves are of unlike jets.")
        jets = "generated jets" if scores.exact or scores.description.get("generated") else "the file's jets"
        summary = summarise_curve(curve, jets, points[-1], baseline, paired=_same_jets(scores, first), also=points)
        summaries[name] = ScoreCurve(*scores.names, scores.description.get("cap"), scores.columns, summary)
        baseline = baseline or curve
    return summaries


def measure_curves(
    paths: Sequence[Path], choice: Choice, efficiencies: Sequence[float], pairs: Sequence[str] = ()
) -> dict[str, ScoreCurve]:
    """By file. With many pairs of classes, by keys such as "W:qcd", or "FILE, W:qcd" for several taggers."""
    with recording() as warnings:
        by_pair = [summarise_scores(named, efficiencies) for named in read_pairs(paths, choice, pairs)]
    if len(by_pair) == 1:
        return {name: replace(found, warnings=warnings) for name, found in by_pair[0].items()}
    curves = {}
    for of_pair in by_pair:
        for name, found in of_pair.items():
            key, tagger = pair_key((found.signal, found.background)), name if len(of_pair) > 1 else None
            curves[f"{tagger}, {key}" if tagger else key] = replace(found, warnings=warnings, tagger=tagger)
    return curves
