"""ROC curves."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jetsurf.base.drawing import draw_curve
from jetsurf.evaluation.curves import CurveSummary
from jetsurf.report.style import Drawing, Line, log_axis, style
from jetsurf.report.wording import format_measured, percent

_LOWEST_EFFICIENCY = 0.1
_RATIO_LETTERS = 18  # in a line of the lower panel's label
_LEGEND_LETTERS, _LINES_INSIDE, _LINES_BESIDE = 50, 8, 13
_LEAST_SHARE = 0.3  # of a panel's height, that its legend leaves to the curves


def label_efficiencies(panels: Sequence[Axes], pair: Sequence[str], points: Iterable[float] = ()) -> None:
    panels[0].set_xlim(min([_LOWEST_EFFICIENCY, *(0.8 * x for x in points)]), 1)
    panels[0].set_ylabel(f"Rejection of {pair[1]} jets", parse_math=False)
    panels[-1].set_xlabel(f"Efficiency for {pair[0]} jets", parse_math=False)


def add_legend(
    axes: Axes, entries: Sequence[tuple[Artist, str]], title: str, curves: Iterable[tuple[np.ndarray, np.ndarray]]
) -> float:
    """Also sets a logarithmic axis from 1 that keeps the (efficiency, rejection) curves under the legend.

    A long legend stands beside the axes, and the result is then its width in inches.
    """
    efficiency, rejection = map(np.concatenate, zip(*curves, strict=True))
    labels = [textwrap.fill(label, _LEGEND_LETTERS, break_on_hyphens=False) for _, label in entries]
    lines = len("\n".join(labels).splitlines())
    beside, columns = lines > _LINES_INSIDE, -(-lines // _LINES_BESIDE)
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if beside else {"loc": "upper right"}
    legend = axes.legend(
        [handle for handle, _ in entries], labels, title=title, alignment="left", ncols=columns, **place
    )
    box, top = legend.get_window_extent(), 2 * np.nanmax(rejection, initial=5)
    if not beside:
        left, free = axes.transData.inverted().transform(box.p0)[0], axes.transAxes.inverted().transform(box.p0)[1]
        top = max(top, np.nanmax(rejection[efficiency > left], initial=3) ** (1 / max(free - 0.02, _LEAST_SHARE)))
    axes.set_ylim(1, top)
    log_axis(axes)
    return box.width / axes.figure.dpi if beside else 0


def _frame_ratios(axes: Axes, ratios: Mapping[Line, np.ndarray]) -> None:
    """Ratios of a hundred and more are plain in the upper panel, and would flatten the others here."""
    shown = [1.0]
    for line, values in ratios.items():
        if np.count_nonzero(values > 100) > len(values) / 2:
            axes.text(0.02, 0.92, f"↑ {line.label}", color=line.colour, size=12, va="top", transform=axes.transAxes)
            shown.append(30)
        else:
            shown += values[np.isfinite(values)].tolist()
    axes.set_ylim(min(shown) / 1.4, max(shown) * 1.4)
    log_axis(axes)


def roc_figure(
    curves: Mapping[str, CurveSummary],
    lines: Mapping[str, Line],
    pair: Sequence[str],
    title: str,
    baseline: str = "",
    quote_auc: bool = False,
) -> Drawing:
    """Rejection against efficiency with 68% bands and, if `baseline` names what that is, each curve's ratio to it."""
    arrays: dict[str, np.ndarray] = {}
    with style():
        figure = Figure(figsize=(7.4, 7.6 if baseline else 6), layout="constrained")
        panels = figure.subplots(2, sharex=True, height_ratios=(3, 1.1)) if baseline else [figure.subplots()]
        entries, ratios = [], {}
        for name, line in lines.items():
            curve = curves[name]
            arrays["efficiency"] = curve.efficiency
            ratio = curve.over_baseline.rejection if curve.over_baseline else None
            bands = {"rejection": curve.rejection, "ratio": ratio}
            for axes, (quantity, band) in zip(panels, bands.items(), strict=False):
                if band is None:
                    axes.axhline(1, color=line.colour, linestyle=line.dashes)
                    continue
                ends = {"": band.value, "_low": band.low, "_high": band.high}
                arrays |= {f"{name}_{quantity}{end}": values for end, values in ends.items()}
                handle = draw_curve(axes, curve.efficiency, *ends.values(), ls=line.dashes, color=line.colour, lw=2)
                if quantity == "ratio":
                    ratios[line] = band.value
                else:
                    entries.append(
                        (handle, f"{line.label}: {curve.auc if quote_auc else format_measured(curve.quoted)}")
                    )
        quoted = "AUC" if quote_auc else f"Rejection at {percent(curve.point.efficiency)} efficiency"
        label_efficiencies(panels, pair)
        drawn = [(curves[name].efficiency, curves[name].rejection.value) for name in lines]
        figure.set_figwidth(figure.get_figwidth() + add_legend(panels[0], entries, quoted, drawn))
        if baseline:
            _frame_ratios(panels[1], ratios)
            panels[1].set_ylabel(
                textwrap.fill(f"Ratio to {baseline}", _RATIO_LETTERS, max_lines=4), size=13, loc="center"
            )
    return Drawing(figure, arrays, title)
