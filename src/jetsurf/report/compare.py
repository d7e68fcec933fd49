"""The words and figures of `jetsurf compare`."""

from jetsurf.evaluation.results import Results
from jetsurf.report.likeness import overlay_figure
from jetsurf.report.names import Names
from jetsurf.report.style import Drawing
from jetsurf.report.wording import Answer, listed
from jetsurf.stats.estimate import format_estimate
from jetsurf.studies.compare import ClassComparison, Comparison

HEADING = "How close are the generated jets to the real ones?"
_TERMS = "FPD, the Fréchet physics distance, compares two samples in their energy-flow polynomials."
QUANTITIES = {
    "log_pt": "Constituent ln(pT / GeV)",
    "deta": "Constituent Δη",
    "dphi": "Constituent Δφ",
    "multiplicity": "Constituents",
    "jet_pt": "Jet pT [GeV]",
    "jet_mass": "Jet mass [GeV]",
    "tau21": "τ₂₁",
    "tau32": "τ₃₂",
    "d2": "D₂",
    "charge": "Constituent charge",
    "particle_type": "Type 0 to 4: h±, h⁰, γ, e, μ",
    "d0val": "Track asinh(d₀ / 10 μm)",
    "d0err": "Track log₁₀(d₀ error / mm)",
    "dzval": "Track asinh(dz / 10 μm)",
    "dzerr": "Track log₁₀(dz error / mm)",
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


def _by_shown_class(results: Results) -> list[tuple[str, ClassComparison]]:
    return [(Names.of(results.settings).jet_class(name), x) for name, x in results.finding(Comparison).by_class.items()]


def answer(results: Results) -> Answer:
    by_class, aucs, distances = _by_shown_class(results), [], []
    for name, found in by_class:
        generated, baseline = (
            format_estimate(x, 1e3) for x in (found.distances["fpd"].generated, found.distances["fpd"].baseline)
        )
        distances.append(f"{generated} for {name} jets, where two real samples give {baseline}")
        aucs += [f"{found.classifier.auc} for {name} jets"] if found.classifier else []
    statements = [(f"FPD × 1000 is {'; '.join(distances)}.", "")]
    if worth := [
        f"{x:,.0f} {side} {name}" for name, found in by_class for side, x in (found.effective_jets or {}).items()
    ]:
        statements.append(
            ("All numbers use the event weights.", f"They are as precise as {listed(worth)} jets without any.")
        )
    if aucs:
        claim = f"A classifier tells generated from real jets with an AUC of {listed(aucs)}."
        statements.insert(0, (claim, "Identical samples give 0.5, and a stronger classifier could only find more."))
    return Answer(_TERMS, None, statements)


def figures(results: Results) -> dict[str, Drawing]:
    """Files are numbered by class, since a class's name may not be fit for a path."""
    drawings = {}
    for number, (name, found) in enumerate(_by_shown_class(results), 1):
        title = f"{found.jets:,} {name} jets a side" + ", with event weights" * bool(found.effective_jets)
        drawings[f"overlays-{number}"] = overlay_figure(found.histograms, QUANTITIES, title)
        if found.features:
            drawings[f"features-{number}"] = overlay_figure(found.features, QUANTITIES, title)
        if found.classifier:
            weights = {"log_weight": found.classifier.log_weight}
            drawings[f"weights-{number}"] = overlay_figure(
                weights, {"log_weight": "ln(p real / p generated)"}, f"The classifier's weights for {name} jets"
            )
    return drawings
