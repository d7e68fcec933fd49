"""The words and figures of the Gaussian study."""

from jetsurf.evaluation.results import Results
from jetsurf.report.figures import roc_figure
from jetsurf.report.style import COLOURS, Drawing, Line
from jetsurf.report.wording import Answer, define_point
from jetsurf.stats.estimate import format_estimate
from jetsurf.studies.gaussian import Toys

HEADING = "Gaussian toys, where the optimum has a closed form"
SCOPE = "Unit Gaussians in ten dimensions, and no jets"
DRAWS_OPTIMA = True
SHIFTS = {
    "original": Line("Original, means 1 and 0", COLOURS[0]),
    "shifted": Line("Shifted, means 1.1 and −0.1", COLOURS[1]),
    "signal_two_sample": Line("Signal, shifted against original", COLOURS[2], "--"),
    "background_two_sample": Line("Background, original against shifted", COLOURS[3], ":"),
}


_AGREEMENT = {"passed": "agrees with", "failed": "differs from", "inconclusive": "is too uncertain to compare with"}


def answer(results: Results) -> Answer:
    found, point = results.finding(Toys), results.point
    shifts, agreement = found.shifts, found.answer.flow_over_closed_form
    inflation = format_estimate(found.answer.inflation)
    statements = [
        (
            f"A shift that a two-sample test barely sees inflates {point} by {inflation}.",
            f"Moving each mean by 0.1 gives a two-sample AUC of {shifts['signal_two_sample'].auc}, and takes "
            f"{point} from {shifts['original'].quoted} to {shifts['shifted'].quoted}.",
        ),
        (
            f"The flows' {point} {_AGREEMENT[agreement.outcome]} the closed form.",
            f"It is {found.flow.quoted}, against {found.closed_forms['flow'].quoted}: {agreement}.",
        ),
    ]
    terms = f"{define_point(point)} A two-sample test is a classifier between two samples that should be alike."
    return Answer(terms, None, statements)


def figures(results: Results) -> dict[str, Drawing]:
    found, pair = results.finding(Toys), ("signal", "background")
    curves = {"closed_form": found.closed_forms["flow"], "flow": found.flow}
    lines = {"closed_form": Line("Closed form", COLOURS[5]), "flow": Line("Flows' likelihood ratio", COLOURS[0], "--")}
    return {
        "shifts": roc_figure(found.shifts, SHIFTS, pair, "Optimal curves"),
        "flows": roc_figure(curves, lines, pair, "Flows on Gaussians with means ±0.4", "the closed form"),
    }
