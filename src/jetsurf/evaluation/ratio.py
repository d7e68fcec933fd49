"""Whether a density's likelihood ratio may weight its own jets. Where that is not shown, their curves are counted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from jetsurf.base.cautions import warn
from jetsurf.evaluation.serialising import INLINE, NOT_STORED
from jetsurf.stats.calibration import check_calibration
from jetsurf.stats.checks import COUNTED_OVER_WEIGHTED, counted_over_weighted
from jetsurf.stats.conditions import Check, Outcome, worst
from jetsurf.stats.roc import Curve, Pair


@dataclass(frozen=True)
class RatioChecks:
    checks: Mapping[str, Check] = field(metadata=INLINE)
    outcome: Outcome = field(metadata=NOT_STORED)

    def curve(self, scores: Pair, log_ratio: Pair) -> Curve:
        return Curve(scores, log_ratio if self.outcome == "passed" else None)


def check_ratio(name: str, log_ratio: Pair, sampler: Outcome, of_sampler: Mapping[str, Check]) -> RatioChecks:
    """The ratio has passed if no check fails, and either its sampler or its calibration has passed."""
    agreement = counted_over_weighted(Curve(log_ratio, log_ratio))
    calibration = check_calibration(f"the {name}'s ratio", *log_ratio)
    counts = Check.all_of([COUNTED_OVER_WEIGHTED.hold(f"the {name}'s counted over its weighted rejection", agreement)])
    outcome: Outcome = "passed" if "passed" in (sampler, calibration.outcome) else "inconclusive"
    if "failed" in (sampler, calibration.outcome, counts.outcome):
        outcome = "failed"
    if outcome != "passed":
        fault = "does not fit its own jets" if outcome == "failed" else "could not be checked"
        warn(f"The likelihood ratio of the {name} {fault}. Its curves are counted, and it is not known to be optimal.")
    return RatioChecks({**of_sampler, "calibration": calibration, "agreement": counts}, outcome)


def check_all_ratios(ratios: Sequence[RatioChecks]) -> Check:
    """The verdict's check `ratio`: the worst of a study's densities, with the conditions that made it so."""
    outcome = worst(ratio.outcome for ratio in ratios)
    checks = (check for ratio in ratios if ratio.outcome == outcome for check in ratio.checks.values())
    return Check(outcome, tuple(each for check in checks if check.outcome == outcome for each in check.deciding))
