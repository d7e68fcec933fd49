"""Figures of plain panels: lines, histograms, and points with errors."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.typing import ArrayLike

from jetsurf.base.drawing import draw_curve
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
    entries: dict[str, Any] = {}  # of the one legend
    with style():
        columns, rows = min(len(panels), 2), -(-len(panels) // 2)
        figure = Figure(figsize=(3.6 + 3.2 * columns, 2.4 + 2.4 * rows), layout="constrained")
        for index, panel in enumerate(panels):
            axes = figure.add_subplot(rows, columns, 1 + index)
            for name, series in panel.series.items():
                given = {"x": series.x, "y": series.y, "low": series.low, "high": series.high}
                found = {part: np.array(values, dtype=float) for part, values in given.items() if values is not None}
                arrays |= {f"{name}_{part}": values for part, values in found.items()}
                line, x, y = series.line, found["x"], found["y"]
                low, high = found.get("low", y), found.get("high", y)
                look: dict[str, Any] = {"color": line.colour, "linewidth": 1.8}
                if len(x) > len(y):
                    entries[line.label] = axes.stairs(y, x, linestyle=line.dashes, **look)
                elif "o" in line.dashes:
                    entries[line.label] = axes.errorbar(x, y, np.abs([y - low, high - y]), fmt=line.dashes, **look)
                else:
                    entries[line.label] = draw_curve(axes, x, y, low, high, linestyle=line.dashes, **look)
            axes.set(xlabel=panel.x_label, ylabel=panel.y_label, xscale="log" if panel.log_x else "linear")
            if panel.log_x:
                axes.xaxis.set_major_locator(
                    LogLocator(subs=(1,) if axes.dataLim.x1 > 30 * axes.dataLim.x0 else (1, 2, 5))
                )
                axes.xaxis.set_major_formatter("{x:,.0f}")
                axes.xaxis.set_minor_formatter(NullFormatter())
            if panel.log_y and axes.dataLim.y1 > 0:
                axes.set_yscale("log")
            axes.margins(x=0.04, y=0.05)
            axes.autoscale_view()
            if axes.get_yscale() == "log":
                log_axis(axes)
        figure.legend(
            entries.values(), entries, loc="outside lower center", ncols=len(entries) if len(entries) < 4 else 2
        )
    return Drawing(figure, arrays, title)
