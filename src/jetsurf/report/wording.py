"""Sentences that several reports share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from jetsurf.evaluation.serialising import WorkingPoint
from jetsurf.evaluation.verdict import StoredVerdict, Trust, Verdict, Windows

if TYPE_CHECKING:  # `jetsurf roc` must not wait for torch
    from jetsurf.evaluation.lower_bound import LowerBound

Statements = list[tuple[str, str]]  # a claim, and what goes with it

_WINDOWS = {"jet_pt": "jet pT", "jet_mass": "jet mass"}
_PT_PULL = 3


def describe_windows(windows: Windows) -> str:
    return "".join(
        f"; {_WINDOWS[name]} from {low or 0:g}" + (" GeV on" if high is None else f" to {high:g} GeV")
        for name, (low, high) in windows.items()
    )


def describe_jets(signal: str, background: str, cap: int | None, windows: Windows) -> str:
    constituents = f"{f'the {cap} leading' if cap else 'all'} constituents"
    return f"Jets: {signal} against {background}, by pT, Δη and Δφ of {constituents}{describe_windows(windows)}."


def describe_verdict(verdict: Verdict) -> str:
    return f"Verdict on the generated jets' optimum as the limit for real jets: {verdict}."


def _as_sentence(reasons: Sequence[str]) -> str:
    text = "; ".join(reasons)
    return f"{text[0].upper()}{text[1:]}."


def state_verdict(trust: Trust | StoredVerdict | None, subject: str) -> Statements:
    if trust is None:
        return []
    support = "support" if trust.verdict == "supported" else "do not support"
    claim = f"Verdict: {trust.verdict}. The checks {support} quoting {subject} as the limit for real jets."
    if trust.verdict == "supported":
        return [(claim, "Every check passed. It is still no upper bound: a density can miss what no classifier sees.")]
    return [(claim, _as_sentence(trust.reasons))]


def state_lower_bound(bound: "LowerBound", point: WorkingPoint) -> Statements:
    best, by_pt = bound.best, bound.pt_alone
    statements = [
        (
            f"On real jets, the best possible {point} is at least {best.quoted.lower_limit:,.1f}.",
            f"That is a lower bound at 95% confidence, which holds whatever the verdict. The {bound.bounding_score} "
            f"reaches {best.quoted} on held-out jets, with an AUC of {best.auc}.",
        )
    ]
    if by_pt.auc.value - 0.5 > _PT_PULL * by_pt.auc.error:
        claim = f"The classes differ in pT, which alone gives an {point} of {by_pt.quoted} on real jets."
        detail = (
            f"That is the pT of the kept constituents together, and its AUC is {by_pt.auc}. Every number includes it."
        )
        statements.append((claim, detail))
    return statements
