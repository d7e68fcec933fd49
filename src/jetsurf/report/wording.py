"""The form of an answer, and sentences that several reports share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from jetsurf.evaluation.serialising import WorkingPoint
from jetsurf.evaluation.verdict import StoredVerdict, Trust, Verdict, Windows
from jetsurf.report.names import Names
from jetsurf.stats.estimate import Estimate, format_bound

if TYPE_CHECKING:  # `jetsurf roc` must not wait for torch
    from jetsurf.evaluation.lower_bound import LowerBound
    from jetsurf.evaluation.results import Results

Statements = list[tuple[str, str]]  # a claim, and what goes with it

_WINDOWS = {"jet_pt": "jet pT", "jet_mass": "jet mass"}
_PT_PULL = 3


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
class Answer:
    """What a page and a terminal lead with, in this order. So no estimate stands above its verdict."""

    terms: str  # what the rest needs to be understood
    ruling: Ruling | None
    statements: Statements  # the first one is the answer
    cautions: Sequence[str] = ()  # about the first one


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
    return dict(zip(results.scope.roles, shown_pair(results), strict=True))


def define_point(point: WorkingPoint) -> str:
    return f"{point} is the background rejection at {percent(point.efficiency)} signal efficiency."


def describe_windows(windows: Windows) -> str:
    return "".join(
        f"; {_WINDOWS[name]} from {low or 0:g}" + (" GeV on" if high is None else f" to {high:g} GeV")
        for name, (low, high) in windows.items()
    )


def describe_jets(pair: Sequence[str], cap: int | None, windows: Windows, features: Sequence[str]) -> str:
    constituents = f"{f'the {cap} leading' if cap else 'all'} constituents"
    return f"Jets: {pair[0]} against {pair[1]}, by {listed(features)} of {constituents}{describe_windows(windows)}"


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


def state_pt_difference(bound: "LowerBound") -> Statements:
    by_pt = bound.pt_alone
    if by_pt.auc.value - 0.5 <= _PT_PULL * by_pt.auc.error:
        return []
    return [
        (
            f"The classes differ in pT, which alone gives an {by_pt.point} of {by_pt.quoted} on real jets.",
            f"That is the pT of the kept constituents together, and its AUC is {by_pt.auc}. Every number includes it.",
        )
    ]
