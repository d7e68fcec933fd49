"""The words and figures of the SURF study."""

from typing import Any

from jetsurf.report.figures import COLOURS, Drawing, Line, roc_figure
from jetsurf.stats.estimate import spell

HEADING = "How far is the tagger from the best possible one?"
MODELS = {
    "reference": "Reference",
    "target": "Target",
    "reference_tagger": "Tagger trained on reference jets",
    "target_tagger": "Tagger trained on target jets",
}
CURVES = {
    "reference_optimal": Line("Reference, optimal", COLOURS[0]),
    "reference_tagger": Line("Reference, tagger", COLOURS[0], "--"),
    "target_optimal": Line("Target, optimal", COLOURS[1]),
    "target_tagger": Line("Target, tagger", COLOURS[1], "--"),
    "target_on_reference": Line("Target's ratio on reference jets", COLOURS[2], ":"),
}


def _inflation_verdict(inflation: dict[str, Any] | None) -> str:
    if inflation is None:
        return "There are too few test jets to compare the two."
    value = inflation["value"]
    # Two standard deviations, on the logarithmic scale on which the interval is symmetric.
    if inflation["low"] ** 2 / value > 1:
        return "The target inflates the limit: its own optimum cannot be trusted."
    if inflation["bound"] != "lower" and inflation["high"] ** 2 / value < 1:
        return "The target understates the limit: it has not learned all that separates the classes."
    return "Within two standard errors, the target neither inflates nor understates the limit."


def model_titles(results: dict[str, Any]) -> dict[str, str]:
    return MODELS


def answer(results: dict[str, Any]) -> list[tuple[str, str]]:
    """A claim and what goes with it, for each finding."""
    found, curves, on_data = results["answer"], results["curves"], results["on_data"]
    optimum = spell(found["reference_r50"])
    contradicted = on_data["r50_lower_limit"] > (found["reference_r50"]["high"] or float("inf"))
    return [
        (
            f"The tagger reaches {spell(found['tagger_share'], 100, ' %')} of the best possible rejection.",
            f"On reference jets its R50 is {spell(curves['reference_tagger']['r50'])}, and the optimum is {optimum}. "
            f"Its AUC is {spell(found['tagger_auc_gap'])} below the optimum's.",
        ),
        (
            f"The target's own optimum is {spell(found['inflation'])} times the true one.",
            f"It claims an R50 of {spell(curves['target_optimal']['r50'])}, where the truth is {optimum}. "
            + _inflation_verdict(found["inflation"]),
        ),
        (
            f"On the data, the best possible R50 is at least {on_data['r50_lower_limit']:,.1f}.",
            f"That is a lower bound at 95% confidence. The reference's {optimum} is an estimate of the same limit, "
            "and never an upper bound."
            + " Here it lies below the bound, so the reference misses some of what separates the classes."
            * contradicted,
        ),
    ]


def figures(results: dict[str, Any]) -> dict[str, Drawing]:
    models, pair = results["models"], (results["signal"], results["background"])
    kinds = ", ".join(f"{role} {models[role]['kind']}" for role in ("reference", "target"))
    title = f"SURF: {kinds}, tagger {models['reference_tagger']['kind']}; {results['cap']} leading constituents"
    return {"roc": roc_figure(results["curves"], CURVES, pair, title, "Over reference\noptimum")}
