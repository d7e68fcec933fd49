"""The figures of the limit study's parts."""

from collections.abc import Mapping

import numpy as np

from jetsurf.evaluation.limit import Limit
from jetsurf.evaluation.regions import Passing
from jetsurf.evaluation.results import Results
from jetsurf.report.compare import QUANTITIES
from jetsurf.report.likeness import jets_figure, overlay_figure
from jetsurf.report.limit.band import OWN_SCORE, limit_figure, tagger_line
from jetsurf.report.limit.inputs import features_figures
from jetsurf.report.limit.sculpting import sculpting_figures
from jetsurf.report.names import Names
from jetsurf.report.panels import Panel, Series, panel_figure
from jetsurf.report.style import COLOURS, VERDICT_COLOURS, Drawing, Line
from jetsurf.report.wording import percent, role_in_file_name, shown_roles
from jetsurf.studies.limit.parts import Fidelity
from jetsurf.studies.limit.scans import Caps, Regions, Sizes

BLUE, *_, GREY = COLOURS


def _passing(results: Results, by_quantity: Mapping[str, Passing], tagger: Line, best: str, jets: str) -> Drawing:
    panels, background = [], shown_roles(results)["background"]
    for quantity, sums in by_quantity.items():
        centres, excess, error = (sums.edges[1:] + sums.edges[:-1]) / 2, 100 * sums.excess, 100 * sums.error
        series = {
            f"{quantity}_tagger": Series(tagger, sums.edges, 100 * sums.tagger),
            f"{quantity}_best": Series(Line(best, "black", "--"), sums.edges, 100 * sums.optimum),
            f"{quantity}_excess": Series(
                Line("Difference", GREY, "o"), centres, excess, excess - error, excess + error
            ),
        }
        panels.append(Panel(QUANTITIES[quantity], "Passing [% of all]", series))
    title = f"{jets} {background} jets that pass at {percent(results.point.efficiency)} efficiency"
    return panel_figure(panels, title)


def _scans(results: Results) -> dict[str, Drawing]:
    drawings, point = {}, results.point
    if (regions := results.part(Regions)) and regions.by_quantity:
        drawings["regions"] = _passing(results, regions.by_quantity, Line("Tagger", BLUE), "Optimum", "Generated")
    if sizes := results.part(Sizes):
        series = Series.of_estimates(
            Line("Tagger", BLUE, "o-"), [x.jets for x in sizes.rows], [x.share for x in sizes.rows]
        )
        panel = Panel("Training jets per class", f"Share of the optimal {point}", {"share": series}, log_x=True)
        drawings["sizes"] = panel_figure([panel], "On generated jets")
    if scan := results.part(Caps):
        ends = np.array([(x.cap, x.limit.value, x.limit.lower, x.limit.upper) for x in scan.rows], dtype=float).T
        verdicts = np.array([x.limit.verdict for x in scan.rows])
        by_verdict = {
            verdict: Series(Line(verdict, VERDICT_COLOURS[verdict], "o"), *ends[:, verdicts == verdict])
            for verdict in dict.fromkeys(verdicts.tolist())
        }
        panel = Panel("Leading constituents kept", f"Best possible {point}", by_verdict, log_y=True)
        drawings["caps"] = panel_figure([panel], "The limit's interval and estimate at other caps, by verdict")
    return drawings


def likeness_figures(results: Results) -> dict[str, Drawing]:
    if not (tests := results.part(Fidelity)):
        return {}
    classes, drawings = shown_roles(results), {}
    for role, alike in tests.likeness.items():
        title = f"Real and generated {classes[role]} jets"
        drawings[f"overlays-{role_in_file_name(results, role)}"] = overlay_figure(alike.overlays, QUANTITIES, title)
    return drawings | {"jets": jets_figure(tests.likeness, classes)}


def pair_figures(results: Results) -> dict[str, Drawing]:
    """Files are numbered by tagger, since a tagger's name may not be fit for a path."""
    drawings, names = {}, Names.of(results.settings)
    if limit := results.part(Limit):
        drawings["limit"] = limit_figure(results.stored())
        for number, (name, found) in enumerate(limit.comparisons.items(), 1):
            if found.losses:
                line = tagger_line(names.tagger(name), number - 1)
                drawings[f"passing-{number}"] = _passing(results, found.losses, line, OWN_SCORE, "Real")
    return drawings | sculpting_figures(results) | _scans(results)


def figures(results: Results) -> dict[str, Drawing]:
    return pair_figures(results) | likeness_figures(results) | features_figures(results)
