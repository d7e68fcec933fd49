"""What the limit study measures on request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from jetsurf.base.errors import JetsurfError
from jetsurf.evaluation.answering import Answer
from jetsurf.evaluation.limit import Interval
from jetsurf.evaluation.regions import Passing, passing_background
from jetsurf.evaluation.results import Finding
from jetsurf.evaluation.serialising import ALONE, INLINE
from jetsurf.jets import concatenate
from jetsurf.pipeline.graph import Lazy
from jetsurf.stats.estimate import Estimate
from jetsurf.studies.definition import Conclusion, shared_by_pairs, two_sample_tests
from jetsurf.studies.limit import models
from jetsurf.studies.limit.answer import answer, answer_above_fewer, intervals
from jetsurf.studies.limit.feature_sets import studies_by_set
from jetsurf.studies.limit.models import Limit

_CAUGHT_PULL = 3


@dataclass(frozen=True)
class Sensitivity:
    auc: Sequence[Estimate]
    smallest_caught: float | None


@dataclass(frozen=True)
class Power(Finding):
    """The classifier on two halves of the real jets, one of which has its angles stretched."""

    stretches: Sequence[float]
    by_role: Mapping[str, Sensitivity] = field(metadata=INLINE)


def power(study: Limit) -> Conclusion:
    tests, stretches, real = two_sample_tests(study), sorted({0.0, *study.settings.stretches}), models.folds(study)[1]
    curves = {role: tests.of_stretches(role, real, name, stretches) for role, name in study.stages.roles.items()}

    def sensitivity(role: str) -> Sensitivity:
        aucs = [curve.value.auc_estimate() for curve in curves[role]]
        caught = (x for x, auc in zip(stretches, aucs, strict=True) if auc.value - 0.5 > _CAUGHT_PULL * auc.error)
        return Sensitivity(aucs, next(caught, None))

    return lambda: Power(stretches, {role: sensitivity(role) for role in curves})


@dataclass(frozen=True)
class Regions(Finding):
    by_quantity: Mapping[str, Passing] = field(metadata=ALONE)


def regions(study: Limit) -> Conclusion:
    surrogate, tagger = models.surrogate(study, 1), models.surrogate_tagger(study, models.training_jets(study))
    optimum = surrogate.optimum

    def conclude() -> Regions:
        jets = concatenate([jets for name in study.stages.pair for jets in surrogate.test.value.only(name).jets])
        return Regions(passing_background(jets, tagger.value, optimum.value, study.point.efficiency))

    return conclude


@dataclass(frozen=True)
class AtSize:
    jets: int
    auc: Estimate
    share: Estimate | None


@dataclass(frozen=True)
class Sizes(Finding):
    """The tagger's share of the optimum against its training jets, which the surrogate can supply without end."""

    rows: Sequence[AtSize] = field(metadata=ALONE)


def sizes(study: Limit) -> Conclusion:
    counts, best = (
        sorted({*study.settings.tagger_jets, models.training_jets(study)}),
        models.surrogate(study, 1).optimum,
    )
    curves = {count: models.surrogate_tagger(study, count) for count in counts}

    def row(count: int) -> AtSize:
        curve = curves[count].value
        return AtSize(count, curve.auc_estimate(), curve.ratio(best.value, study.point.efficiency, paired=True))

    return lambda: Sizes([row(count) for count in counts])


@dataclass(frozen=True)
class AtCap:
    cap: int
    limit: Interval


@dataclass(frozen=True)
class Caps(Finding):
    """The limit at other caps on constituents, each with models of its own."""

    rows: Sequence[AtCap] = field(metadata=ALONE)


@shared_by_pairs
def _at_cap(study: Limit, cap: int) -> Limit:
    settings = study.settings.model_copy(update={"cap": cap, "parts": ("optimum",)})
    return replace(study, settings=settings, suffix=f", cap {cap}")


def caps(study: Limit) -> Conclusion:
    if cut := study.real.cut_below(max(study.settings.caps)):
        raise JetsurfError(f"the jets were cut to {cut} constituents, so `caps` can go no higher")
    answers, efficiency = {}, study.point.efficiency
    for cap in sorted(set(study.settings.caps)):
        answers[cap] = answer(_at_cap(study, cap).of_pair(study.stages.pair, {}, study.checked))

    return lambda: Caps([AtCap(cap, found.value.interval(efficiency)) for cap, found in answers.items()])


@dataclass(frozen=True)
class WithFeatures:
    features: Sequence[str]  # the columns beyond pT, Δη and Δφ
    limit: Mapping[str, Interval]


@dataclass(frozen=True)
class FeatureSets(Finding):
    """The limit with each set of features, from the study's own models alone."""

    at_top_level = True  # the key `features` is the study's own

    feature_sets: Mapping[str, WithFeatures]


def features(study: Limit) -> Conclusion:
    answers = {name: (own, answer_above_fewer(study, own)) for name, own in studies_by_set(study).items()}

    def row(own: Limit, found: Lazy[Answer]) -> WithFeatures:
        return WithFeatures(own.settings.feature_columns, intervals(own, found))

    return lambda: FeatureSets({name: row(*each) for name, each in answers.items()})
