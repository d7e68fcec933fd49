"""ROC curves, loss curves and overlays."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jetsurf.evaluation.curves import CurveSummary
from jetsurf.report.style import COLOURS, Drawing, Line, log_axis, style
from jetsurf.stats.histograms import Overlay

if TYPE_CHECKING:  # `jetsurf roc` must not wait for torch
    from jetsurf.evaluation.results import ModelSummary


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


def roc_figure(
    curves: Mapping[str, CurveSummary],
    lines: Mapping[str, Line],
    pair: Sequence[str],
    title: str,
    ratio_label: str = "",
    quote_auc: bool = False,
) -> Drawing:
    """Rejection against efficiency with 68% bands and, under it, each curve over its baseline."""
    arrays: dict[str, np.ndarray] = {}
    with style():
        figure = Figure(figsize=(8.5, 8.5 if ratio_label else 6.5), layout="constrained")
        panels = figure.subplots(2, sharex=True, height_ratios=(3, 1.1)) if ratio_label else [figure.subplots()]
        handles, labels = [], []
        for name, line in lines.items():
            curve = curves[name]
            arrays["efficiency"] = efficiency = curve.efficiency
            ratio = curve.over_baseline.rejection if curve.over_baseline else None
            bands = {"rejection": curve.rejection, "ratio": ratio}
            for axes, (quantity, band) in zip(panels, bands.items(), strict=False):
                if band is None:
                    axes.axhline(1, color=line.colour)
                    continue
                value, low, high = band.value, band.low, band.high
                arrays |= {f"{name}_{quantity}{end}": x for end, x in (("", value), ("_low", low), ("_high", high))}
                (handle,) = axes.plot(efficiency, value, line.dashes, color=line.colour, linewidth=2)
                axes.fill_between(efficiency, low, high, color=line.colour, alpha=0.14, linewidth=0)
                if quantity == "rejection":
                    handles.append(handle)
                    labels.append(
                        line.label + (f" (AUC {curve.auc})" if quote_auc else f" ({curve.point} {curve.quoted})")
                    )
        rejections = np.array([x for key, x in arrays.items() if key.endswith("_rejection")])
        under_legend = np.nanmax(rejections[:, efficiency > 0.4], initial=3) ** (
            1 / max(0.94 - 0.055 * len(lines), 0.3)
        )
        top = max(2 * np.nanmax(rejections, initial=5), under_legend)
        panels[0].set(ylim=(1, top), xlim=(0.1, 1), ylabel=f"Rejection of {pair[1]} jets")
        panels[0].legend(handles, labels, loc="upper right")
        panels[0].set_title(title, fontsize=13, loc="left")
        panels[-1].set_xlabel(f"Efficiency for {pair[0]} jets")
        if ratio_label:
            _frame_ratios(panels[1], {lines[key[:-6]]: x for key, x in arrays.items() if key.endswith("_ratio")})
            panels[1].set_ylabel(ratio_label, fontsize=13, loc="center")
        for axes in panels:
            log_axis(axes)
    return Drawing(figure, arrays)


def loss_figure(models: Mapping[str, "ModelSummary"]) -> Drawing:
    """Training and validation loss, averaged over the classes. The untrained loss would dwarf them."""
    arrays: dict[str, np.ndarray] = {}
    with style():
        columns = min(len(models), 2 if len(models) <= 4 else 3)
        rows = -(-len(models) // columns)
        figure = Figure(figsize=(3 + 4 * columns, 0.5 + 3.6 * rows), layout="constrained")
        for index, (name, model) in enumerate(models.items(), 1):
            axes, history = figure.add_subplot(rows, columns, index), model.history
            arrays[f"{name}_step"] = steps = np.array([entry.step for entry in history])
            for split, dashes in (("train", ".--"), ("validation", ".-")):
                arrays[f"{name}_{split}"] = losses = np.array(
                    [np.mean([*getattr(entry, split).values()]) for entry in history]
                )
                axes.plot(steps[1:], losses[1:], dashes, color=COLOURS[split == "validation"], label=split.capitalize())
            axes.set(xlabel="Step", ylabel="Loss")
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
            axes.set_title(f"{name} ({model.kind})", fontsize=14, loc="left")
            if index == 1:
                figure.legend(loc="outside upper right", ncols=2)
    return Drawing(figure, arrays)


def overlay_figure(histograms: Mapping[str, Overlay], labels: Mapping[str, str], title: str) -> Drawing:
    """Real and generated distributions, each over its ratio panel."""
    arrays: dict[str, np.ndarray] = {}
    with style():
        columns = min(len(labels), 3)
        rows = -(-len(labels) // columns)
        figure = Figure(figsize=(2.5 + 3.7 * columns, 0.5 + 4.2 * rows), layout="constrained")
        figure.suptitle(title, fontsize=15)
        for cell, (name, label) in zip(
            figure.subfigures(rows, columns, squeeze=False).flat, labels.items(), strict=False
        ):
            found = histograms[name]
            arrays |= {f"{name}_{part}": values for part, values in asdict(found).items()}
            top, bottom = cell.subplots(2, sharex=True, height_ratios=(3, 1))
            edges, spread = found.edges, found.real_ratio_error
            top.stairs(found.real, edges, fill=True, color="#c9cdd4", label="Real")
            top.stairs(found.generated, edges, color=COLOURS[1], linewidth=1.6, label="Generated")
            top.set(xlim=edges[[0, -1]], ylabel="Density")
            if found.real.any():
                log_axis(top)
            bottom.fill_between(
                np.repeat(edges, 2)[1:-1], *np.repeat([1 - spread, 1 + spread], 2, axis=1), color="#c9cdd4", linewidth=0
            )
            bottom.axhline(1, color=COLOURS[5], linewidth=0.8)
            bottom.errorbar(
                (edges[1:] + edges[:-1]) / 2,
                found.ratio,
                found.ratio_error,
                fmt=".",
                color=COLOURS[1],
                markersize=4,
            )
            bottom.set(ylim=(0.4, 1.6), yticks=(0.5, 1, 1.5), xlabel=label, ylabel="Ratio")
        figure.legend(*top.get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return Drawing(figure, arrays)
