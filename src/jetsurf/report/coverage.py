"""The words and the figure of the coverage study."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from jetsurf.evaluation.limit import Coverage, Truthful
from jetsurf.evaluation.results import Results
from jetsurf.report.limit.numbers import key_of
from jetsurf.report.style import VERDICT_COLOURS, VERDICT_MARKERS, Drawing, style
from jetsurf.report.wording import Answer, listed, percent

HEADING = "Does the limit's interval hold the truth?"
SCOPE = "Jets drawn from known truths"
_TERMS = (
    "A known truth is a formula for jets, whose best possible tagger is known exactly. Each run gives its jets to the "
    "whole limit study, which finds an interval for the best possible background rejection, from a lower bound to an "
    "upper end, with an estimate inside it and a verdict on that estimate."
)
_MISS = "#fbd9d6"
_COLUMNS = 3


def efficiencies(runs: Sequence[Truthful]) -> list[str]:
    return sorted(runs[0].limit, key=float)


def _name(run: Truthful) -> str:
    return f"{run.truth} with {run.jets:,} jets a class"


def state_coverage(runs: Sequence[Truthful], key: str) -> tuple[str, str]:
    misses = [run for run in runs if not run.inside[key]]
    claim = (
        f"At {percent(key)} signal efficiency, the true rejection lies inside the interval in "
        f"{len(runs) - len(misses)} of {len(runs)} runs."
    )
    missed = [f"{_name(run)} ({run.limit[key].verdict})" for run in misses]
    details = [f"It misses {listed(missed)}."] if misses else []
    if ratios := [value / run.optimum[key] for run in runs if (value := run.limit[key].value) is not None]:
        details.append(f"The estimates are {min(ratios):.2f} to {max(ratios):.2f} times the truth.")
    return claim, " ".join(details)


def answer(results: Results) -> Answer:
    runs = results.finding(Coverage).runs
    leading = key_of(results.point.efficiency, runs[0].limit)
    cautions = []
    for run in runs:
        if missed := [
            percent(x) for x in efficiencies(runs) if not run.inside[x] and run.limit[x].verdict == "supported"
        ]:
            cautions.append(
                f"The run on {_name(run)} is supported, but misses its truth at {listed(missed)} efficiency."
            )
    keys = dict.fromkeys([leading, *efficiencies(runs)])
    return Answer(_TERMS, None, [state_coverage(runs, key) for key in keys], cautions)


def _over_truth(runs: Sequence[Truthful], key: str) -> np.ndarray:
    """The lower bound, the estimate and the upper end, (3, runs)."""
    ends = np.array([(x.limit[key].lower, x.limit[key].value, x.limit[key].upper) for x in runs], float).T
    return ends / [run.optimum[key] for run in runs]


def _draw(axes: Axes, runs: Sequence[Truthful], key: str, reach: float) -> None:
    axes.axvline(1, color="black", linewidth=1)
    for row, (run, (lower, value, upper)) in enumerate(zip(runs, _over_truth(runs, key).T, strict=True)):
        colour, marker = (look[run.limit[key].verdict] for look in (VERDICT_COLOURS, VERDICT_MARKERS))
        axes.plot([lower, upper], [row, row], "|-", color=colour, linewidth=2.5, markersize=10, markeredgewidth=2)
        axes.plot(value, row, marker, color=colour, markersize=8)
        if not run.inside[key]:
            axes.axhspan(row - 0.45, row + 0.45, color=_MISS, linewidth=0, zorder=0)
            side, align = (1 / reach**0.93, "left") if lower > 1 else (reach**0.93, "right")
            axes.text(side, row, "miss", ha=align, va="center", size=13, weight="bold")
    axes.set(xscale="log", xlim=(1 / reach, reach), title=f"At {percent(key)} efficiency")
    factor = 2 if reach < 6 else 3 if reach < 12 else 10 ** np.floor(np.log10(reach))
    axes.set_xticks([1 / factor, 1, factor], [f"1/{factor:g}", "1", f"{factor:g}"])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.tick_params(axis="y", which="both", left=False, right=False)


def figures(results: Results) -> dict[str, Drawing]:
    runs = results.finding(Coverage).runs
    ratios = {key: _over_truth(runs, key) for key in efficiencies(runs)}
    reach = 1.15 * float(np.exp(np.nanmax(np.abs(np.log(list(ratios.values()))), initial=np.log(2))))
    columns = min(len(ratios), _COLUMNS)
    rows = -(-len(ratios) // columns)
    with style():
        figure = Figure(figsize=(4.4 + 2.4 * columns, 1 + rows * (0.8 + 0.36 * len(runs))), layout="constrained")
        for index, key in enumerate(ratios):
            axes = figure.add_subplot(rows, columns, 1 + index, ylim=(len(runs) - 0.4, -0.6))
            _draw(axes, runs, key, reach)
            labels = [f"{run.truth}, {run.jets:,} jets" * (index % columns == 0) for run in runs]
            axes.set_yticks(range(len(runs)), labels, size=13)
            axes.set_xlabel("Ratio to the truth", size=14, loc="center")
        handles = [
            Line2D([], [], color=x, marker=VERDICT_MARKERS[name], lw=2.5, ms=8) for name, x in VERDICT_COLOURS.items()
        ]
        title = "Interval and estimate of the best possible rejection, by verdict"
        figure.legend(handles, VERDICT_MARKERS, title=title, loc="outside lower center", ncols=len(VERDICT_MARKERS))
    arrays = {
        f"{end}_over_truth_{key}": values
        for key, ends in ratios.items()
        for end, values in zip(("lower", "value", "upper"), ends, strict=True)
    }
    return {"coverage": Drawing(figure, arrays)}
