"""The figures of the limit study's parts."""

from typing import Any

import numpy as np

from jetsurf.report.compare import QUANTITIES
from jetsurf.report.figures import roc_figure
from jetsurf.report.panels import Panel, Series, panel_figure
from jetsurf.report.style import COLOURS, Drawing, Line

BLUE, RED, *_, GREY = COLOURS


def lines(results: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Line]]:
    """The curves that the parts have made, and how each is drawn."""
    on_data = results.get("bound", {}).get("curves", {})
    found = {
        "optimum": (results.get("optimum", {}).get("curve"), Line("Surrogate jets, optimal: an estimate", BLUE)),
        "gap": (results.get("gap", {}).get("curve"), Line("Surrogate jets, tagger", BLUE, "--")),
        "best": (
            on_data.get(results.get("bound", {}).get("bounding_score")),
            Line("Data, best score: a lower bound", GREY, "--"),
        ),
        "ratio": (on_data.get("surrogate"), Line("Data, surrogate's ratio: a lower bound", RED, ":")),
    }
    curves = {name: curve for name, (curve, _) in found.items() if curve}
    return curves, {name: found[name][1] for name in curves}


def _regions(found: dict[str, Any]) -> Drawing:
    panels = []
    for quantity, sums in found.items():
        edges, excess, error = (np.array(sums[part]) for part in ("edges", "excess", "error"))
        points = ((edges[1:] + edges[:-1]) / 2, excess, excess - error, excess + error)
        series = {
            f"{quantity}_tagger": Series(Line("Tagger", RED, "--"), sums["edges"], sums["tagger"]),
            f"{quantity}_optimum": Series(Line("Optimum", BLUE), sums["edges"], sums["optimum"]),
            f"{quantity}_excess": Series(Line("Difference", GREY, "o"), *(x.tolist() for x in points)),
        }
        panels.append(Panel(QUANTITIES[quantity], "Share of background that passes", series))
    return panel_figure(panels, "Where the gap lies, at 50% signal efficiency")


def figures(results: dict[str, Any]) -> dict[str, Drawing]:
    drawings, (curves, drawn) = {}, lines(results)
    if curves:
        title = f"Surrogate {results['settings']['surrogate']['kind']}; {results['cap']} leading constituents"
        drawings["roc"] = roc_figure(curves, drawn, (results["signal"], results["background"]), title)
    if found := results.get("regions"):
        drawings["regions"] = _regions(found)
    if rows := results.get("sizes"):
        series = Series.of_estimates(Line("Tagger", BLUE, "o-"), *([x[key] for x in rows] for key in ("jets", "share")))
        panel = Panel("Training jets per class", "Share of the optimal R50", {"share": series}, log_x=True)
        drawings["sizes"] = panel_figure([panel], "On surrogate jets")
    if rows := results.get("caps"):
        kinds = {"estimate": Line("Surrogate's optimum", BLUE, "o-"), "bound": Line("Best on the data", GREY, "o--")}
        caps = [row["cap"] for row in rows]
        both = {name: Series.of_estimates(line, caps, [row[name] for row in rows]) for name, line in kinds.items()}
        drawings["caps"] = panel_figure([Panel("Cap on constituents", "R50", both, log_y=True)], "The limit by cap")
    return drawings
