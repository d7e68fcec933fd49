"""The words and figures of `jetsurf compare`."""

from jetsurf.evaluation.results import Results
from jetsurf.report.figures import overlay_figure
from jetsurf.report.style import Drawing
from jetsurf.report.wording import Statements
from jetsurf.stats.estimate import format_estimate
from jetsurf.studies.compare import Comparison

HEADING = "How close are the generated jets to the real ones?"
QUANTITIES = {
    "log_pt": "Constituent ln(pT / GeV)",
    "deta": "Constituent Δη",
    "dphi": "Constituent Δφ",
    "multiplicity": "Constituents",
    "jet_pt": "Jet pT [GeV]",
    "jet_mass": "Jet mass [GeV]",
    "tau21": "τ21",
    "tau32": "τ32",
    "d2": "D2",
}
DISTANCES = {
    "w1_mass": ("W1, mass / jet pT", 3),
    "w1_pt": ("W1, constituent pT / jet pT", 3),
    "w1_deta": ("W1, constituent Δη", 3),
    "w1_dphi": ("W1, constituent Δφ", 3),
    **{f"w1_efp_{k}": (f"W1, energy-flow polynomial {k}", 5) for k in range(1, 6)},
    "fpd": ("FPD", 3),
    "kpd": ("KPD", 6),
}


def answer(results: Results) -> Statements:
    statements = []
    for name, found in results.finding(Comparison).by_class.items():
        generated, baseline = (
            format_estimate(x, 1e3) for x in (found.distances["fpd"].generated, found.distances["fpd"].baseline)
        )
        detail = f"FPD × 1000 is {generated}; two real samples of the same size give {baseline}."
        if found.classifier:
            claim = f"A classifier tells generated from real {name} jets with an AUC of {found.classifier.auc}."
            detail = f"Identical samples give 0.5, and a stronger classifier could only find more. {detail}"
        else:
            claim = f"Generated against real {name} jets:"
        statements.append((claim, detail))
    return statements


def figures(results: Results) -> dict[str, Drawing]:
    """Files are numbered by class, since a class's name may not be fit for a path."""
    drawings = {}
    for number, (name, found) in enumerate(results.finding(Comparison).by_class.items(), 1):
        drawings[f"overlays-{number}"] = overlay_figure(
            found.histograms, QUANTITIES, f"{name}: {found.jets:,} jets a side"
        )
        if found.classifier:
            weights = {"log_weight": found.classifier.log_weight}
            drawings[f"weights-{number}"] = overlay_figure(weights, {"log_weight": "ln(p real / p generated)"}, name)
    return drawings
