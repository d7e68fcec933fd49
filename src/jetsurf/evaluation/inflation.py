"""SURF's measurement: a target's own optimum against the known truth of the jets that it learned from."""

from dataclasses import dataclass

from jetsurf.evaluation.serialising import WorkingPoint
from jetsurf.evaluation.verdict import check_held_out
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.roc import Curve


@dataclass(frozen=True)
class Inflation:
    inflation: Estimate | None  # the target's own rejection over the truth
    target_share: Estimate | None  # that of its ratio on the reference's jets, over the truth
    over_held_out: Estimate | None  # the first over the second, as one who had no truth would measure it
    inflation_ruled_out: bool  # by that, a twofold one


def measure_inflation(own: Curve, on_reference: Curve, truth: Curve, point: WorkingPoint) -> Inflation:
    held_out = check_held_out(own, on_reference.counted(), point)
    return Inflation(
        own.ratio(truth, point.efficiency, paired=False),
        on_reference.ratio(truth, point.efficiency, paired=True),
        held_out.conditions[0].found,
        held_out.outcome == "passed",
    )
