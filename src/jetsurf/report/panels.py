"""Figures of plain panels: lines, histograms, and points with errors."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from jetsurf.evaluation.curves import Band
from jetsurf.report.style import Drawing, Line, log_axis, style
from jetsurf.stats.estimate import Estimate


@dataclass(frozen=True)
class Series:
    """A histogram if `x` has one value more than `y`. `low` and `high` are a band, or the bars of markers."""

    line: Line
    x: ArrayLike
    y: ArrayLike
    low: ArrayLike | None = None
    high: ArrayLike | None = None

    @staticmethod
    def of_estimates(line: Line, x: Sequence[float], estimates: Sequence[Estimate | None]) -> "Series":
        return Series(line, x, *astuple(Band.of(estimates)))


@dataclass(frozen=True)
class Panel:
    x_label: str
    y_label: str
    series: Mapping[str, Series]
    log_x: bool = False
    log_y: bool = False


def panel_figure(panels: Sequence[Panel], title: str) -> Drawing:
    arrays: dict[str, np.ndarray] = {}
    with style():
        figure = Figure(figsize=(2 + 5.2 * len(panels), 5.4), layout="constrained")
        figure.suptitle(title, fontsize=14)
        for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
            for name, series in panel.series.items():
                given = {"x": series.x, "y": series.y, "low": series.low, "high": series.high}
                found = {part: np.array(values, dtype=float) for part, values in given.items() if values is not None}
                arrays |= {f"{name}_{part}": values for part, values in found.items()}
                line, x, y = series.line, found["x"], found["y"]
                look: dict[str, Any] = {"color": line.colour, "label": line.label, "linewidth": 1.8}
                if len(x) > len(y):
                    axes.stairs(y, x, linestyle=line.dashes, **look)
                    continue
                axes.plot(x, y, line.dashes, **look)
                if "low" in found and "o" in line.dashes:
                    axes.vlines(x, found["low"], found["high"], color=line.colour)
                elif "low" in found:
                    axes.fill_between(x, found["low"], found["high"], color=line.colour, alpha=0.14, linewidth=0)
            axes.set(xlabel=panel.x_label, ylabel=panel.y_label, xscale="log" if panel.log_x else "linear")
            if panel.log_x:
                axes.xaxis.set_major_formatter("{x:,g}")
            if panel.log_y and axes.dataLim.y1 > 0:
                axes.set_yscale("log")
            axes.margins(x=0.04, y=0.05)
            axes.autoscale_view()
            low, high = axes.get_ylim()
            room = 0.09 * len(panel.series)  # for the legend
            if axes.get_yscale() == "log":
                axes.set_ylim(low, high * (high / low) ** room)
                log_axis(axes)
            else:
                axes.set_ylim(low, high + (high - low) * room)
            axes.legend(loc="upper right")
    return Drawing(figure, arrays)
