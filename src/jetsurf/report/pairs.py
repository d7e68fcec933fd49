"""The words and figures of the limit study on many classes. Each pair's own are those of a study of two."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes

from jetsurf.evaluation.limit import Limit
from jetsurf.evaluation.lower_bound import LowerBound
from jetsurf.evaluation.results import Results
from jetsurf.report import limit
from jetsurf.report.limit.answers import DECORRELATED, meaning_of_the_ends
from jetsurf.report.limit.drawings import likeness_figures
from jetsurf.report.limit.inputs import features_figures, features_table, state_inputs
from jetsurf.report.limit.intervals import COLUMNS, Limits, cells, intervals_figure, plot_intervals, stored_intervals
from jetsurf.report.limit.numbers import format_standing, key_of
from jetsurf.report.limit.sculpting import sculpting_table
from jetsurf.report.names import Names
from jetsurf.report.style import Drawing
from jetsurf.report.wording import Answer, Table, describe_jets, percent, shown_pair, state_pt_difference

__all__ = ["HEADING", "answer", "features_table", "figures", "plot_pairs", "state_inputs"]  # for its template too

HEADING = limit.HEADING
_QUOTING = "Where the verdict is supported, the whole interval can be quoted, and elsewhere only the lower bound."


def _limits(results: Results) -> dict[tuple[str, str], Limit]:
    return {shown_pair(own): found for own in map(results.of_pair, results.pairs) if (found := own.part(Limit))}


def _table(results: Results) -> Table:
    limits, names, rows = _limits(results), Names.of(results.settings), []
    taggers = list(dict.fromkeys(name for found in limits.values() for name in found.taggers))
    for pair, found in limits.items():
        for key in sorted(found.limit, key=float):
            reached = [format_standing(found.taggers[name][key]) if name in found.taggers else "" for name in taggers]
            rows.append([*pair, *cells(key, found.limit[key]), *reached])
    note = ", decorrelated" * bool(results.scope.decorrelated)
    return Table("", ["Signal", "Background", *COLUMNS, *(names.tagger(name) + note for name in taggers)], rows)


def answer(results: Results) -> Answer:
    each, tables = [*map(results.of_pair, results.pairs)], [features_table(results)]
    if not (limits := _limits(results)):
        return limit.answer(results)
    first = next(iter(next(iter(limits.values())).limit.values()))
    claim = f"The best possible rejection of each background{DECORRELATED * bool(results.scope.decorrelated)} is:"
    statements = [(claim, f"{meaning_of_the_ends(first)} {_QUOTING * (first.value is not None)}".strip())]
    cautions: list[str] = []
    for own in each:
        found, pair = limit.answer(own), " against ".join(shown_pair(own))
        if first.value is not None and found.ruling and found.ruling.reasons:
            verdict = (
                f"For {pair}, the estimate at {percent(own.point.efficiency)} efficiency is {found.ruling.verdict}."
            )
            statements.append((verdict, "\n".join(found.ruling.grounds()).strip()))
        for claim, detail in state_pt_difference(own.finding(LowerBound), own.scope.decorrelated):
            statements.append((f"For {pair}: {claim}", detail))
        cautions += [f"For {pair}: {caution}" for caution in found.cautions]
        tables.append(sculpting_table(own))
    return Answer("", None, [*statements, *state_inputs(results)], cautions, _table(results), [*filter(None, tables)])


def _stored_limits(stored: Mapping[str, Any]) -> Limits:
    names, pairs = Names.of(stored["settings"]), (own for own in stored["pairs"].values() if "limit" in own)
    return {" against ".join(names.pair(x["signal"], x["background"])): stored_intervals(x["limit"]) for x in pairs}


def plot_pairs(axes: Axes, stored: Mapping[str, Any]) -> Axes:
    """Each pair's interval at the leading efficiency, from the content of results.json."""
    limits = _stored_limits(stored)
    return plot_intervals(
        axes, limits, key_of(stored["efficiency"], next(iter(limits.values()))), describe_jets(stored)
    )


def figures(results: Results) -> dict[str, Drawing]:
    limits = {" against ".join(pair): found.limit for pair, found in _limits(results).items()}
    overview = {"limits": intervals_figure(limits)} if limits else {}
    return overview | features_figures(results) | likeness_figures(results)
