"""The words and figures of the Gaussian study."""

from typing import Any

from jetsurf.report.figures import roc_figure
from jetsurf.report.style import COLOURS, Drawing, Line
from jetsurf.stats.estimate import spell

HEADING = "Gaussian toys, where the optimum has a closed form"
SHIFTS = {
    "original": Line("Original: means 1 and 0", COLOURS[0]),
    "shifted": Line("Shifted: means 1.1 and −0.1", COLOURS[1]),
    "signal_two_sample": Line("Signal, shifted against original", COLOURS[2], "--"),
    "background_two_sample": Line("Background, original against shifted", COLOURS[3], ":"),
}


def answer(results: dict[str, Any]) -> list[tuple[str, str]]:
    shifts, pull = results["shifts"], results["answer"]["flow_pull"]
    verdict = "agrees with" if pull is not None and abs(pull) < 2 else "differs from"
    return [
        (
            f"A shift that a two-sample test barely sees inflates R50 by {spell(results['answer']['inflation'])}.",
            f"Moving each mean by 0.1 gives a two-sample AUC of {spell(shifts['signal_two_sample']['auc'])}, and takes "
            f"R50 from {spell(shifts['original']['r50'])} to {spell(shifts['shifted']['r50'])}.",
        ),
        (
            f"The flows' R50 {verdict} the closed form, judged at two standard errors.",
            f"It is {spell(results['flow']['r50'])}, against {spell(results['closed_forms']['flow']['r50'])}.",
        ),
    ]


def figures(results: dict[str, Any]) -> dict[str, Drawing]:
    pair = ("signal", "background")
    curves = {"closed_form": results["closed_forms"]["flow"], "flow": results["flow"]}
    lines = {"closed_form": Line("Closed form", COLOURS[5]), "flow": Line("Flows' likelihood ratio", COLOURS[0], "--")}
    return {
        "shifts": roc_figure(results["shifts"], SHIFTS, pair, "Gaussians in ten dimensions (SURF, figure 4)"),
        "flows": roc_figure(
            curves, lines, pair, "Flows on Gaussians with means ±0.4 (SURF, figure 10)", "Over closed\nform"
        ),
    }
