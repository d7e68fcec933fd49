"""The words and figures of the first paper's study."""

import itertools
from collections.abc import Mapping
from dataclasses import astuple

import numpy as np

from jetsurf.evaluation.results import Results
from jetsurf.report.compare import QUANTITIES
from jetsurf.report.figures import roc_figure
from jetsurf.report.likeness import overlay_figure
from jetsurf.report.names import Names
from jetsurf.report.panels import Panel, Series, panel_figure
from jetsurf.report.style import COLOURS, Drawing, Line, unlike_line
from jetsurf.report.wording import Answer, shown_pair, shown_roles
from jetsurf.studies.language import Generation, Language

HEADING = "Has a transformer learned the language of jets?"
_TERMS = (
    "A transformer learns your real jets as sequences of tokens, one for each constituent's bin in pT, Δη and Δφ, and "
    "generates others. With top-k, it draws only from the k likeliest tokens at each step."
)
CURVES = {
    "continuous": Line("Tagger, continuous jets", COLOURS[5]),
    "binned": Line("Tagger, binned jets", COLOURS[2], "--"),
    "ratio": Line("Likelihood ratio, test jets", COLOURS[0]),
    "training_ratio": Line("Likelihood ratio, training jets", COLOURS[1], ":"),
}
_COLOUR = {"signal": COLOURS[1], "background": COLOURS[0]}
# Each overlay's file, and its sample.
OVERLAYS = {"samples": "run 1", "samples-all-tokens": "all tokens", "samples-signal": "signal"}


def describe(sample: Generation, names: Names) -> str:
    return f"{names.jet_class(sample.jet_class)}, " + (f"k = {sample.top_k:,}" if sample.top_k else "all tokens")


def _runs(found: Language) -> list[str]:
    return [name for name in found.samples if name.startswith("run ")]


def answer(results: Results) -> Answer:
    found, (signal, background) = results.finding(Language), shown_pair(results)
    auc = {name: curve.auc for name, curve in found.curves.items()}
    told = {name: str(sample.curve.auc) for name, sample in found.samples.items()}
    beyond = found.samples["run 1"].beyond_training_cap
    statements = [
        (
            f"A tagger tells generated from real {background} jets with an AUC of {told['run 1']}.",
            f"Identical samples give 0.5. The independent runs give {'; '.join(told[name] for name in _runs(found))}. "
            f"Without top-k it is {told['all tokens']}, and for {signal} jets {told['signal']}.",
        ),
        (
            f"On real jets, the likelihood ratio separates the classes with an AUC of {auc['ratio']}.",
            f"On its own training jets it reaches {auc['training_ratio']}. A tagger reaches {auc['continuous']} on "
            f"continuous jets, and {auc['binned']} on binned ones.",
        ),
        (
            f"{beyond['generated']:.1%} of its {background} jets have more constituents than it trained on.",
            f"{beyond['real']:.1%} of real ones have more than {found.vocabulary.training_cap}.",
        ),
    ]
    return Answer(_TERMS, None, statements)


def _vocabulary(found: Language, names: Mapping[str, str]) -> Drawing:
    vocabulary = found.vocabulary
    positions = range(1, vocabulary.training_cap + 1)
    series = {
        role: Series(Line(names[role], x), positions, vocabulary.by_role[role].by_position)
        for role, x in _COLOUR.items()
    }
    title = f"Training jets, with {vocabulary.voxels:,} possible particles"
    return panel_figure([Panel("Position in the jet", "Distinct particles", series)], title)


def _probabilities(found: Language, names: Mapping[str, str]) -> Drawing:
    log_prob, profiles, spread, slopes = found.probabilities.log_prob, found.probabilities.by_multiplicity, {}, {}
    for role, model in itertools.product(_COLOUR, ("background", "signal")):
        name = f"{role}_under_{model}"
        line = Line(f"{names[role]} jets, {names[model]} model", _COLOUR[role], "--" if model == "signal" else "-")
        spread[name] = Series(line, log_prob["edges"], log_prob[name])
        if model == "background":
            at, mean, width = astuple(profiles[name])
            slopes[f"{name}_mean"] = Series(line, at, mean, mean - width, mean + width)
    ends = np.array([1, max(profile.at[-1] for profile in profiles.values())])
    slopes["uniform"] = Series(Line("Uniform", COLOURS[5], ":"), ends, ends * found.probabilities.uniform_per_token)
    panels = [Panel("ln p of the tokens", "Density", spread), Panel("Constituents", "ln p, mean and spread", slopes)]
    return panel_figure(panels, "The probability of real test jets")


def _two_sample(results: Results, names: list[str], title: str) -> Drawing:
    found, shown = results.finding(Language), Names.of(results.settings)
    lines = {
        name: unlike_line(
            f"{name.capitalize()}: " * name.startswith("run") + describe(found.samples[name], shown), index
        )
        for index, name in enumerate(names)
    }
    return roc_figure(
        {name: found.samples[name].curve for name in names}, lines, ("real", "generated"), title, quote_auc=True
    )


def figures(results: Results) -> dict[str, Drawing]:
    found, names = results.finding(Language), shown_roles(results)
    by_class = {
        role: Series(Line(names[role], x), found.scores["edges"], found.scores[role]) for role, x in _COLOUR.items()
    }

    def some(title: str, *curves: str) -> Drawing:
        return roc_figure(
            found.curves, {x: CURVES[x] for x in curves}, shown_pair(results), title, "the tagger on continuous jets"
        )

    drawings = {
        "binning": some("What binning loses on real jets", "continuous", "binned"),
        "particles": _vocabulary(found, names),
        "probabilities": _probabilities(found, names),
        "scores": panel_figure([Panel("Log likelihood ratio", "Density", by_class)], "On real test jets"),
        "ratio": some("The likelihood ratio as a tagger of real jets", "continuous", "ratio", "training_ratio"),
        "two-sample": _two_sample(results, _runs(found), "Real against generated jets"),
        "top-k": _two_sample(
            results, ["half k", "run 1", "double k", "all tokens", "signal"], "Real against generated jets, by top-k"
        ),
    }
    for file, name in OVERLAYS.items():
        sample = found.samples[name]
        drawings[file] = overlay_figure(
            sample.histograms, QUANTITIES, f"{describe(sample, Names.of(results.settings))}, at bin centres"
        )
    return drawings
