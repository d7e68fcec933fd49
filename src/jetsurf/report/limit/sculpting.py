"""How far each score's cut changes the background's mass spectrum."""

from collections.abc import Iterator

import numpy as np

from jetsurf.evaluation.limit import AfterCut, Limit, Sculpted
from jetsurf.evaluation.results import Results
from jetsurf.report.compare import QUANTITIES
from jetsurf.report.limit.band import OWN_SCORE
from jetsurf.report.names import Names
from jetsurf.report.panels import Panel, Series, panel_figure
from jetsurf.report.style import COLOURS, Drawing, Line
from jetsurf.report.wording import Table, format_measured, percent, shown_pair

_LINES = {"as_given": Line("As it is", COLOURS[1], "o"), "decorrelated": Line("Decorrelated", COLOURS[0], "o")}
_NARROWEST_BIN = 0.01  # of the range. Jets of one constituent have no mass, and would have an endless density
_FEWEST_PASSING = 30
_BEFORE = Line("Before the cut", "black")


def sculpted_scores(results: Results) -> Iterator[tuple[str, str, Sculpted]]:
    """Each with the name of its figure, and its own."""
    limit, names = results.part(Limit), Names.of(results.settings)
    if limit and limit.sculpting:
        yield "sculpting", OWN_SCORE, limit.sculpting.own
        for number, (name, found) in enumerate(limit.sculpting.taggers.items(), 1):
            yield f"sculpting-{number}", names.tagger(name), found


def _cells(found: AfterCut) -> list[str]:
    if not (spectrum := found.spectrum):
        return [format_measured(found.rejection), "", "", "no jet passes"]
    seen = "yes" if spectrum.sculpts else "not seen" if spectrum.passing_jets >= _FEWEST_PASSING else "too few jets"
    return [format_measured(found.rejection), str(spectrum.divergence), f"{spectrum.expected:.2g}", seen]


def sculpting_table(results: Results) -> Table | None:
    rows = [
        [name, line.label.lower(), *_cells(getattr(found, version))]
        for _, name, found in sculpted_scores(results)
        for version, line in _LINES.items()
    ]
    signal, background = shown_pair(results)
    title = (
        f"Sculpting at {percent(results.point.efficiency)} efficiency for {signal} jets is the Jensen-Shannon "
        f"divergence between the mass spectra of {background} jets before and after the cut. It runs from 0 to 1 bit, "
        "and few passing jets give some by chance."
    )
    header = ["Score", "Version", "Rejection", "Divergence [bits]", "By chance [bits]", "Sculpts"]
    return Table(title, header, rows) if rows else None


def _figure(found: Sculpted, title: str) -> Drawing | None:
    spectra: dict[str, Series] = {}
    ratios: dict[str, Series] = {}
    for version, line in _LINES.items():
        if spectrum := getattr(found, version).spectrum:
            edges, after, error = spectrum.edges, spectrum.after, spectrum.after_error
            centres, before = (edges[1:] + edges[:-1]) / 2, spectrum.before
            widths = np.maximum(np.diff(edges), _NARROWEST_BIN * np.ptp(edges))
            spectra.setdefault("before", Series(_BEFORE, edges, before / widths))
            spectra[version] = Series(line, centres, *(x / widths for x in (after, after - error, after + error)))
            ratios.setdefault("ratio_before", Series(_BEFORE, edges[[0, -1]], [1, 1]))
            ratios[f"ratio_{version}"] = Series(
                line, centres, *(x / before for x in (after, after - error, after + error))
            )
    mass = QUANTITIES["jet_mass"]
    panels = [Panel(mass, "Density [1 / GeV]", spectra), Panel(mass, "After / before", ratios)]
    return panel_figure(panels, title) if spectra else None


def sculpting_figures(results: Results) -> dict[str, Drawing]:
    cut = f"real {shown_pair(results)[1]} jets that pass at {percent(results.point.efficiency)} efficiency"
    drawn = {file: _figure(found, f"{name}: {cut}") for file, name, found in sculpted_scores(results)}
    return {file: drawing for file, drawing in drawn.items() if drawing}
