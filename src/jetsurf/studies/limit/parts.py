"""What the limit study measures unless told otherwise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from jetsurf.evaluation import verdict
from jetsurf.evaluation.curves import CurveSummary
from jetsurf.evaluation.inflation import Inflation, measure_inflation
from jetsurf.evaluation.results import Finding
from jetsurf.evaluation.serialising import INLINE
from jetsurf.evaluation.two_sample import Tail, measure_tail
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.roc import Rejection
from jetsurf.studies.definition import Conclusion, real_jets, two_sample_tests
from jetsurf.studies.limit import models
from jetsurf.studies.limit.models import Limit


def bound(study: Limit) -> Conclusion:
    found = models.bound(study)
    return lambda: found.value


@dataclass(frozen=True)
class Optimum(Finding):
    """The surrogate's own optimum, against real jets and against other training seeds."""

    curve: CurveSummary
    seeds: Sequence[Rejection]
    mean: float | None  # None if a seed gives only a bound
    spread: float | None
    over_held_out: Estimate | None
    over_bound: Estimate | None


def optimum(study: Limit) -> Conclusion:
    lower, point = models.bound(study), study.point
    seeds = [models.seeded_surrogate(study, 1 + index).optimum for index in range(study.settings.seeds)]

    def conclude() -> Optimum:
        own, on_real = seeds[0].value, lower.value.measured
        rejections = [seed.value.rejection(point.efficiency) for seed in seeds]
        values = [rejection.value for rejection in rejections if not rejection.bound]
        measured = len(values) == len(seeds)
        checks = {
            "held_out": verdict.check_held_out(own, on_real["surrogate"], point),
            "above_bound": verdict.check_above_bound(own, on_real, point),
        }
        if len(seeds) > 1:
            checks["seeds"] = verdict.check_seeds([seed.value for seed in seeds], point)
        return Optimum(
            study.summary(seeds[0]),
            rejections,
            float(np.mean(values)) if measured else None,
            float(np.std(values, ddof=1)) if measured and len(seeds) > 1 else None,
            own.ratio(on_real["surrogate"], point.efficiency, paired=False),
            own.ratio(on_real[lower.value.bounding_score], point.efficiency, paired=False),
            checks=checks,
        )

    return conclude


@dataclass(frozen=True)
class TaggerGap(Finding):
    """How far a tagger is from the optimum where that is known: on surrogate jets, as many as the real ones."""

    curve: CurveSummary
    auc_gap: Estimate


def gap(study: Limit) -> Conclusion:
    tagger, best = models.surrogate_tagger(study, models.training_jets(study)), models.surrogate(study).optimum
    return lambda: TaggerGap(study.summary(tagger, best, paired=True), best.value.auc_difference(tagger.value))


@dataclass(frozen=True)
class Targets(Finding):
    """The inflation of targets that learn the surrogate as it learned the real jets."""

    jets: int
    truth: Rejection
    targets: Sequence[Inflation]


def surf(study: Limit) -> Conclusion:
    settings, reference, point = study.settings, models.surrogate(study), study.point
    count, truth, curves = settings.target_jets or models.training_jets(study), reference.optimum, []
    for index in range(settings.target_seeds):
        (name, seed_tags), jets = models.numbered("target", 1 + index), models.surrogate_jets(study, count)
        target = study.target(
            name, settings.recipe("target"), "surrogate", jets, (count, settings.test_jets), *seed_tags
        )
        curves.append((target.optimum, reference.curve(target.model)))

    def conclude() -> Targets:
        targets = [measure_inflation(own.value, transferred.value, truth.value, point) for own, transferred in curves]
        check = verdict.check_surf([target.inflation for target in targets], point)
        return Targets(count, truth.value.rejection(point.efficiency), targets, checks={"surf": check})

    return conclude


@dataclass(frozen=True)
class Fidelity(Finding):
    """Two-sample tests of the surrogate against real jets."""

    aucs: Mapping[str, Estimate] = field(metadata=INLINE)  # by role
    tail: Tail


def tests(study: Limit) -> Conclusion:
    surrogate, lower, point = models.surrogate(study), models.bound(study), study.point
    curves = two_sample_tests(study).by_role("real against surrogate jets", real_jets(study), surrogate.jets)
    on_generated = surrogate.curve(models.tagger(study))

    def conclude() -> Fidelity:
        aucs = {role: curve.value.auc_estimate() for role, curve in curves.items()}
        tail = measure_tail(curves["background"].value, lower.value.measured["tagger"], on_generated.value, point)
        checks = {
            "two_sample": verdict.check_two_sample({study.stages.roles[role]: auc for role, auc in aucs.items()}),
            "tail": verdict.check_tail(tail.auc, tail.closure, point),
        }
        return Fidelity(aucs, tail, checks=checks)

    return conclude
