"""The limit study's one figure. It is drawn from results.json, so that a notebook can draw it again."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jetsurf.base.drawing import draw_curve
from jetsurf.evaluation.limit import Standing
from jetsurf.evaluation.serialising import WorkingPoint
from jetsurf.report.figures import add_legend, label_efficiencies
from jetsurf.report.limit.intervals import stored_intervals
from jetsurf.report.limit.numbers import describe_verdicts, format_standing, key_of
from jetsurf.report.names import Names
from jetsurf.report.style import COLOURS, PALE, Drawing, Line, log_axis, style, unlike_line
from jetsurf.report.wording import describe_jets, listed, percent
from jetsurf.stats.estimate import format_bound, format_rejection

OWN_SCORE = "The study's best score"
_DASHES = {"upper": ":", "value": "--", "lower": "-"}
_MARKERS = "osD^vP"


@dataclass(frozen=True)
class _Tagger:
    line: Line
    curve: np.ndarray  # rows of efficiency, rejection, and the ends of its 68% interval
    marks: np.ndarray  # the same rows, at the working points


@dataclass(frozen=True)
class _Shown:
    """What a panel draws."""

    efficiency: np.ndarray
    band: Mapping[str, np.ndarray]  # by the keys of `_DASHES`
    labels: Mapping[str, str]  # of those that are known
    points: np.ndarray
    taggers: list[_Tagger]

    def over(self, end: str) -> "_Shown":
        """Everything as a ratio to one of the band's lines."""

        def divided(rows: np.ndarray) -> np.ndarray:
            log_base = np.interp(rows[0], self.efficiency, np.log(self.band[end]), left=np.nan, right=np.nan)
            return np.vstack([rows[0], rows[1:] / np.exp(log_base)])

        band = {key: values / self.band[end] for key, values in self.band.items()}
        taggers = [_Tagger(each.line, divided(each.curve), divided(each.marks)) for each in self.taggers]
        return _Shown(self.efficiency, band, self.labels, self.points, taggers)

    def values(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(self.efficiency, x) for x in self.band.values()] + [(x.curve[0], x.curve[1]) for x in self.taggers]


def tagger_line(label: str, index: int) -> Line:
    return unlike_line(label, index, COLOURS[:-1])  # grey is the limit's


def _rows(curve: Mapping[str, Any]) -> np.ndarray:
    return np.array([curve["efficiency"], *(curve["rejection"][key] for key in ("value", "low", "high"))], float)


def _taggers(stored: Mapping[str, Any], leading: str) -> list[_Tagger]:
    """The user's or, without any, the study's own best score."""
    names, found = Names.of(stored["settings"]), []
    for index, (name, comparison) in enumerate(stored["comparisons"].items()):
        standings = {key: Standing(**each) for key, each in stored["taggers"][name].items()}
        marks = [(float(key), *astuple(x)[:3]) for key, x in standings.items() if x.rejection_high is not None]
        note = " (sees more)" if comparison["sees_more"] else " (may see more)" if comparison["may_see_more"] else ""
        note = ", decorrelated" * ("decorrelated" in stored) + note
        line = tagger_line(f"{names.tagger(name)}{note}: {format_standing(standings[leading])}", index)
        found.append(_Tagger(line, _rows(comparison["curve"]), np.reshape(marks, (-1, 4)).T))
    if not found:
        best = stored["bound"]["curves"][stored["bound"]["bounding_score"]]
        at = {float(key): best[str(WorkingPoint(float(key))).lower()] for key in stored["limit"]}
        marks = [(key, x["value"], x["low"], x["high"]) for key, x in at.items() if not x["bound"]]
        found.append(_Tagger(tagger_line(OWN_SCORE, 0), _rows(best), np.reshape(marks, (-1, 4)).T))
    return found


def _shown(stored: Mapping[str, Any]) -> _Shown:
    limit = stored_intervals(stored["limit"])
    leading = key_of(stored["efficiency"], limit)
    found, labels = limit[leading], {}
    if found.upper is not None:
        labels["upper"] = f"Limit, estimated upper end: {format_rejection(found.upper)}"
    if found.value is not None:
        labels["value"] = f"Limit, estimate ({found.verdict}): {format_rejection(found.value)}"
    labels["lower"] = f"Limit, lower bound (95% CL): {format_bound(found.lower)}"
    # The lines pass through the very numbers that are quoted, also between the points of their grid.
    band, points = stored["band"], np.array([float(key) for key in limit])
    efficiency, first = np.unique(np.concatenate([points, band["efficiency"]]), return_index=True)
    ends = {key: np.array([*(getattr(x, key) for x in limit.values()), *band[key]], float)[first] for key in _DASHES}
    return _Shown(efficiency, ends, labels, points, _taggers(stored, leading))


