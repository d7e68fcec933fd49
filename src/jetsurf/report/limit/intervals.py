"""Several limits side by side, as a table and as a figure: one for each pair of classes or set of features."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

from jetsurf.evaluation.limit import Interval
from jetsurf.report.style import VERDICT_COLOURS, VERDICT_MARKERS, Drawing, style
from jetsurf.report.wording import percent
from jetsurf.stats.estimate import format_bound, format_rejection, power_of_ten

Limits = Mapping[str, Mapping[str, Interval]]  # by what they are about, and by efficiency

COLUMNS = ("Efficiency", "Verdict", "Lower bound", "Estimate", "Upper end")
_BOUND = "lower bound alone"
_LOOKS = {name: (VERDICT_COLOURS[name], VERDICT_MARKERS[name]) for name in VERDICT_COLOURS} | {_BOUND: ("black", ">")}
_PANELS_IN_A_ROW = 3
_LONGEST_LABEL = 10_000  # beyond which the ticks are powers of ten
_LETTERS_PER_INCH = 11


def stored_intervals(limit: Mapping[str, Any]) -> dict[str, Interval]:
    return {key: Interval(**found) for key, found in limit.items()}


def cells(efficiency: str, found: Interval) -> list[str]:
    """Under `COLUMNS`."""
    ends = ("" if end is None else format_rejection(end) for end in (found.value, found.upper))
    return [percent(efficiency), found.verdict if found.value else "no estimate", format_bound(found.lower), *ends]


def _look(found: Interval) -> str:
    return _BOUND if found.value is None else found.verdict


def _legend(shown: Sequence[Interval]) -> tuple[list[Line2D], list[str]]:
    names = [name for name in _LOOKS if name in map(_look, shown)]
    return [Line2D([], [], color=_LOOKS[name][0], marker=_LOOKS[name][1], lw=2.5, ms=8) for name in names], names


def _draw(axes: Axes, limits: Limits, efficiency: str, with_labels: bool = True) -> None:
    ends = []
    for row, found in enumerate(limit[efficiency] for limit in limits.values()):
        colour, marker = _LOOKS[_look(found)]
        ends += [found.lower, found.upper or found.lower]
        axes.plot(ends[-2:], [row, row], "|-", color=colour, linewidth=2.5, markersize=10, markeredgewidth=2)
        axes.plot(found.value or found.lower, row, marker, color=colour, markersize=8)
    low, high = min(ends) / 1.6, max(ends) * 1.6
    axes.set(xscale="log", xlim=(low, high), ylim=(len(limits) - 0.4, -0.6))
    steps = (1,) if high > 100 * low else (1, 3) if high > 15 * low else (1, 2, 5)
    axes.xaxis.set_major_locator(LogLocator(subs=steps, numticks=5 if steps == (1,) else 15))
    wide = high > 100 * low and high > _LONGEST_LABEL
    axes.xaxis.set_major_formatter(lambda x, _: power_of_ten(round(np.log10(x))) if wide else f"{x:,.7g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_yticks(range(len(limits)), [label * with_labels for label in limits], parse_math=False)
    axes.tick_params(axis="y", which="both", left=False, right=False)
    axes.set_xlabel(f"Rejection at {percent(efficiency)} efficiency", loc="center")


def plot_intervals(axes: Axes, limits: Limits, efficiency: str, title: str) -> Axes:
    """In whatever style is set."""
    _draw(axes, limits, efficiency)
    axes.set_title(title, loc="left", size="small", wrap=True, parse_math=False)
    axes.legend(*_legend([limit[efficiency] for limit in limits.values()]), title="Best possible rejection")
    return axes


def intervals_figure(limits: Limits, notes: Sequence[str] | None = None) -> Drawing:
    keys = sorted(next(iter(limits.values())), key=float)
    columns = min(len(keys), _PANELS_IN_A_ROW)
    rows, label_inches = -(-len(keys) // columns), max(map(len, limits)) / _LETTERS_PER_INCH
    with style({"axes.labelsize": 13, "xtick.labelsize": 12, "ytick.labelsize": 13}):
        size = max(6.8, 0.6 + label_inches + 3 * columns), 1 + rows * (0.8 + 0.36 * len(limits))
        figure = Figure(figsize=size, layout="constrained")
        for index, key in enumerate(keys):
            _draw(figure.add_subplot(rows, columns, 1 + index), limits, key, index % columns == 0)
        handles, names = _legend([found for limit in limits.values() for found in limit.values()])
        title = "Interval and estimate of the best possible rejection, by verdict"
        figure.legend(handles, names, title=title, loc="outside lower center", ncols=len(names))
    arrays = {
        f"{end}_{key}": np.array([getattr(limit[key], end) for limit in limits.values()], float)
        for key in keys
        for end in ("lower", "value", "upper")
    }
    return Drawing(figure, {"rows": np.array(list(limits)), **arrays}, notes=notes)
