"""What the limit study finds."""

from collections.abc import Iterator, Mapping

from jetsurf.evaluation.cross_fitting import MEAN_WITH_GIVEN, given_name
from jetsurf.evaluation.limit import Interval, Limit, Standing
from jetsurf.evaluation.lower_bound import LowerBound
from jetsurf.evaluation.regions import Passing
from jetsurf.evaluation.results import Results
from jetsurf.report.compare import QUANTITIES
from jetsurf.report.limit.inputs import features_table, state_inputs
from jetsurf.report.limit.numbers import describe_verdicts, format_share, format_standing, key_of
from jetsurf.report.limit.sculpting import sculpting_table
from jetsurf.report.names import Names
from jetsurf.report.wording import Answer, Ruling, define_point, listed, percent, shown_pair, state_pt_difference
from jetsurf.stats.estimate import Estimate, format_bound, format_estimate, format_rejection

_MEANING = {
    "supported": "The checks support the estimate below, so the whole interval can be quoted.",
    "inconclusive": "The checks cannot confirm the estimate below. The lower bound holds all the same.",
    "contradicted": "The checks contradict the estimate below. Quote only the lower bound.",
}
_DOUBT = {"supported": "", "inconclusive": "an unconfirmed ", "contradicted": "a contradicted "}
DECORRELATED = " by a tagger that is decorrelated from the jet mass"
_LOSS_PULL = 3  # some two dozen bins are compared


def _reaches(name: str, found: Standing) -> str:
    words = f"{name} reaches {format_standing(found)}"
    if found.share == 1:  # no estimate lies under a measured score
        return f"{words}, and so sets the estimate"
    if found.share is not None:
        return f"{words}, or {format_share(found)} of the estimate"
    if found.rejection_high is not None and round(found.share_high, 2) < 1:
        return f"{words}, which is at most {format_share(found, 'share_high')} of the best possible"
    return words


def _sentence(results: Results, limit: Limit, efficiency: str) -> str:
    """It names the doubt itself, since it may be quoted without the verdict above it."""
    (signal, background), found, names = shown_pair(results), limit.limit[efficiency], Names.of(results.settings)
    among, version = (DECORRELATED, ", once decorrelated,") if results.scope.decorrelated else ("", "")
    words = (
        f"At {percent(efficiency)} efficiency for {signal} jets, the best possible rejection of {background} jets"
        f"{among} is at least {format_bound(found.lower)}"
    )
    if found.value is not None:
        words += f", with {_DOUBT[found.verdict] or 'an '}estimate of {format_rejection(found.value)}"
    if found.upper is not None:
        words += f" and an upper end of {format_rejection(found.upper)}"
    reached = (_reaches(names.tagger(name) + version, at[efficiency]) for name, at in limit.taggers.items())
    return "; ".join([words, *reached]) + "."


def meaning_of_the_ends(found: Interval) -> str:
    """With the terms that the verdict's reasons use."""
    words = "The lower bound is measured on your real jets, and holds at 95% confidence."
    if found.value is not None:
        words += " The estimate also rests on a surrogate, which is a model that learns to generate such jets. "
        words += "The upper end is an estimate too."
    return words


def _ruling(limit: Limit, found: Interval) -> Ruling:
    meaning = "There is no estimate, but the lower bound holds." if found.value is None else _MEANING[found.verdict]
    return Ruling(found.verdict, meaning, describe_verdicts(limit.limit), found.reasons, found.remedies)


def _cautions(results: Results, limit: Limit) -> Iterator[str]:
    """One for each group of taggers that see the same."""
    names, bounding_score = Names.of(results.settings), results.finding(LowerBound).bounding_score
    groups: dict[tuple[str, bool], list[str]] = {}
    for name, found in limit.comparisons.items():
        seen = [
            f"{verb} {listed(x)}" for verb, x in (("can see", found.sees_more), ("may see", found.may_see_more)) if x
        ]
        if seen:
            groups.setdefault((" and ".join(seen), found.joins_bound), []).append(name)
    for (seen_words, joins_bound), group in groups.items():
        they = "it" if len(group) == 1 else "they"
        bound = f"The lower bound leaves {'it' if len(group) == 1 else 'them'} out."
        if joins_bound:
            rests = "rests" if bounding_score in (MEAN_WITH_GIVEN, *map(given_name, group)) else "may rest"
            where = f"at {percent(results.point.efficiency)}" if rests == "rests" else "at other efficiencies"
            bound = f"The lower bound {where} {rests} on whatever {they} can see."
        yield (
            f"{listed([names.tagger(name) for name in group])} {seen_words}, which the study does not see, "
            f"so {they} may beat the limit. {bound}"
        )


def _order_cautions(results: Results, limit: Limit) -> Iterator[str]:
    """A curve rests on the order of its scores where each takes its jet's weight or mass."""
    if results.scope.decorrelated or results.scope.data.effective_jets:
        for name in (name for name, found in limit.comparisons.items() if not found.in_order):
            yield (
                f"The numbers of {Names.of(results.settings).tagger(name)} hold only if its scores are in the order of "
                "the test jets, which those cannot confirm. The lower bound leaves it out."
            )


def score_names(results: Results) -> dict[str, str]:
    """What the user's taggers are called among the scores that compete for the bound."""
    names = Names.of(results.settings)
    return {given_name(name): given_name(names.tagger(name)) for name in results.finding(Limit).taggers}


def answer(results: Results) -> Answer:
    tables = [*filter(None, [sculpting_table(results), features_table(results)])]
    if not (limit := results.part(Limit)):
        statements = [("The parts that were run give no limit.", "The part bound gives one.")]
        return Answer("", None, statements, further_tables=tables)
    leading = key_of(results.point.efficiency, limit.limit)
    meaning = f"{meaning_of_the_ends(limit.limit[leading])} {define_point(results.point)}"
    statements = [(_sentence(results, limit, leading), meaning)]
    statements += [(_sentence(results, limit, x), "") for x in sorted(limit.limit, key=float) if x != leading]
    statements += state_pt_difference(results.finding(LowerBound), results.scope.decorrelated) + state_inputs(results)
    ruling = _ruling(limit, limit.limit[leading])
    return Answer(
        "", ruling, statements, [*_cautions(results, limit), *_order_cautions(results, limit)], further_tables=tables
    )


def where_it_loses(results: Results, tagger: str, losses: Mapping[str, Passing]) -> str:
    """The bin in which a tagger's excess of passing background is most significant."""
    name, background = Names.of(results.settings).tagger(tagger), shown_pair(results)[1]
    pulls = {
        (quantity, index): excess / error
        for quantity, found in losses.items()
        for index, (excess, error) in enumerate(zip(found.excess, found.error, strict=True))
        if excess > _LOSS_PULL * error > 0 and len(found.excess) > 1
    }
    if not pulls:
        return (
            f"In no bin does {name} pass more {background} jets than the study's best score by three standard errors."
        )
    quantity, index = max(pulls, key=pulls.__getitem__)
    found = losses[quantity]
    low, high = map(format_rejection, found.edges[index : index + 2])
    span = f"below {high}" if index == 0 else f"above {low}" if index == len(found.excess) - 1 else f"{low} to {high}"
    excess = format_estimate(Estimate.linear(found.excess[index], found.error[index]), 100, "%")
    return (
        f"{name} loses most clearly in the bin “{QUANTITIES[quantity]}: {span}”, where it passes {excess} of all "
        f"{background} jets more than the study's best score."
    )