def _draw(axes: Axes, shown: _Shown) -> list[tuple[Artist, str]]:
    """Gives the legend's entries."""
    entries: list[tuple[Artist, str]] = []
    axes.fill_between(shown.efficiency, shown.band["lower"], shown.band["upper"], color=PALE, alpha=0.6, linewidth=0)
    marked = np.isin(shown.efficiency, shown.points)
    axes.vlines(shown.efficiency[marked], shown.band["lower"][marked], shown.band["upper"][marked], "black", lw=1.4)
    for end, label in shown.labels.items():
        (handle,) = axes.plot(shown.efficiency, shown.band[end], _DASHES[end], color="black", linewidth=1.4)
        entries.append((handle, label))
        axes.plot(shown.efficiency[marked], shown.band[end][marked], ".", color="black", markersize=7)
    for index, tagger in enumerate(shown.taggers):
        line, (at, value, low, high) = tagger.line, tagger.marks
        look: dict[str, Any] = {"color": line.colour, "marker": _MARKERS[index % len(_MARKERS)], "markersize": 6}
        entries.append((draw_curve(axes, *tagger.curve, ls=line.dashes, lw=2, markevery=[], **look), line.label))
        axes.errorbar(at, value, np.abs([value - low, high - value]), linestyle="", zorder=3, **look)
    return entries


def _draw_rejections(axes: Axes, stored: Mapping[str, Any], shown: _Shown) -> float:
    """Gives the inches that the legend needs beside the axes."""
    entries = _draw(axes, shown)
    title = f"Real jets; rejection at {percent(stored['efficiency'])} efficiency"
    label_efficiencies([axes], Names.of(stored["settings"]).pair(stored["signal"], stored["background"]), shown.points)
    return add_legend(axes, entries, title, shown.values())


def _beyond_the_inputs(stored: Mapping[str, Any]) -> str:
    """A figure names the inputs that the limit is about, so it must say when its bound may rest on others."""
    names, comparisons = Names.of(stored["settings"]), stored["comparisons"].items()
    wider = [names.tagger(name) for name, found in comparisons if found["joins_bound"] and found["may_see_more"]]
    return f"The lower bound also draws on {listed(wider)}, which may see more" if wider else ""


def plot_limit(axes: Axes, stored: Mapping[str, Any]) -> Axes:
    """Draw the limit's band and the taggers' curves from the content of results.json, in whatever style is set."""
    jets = describe_jets(stored)
    title = "\n".join(
        filter(None, [jets, describe_verdicts(stored_intervals(stored["limit"])), _beyond_the_inputs(stored)])
    )
    axes.set_title(title, loc="left", size="small", wrap=True, parse_math=False)
    with matplotlib.rc_context(
        {"text.parse_math": False, "legend.fontsize": "small", "legend.title_fontsize": "small"}
    ):
        _draw_rejections(axes, stored, _shown(stored))
    return axes


def limit_figure(stored: Mapping[str, Any]) -> Drawing:
    shown = _shown(stored)
    base, words = ("value", "estimate") if "value" in shown.labels else ("lower", "lower bound")
    ratios = shown.over(base)
    has_ratios = np.isfinite(shown.band[base]).sum() > 1
    with style():
        figure = Figure(figsize=(6.8, 7.4 if has_ratios else 5.8), layout="constrained")
        panels = figure.subplots(2, sharex=True, height_ratios=(3, 1.15)) if has_ratios else [figure.subplots()]
        figure.set_figwidth(figure.get_figwidth() + _draw_rejections(panels[0], stored, shown))
        if has_ratios:
            _draw(panels[1], ratios)
            values = np.concatenate([x for _, x in ratios.values()])
            panels[1].set(xlabel=panels[0].get_xlabel(), ylim=(np.nanmin(values) / 1.3, np.nanmax(values) * 1.3))
            panels[1].set_ylabel(f"Ratio to the\n{words}", size=13, loc="center")
            panels[0].set_xlabel("")
            log_axis(panels[1])
    arrays = {"efficiency": shown.efficiency, **{f"limit_{end}": values for end, values in shown.band.items()}}
    for number, tagger in enumerate(shown.taggers, 1):
        keys = (f"tagger_{number}_{x}" for x in ("efficiency", "rejection", "rejection_low", "rejection_high"))
        arrays |= dict(zip(keys, tagger.curve, strict=True))
    return Drawing(figure, arrays, caveat=_beyond_the_inputs(stored))
