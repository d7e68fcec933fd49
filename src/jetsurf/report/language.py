"""The words and figures of the first paper's study."""

import itertools
from typing import Any

import numpy as np

from jetsurf.report.compare import QUANTITIES
from jetsurf.report.figures import overlay_figure, roc_figure
from jetsurf.report.panels import Panel, Series, panel_figure
from jetsurf.report.style import COLOURS, Drawing, Line
from jetsurf.stats.estimate import spell

HEADING = "Has a transformer learned the language of jets?"
CURVES = {
    "continuous": Line("Tagger, continuous jets", COLOURS[5]),
    "binned": Line("Tagger, binned jets", COLOURS[2], "--"),
    "ratio": Line("Likelihood ratio, test jets", COLOURS[0]),
    "training_ratio": Line("Likelihood ratio, training jets", COLOURS[1], ":"),
}
_COLOUR = {"signal": COLOURS[1], "background": COLOURS[0]}
# Each overlay's file, and its sample.
OVERLAYS = {"samples": "run 1", "samples-all-tokens": "all tokens", "samples-signal": "signal"}


def runs(results: dict[str, Any]) -> list[str]:
    return [name for name in results["samples"] if name.startswith("run ")]


def describe(sample: dict[str, Any]) -> str:
    return f"{sample['class']}, " + (f"k = {sample['top_k']:,}" if sample["top_k"] else "all tokens")


def answer(results: dict[str, Any]) -> list[tuple[str, str]]:
    auc = {name: spell(curve["auc"]) for name, curve in results["curves"].items()}
    told = {name: spell(sample["curve"]["auc"]) for name, sample in results["samples"].items()}
    beyond = results["samples"]["run 1"]["beyond_training_cap"]
    return [
        (
            f"A tagger tells generated from real {results['background']} jets with an AUC of {told['run 1']}.",
            f"Identical samples give 0.5. The independent runs give {'; '.join(told[name] for name in runs(results))}. "
            f"Without top-k it is {told['all tokens']}, and for {results['signal']} jets {told['signal']}.",
        ),
        (
            f"The likelihood ratio separates the classes with an AUC of {auc['ratio']}.",
            f"On its own training jets it reaches {auc['training_ratio']}. A tagger reaches {auc['continuous']} on "
            f"continuous jets, and {auc['binned']} on binned ones.",
        ),
        (
            f"{beyond['generated']:.1%} of its {results['background']} jets have more constituents than it trained on.",
            f"{beyond['real']:.1%} of real ones have more than {results['vocabulary']['training_cap']}.",
        ),
    ]


def _vocabulary(results: dict[str, Any]) -> Drawing:
    found = results["vocabulary"]
    positions = range(1, found["training_cap"] + 1)
    series = {
        role: Series(Line(results[role], colour), positions, found[role]["by_position"])
        for role, colour in _COLOUR.items()
    }
    title = f"Of {found['voxels']:,} possible particles (figure 2)"
    return panel_figure([Panel("Position in the jet", "Distinct particles in training", series)], title)


def _probabilities(results: dict[str, Any]) -> Drawing:
    found, spread, slopes = results["probabilities"], {}, {}
    for role, model in itertools.product(_COLOUR, ("background", "signal")):
        name = f"{role}_under_{model}"
        line = Line(f"{results[role]} jets, {results[model]} model", _COLOUR[role], "--" if model == "signal" else "-")
        spread[name] = Series(line, found["log_prob"]["edges"], found["log_prob"][name])
        at, mean, width = (np.array(found["by_multiplicity"][name][part]) for part in ("at", "mean", "spread"))
        if model == "background":
            slopes[f"{name}_mean"] = Series(line, *(x.tolist() for x in (at, mean, mean - width, mean + width)))
    ends = [1, max(series.x[-1] for series in slopes.values())]
    slopes["uniform"] = Series(Line("Uniform", COLOURS[5], ":"), ends, [n * found["uniform_per_token"] for n in ends])
    panels = [Panel("ln p of the tokens", "Density", spread), Panel("Constituents", "ln p, mean and spread", slopes)]
    return panel_figure(panels, "The probability of test jets (figure 3)")


def _two_sample(results: dict[str, Any], names: list[str], title: str) -> Drawing:
    samples = results["samples"]
    lines = {
        name: Line(f"{name.capitalize()}: " * name.startswith("run") + describe(samples[name]), colour)
        for name, colour in zip(names, itertools.cycle(COLOURS))
    }
    curves = {name: samples[name]["curve"] for name in names}
    return roc_figure(curves, lines, ("real", "generated"), title, merit="auc")


def figures(results: dict[str, Any]) -> dict[str, Drawing]:
    pair, curves, scores = (results["signal"], results["background"]), results["curves"], results["scores"]
    by_class = {role: Series(Line(results[role], x), scores["edges"], scores[role]) for role, x in _COLOUR.items()}

    def some(title: str, *names: str) -> Drawing:
        return roc_figure(curves, {name: CURVES[name] for name in names}, pair, title, "Over the\ntagger")

    drawings = {
        "binning": some("What binning loses (figure 1)", "continuous", "binned"),
        "particles": _vocabulary(results),
        "probabilities": _probabilities(results),
        "scores": panel_figure([Panel("Log likelihood ratio", "Density", by_class)], "On test jets (figure 4)"),
        "ratio": some("The likelihood ratio as a tagger (figure 4)", "continuous", "ratio", "training_ratio"),
        "two-sample": _two_sample(results, runs(results), "Real against generated jets (figure 6)"),
        "top-k": _two_sample(results, ["half k", "run 1", "double k", "all tokens", "signal"], "Top-k (appendix)"),
    }
    for file, name in OVERLAYS.items():
        sample = results["samples"][name]
        labels = {quantity: QUANTITIES[quantity] for quantity in sample["histograms"]}
        drawings[file] = overlay_figure(sample["histograms"], labels, f"{describe(sample)}, at bin centres")
    return drawings
