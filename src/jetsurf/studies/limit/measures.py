"""What the limit study measures with its models: the scores of real jets, the estimate, and the two-sample tests."""

from collections.abc import Mapping
from typing import TypeVar

from jetsurf.evaluation.cross_fitting import CrossFit, Scores, over_folds
from jetsurf.evaluation.extrapolation import SMALLER_SHARE, Extrapolation, by_densities, by_learning_curve
from jetsurf.evaluation.surrogate import Surrogate, exact_ratio
from jetsurf.models.scorer import Scorer
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.selection import Sample
from jetsurf.pipeline.stages import Scored
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.roc import Pair
from jetsurf.stats.stacking import stacked
from jetsurf.studies.definition import shared, two_sample_tests
from jetsurf.studies.limit import models
from jetsurf.studies.limit.models import Limit

RATIO = "surrogate"
T = TypeVar("T")


def _together(named: Mapping[str, Lazy[T]]) -> Lazy[dict[str, T]]:
    return Lazy("", lambda: {name: each.value for name, each in named.items()}, *named.values())


@shared
def scored(study: Limit, scorer: Lazy[Scorer], jets: Lazy[Sample]) -> Lazy[Scored]:
    return study.stages.score(scorer, jets)


def _scores(study: Limit, scorers: Mapping[str, Lazy[Scorer]], jets: Lazy[Sample]) -> Lazy[dict[str, Pair]]:
    return _together({name: scored(study, x, jets).map(lambda y: y.scores.scores) for name, x in scorers.items()})


@shared
def test_jets(study: Limit) -> Lazy[Sample] | None:
    """The user's own."""
    sample = study.real.test_at(study.settings.cap)
    return Lazy(f"your test jets{study.suffix}", lambda: sample) if sample else None


@shared
def cross_fit(study: Limit, with_ratios: bool) -> Lazy[CrossFit]:
    """The taggers of every fold and, `with_ratios`, the refined densities of those that have one."""
    folds, test = models.folds(study), test_jets(study)
    scorers = {fold: dict(models.taggers(study, fold)) for fold in folds}
    for fold in study.settings.seeded_folds if with_ratios else ():
        scorers[fold][RATIO] = models.refined(study, fold).model
    held_out = [_scores(study, scorers[fold], split.test) for fold, split in folds.items()]
    on_test = [_scores(study, each, test) for each in scorers.values()] if test else []
    given = _together(study.taggers)

    def combine() -> CrossFit:
        joining: Scores = {name: each.scores for name, each in given.value.items() if not each.sees_more}
        unordered = [name for name, each in given.value.items() if not each.in_order]
        return CrossFit([x.value for x in held_out], over_folds([x.value for x in on_test]), joining, unordered)

    return Lazy("scores of real jets", combine, *held_out, *on_test, given)


@shared
def extrapolation(study: Limit) -> Lazy[Extrapolation]:
    folds, seeded = models.folds(study), study.settings.seeded_folds
    found = cross_fit(study, True)
    own = [models.refined(study, fold).scored for fold in seeded]
    fewer = [_scores(study, models.taggers(study, fold, SMALLER_SHARE), folds[fold].test) for fold in seeded]

    def estimate() -> Extrapolation:
        scores, smaller = found.value, [each.value for each in fewer]
        with_fewer_jets = [stacked(list(taggers.values())) for taggers in smaller]
        with_all_jets = [stacked([fold[name] for name in smaller[0]]) for fold in scores.folds[: len(smaller)]]
        of_densities = by_densities(scores.own_mean, [exact_ratio(each.value) for each in own])
        of_learning = by_learning_curve(with_fewer_jets, with_all_jets, scores.fold_means[: len(smaller)])
        return Extrapolation(scores.own_mean, [of_densities, of_learning])

    return Lazy("estimate", estimate, found, *own, *fewer)


def _two_sample_aucs(study: Limit, generated: Surrogate) -> Lazy[dict[str, Estimate]]:
    curves = two_sample_tests(study).by_role(
        f"real against {generated.name} jets", models.folds(study)[1], generated.jets
    )
    return _together({role: curve.map(lambda each: each.auc_estimate()) for role, curve in curves.items()})


@shared
def refined_aucs(study: Limit) -> Lazy[dict[str, Estimate]]:
    return _two_sample_aucs(study, models.refined(study, 1))


@shared
def plain_aucs(study: Limit) -> Lazy[dict[str, Estimate]]:
    """They show what the classifier can find."""
    return _two_sample_aucs(study, models.surrogate(study, 1))
