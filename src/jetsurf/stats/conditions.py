"""Holding a measured number against the range that it must lie in.

A condition passes when the number's interval lies inside the range, fails when it lies outside, and is otherwise
inconclusive. So fewer jets never make a check easier to pass.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

from jetsurf.stats.estimate import BOUND_LEVEL, Estimate, format_estimate, sigmas

Outcome = Literal["passed", "failed", "inconclusive"]
Range = tuple[float, float]

CONFIDENT = sigmas(2 * BOUND_LEVEL - 1)  # each end of an interval holds at 95%


@dataclass(frozen=True)
class Requirement:
    """What a number must satisfy.

    `exact` is a part of `allowed` that theory leaves no room around, such as a slope of 1. No finite sample shows
    that a number lies in it, but `failing_sigmas` errors away from it, the number has failed.
    """

    allowed: Range
    exact: Range | None = None
    failing_sigmas: float | None = CONFIDENT  # None for what too few jets leave open, and cannot refute
    logarithmic: bool = False  # a ratio, whose error is a factor

    def outcome(self, found: Estimate | None) -> Outcome:
        if found is None:
            return "inconclusive"
        if self.failing_sigmas:
            low, high = found.interval(self.failing_sigmas, logarithmic=self.logarithmic)
            least, most = self.exact or self.allowed
            if high < least or low > most:
                return "failed"
        low, high = found.interval(CONFIDENT, logarithmic=self.logarithmic)
        return "passed" if self.allowed[0] <= low and high <= self.allowed[1] else "inconclusive"

    def hold(self, quantity: str, found: Estimate | None) -> "Condition":
        outcome = self.outcome(found)
        return Condition(quantity, found, _in_words((outcome == "failed" and self.exact) or self.allowed), outcome)


def _in_words(allowed: Range) -> str:
    low, high = allowed
    if low == high:
        return f"{low:.3g}"
    if math.isinf(high):
        return f"at least {low:.3g}"
    return f"at most {high:.3g}" if math.isinf(low) else f"between {low:.3g} and {high:.3g}"


@dataclass(frozen=True)
class Condition:
    quantity: str
    found: Estimate | None  # None where the jets were too few to measure it
    needed: str
    outcome: Outcome

    def __str__(self) -> str:
        if self.found is None:
            return f"{self.quantity} could not be measured"
        link = "too uncertain to show that it is" if self.outcome == "inconclusive" else "and must be"
        return f"{self.quantity} is {format_estimate(self.found)}, {link} {self.needed}"


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    """Where nothing was checked, nothing has passed."""
    found = set(outcomes)
    return "failed" if "failed" in found else "passed" if found == {"passed"} else "inconclusive"


@dataclass(frozen=True)
class Check:
    outcome: Outcome
    conditions: tuple[Condition, ...]

    @classmethod
    def all_of(cls, conditions: Iterable[Condition]) -> Self:
        conditions = tuple(conditions)
        return cls(worst(condition.outcome for condition in conditions), conditions)

    @property
    def deciding(self) -> list[Condition]:
        return [condition for condition in self.conditions if condition.outcome == self.outcome]
