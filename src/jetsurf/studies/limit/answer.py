"""The parts that give the answer: the bound, the estimate, and the interval with its verdict."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from jetsurf.base.pairs import rows_of
from jetsurf.evaluation import limit as results
from jetsurf.evaluation.answering import Answer, standing
from jetsurf.evaluation.cross_fitting import OWN_MEAN, CrossFit, given_name
from jetsurf.evaluation.curves import CurveSummary, summarise_curve
from jetsurf.evaluation.lower_bound import REAL, LowerBound, jet_pt, pt_alone
from jetsurf.evaluation.many_classes import against
from jetsurf.evaluation.ratio import check_all_ratios
from jetsurf.evaluation.regions import passing_background
from jetsurf.evaluation.results import Finding
from jetsurf.evaluation.serialising import WorkingPoint
from jetsurf.jets import concatenate
from jetsurf.pipeline.graph import Lazy
from jetsurf.stats.estimate import Estimate, format_bound
from jetsurf.stats.roc import Curve, Pair, Rejection
from jetsurf.stats.sculpting import Sculpting
from jetsurf.studies.definition import Conclusion, shared
from jetsurf.studies.limit import measures, models
from jetsurf.studies.limit.feature_sets import AnswerAboveFewer, studies_by_set
from jetsurf.studies.limit.models import Limit


def _summary(study: Limit, curve: Curve, jets: str) -> CurveSummary:
    return summarise_curve(curve, jets, study.point, also=[*map(WorkingPoint, study.settings.efficiencies)])


def bound(study: Limit) -> Conclusion:
    of_pair = f" of {against(study.stages.pair)}" * bool(study.pairs)

    def early(found: CrossFit) -> str:
        lower = format_bound(found.bound(study.point.efficiency)[1])
        best = f"the best possible {study.point}{of_pair}"
        return f"The first taggers show that {best} is at least {lower}, at 95% confidence. Quote the final bound."

    if study.settings.seeds:
        study.stages.graph.announce(measures.first_taggers(study).map(early, "first bound" + of_pair))
    scores, first = measures.cross_fit(study), models.folds(study)[1].test
    densities = {measures.RATIO: models.refined(study, 1).model} if study.settings.seeds else {}
    log_probs, pair = {name: measures.scored(study, x, first) for name, x in densities.items()}, study.stages.pair

    def conclude() -> LowerBound:
        found, pt = scores.value, jet_pt(first.value, pair)
        by_pt = pt_alone(rows_of(pt, slice(0, None, 2)), rows_of(pt, slice(1, None, 2)))
        return LowerBound(
            found.bound(study.point.efficiency)[0],
            {f"{WorkingPoint(x)}_lower_limit".lower(): found.bound(x)[1] for x in study.settings.efficiencies},
            None,
            {name: _summary(study, curve, REAL) for name, curve in found.measured.items()},
            {name: {c: each.value.mean_log_prob(c) for c in pair} for name, each in log_probs.items()},
            _summary(study, by_pt, REAL),
            found.measured,
        )

    return conclude


@dataclass(frozen=True)
class Optimum(Finding):
    """What the estimate is made of."""

    curve: CurveSummary  # of the first refined density, on its own jets
    seeds: Sequence[Rejection]  # the same of each
    methods: Mapping[str, Estimate]  # the real jets' optimum, by each method


def optimum(study: Limit) -> Conclusion:
    estimate, efficiency = measures.extrapolation(study), study.point.efficiency
    seeds = [models.refined_pair(study, fold).optimum for fold in study.settings.seeded_folds]
    return lambda: Optimum(
        _summary(study, seeds[0].value, seeds[0].name),
        [seed.value.rejection(efficiency) for seed in seeds],
        estimate.value.by_method(efficiency),
    )


@shared
def answer(study: Limit) -> Lazy[Answer]:
    settings = study.settings
    scores = measures.cross_fit(study)
    estimate = measures.extrapolation(study) if settings.estimates else None
    ratios = [models.refined_pair(study, fold).ratio_checks for fold in settings.seeded_folds if estimate]
    two_sample = measures.two_sample_check(study, study.stages.pair) if "tests" in settings.chosen_parts else None

    def combine() -> Answer:
        checks = {"ratio": check_all_ratios([each.value for each in study.checked.values()])} if ratios else {}
        if two_sample:
            checks["two_sample"] = two_sample.value
        return Answer(scores.value, estimate.value if estimate else None, checks)

    return Lazy("answer", combine, scores, *ratios, *filter(None, (estimate, two_sample)))


def answer_above_fewer(study: Limit, own: Limit) -> Lazy[Answer]:
    """That of `own`, held against the scores with fewer features in the `study`'s scan."""
    found, columns = answer(own), set(own.settings.feature_columns)
    others = {name: x for name, x in studies_by_set(study).items() if set(x.settings.feature_columns) < columns}
    fewer = {name: measures.cross_fit(other) for name, other in others.items()}

    def combine() -> Answer:
        plain = found.value
        return AnswerAboveFewer(
            plain.scores, plain.estimate, plain.common_checks, {k: x.value for k, x in fewer.items()}
        )

    return Lazy("answer", combine, found, *fewer.values())


def intervals(study: Limit, found: Lazy[Answer]) -> dict[str, results.Interval]:
    return {str(efficiency): found.value.interval(efficiency) for efficiency in study.settings.efficiencies}


def _sculpting(study: Limit, fit: CrossFit) -> results.MassSculpting:
    efficiency = study.point.efficiency

    def of_tagger(scores: Pair) -> results.Sculpted:
        curves = (fit.test_curve(scores, as_given=as_given) for as_given in (True, False))
        return sculpted(curves, partial(fit.sculpting, scores))

    def sculpted(curves: Iterable[Curve], sculpting: Callable[..., Sculpting | None]) -> results.Sculpted:
        as_given, decorrelated = (
            results.AfterCut(curve.rejection(efficiency), sculpting(efficiency, as_given=as_given))
            for curve, as_given in zip(curves, (True, False), strict=True)
        )
        return results.Sculpted(as_given, decorrelated)

    own = sculpted([Curve(fit.own_mean), fit.candidates[OWN_MEAN]], fit.own_sculpting)
    return results.MassSculpting(own, {name: of_tagger(given.value.scores) for name, given in study.taggers.items()})


def limit(study: Limit) -> Conclusion:
    found = answer_above_fewer(study, study) if "features" in study.settings.chosen_parts else answer(study)
    test, efficiency = study.real.test, study.point.efficiency

    def conclude() -> results.Limit:
        fit, by_efficiency, standings, comparisons = found.value.scores, intervals(study, found), {}, {}
        if test and study.taggers:
            jets = concatenate([jets for name in study.stages.pair for jets in test.only(name).jets])
            best = fit.test_curve(fit.test_mean)
        for name, given in study.taggers.items():
            tagger, curve, joins = given.value, fit.test_curve(given.value.scores), given_name(name) in fit.candidates
            standings[name] = {key: standing(curve.rejection(float(key)), x, joins) for key, x in by_efficiency.items()}
            summary = _summary(study, curve, "your test jets")
            losses = passing_background(jets, curve, best, efficiency) if tagger.in_order else {}
            comparisons[name] = results.Comparison(
                tagger.source, summary, joins, tagger.sees_more, tagger.may_see_more, losses, tagger.in_order
            )
        checks = found.value.checks(efficiency)
        sculpting = _sculpting(study, fit) if fit.decorrelates else None
        return results.Limit(by_efficiency, found.value.band(), standings, comparisons, sculpting, checks=checks)

    return conclude
