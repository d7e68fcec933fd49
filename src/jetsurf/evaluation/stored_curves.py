"""Results as Python's callers get them: their JSON, with a short repr, a table and a plot."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from jetsurf.base.drawing import as_text, draw_curve, given_or_current, label_roc
from jetsurf.base.settings import check_names
from jetsurf.stats.estimate import Estimate, format_estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Rows = list[dict[str, Any]]  # as `pandas.DataFrame` takes them


def format_stored(estimate: Mapping[str, Any] | None) -> str:
    """An `Estimate` from JSON, where None stands for a bound's error and its open end."""
    if estimate is None or estimate["value"] is None:
        return format_estimate(None)
    numbers = (math.nan if estimate[key] is None else estimate[key] for key in ("value", "error", "low", "high"))
    value, error, low, high = numbers
    return format_estimate(Estimate(value, error, low, high, estimate["bound"]))


class StoredCurve(dict[str, Any]):
    """One ROC curve of a result: its `auc`, working points such as `r50`, and `rejection` along `efficiency`."""

    @property
    def points(self) -> list[str]:
        return [key for key in self if key[0] == "r" and key[1].isdigit()]

    def describe(self) -> str:
        figures = [f"AUC {format_stored(self['auc'])}", *(f"{x.upper()} {format_stored(self[x])}" for x in self.points)]
        return ", ".join(figures) + (f", on {self['jets']}" if "jets" in self else "")

    def __repr__(self) -> str:
        return f"<curve: {self.describe()}>"

    def table(self) -> Rows:
        """A row per working point, with 68% intervals. Where `bound` is set, `rejection` is a 95% lower limit."""
        return [
            {
                "jets": self.get("jets"),
                "auc": self["auc"]["value"],
                "efficiency": round(float(point[1:]) / 100, 12),
                "rejection": self[point]["value"],
                **{key: self[point][key] for key in ("low", "high", "bound")},
            }
            for point in self.points
        ]

    def plot(self, ax: "Axes | None" = None, **look: Any) -> "Axes":
        """Draw the rejection with its 68% band. `look` goes to `Axes.plot`."""
        ax = given_or_current(ax)
        draw_curve(ax, self["efficiency"], *(self["rejection"][key] for key in ("value", "low", "high")), **look)
        label_roc(ax)
        return ax


def _with_curves(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_curves(each) for each in value]
    if not isinstance(value, dict):
        return value
    if {"auc", "efficiency", "rejection", "method"} <= value.keys():
        return StoredCurve(value)
    return {key: _with_curves(each) for key, each in value.items()}


def _find_curves(value: Any, *path: str) -> Iterator[tuple[str, StoredCurve]]:
    if isinstance(value, StoredCurve):
        yield ".".join(path), value
    elif isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _find_curves(each, *path, str(key))


class StoredCurves(dict[str, Any]):
    """JSON with ROC curves anywhere in it."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        super().__init__({key: _with_curves(value) for key, value in stored.items()})

    @property
    def curves(self) -> dict[str, StoredCurve]:
        """Every ROC curve, by its keys joined with dots."""
        return dict(_find_curves(self))

    def _plot_curves(self, ax: "Axes | None", names: Sequence[str]) -> "Axes":
        curves = self.curves
        check_names(names, curves, "curve")
        ax = given_or_current(ax)
        for name in names:
            curves[name].plot(ax, label=as_text(name))
        return ax
