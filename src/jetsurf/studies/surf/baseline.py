"""Table 1 and figure 2: both kinds of density trained on the real jets themselves, where no truth is known."""

from collections.abc import Mapping
from dataclasses import dataclass

from jetsurf.evaluation.curves import CurveSummary
from jetsurf.evaluation.results import Finding
from jetsurf.evaluation.verdict import check_two_sample
from jetsurf.pipeline.graph import Lazy
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.roc import Curve
from jetsurf.studies.definition import Conclusion, real_jets, two_sample_tests
from jetsurf.studies.surf import models


@dataclass(frozen=True)
class TaggerTest:
    tagger: Estimate  # its two-sample AUC


@dataclass(frozen=True)
class Baseline(Finding):
    curves: Mapping[str, CurveSummary]
    two_sample: Mapping[str, Mapping[str, TaggerTest]]  # by row and role


def declare(study: models.Surf) -> Conclusion:
    on_real, real = models.real_tagger_curve(study), real_jets(study)
    curves: dict[str, Lazy[Curve]] = {}
    reference, baseline = models.reference(study), models.on_real_jets(study, "baseline", "target")
    for each in (reference, baseline):
        tagger = study.tagger(f"tagger of {each.name} jets", "baseline_tagger", each.train)
        curves |= {f"{each.name}_optimal": each.optimum, f"{each.name}_tagger": each.curve(tagger)}
    tests = models.table(study, "real", real, baseline)
    tests["reference"] = two_sample_tests(study).by_role("real against reference jets", real, reference.jets)

    def conclude() -> Baseline:
        aucs = {row: {role: x.value.auc_estimate() for role, x in cells.items()} for row, cells in tests.items()}
        return Baseline(
            {"data_tagger": study.summary(on_real)} | {name: study.summary(x, on_real) for name, x in curves.items()},
            {row: {role: TaggerTest(auc) for role, auc in cells.items()} for row, cells in aucs.items()},
            checks={
                "two_sample": check_two_sample({study.stages.roles[role]: x for role, x in aucs["reference"].items()})
            },
        )

    return conclude
