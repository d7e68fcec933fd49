"""Real jets beside generated ones: their distributions, and single jets."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np
from matplotlib.figure import Figure

from jetsurf.base.drawing import draw_jet
from jetsurf.evaluation.limit import Likeness
from jetsurf.report.style import COLOURS, FEW_TICKS, PALE, Drawing, log_axis, style
from jetsurf.stats.histograms import Overlay

_COLOUR = {"real": COLOURS[5], "generated": COLOURS[1]}
_DRAWN_JETS = 4


def overlay_figure(histograms: Mapping[str, Overlay], labels: Mapping[str, str], title: str) -> Drawing:
    """Real and generated distributions, each over its ratio panel."""
    arrays: dict[str, np.ndarray] = {}
    with style(FEW_TICKS):
        columns = min(len(histograms), 3)
        rows = -(-len(histograms) // columns)
        figure = Figure(figsize=(2.5 + 3.1 * columns, 1 + 3.5 * rows), layout="constrained")
        grid = figure.add_gridspec(2 * rows, columns, height_ratios=(3, 1.1) * rows)
        for index, (name, found) in enumerate(histograms.items()):
            arrays |= {f"{name}_{part}": values for part, values in asdict(found).items()}
            row, column = divmod(index, columns)
            top, bottom = (figure.add_subplot(grid[2 * row + below, column]) for below in (0, 1))
            edges, spread, colour = found.edges, found.real_ratio_error, _COLOUR["generated"]
            top.stairs(found.real, edges, fill=True, color=PALE, label="Real")
            top.stairs(found.generated, edges, color=colour, linewidth=1.6, label="Generated")
            if found.real.any():
                log_axis(top)
            top.minorticks_off()
            top.set(xlim=edges[[0, -1]], xticklabels=[], ylabel="Density" * (column == 0))
            bottom.stairs(1 + spread, edges, baseline=1 - spread, fill=True, color=PALE)
            bottom.axhline(1, color=COLOURS[5], linewidth=0.8)
            centres = (edges[1:] + edges[:-1]) / 2
            bottom.errorbar(centres, found.ratio, found.ratio_error, fmt=".", color=colour, markersize=4)
            bottom.set(xlim=edges[[0, -1]], ylim=(0.3, 1.7), yticks=(0.5, 1, 1.5), xlabel=labels[name])
            bottom.set_ylabel("Ratio\nto real" * (column == 0), size=13, loc="center")
        figure.legend(*top.get_legend_handles_labels(), loc="outside lower center", ncols=2, fontsize=14)
    return Drawing(figure, arrays, title)


def jets_figure(by_role: Mapping[str, Likeness], classes: Mapping[str, str]) -> Drawing:
    """A row of real and a row of generated jets for each class, all on one scale."""
    rows = {(role, side): getattr(x, side)[:_DRAWN_JETS] for role, x in by_role.items() for side in _COLOUR}
    columns = max(map(len, rows.values()))
    with style(FEW_TICKS):
        figure = Figure(figsize=(1 + 2 * columns, 0.6 + 2.3 * len(rows)), layout="constrained")
        grid = figure.subplots(len(rows), columns, sharex=True, sharey=True, squeeze=False)
        reach = 0.0
        for panels, ((role, side), jets) in zip(grid, rows.items(), strict=True):
            panels[0].set_title(f"{side.capitalize()} {classes[role]} jets")
            for axes, jet in zip(panels, jets, strict=False):
                draw_jet(axes, *jet, color=_COLOUR[side])
                reach = max(reach, axes.get_xlim()[1])
                axes.label_outer()
        grid[0, 0].set(xlim=(-reach, reach), ylim=(-reach, reach))
    return Drawing(figure, {f"{role}_{side}": jets for (role, side), jets in rows.items()})
