"""The words and figures of `jetsurf compare`."""

from typing import Any

from jetsurf.report.figures import overlay_figure
from jetsurf.report.style import Drawing
from jetsurf.stats.estimate import spell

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


def answer(results: dict[str, Any]) -> list[tuple[str, str]]:
    findings = []
    for name, found in results["classes"].items():
        fpd = {side: spell(value, 1e3) for side, value in found["distances"]["fpd"].items()}
        detail = f"FPD × 1000 is {fpd['generated']}; two real samples of the same size give {fpd['baseline']}."
        if test := found["classifier"]:
            claim = f"A classifier tells generated from real {name} jets with an AUC of {spell(test['auc'])}."
            detail = f"Identical samples give 0.5, and a stronger classifier could only find more. {detail}"
        else:
            claim = f"Generated against real {name} jets:"
        findings.append((claim, detail))
    return findings


def figures(results: dict[str, Any]) -> dict[str, Drawing]:
    """Files are numbered by class, since a class's name may not be fit for a path."""
    drawings = {}
    for number, (name, found) in enumerate(results["classes"].items(), 1):
        title = f"{name}: {found['jets']:,} jets a side"
        drawings[f"overlays-{number}"] = overlay_figure(found["histograms"], QUANTITIES, title)
        if found["classifier"]:
            drawings[f"weights-{number}"] = overlay_figure(
                found["classifier"], {"log_weight": "ln(p real / p generated)"}, name
            )
    return drawings
