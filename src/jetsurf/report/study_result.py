"""A study's results in a notebook. All is read from their JSON, so a folder that is opened again gives the same."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from jetsurf.base import files
from jetsurf.base.drawing import as_text, draw_curve, given_or_current, label_roc
from jetsurf.base.errors import JetsurfError
from jetsurf.base.settings import check_names
from jetsurf.evaluation.results import FORMAT, RESULTS
from jetsurf.evaluation.serialising import WorkingPoint
from jetsurf.evaluation.stored_curves import Rows, StoredCurves, format_stored

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LISTED_CURVES = 6


def _rejection(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


class StudyResult(StoredCurves):
    """What `study`, `compare` and `demo` return, and what `load` makes of a study's folder.

    It is a dictionary that equals the study's `results.json`, and it prints as the answer in a few lines.
    """

    def __repr__(self) -> str:
        cap = f"the {self['cap']} leading" if self["cap"] else "all"
        lines = [f"Study {self['study']}: {self['signal']} against {self['background']}, by {cap} constituents"]
        if self["settings"].get("preset") == "demo":
            lines.append("This is a miniature, whose numbers are not physics results.")
        compares = self["study"] == "compare"
        answer = self._limit if "limit" in self else self._comparison if compares else self._main_curves
        lines += answer()
        if warnings := self.get("warnings"):
            lines.append(f"Warnings: {len(warnings)}, under the key 'warnings'")
        return "\n".join([*lines, f"Keys: {', '.join(self)}"])

    def _limit(self) -> Iterator[str]:
        for efficiency, limit in self["limit"].items():
            figures = [f"at least {_rejection(limit['lower'])} (95% confidence)"]
            for key, words in (("value", "estimate"), ("upper", "estimated upper end")):
                figures += [f"{words} {_rejection(limit[key])}"] if limit[key] else []
            point = WorkingPoint(float(efficiency))
            yield f"Best possible {point} on real jets: {', '.join(figures)}; {limit['verdict']}"
            for name, standings in self["taggers"].items():
                found = standings[efficiency]
                reached = "at least " * (found["rejection_high"] is None) + _rejection(found["rejection"])
                yield f"  {name}: {reached}" + (f", {found['share']:.0%} of the estimate" if found["share"] else "")

    def _comparison(self) -> Iterator[str]:
        for name, found in self["classes"].items():
            generated, baseline = (format_stored(found["distances"]["fpd"][side]) for side in ("generated", "baseline"))
            classifier = f"; a classifier's AUC {format_stored(test['auc'])}" if (test := found["classifier"]) else ""
            yield f"  {name}: FPD {generated}, where two real samples give {baseline}{classifier}"

    def _main_names(self) -> list[str]:
        names = list(self.curves)
        return [name for name in names if name.startswith("curves.")] or names

    def _main_curves(self) -> Iterator[str]:
        curves, listed = self.curves, self._main_names()[:_LISTED_CURVES]
        yield from (f"  {name}: {curves[name].describe()}" for name in listed)
        if len(curves) > len(listed):
            yield f"  and {len(curves) - len(listed)} more curves in table()"
        if self["format"] == 1:
            yield "Release 0.1.0 made these results. Run the study again for today's checks and verdict."
        elif "trust" in self:
            yield f"Verdict on the generated jets' optimum as the limit for real jets: {self['trust']['verdict']}"

    def table(self) -> Rows:
        """Rows for `pandas.DataFrame`.

        The limit study has one per efficiency, with the limit and each tagger's rejection and share of it. `compare`
        has one per class and distance. Any other study has one per curve and working point.
        """
        if "limit" in self:
            return [
                {
                    "efficiency": float(efficiency),
                    **{key: limit[key] for key in ("lower", "value", "upper", "verdict")},
                    **{f"{name} {key}": x for name, at in self["taggers"].items() for key, x in at[efficiency].items()},
                }
                for efficiency, limit in self["limit"].items()
            ]
        if self["study"] == "compare":
            return [
                {"class": name, "distance": distance}
                | {side + end: x[key] for side, x in sides.items() for end, key in (("", "value"), ("_error", "error"))}
                for name, found in self["classes"].items()
                for distance, sides in found["distances"].items()
            ]
        return [{"curve": name} | row for name, curve in self.curves.items() for row in curve.table()]

    def plot(self, ax: "Axes | None" = None, *, curves: Sequence[str] = (), quantity: str = "jet_mass") -> "Axes":
        """Draw the study's main figure on a matplotlib `Axes`, by default the current one, and return it.

        For the limit study that is the limit's band with your taggers' curves.

        Args:
            curves: the names of other ROC curves to draw instead, from the keys of `result.curves`.
            quantity: for `compare`, what to histogram for real and generated jets.
        """
        if curves:
            return self._plot_curves(ax, [curves] if isinstance(curves, str) else curves)
        if "limit" in self:
            return _plot_limit(given_or_current(ax), self)
        if self["study"] == "compare":
            return _plot_overlays(given_or_current(ax), self["classes"], quantity)
        return self._plot_curves(ax, self._main_names())


def _plot_limit(ax: "Axes", stored: Mapping[str, Any]) -> "Axes":
    draw_curve(ax, *(stored["band"][key] for key in ("efficiency", "value", "lower", "upper")), label="Limit")
    for name, comparison in stored["comparisons"].items():
        comparison["curve"].plot(ax, label=as_text(name))
    label_roc(ax)
    return ax


def _plot_overlays(ax: "Axes", classes: Mapping[str, Any], quantity: str) -> "Axes":
    from jetsurf.report.compare import QUANTITIES

    for number, (name, found) in enumerate(classes.items()):
        check_names([quantity], found["histograms"], "quantity")
        overlay = found["histograms"][quantity]
        for side, dashes in (("real", "-"), ("generated", "--")):
            ax.stairs(overlay[side], overlay["edges"], color=f"C{number}", ls=dashes, label=as_text(f"{name}, {side}"))
    ax.set(xlabel=QUANTITIES[quantity], ylabel="Density")
    ax.legend()
    return ax


def open_study(folder: files.PathLike) -> StudyResult:
    path = files.as_path(folder) / RESULTS
    if not path.exists():
        raise JetsurfError(f"the study in {folder} has not finished; run it again, and it goes on where it stopped")
    return StudyResult(files.read_versioned(path, FORMAT))
