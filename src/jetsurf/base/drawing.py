"""What both a notebook and a report draw, on a bare matplotlib `Axes` and in whatever style is set."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import PathCollection
    from matplotlib.lines import Line2D

_BAND_OPACITY = 0.16
_JET_AREA = 2500  # of all of a jet's markers together, in square points
_SMALLEST_AREA = 2
_JET_RADIUS = 0.8  # that a drawing shows at least


def given_or_current(ax: "Axes | None") -> "Axes":
    if ax is None:
        from matplotlib import pyplot

        return pyplot.gca()
    return ax


def as_text(name: str) -> str:
    """A label that matplotlib neither reads as a formula nor leaves out of a legend."""
    return " " * name.startswith("_") + name.replace("$", r"\$")


def draw_curve(ax: "Axes", x: ArrayLike, value: ArrayLike, low: ArrayLike, high: ArrayLike, **look: Any) -> "Line2D":
    """A line in its band, which has a gap at each NaN or None. `look` goes to `Axes.plot`."""
    x, value, low, high = (np.asarray(each, float) for each in (x, value, low, high))
    (line,) = ax.plot(x, value, **look)
    ax.fill_between(x, low, high, color=line.get_color(), alpha=_BAND_OPACITY, linewidth=0)
    return line


def label_roc(ax: "Axes") -> None:
    ax.set(xlabel="Signal efficiency", ylabel="Background rejection", yscale="log")
    if ax.get_legend_handles_labels()[0]:
        ax.legend()


def draw_jet(ax: "Axes", pt: np.ndarray, deta: np.ndarray, dphi: np.ndarray, **look: Any) -> "PathCollection":
    """One jet in η and φ. A marker's area is its constituent's share of the pT. `look` goes to `Axes.scatter`."""
    pt, deta, dphi = (values[pt > 0] for values in (pt, deta, dphi))
    areas = np.maximum(_JET_AREA * pt / pt.sum(), _SMALLEST_AREA)
    markers = ax.scatter(deta, dphi, **{"s": areas, "alpha": 0.6, "linewidths": 0} | look)
    reach = 1.1 * np.abs([deta, dphi]).max(initial=_JET_RADIUS)
    ax.set(xlabel="Δη", ylabel="Δφ", xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    return markers
