"""What the limit study finds."""

from collections.abc import Iterator, Mapping

import numpy as np

from jetsurf.evaluation.limit import Interval, Limit, LimitBand, Standing
from jetsurf.evaluation.lower_bound import LowerBound
from jetsurf.evaluation.regions import Passing
from jetsurf.evaluation.results import Results
from jetsurf.report.compare import QUANTITIES
from jetsurf.report.limit.numbers import describe_verdicts, format_share, format_standing, key_of
from jetsurf.report.names import Names, named_within
from jetsurf.report.wording import (
    Answer,
    Ruling,
    define_point,
    format_bound,
    format_rejection,
    listed,
    percent,
    shown_pair,
    state_pt_difference,
)
from jetsurf.stats.estimate import Estimate, format_estimate

_MEANING = {
    "supported": "The checks support the estimate below, so the whole interval can be quoted.",
    "inconclusive": "The checks cannot confirm the estimate below. The lower bound holds all the same.",
    "contradicted": "The checks contradict the estimate below. Quote only the lower bound.",
}
_DOUBT = {"supported": "", "inconclusive": "an unconfirmed ", "contradicted": "a contradicted "}
_LOSS_PULL = 3  # some two dozen bins are compared


def found_limit(results: Results) -> Limit | None:
    """A study that stops at the bound still has that much of an interval."""
    if (limit := results.part(Limit)) or not (bound := results.part(LowerBound)):
        return limit
    assert results.trust is not None
    alone = Interval(bound.best.quoted.lower_limit, None, None, results.trust.verdict, results.trust.reasons, ())
    return Limit({str(results.point.efficiency): alone}, LimitBand(*np.empty((4, 0))), {}, {})


def _reaches(name: str, found: Standing) -> str:
    words = f"{name} reaches {format_standing(found)}"
    if found.share is not None:
        return f"{words}, or {format_share(found)} of the estimate"
    if found.rejection_high is not None and round(found.share_high, 2) < 1:
        return f"{words}, which is at most {format_share(found, 'share_high')} of the best possible"
    return words


def _sentence(results: Results, limit: Limit, efficiency: str) -> str:
    """It names the doubt itself, since it may be quoted without the verdict above it."""
    (signal, background), found, names = shown_pair(results), limit.limit[efficiency], Names.of(results.settings)
    words = (
        f"At {percent(efficiency)} efficiency for {signal} jets, the best possible rejection of {background} jets "
        f"is at least {format_bound(found.lower)}"
    )
    if found.value is not None:
        words += f", with {_DOUBT[found.verdict] or 'an '}estimate of {format_rejection(found.value)}"
    if found.upper is not None:
        words += f" and an upper end of {format_rejection(found.upper)}"
    return "; ".join([words, *(_reaches(names.tagger(x), at[efficiency]) for x, at in limit.taggers.items())]) + "."


def _meaning_of_the_ends(results: Results, found: Interval) -> str:
    """With the terms that the verdict's reasons use."""
    words = "The lower bound is measured on your real jets, and holds at 95% confidence. "
    if found.value is not None:
        words += "The estimate also rests on jets that a model generates, and the upper end is an estimate too. "
    return words + define_point(results.point)


def _ruling(limit: Limit, found: Interval) -> Ruling:
    meaning = "There is no estimate, but the lower bound holds." if found.value is None else _MEANING[found.verdict]
    return Ruling(found.verdict, meaning, describe_verdicts(limit.limit), found.reasons, found.remedies)


def _cautions(results: Results, limit: Limit) -> Iterator[str]:
    bound, names = results.part(LowerBound), Names.of(results.settings)
    in_bound = named_within(bound.bounding_score, limit.comparisons) if bound else []
    for name, found in limit.comparisons.items():
        seen = [f"{verb} {listed(x)}" for verb, x in (("sees", found.sees_more), ("may see", found.may_see_more)) if x]
        if seen:
            words = (
                f"{names.tagger(name)} {' and '.join(seen)}, which the study does not see, so it may beat the limit."
            )
            if name in in_bound:
                words += (
                    " It is part of the score that gives the lower bound, so that bound rests on whatever it sees too."
                )
            yield words + " It is left out of the lower bound." * (not found.joins_bound)


def answer(results: Results) -> Answer:
    if not (limit := found_limit(results)):
        return Answer("", None, [("The parts that were run give no limit.", "The part bound gives one.")])
    leading = key_of(results.point.efficiency, limit.limit)
    statements = [(_sentence(results, limit, leading), _meaning_of_the_ends(results, limit.limit[leading]))]
    statements += [(_sentence(results, limit, x), "") for x in sorted(limit.limit, key=float) if x != leading]
    if bound := results.part(LowerBound):
        statements += state_pt_difference(bound)
    ruling = _ruling(limit, limit.limit[leading])
    return Answer("", ruling, statements, list(_cautions(results, limit)))


def where_it_loses(results: Results, tagger: str, losses: Mapping[str, Passing]) -> str:
    """The bin in which a tagger's excess of passing background is most significant."""
    name, background = Names.of(results.settings).tagger(tagger), shown_pair(results)[1]
    pulls = {
        (quantity, index): excess / error
        for quantity, found in losses.items()
        for index, (excess, error) in enumerate(zip(found.excess, found.error, strict=True))
        if excess > _LOSS_PULL * error > 0
    }
    if not pulls:
        return f"In no bin does {name} pass more {background} jets than the study's best score by three errors."
    quantity, index = max(pulls, key=pulls.__getitem__)
    found = losses[quantity]
    low, high = map(format_rejection, found.edges[index : index + 2])
    span = f"below {high}" if index == 0 else f"above {low}" if index == len(found.excess) - 1 else f"{low} to {high}"
    excess = format_estimate(Estimate.linear(found.excess[index], found.error[index]), 100, "%")
    return (
        f"{name} loses most clearly in the bin “{QUANTITIES[quantity]}: {span}”, where it passes {excess} of all "
        f"{background} jets more than the study's best score."
    )
