"""The parts of the limit study that look at its surrogate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from jetsurf.evaluation.curves import CurveSummary
from jetsurf.evaluation.inflation import Inflation, measure_inflation
from jetsurf.evaluation.limit import Likeness
from jetsurf.evaluation.observables import Observables, feature_overlays, overlays
from jetsurf.evaluation.results import Finding
from jetsurf.evaluation.serialising import INLINE
from jetsurf.pipeline.selection import Sample
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.roc import Rejection
from jetsurf.studies.definition import Conclusion
from jetsurf.studies.limit import measures, models
from jetsurf.studies.limit.models import Limit

_COMPARED_JETS, _DRAWN_JETS = 5000, 3


@dataclass(frozen=True)
class TaggerGap(Finding):
    """How far a tagger is from the optimum where that is known: on surrogate jets, as many as the real ones."""

    curve: CurveSummary
    auc_gap: Estimate


def gap(study: Limit) -> Conclusion:
    tagger, best = models.surrogate_tagger(study, models.training_jets(study)), models.surrogate(study, 1).optimum
    return lambda: TaggerGap(study.summary(tagger, best, paired=True), best.value.auc_difference(tagger.value))


@dataclass(frozen=True)
class Targets(Finding):
    """The inflation of targets that learn the surrogate as it learned the real jets."""

    jets: int
    truth: Rejection
    targets: Sequence[Inflation]


def surf(study: Limit) -> Conclusion:
    settings, reference, point = study.settings, models.surrogate(study, 1), study.point
    count, truth, curves = settings.target_jets or models.training_jets(study), reference.optimum, []
    for index in range(settings.target_seeds):
        (name, seed_tags), jets = models.numbered("target", 1 + index), models.surrogate_jets(study, count)
        target = study.target(
            name, settings.recipe("target"), "surrogate", jets, (count, settings.test_jets), *seed_tags
        )
        curves.append((target.optimum, reference.curve(target.model)))

    def conclude() -> Targets:
        targets = [measure_inflation(own.value, transferred.value, truth.value, point) for own, transferred in curves]
        return Targets(count, truth.value.rejection(point.efficiency), targets)

    return conclude


@dataclass(frozen=True)
class Fidelity(Finding):
    """Two-sample tests of the first refined surrogate against real jets. All are by role."""

    aucs: Mapping[str, Estimate] = field(metadata=INLINE)
    plain_aucs: Mapping[str, Estimate]  # before it was refined
    likeness: Mapping[str, Likeness]


def _likeness(real: Sample, generated: Sample, jet_class: str) -> Likeness:
    sides = [next(iter(side.only(jet_class).jets.in_blocks(_COMPARED_JETS))) for side in (real, generated)]
    first, second = map(Observables, sides)
    drawn = (np.stack(jets[:_DRAWN_JETS].columns, axis=1) for jets in sides)
    return Likeness(overlays(first, second) | feature_overlays(first, second), *drawn)


def tests(study: Limit) -> Conclusion:
    refined, plain, roles = measures.refined_aucs(study), measures.plain_aucs(study), study.roles
    real, generated = models.folds(study)[1].test, models.refined(study, 1).test
    check = measures.two_sample_check(study, roles.values())

    def conclude() -> Fidelity:
        likeness = {role: _likeness(real.value, generated.value, name) for role, name in roles.items()}
        return Fidelity(refined.value, plain.value, likeness, checks={"two_sample": check.value})

    return conclude
