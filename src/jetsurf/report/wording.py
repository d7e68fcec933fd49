"""The form of an answer, and sentences that several reports share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from jetsurf.evaluation.serialising import WorkingPoint
from jetsurf.evaluation.verdict import StoredVerdict, Trust, Verdict, Windows
from jetsurf.jets.features import IMPACT_PARAMETERS, TYPES
from jetsurf.report.names import Names, in_file_name
from jetsurf.stats.estimate import Estimate, format_bound

if TYPE_CHECKING:  # `jetsurf roc` must not wait for torch
    from jetsurf.evaluation.lower_bound import LowerBound
    from jetsurf.evaluation.results import Results

Statements = list[tuple[str, str]]  # a claim, and what goes with it

_WINDOWS = {"jet_pt": "jet pT", "jet_mass": "jet mass"}
_PT_PULL = 3
_GROUPS = {"particle type": TYPES, "impact parameters": IMPACT_PARAMETERS}


@dataclass(frozen=True)
class Ruling:
    """A verdict in words."""

    verdict: Verdict
    meaning: str
    on_figures: str
    reasons: Sequence[str] = ()
    remedies: Sequence[str] = ()

    def __str__(self) -> str:
        return f"Verdict: {self.verdict}. {self.meaning}"

    def grounds(self) -> Iterator[str]:
        for heading, items in ((f"Why it is {self.verdict}", self.reasons), ("What would help", self.remedies)):
            if items:
                yield f"  {heading}: {'; '.join(items)}."


@dataclass(frozen=True)
class Table:
    """Of text, for a page and a terminal alike."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in (self.header, *self.rows)]
        return "\n".join(filter(None, [self.title, *lines]))


@dataclass(frozen=True)
class Answer:
    """What a page and a terminal lead with, in this order. So no estimate stands above its verdict."""

    terms: str  # what the rest needs to be understood
    ruling: Ruling | None
    statements: Statements  # the first one is the answer
    cautions: Sequence[str] = ()  # about the first one
    table: Table | None = None  # that ends the first one
    further_tables: Sequence[Table] = ()


def percent(efficiency: float | str) -> str:
    return f"{100 * float(efficiency):g}%"


def listed(items: Sequence[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)


def format_measured(rejection: Estimate) -> str:
    """Where no background jet passes, this is a bound too."""
    return f"> {format_bound(rejection.value)}" if rejection.bound else str(rejection)


def shown_pair(results: "Results") -> tuple[str, str]:
    return Names.of(results.settings).pair(*results.scope.pair)


def shown_roles(results: "Results") -> dict[str, str]:
    """Of many classes, each is its own role."""
    names = Names.of(results.settings)
    by_class = {name: names.jet_class(name) for name in results.scope.classes or ()}
    return by_class or dict(zip(results.scope.roles, shown_pair(results), strict=True))


def role_in_file_name(results: "Results", role: str) -> str:
    return in_file_name(role, list(shown_roles(results)))


def define_point(point: WorkingPoint) -> str:
    return f"{point} is the background rejection at {percent(point.efficiency)} signal efficiency."


def describe_windows(windows: Windows) -> str:
    return "".join(
        f"; {_WINDOWS[name]} from {low or 0:g}" + (" GeV on" if high is None else f" to {high:g} GeV")
        for name, (low, high) in windows.items()
    )


def describe_features(columns: Sequence[str]) -> str:
    whole = {name: words for words, group in _GROUPS.items() if set(group) <= set(columns) for name in group}
    return listed(list(dict.fromkeys(whole.get(name, name) for name in columns)))


def describe_jets(stored: Mapping[str, Any], features: str = "") -> str:
    """From results.json: all that its numbers hold for. `features` stand in for the study's own."""
    names, cap = Names.of(stored["settings"]), stored["cap"]
    if "classes" in stored and stored.get("study") != "compare":
        classes = listed([names.jet_class(name) for name in stored["classes"]])
    else:
        classes = " against ".join(names.pair(stored["signal"], stored["background"]))
    constituents = f"{f'the {cap} leading' if cap else 'all'} constituents"
    words = f"Jets: {classes}, by {features or describe_features(stored['features'])} of {constituents}"
    words += describe_windows(stored.get("windows", {}))
    if flattened := stored.get("flattened"):
        words += f"; weighted to one pT spectrum from {flattened['low']:.0f} to {flattened['high']:.0f} GeV"
    elif "effective_jets" in stored["data"]:
        words += "; with event weights"
    return words + "; for taggers decorrelated from the jet mass" * ("decorrelated" in stored)


def rule_on_optimum(trust: Trust | StoredVerdict, whose: str) -> Ruling:
    """For a study that knows the optimum of generated jets."""
    meaning = f"The checks do not support quoting {whose} optimum as the limit for real jets."
    if trust.verdict == "supported":
        meaning = (
            f"The checks support quoting {whose} optimum as the limit for real jets. "
            "It is still no upper bound: a model can miss what no classifier sees."
        )
    on_figures = f"The generated jets' optimum as the limit for real jets: {trust.verdict}"
    return Ruling(trust.verdict, meaning, on_figures, trust.reasons if trust.verdict != "supported" else ())


def state_lower_bound(bound: "LowerBound", point: WorkingPoint) -> Statements:
    best = bound.best
    return [
        (
            f"On real jets, the best possible {point} is at least {format_bound(best.quoted.lower_limit)}.",
            f"That is a lower bound at 95% confidence, which holds whatever the verdict. The {bound.bounding_score} "
            f"reaches {format_measured(best.quoted)} on held-out jets, with an AUC of {best.auc}.",
        ),
        *state_pt_difference(bound),
    ]


def state_pt_difference(bound: "LowerBound", decorrelated: str | None = None) -> Statements:
    by_pt, version = bound.pt_alone, ", without decorrelation" * bool(decorrelated)
    if by_pt.auc.value - 0.5 <= _PT_PULL * by_pt.auc.error:
        return []
    return [
        (
            f"The classes differ in pT, which alone gives an {by_pt.point} of {by_pt.quoted} on real jets{version}.",
            f"That is the pT of the kept constituents together, and its AUC is {by_pt.auc}. Every number includes it.",
        )
    ]
