"""Figures 3 and 6: the target's optimum and both taggers, against the reference's truth."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from jetsurf.evaluation import verdict
from jetsurf.evaluation.curves import CurveSummary
from jetsurf.evaluation.inflation import Inflation, measure_inflation
from jetsurf.evaluation.lower_bound import LowerBound, lower_bound
from jetsurf.evaluation.results import Finding
from jetsurf.evaluation.serialising import INLINE
from jetsurf.models.scorer import Scorer
from jetsurf.pipeline.graph import Lazy
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.roc import Curve, Rejection
from jetsurf.studies.definition import Conclusion, real_jets
from jetsurf.studies.surf import models


@dataclass(frozen=True)
class Answer:
    reference: Mapping[str, Rejection] = field(metadata=INLINE)  # by keys such as reference_r50
    tagger_share: Estimate | None
    tagger_auc_gap: Estimate
    target: Inflation = field(metadata=INLINE)


@dataclass(frozen=True)
class SurfInflation(Finding):
    at_top_level = True
    answer: Answer
    curves: Mapping[str, CurveSummary]
    on_data: LowerBound


def declare(study: models.Surf) -> Conclusion:
    reference, target, point = models.reference(study), models.target(study), study.point
    scorers: dict[str, Lazy[Scorer]] = {}
    curves: dict[str, Lazy[Curve]] = {}
    for each in (reference, target):
        tagger = study.tagger(f"{each.name} tagger", "tagger", each.train)
        scorers |= {each.name: each.model, tagger.name: tagger}
        curves |= {f"{each.name}_optimal": each.optimum, f"{each.name}_tagger": each.curve(tagger)}
    curves["target_on_reference"] = reference.curve(target.model)
    lower = lower_bound(study.stages, scorers, real_jets(study), point)

    def conclude() -> SurfInflation:
        truth, tagger, on_real = reference.optimum.value, curves["reference_tagger"].value, lower.value.measured
        answer = Answer(
            {f"reference_{point}".lower(): truth.rejection(point.efficiency)},
            tagger.ratio(truth, point.efficiency, paired=True),
            truth.auc_difference(tagger),
            measure_inflation(target.optimum.value, curves["target_on_reference"].value, truth, point),
        )
        summaries = {
            name: study.summary(x, reference.optimum, paired="reference" in name) for name, x in curves.items()
        }
        checks = {
            "held_out": verdict.check_held_out(truth, on_real["reference"], point),
            "above_bound": verdict.check_above_bound(truth, on_real, point),
        }
        return SurfInflation(answer, summaries, lower.value, checks=checks)

    return conclude
