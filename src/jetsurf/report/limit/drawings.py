"""The figures of the limit study's parts."""

from jetsurf.evaluation.curves import CurveSummary
from jetsurf.evaluation.lower_bound import LowerBound
from jetsurf.evaluation.results import Results
from jetsurf.report.compare import QUANTITIES
from jetsurf.report.figures import roc_figure
from jetsurf.report.panels import Panel, Series, panel_figure
from jetsurf.report.style import COLOURS, Drawing, Line
from jetsurf.studies.limit.parts import Optimum, TaggerGap
from jetsurf.studies.limit.scans import Caps, Regions, Sizes

BLUE, RED, *_, GREY = COLOURS


def lines(results: Results) -> tuple[dict[str, CurveSummary], dict[str, Line]]:
    """The curves that the parts have made, and how each is drawn."""
    found = {}
    if optimum := results.part(Optimum):
        found["optimum"] = optimum.curve, Line("Generated jets, surrogate's ratio: an estimate", BLUE)
    if gap := results.part(TaggerGap):
        found["gap"] = gap.curve, Line("Generated jets, tagger", BLUE, "--")
    if bound := results.part(LowerBound):
        found["best"] = bound.best, Line("Real jets, best score: a lower bound", GREY, "--")
        found["ratio"] = bound.curves["surrogate"], Line("Real jets, surrogate's ratio: a lower bound", RED, ":")
    return {name: curve for name, (curve, _) in found.items()}, {name: line for name, (_, line) in found.items()}


def _regions(found: Regions, efficiency: float) -> Drawing:
    panels = []
    for quantity, sums in found.by_quantity.items():
        centres, excess = (sums.edges[1:] + sums.edges[:-1]) / 2, sums.excess
        series = {
            f"{quantity}_tagger": Series(Line("Tagger", RED, "--"), sums.edges, sums.tagger),
            f"{quantity}_optimum": Series(Line("Optimum", BLUE), sums.edges, sums.optimum),
            f"{quantity}_excess": Series(
                Line("Difference", GREY, "o"), centres, excess, excess - sums.error, excess + sums.error
            ),
        }
        panels.append(Panel(QUANTITIES[quantity], "Share of background that passes", series))
    return panel_figure(panels, f"Where the gap lies on generated jets, at {100 * efficiency:g}% signal efficiency")


def figures(results: Results) -> dict[str, Drawing]:
    drawings, (curves, drawn), point = {}, lines(results), results.point
    if curves:
        title = f"The surrogate, which generates jets, is a {results.models['surrogate'].kind} model"
        drawings["roc"] = roc_figure(curves, drawn, results.scope.pair, title)
    if (regions := results.part(Regions)) and regions.by_quantity:
        drawings["regions"] = _regions(regions, point.efficiency)
    if sizes := results.part(Sizes):
        series = Series.of_estimates(
            Line("Tagger", BLUE, "o-"), [x.jets for x in sizes.rows], [x.share for x in sizes.rows]
        )
        panel = Panel("Training jets per class", f"Share of the optimal {point}", {"share": series}, log_x=True)
        drawings["sizes"] = panel_figure([panel], "On generated jets")
    if scan := results.part(Caps):
        caps, own, real = [x.cap for x in scan.rows], [x.estimate for x in scan.rows], [x.bound for x in scan.rows]
        both = {
            "estimate": Series.of_estimates(Line("Generated jets: an estimate", BLUE, "o-"), caps, own),
            "bound": Series.of_estimates(Line("Real jets, best score", GREY, "o--"), caps, real),
        }
        panel = Panel("Cap on constituents", str(point), both, log_y=True)
        drawings["caps"] = panel_figure([panel], "At other caps, which the verdict does not cover")
    return drawings
