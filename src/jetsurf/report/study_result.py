"""A study's results in a notebook. All is read from their JSON, so a folder that is opened again gives the same."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes

from jetsurf.base import files
from jetsurf.base.drawing import as_text, given_or_current
from jetsurf.base.errors import JetsurfError
from jetsurf.base.settings import check_names
from jetsurf.evaluation.limit import Standing
from jetsurf.evaluation.results import FORMAT, RESULTS
from jetsurf.evaluation.serialising import WorkingPoint
from jetsurf.evaluation.stored_curves import Rows, StoredCurves, format_stored
from jetsurf.jets.class_pairs import pair_key, parse_pair
from jetsurf.pipeline.store import MARKER
from jetsurf.report import coverage, gaussian
from jetsurf.report.compare import QUANTITIES
from jetsurf.report.limit.band import plot_limit
from jetsurf.report.limit.numbers import format_share, format_standing
from jetsurf.report.pairs import plot_pairs
from jetsurf.report.wording import describe_jets
from jetsurf.stats.estimate import format_bound, format_rejection

_LISTED_CURVES = 6
_SCOPES = {"coverage": coverage.SCOPE, "gaussian": gaussian.SCOPE}
_INTERVAL = ("lower", "value", "upper", "verdict")


class StudyResult(StoredCurves):
    """What `study`, `compare` and `demo` return, and what `load` makes of a study's folder.

    It is a dictionary that equals the study's `results.json`, and it prints as the answer in a few lines.
    """

    def __repr__(self) -> str:
        lines = [f"Study {self['study']}. {_scope(self)}", *_view(self).lines()]
        if self["settings"].get("preset") == "demo":
            lines.append("This is a miniature, whose numbers are not physics results.")
        if self["format"] == 1:
            lines.append("Release 0.1.0 made these results. Run the study again for today's checks and verdict.")
        if warnings := self.get("warnings"):
            lines.append(f"Warnings: {len(warnings)}, under the key 'warnings'")
        return "\n".join([*lines, f"Keys: {', '.join(self)}"])

    def pair(self, name: str) -> "StudyResult":
        """Of a limit study on many classes, the results for one pair such as "W:qcd", like those of a study of two."""
        if "pairs" not in self:
            raise JetsurfError("this study is not of many classes, so it has no pairs")
        key = pair_key(parse_pair(self["classes"], name))
        check_names([key], self["pairs"], "pair")
        return _of_pair(self, key)

    def table(self) -> Rows:
        """Rows for `pandas.DataFrame`.

        The limit study has one per efficiency and, with many classes, per pair. Each has the limit, and each tagger's
        rejection and share of it. `coverage` has one per run and efficiency, `compare` one per class and
        distance, and any other study one per curve and working point.
        """
        return _view(self).table()

    def plot(self, ax: Axes | None = None, *, curves: Sequence[str] = (), quantity: str = "jet_mass") -> Axes:
        """Draw the study's main figure on a matplotlib `Axes`, by default the current one, and return it.

        For the limit study that is the limit's band with your taggers' curves or, with many classes, each
        pair's interval.

        Args:
            curves: the names of other ROC curves to draw instead, from the keys of `result.curves`.
            quantity: for `compare`, what to histogram for real and generated jets.
        """
        if not curves and "limit" in self:
            return plot_limit(given_or_current(ax), self)
        if not curves and any("limit" in own for own in self.get("pairs", {}).values()):
            return plot_pairs(given_or_current(ax), self)
        if self["study"] == "compare":
            return _plot_overlays(given_or_current(ax), self["classes"], quantity)
        if not self.curves:
            raise JetsurfError("this study has no ROC curves to draw; its figures are in its folder")
        return self._plot_curves(ax, [curves] if curves and isinstance(curves, str) else curves or _main_curves(self))


def _scope(result: StudyResult) -> str:
    return _SCOPES.get(result["study"]) or describe_jets(result)


def _of_pair(result: StudyResult, key: str) -> StudyResult:
    shared = {name: value for name, value in result.items() if name not in ("classes", "pairs")}
    return StudyResult(shared | result["pairs"][key])


def _main_curves(result: StudyResult) -> list[str]:
    names = list(result.curves)
    return [name for name in names if name.startswith("curves.")] or names


def _describe_interval(limit: Mapping[str, Any]) -> str:
    figures = [f"at least {format_bound(limit['lower'])} (95% confidence)"]
    for key, words in (("value", "estimate"), ("upper", "estimated upper end")):
        figures += [f"{words} {format_rejection(limit[key])}"] if limit[key] else []
    return ", ".join(figures) + (f"; {limit['verdict']}" if limit["value"] else "")


class _Curves:
    """The lines and the table of a study that has no view of its own."""

    def __init__(self, result: StudyResult) -> None:
        self.result = result

    def lines(self) -> Iterator[str]:
        curves, listed = self.result.curves, _main_curves(self.result)[:_LISTED_CURVES]
        yield from (f"  {name}: {curves[name].describe()}" for name in listed)
        if len(curves) > len(listed):
            yield f"  and {len(curves) - len(listed)} more curves in table()"
        if verdict := self.result.get("trust", {}).get("verdict"):
            yield f"Verdict on the generated jets' optimum as the limit for real jets: {verdict}"

    def table(self) -> Rows:
        return [{"curve": name} | row for name, curve in self.result.curves.items() for row in curve.table()]


class _Limit(_Curves):
    def lines(self) -> Iterator[str]:
        for efficiency, limit in self.result["limit"].items():
            yield f"Best possible {WorkingPoint(float(efficiency))} on real jets: {_describe_interval(limit)}"
            for name, standings in self.result["taggers"].items():
                found = Standing(**standings[efficiency])
                share = f", or {format_share(found)} of the estimate" if found.share else ""
                version = ", decorrelated" * ("decorrelated" in self.result)
                yield f"  {name}{version}: {format_standing(found)}{share}"
        point = WorkingPoint(self.result["efficiency"])
        for name, scanned in self.result.get("feature_sets", {}).items():
            limit = _describe_interval(scanned["limit"][str(point.efficiency)])
            yield f"Best possible {point} with the features {name}: {limit}"
        for name, comparison in self.result["comparisons"].items():
            if comparison["sees_more"] or comparison["may_see_more"]:
                sees = "sees" if comparison["sees_more"] else "may see"
                yield f"{name} {sees} more than the study does, so it may beat the limit."

    def table(self) -> Rows:
        taggers = self.result["taggers"]
        return [
            {"efficiency": float(efficiency)}
            | {key: limit[key] for key in _INTERVAL}
            | {f"{name} {key}": x for name, standings in taggers.items() for key, x in standings[efficiency].items()}
            for efficiency, limit in self.result["limit"].items()
        ]


class _Pairs(_Curves):
    def _each(self) -> Iterator[tuple[str, StudyResult]]:
        return ((key, _of_pair(self.result, key)) for key in self.result["pairs"])

    def lines(self) -> Iterator[str]:
        for key, own in self._each():
            yield key
            yield from (f"  {line}" for line in _view(own).lines())

    def table(self) -> Rows:
        roles = "signal", "background"
        return [{role: own[role] for role in roles} | row for _, own in self._each() for row in own.table()]


class _Coverage(_Curves):
    def lines(self) -> Iterator[str]:
        runs = self.result["coverage"]["runs"]
        for efficiency in runs[0]["inside"]:
            point, inside = WorkingPoint(float(efficiency)), sum(run["inside"][efficiency] for run in runs)
            yield f"  The interval holds the true {point} in {inside} of {len(runs)} runs"

    def table(self) -> Rows:
        return [
            {"truth": run["truth"], "jets": run["jets"], "efficiency": float(efficiency)}
            | {key: run[key][efficiency] for key in ("optimum", "inside")}
            | {key: limit[key] for key in _INTERVAL}
            for run in self.result["coverage"]["runs"]
            for efficiency, limit in run["limit"].items()
        ]


class _Comparison(_Curves):
    def lines(self) -> Iterator[str]:
        for name, found in self.result["classes"].items():
            generated, baseline = (format_stored(found["distances"]["fpd"][side]) for side in ("generated", "baseline"))
            classifier = f"; a classifier's AUC {format_stored(test['auc'])}" if (test := found["classifier"]) else ""
            yield f"  {name}: FPD {generated}, where two real samples give {baseline}{classifier}"

    def table(self) -> Rows:
        return [
            {"class": name, "distance": distance}
            | {side + end: x[key] for side, x in sides.items() for end, key in (("", "value"), ("_error", "error"))}
            for name, found in self.result["classes"].items()
            for distance, sides in found["distances"].items()
        ]


def _view(result: StudyResult) -> _Curves:
    views: dict[str, type[_Curves]] = {"compare": _Comparison, "coverage": _Coverage}
    if "pairs" in result:
        return _Pairs(result)
    return _Limit(result) if "limit" in result else views.get(result["study"], _Curves)(result)


def _plot_overlays(ax: Axes, classes: Mapping[str, Any], quantity: str) -> Axes:
    for number, (name, found) in enumerate(classes.items()):
        check_names([quantity], found["histograms"], "quantity")
        overlay = found["histograms"][quantity]
        for side, dashes in (("real", "-"), ("generated", "--")):
            ax.stairs(overlay[side], overlay["edges"], color=f"C{number}", ls=dashes, label=as_text(f"{name}, {side}"))
    ax.set(xlabel=QUANTITIES[quantity], ylabel="Density")
    ax.legend()
    return ax


def open_study(path: Path) -> StudyResult | None:
    """From a study's folder or its results.json. None if `path` is neither."""
    results = path if path.name == RESULTS else path / RESULTS
    if results.exists():
        return StudyResult(files.read_versioned(results, FORMAT))
    if (path / MARKER).exists():
        raise JetsurfError(f"the study in {path} has not finished; run it again, and it goes on where it stopped")
    return None
