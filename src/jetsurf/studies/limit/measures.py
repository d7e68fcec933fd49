"""What the limit study measures with its models: the scores of real jets, the estimate, and the two-sample tests."""

from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path

from jetsurf.evaluation import verdict
from jetsurf.evaluation.cross_fitting import CrossFit, Scores, over_folds
from jetsurf.evaluation.extrapolation import SMALLER_SHARE, Extrapolation, by_densities, by_learning_curve
from jetsurf.evaluation.lower_bound import jet_mass
from jetsurf.evaluation.surrogate import Surrogate, exact_ratio
from jetsurf.evaluation.two_sample import of_class
from jetsurf.models.scorer import Scorer
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.selection import Sample
from jetsurf.pipeline.stages import Scored
from jetsurf.stats.conditions import Check
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.roc import Curve, Pair
from jetsurf.stats.stacking import stacked
from jetsurf.studies.definition import shared, shared_by_pairs, two_sample_tests
from jetsurf.studies.limit import models
from jetsurf.studies.limit.models import Limit

RATIO = "surrogate"
_CONTROL_STRETCH = -0.2  # narrower jets, since wider ones could leave the range of the angles


def _together[T](named: Mapping[str, Lazy[T]]) -> Lazy[dict[str, T]]:
    return Lazy("", lambda: {name: each.value for name, each in named.items()}, *named.values())


@shared_by_pairs
def _score_file(study: Limit, scorer: Lazy[Scorer], jets: Lazy[Sample]) -> Lazy[Path]:
    return study.stages.score_file(scorer, jets, study.classes)


@shared
def scored(study: Limit, scorer: Lazy[Scorer], jets: Lazy[Sample]) -> Lazy[Scored]:
    return _score_file(study, scorer, jets).map(partial(Scored.read, pair=study.stages.pair))


def _scores(study: Limit, scorers: Mapping[str, Lazy[Scorer]], jets: Lazy[Sample]) -> Lazy[dict[str, Pair]]:
    return _together({name: scored(study, x, jets).map(lambda y: y.scores.scores) for name, x in scorers.items()})


@shared_by_pairs
def test_jets(study: Limit) -> Lazy[Sample] | None:
    """The user's own."""
    sample = study.real.test_at(study.settings.cap)
    return Lazy(f"your test jets{study.suffix}", lambda: sample) if sample else None


@shared
def _masses(study: Limit) -> list[Lazy[Pair]]:
    """Of each fold's held-out jets, and then of the test jets."""
    samples = [*(split.test for split in models.folds(study).values()), *filter(None, [test_jets(study)])]
    return [sample.map(lambda jets: jet_mass(jets, study.stages.pair)) for sample in samples]


def first_taggers(study: Limit) -> Lazy[CrossFit]:
    """Those of the first fold, which give a rough bound long before the rest is done."""
    scores = _scores(study, models.taggers(study, 1), models.folds(study)[1].test)

    def fit(found: Scores) -> CrossFit:
        return CrossFit([found], {}, {}, masses=[_masses(study)[0].value] if study.settings.decorrelate else [])

    return scores.map(fit)


@shared
def cross_fit(study: Limit) -> Lazy[CrossFit]:
    """The taggers of every fold, and the refined densities of those that have one."""
    folds, test = models.folds(study), test_jets(study)
    scorers = {fold: dict(models.taggers(study, fold)) for fold in folds}
    for fold in study.settings.seeded_folds:
        scorers[fold][RATIO] = models.refined(study, fold).model
    held_out = [_scores(study, scorers[fold], split.test) for fold, split in folds.items()]
    on_test = [_scores(study, each, test) for each in scorers.values()] if test else []
    given = _together(study.taggers)

    def combine() -> CrossFit:
        joining: Scores = {name: each.scores for name, each in given.value.items() if not each.sees_more}
        unordered = [name for name, each in given.value.items() if not each.in_order]
        of_folds, of_test = [x.value for x in held_out], over_folds([x.value for x in on_test])
        masses = [each.value for each in _masses(study)] if study.settings.decorrelate else []
        return CrossFit(of_folds, of_test, joining, unordered, masses=masses)

    return Lazy("scores of real jets", combine, *held_out, *on_test, given)


@shared
def extrapolation(study: Limit) -> Lazy[Extrapolation]:
    folds, seeded = models.folds(study), study.settings.seeded_folds
    found = cross_fit(study)
    own = [models.refined_pair(study, fold).scored for fold in seeded]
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
    tests, aucs = two_sample_tests(study), {}
    for role, jet_class in study.roles.items():
        real, drawn = (of_class(side, jet_class, tests.train_jets) for side in (models.folds(study)[1], generated.jets))
        aucs[role] = tests.run(f"real against {generated.name} jets, {role}", real, drawn).map(Curve.auc_estimate)
    return _together(aucs)


@shared_by_pairs
def refined_aucs(study: Limit) -> Lazy[dict[str, Estimate]]:
    return _two_sample_aucs(study, models.refined(study, 1))


@shared_by_pairs
def plain_aucs(study: Limit) -> Lazy[dict[str, Estimate]]:
    """They show what the classifier can find."""
    return _two_sample_aucs(study, models.surrogate(study, 1))


@shared_by_pairs
def _control_auc(study: Limit) -> Lazy[Estimate]:
    tests, real = two_sample_tests(study), models.folds(study)[1]
    (curve,) = tests.of_stretches("as a control" + study.suffix, real, study.classes[0], [_CONTROL_STRETCH])
    return curve.map(Curve.auc_estimate)


def two_sample_check(study: Limit, classes: Collection[str]) -> Lazy[Check]:
    aucs, control = refined_aucs(study), _control_auc(study)

    def check() -> Check:
        by_class = {name: aucs.value[role] for role, name in study.roles.items() if name in classes}
        return verdict.with_control(verdict.check_two_sample(by_class), control.value)

    return Lazy("two-sample check", check, aucs, control)
