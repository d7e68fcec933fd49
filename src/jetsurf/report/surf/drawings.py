"""The figures of the SURF study's parts."""

import itertools
from typing import Any

from jetsurf.report.figures import roc_figure
from jetsurf.report.panels import Panel, Series, panel_figure
from jetsurf.report.style import COLOURS, Drawing, Line

BLUE, RED, GREEN, PINK, _, GREY = COLOURS
_TRUTH = Line("Reference, optimal", BLUE)


def lines(results: dict[str, Any]) -> dict[str, dict[str, Line]]:
    """The curves of each part."""
    few, many = results["settings"]["euler_steps"]
    return {
        "inflation": {
            "reference_optimal": _TRUTH,
            "reference_tagger": Line("Reference, tagger", BLUE, "--"),
            "target_optimal": Line("Target, optimal", RED),
            "target_tagger": Line("Target, tagger", RED, "--"),
            "target_on_reference": Line("Target's ratio on reference jets", GREEN, ":"),
        },
        "baseline": {
            "data_tagger": Line("Data, tagger", GREY, "--"),
            "reference_optimal": _TRUTH,
            "reference_tagger": Line("Reference, tagger", BLUE, "--"),
            "baseline_optimal": Line("Baseline, optimal", RED),
            "baseline_tagger": Line("Baseline, tagger", RED, "--"),
        },
        "smearing": {
            "reference": _TRUTH,
            "smeared_reference": Line("Its ratio on smeared jets", BLUE, "--"),
            "data": Line("Data, tagger", GREY),
            "smeared_data": Line("Smeared data, tagger", GREY, "--"),
        },
        "order": {
            "truth": _TRUTH,
            "ours": Line("Our GPT, optimal", RED),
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


def _sizes(found: dict[str, Any], pair: tuple[str, str]) -> dict[str, Drawing]:
    targets = {f"jets_{target['jets']}": target for target in found["targets"]}
    curves = {"truth": found["truth"]} | {name: target["optimal"] for name, target in targets.items()}
    drawn = {"truth": _TRUTH} | {
        name: Line(f"{target['jets']:,} jets a class", colour)
        for (name, target), colour in zip(targets.items(), itertools.cycle(COLOURS[1:]))
    }
    jets = [target["jets"] for target in targets.values()]
    inflation = [target["optimal"]["over_baseline"]["r50"] for target in targets.values()]
    series = {"inflation": Series.of_estimates(Line("Target", RED, "o-"), jets, inflation)}
    panel = Panel("Training jets per class", "Own R50 over the true one", series, log_x=True, log_y=True)
    return {
        "sizes": roc_figure(curves, drawn, pair, "Optimal curves of targets trained on fewer jets (SURF, figure 7)"),
        "inflation": panel_figure([panel], "Inflation against training size"),
    }


def _round_trip(found: dict[str, Any], drawn: dict[str, Line]) -> Drawing:
    series = {name: Series(drawn[name], found["edges"], found[name]) for name in ("naive", "refined")}
    panel = Panel("log₁₀ |(x′ − x) / x|", "Share of coordinates", series)
    return panel_figure([panel], "An Euler step forward and back, in float64 (SURF, figure 8a)")


def figures(results: dict[str, Any]) -> dict[str, Drawing]:
    pair, drawn, drawings = (results["signal"], results["background"]), lines(results), {}
    kinds = {role: results["settings"][role]["kind"] for role in ("reference", "target", "tagger")}
    if "curves" in results:
        title = f"SURF: {', '.join(map(' '.join, kinds.items()))}; {results['cap']} leading constituents"
        drawings["roc"] = roc_figure(results["curves"], drawn["inflation"], pair, title, "Over reference\noptimum")
    if found := results.get("baseline"):
        title = f"Trained on the data: reference {kinds['reference']}, baseline {kinds['target']} (SURF, figure 2)"
        drawings["baseline"] = roc_figure(found["curves"], drawn["baseline"], pair, title, "Over data,\ntagger")
    if found := results.get("smearing"):
        title = "Jets smeared over their voxels (SURF, figure 5)"
        drawings["smearing"] = roc_figure(found, drawn["smearing"], pair, title, "Smeared over\ncontinuous")
    if found := results.get("sizes"):
        drawings |= _sizes(found, pair)
    if found := results.get("order"):
        title = f"The order of tokens, with {found['jets']:,} training jets a class"
        drawings["order"] = roc_figure(found["curves"], drawn["order"], pair, title)
    if found := results.get("solvers"):
        title = "The flow's optimum by solver (SURF, figures 8b and 9)"
        drawings["solvers"] = roc_figure(found["curves"], drawn["solvers"], pair, title, "Over default")
        drawings["round-trip"] = _round_trip(found["round_trip"], drawn["solvers"])
    return drawings
