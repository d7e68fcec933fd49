"""The figures of the SURF study's parts."""

from jetsurf.evaluation.results import Results
from jetsurf.report.figures import roc_figure
from jetsurf.report.panels import Panel, Series, panel_figure
from jetsurf.report.style import COLOURS, Drawing, Line, unlike_line
from jetsurf.report.wording import shown_pair
from jetsurf.studies.surf.baseline import Baseline
from jetsurf.studies.surf.inflation import SurfInflation
from jetsurf.studies.surf.order import TokenOrder
from jetsurf.studies.surf.sizes import TargetSizes
from jetsurf.studies.surf.smearing import Smearing
from jetsurf.studies.surf.solvers import Solvers

BLUE, RED, GREEN, PINK, _, GREY = COLOURS
_TRUTH = Line("Reference jets, optimal", BLUE)


def lines(results: Results) -> dict[str, dict[str, Line]]:
    """The curves of each part."""
    few, many = solvers.euler_steps if (solvers := results.part(Solvers)) else (0, 0)
    return {
        "inflation": {
            "reference_optimal": _TRUTH,
            "reference_tagger": Line("Reference jets, tagger", BLUE, "--"),
            "target_optimal": Line("Target jets, optimal", RED),
            "target_tagger": Line("Target jets, tagger", RED, "--"),
            "target_on_reference": Line("Target's ratio on reference jets", GREEN, ":"),
        },
        "baseline": {
            "data_tagger": Line("Real jets, tagger", GREY, "--"),
            "reference_optimal": _TRUTH,
            "reference_tagger": Line("Reference jets, tagger", BLUE, "--"),
            "baseline_optimal": Line("Baseline jets, optimal", RED),
            "baseline_tagger": Line("Baseline jets, tagger", RED, "--"),
        },
        "smearing": {
            "reference": _TRUTH,
            "smeared_reference": Line("Its ratio on smeared jets", BLUE, "--"),
            "data": Line("Real jets, tagger", GREY),
            "smeared_data": Line("Smeared real jets, tagger", GREY, "--"),
        },
        "order": {
            "truth": _TRUTH,
            "ours": Line("Our GPT's jets, optimal", RED),
            "generated": Line("Authors' GPT, tokens as generated", GREEN),
            "hidden": Line("Its jets, at most", GREEN, "--"),
            "visible": Line("Its jets, at least", GREEN, ":"),
        },
        "solvers": {
            "default": Line("Default solver", BLUE),
            "naive": Line(f"{few:,} Euler steps", RED, "--"),
            "refined": Line(f"{few:,} Euler steps, refined", GREEN, ":"),
            "fine": Line(f"{many:,} Euler steps", PINK, "-."),
        },
    }


def _sizes(found: TargetSizes, results: Results) -> dict[str, Drawing]:
    targets = {f"jets_{target.jets}": target for target in found.targets}
    curves = {"truth": found.truth} | {name: target.optimal for name, target in targets.items()}
    drawn = {"truth": _TRUTH} | {
        name: unlike_line(f"{target.jets:,} jets a class", index, COLOURS[1:])
        for index, (name, target) in enumerate(targets.items())
    }
    jets, inflation = [x.jets for x in targets.values()], [x.optimal.quoted_ratio for x in targets.values()]
    series = {"inflation": Series.of_estimates(Line("Target", RED, "o-"), jets, inflation)}
    panel = Panel("Training jets per class", f"Own {results.point} over the true one", series, log_x=True, log_y=True)
    title = "Targets' optima on their own jets, by training size"
    return {
        "sizes": roc_figure(curves, drawn, shown_pair(results), title),
        "inflation": panel_figure([panel], "Inflation of the reference jets' optimum"),
    }


def _round_trip(found: Solvers, drawn: dict[str, Line]) -> Drawing:
    series = {
        name: Series(drawn[name], found.round_trip["edges"], found.round_trip[name]) for name in ("naive", "refined")
    }
    panel = Panel("log₁₀ |(x′ − x) / x|", "Share of coordinates", series)
    return panel_figure([panel], "An Euler step forward and back, in float64")


def figures(results: Results) -> dict[str, Drawing]:
    pair, drawn, drawings = shown_pair(results), lines(results), {}
    kinds = {name: model.kind for name, model in results.models.items()}
    if inflation := results.part(SurfInflation):
        title = (
            f"Generated jets: reference {kinds['reference']}, target {kinds['target']}; tagger {kinds['target tagger']}"
        )
        drawings["roc"] = roc_figure(inflation.curves, drawn["inflation"], pair, title, "the reference's optimum")
    if baseline := results.part(Baseline):
        title = f"Trained on real jets: reference {kinds['reference']}, baseline {kinds['baseline']}"
        drawings["baseline"] = roc_figure(baseline.curves, drawn["baseline"], pair, title, "the tagger on real jets")
    if smearing := results.part(Smearing):
        title = "Jets smeared over their voxels"
        drawings["smearing"] = roc_figure(smearing.curves, drawn["smearing"], pair, title, "the unsmeared jets")
    if sizes := results.part(TargetSizes):
        drawings |= _sizes(sizes, results)
    if order := results.part(TokenOrder):
        title = f"The order of tokens, with {order.jets:,} training jets a class"
        drawings["order"] = roc_figure(order.curves, drawn["order"], pair, title)
    if solvers := results.part(Solvers):
        title = "The optimum that each solver claims for reference jets"
        curves = {name: each.curve for name, each in solvers.curves.items()}
        drawings["solvers"] = roc_figure(curves, drawn["solvers"], pair, title, "the default solver")
        drawings["round-trip"] = _round_trip(solvers, drawn["solvers"])
    return drawings
