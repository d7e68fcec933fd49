"""Whether the results support a surrogate's optimum as that of the real jets. No check needs their truth."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from jetsurf.evaluation.serialising import WorkingPoint
from jetsurf.stats.conditions import Check, Condition, Requirement, worst
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.roc import Curve, Rejection

Verdict = Literal["supported", "inconclusive", "contradicted"]
Windows = Mapping[str, tuple[float | None, float | None]]  # in jet pT and mass
# Each check that a verdict needs, and what may help if it does not pass.
_REMEDIES = {
    "ratio": "a density whose ln p fits its sampler",
    "passing_jets": "more jets",
    "reach": "more jets",
    "methods": "more jets",
    "seeds": "more training",
    "above_bound": "more training",
    "two_sample": "more training",
}
CHECKS = tuple(_REMEDIES)

AGREEMENT = 1.25  # rejections within this factor count as the same
NEAR_ONE = Requirement((1 / AGREEMENT, AGREEMENT), logarithmic=True)
NOT_TWOFOLD = Requirement((-math.inf, 2), logarithmic=True)
AGREE = Requirement((-math.inf, AGREEMENT**2), logarithmic=True)
ENOUGH_JETS = Requirement((30, math.inf), failing_sigmas=None)
ALIKE = Requirement((-math.inf, 0.55))
TOLD_APART = Requirement((ALIKE.allowed[1], math.inf), failing_sigmas=None)
# No score beats a true optimum at all. Three errors, since it is compared at many efficiencies.
NOT_BEATEN = Requirement((1 / AGREEMENT, math.inf), (1, math.inf), failing_sigmas=3, logarithmic=True)
_COMPARED_EFFICIENCIES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


def check_held_out(own: Curve, on_real: Curve, point: WorkingPoint) -> Check:
    """No score beats the true optimum, so this ratio is at least the inflation."""
    ratio = own.ratio(on_real, point.efficiency, paired=False)
    return Check.all_of([NOT_TWOFOLD.hold(f"the estimated {point} over that of the same ratio on real jets", ratio)])


def _misordered_pairs(own: Curve, on_real: Curve) -> Estimate | None:
    """1 - AUC on real jets over 1 - AUC of the optimum. Like a ratio of rejections, it is below 1 if a score wins."""
    real, optimal = on_real.auc_estimate(), own.auc_estimate()
    if max(real.value, optimal.value) == 1:
        return None
    log_error = math.hypot(*(auc.error / (1 - auc.value) for auc in (real, optimal)))
    # Where a few jets make up 1 - AUC, its error is no factor.
    return Estimate.logarithmic((1 - real.value) / (1 - optimal.value), log_error) if log_error < 1 else None


def check_above_bound(own: Curve, on_real: Mapping[str, Curve], point: WorkingPoint) -> Check:
    """The optimum against every score on real jets, along the whole curve and in the AUC.

    Below the working point too few real jets pass for the check to pass, but it can fail there.
    """
    along, overall = [], []
    for name, curve in on_real.items():
        for efficiency in sorted({*_COMPARED_EFFICIENCIES, point.efficiency}):
            quantity = f"the estimated {WorkingPoint(efficiency)} over that of the {name} on real jets"
            condition = NOT_BEATEN.hold(quantity, own.ratio(curve, efficiency, paired=False))
            if efficiency >= point.efficiency or condition.outcome == "failed":
                along.append(condition)
        overall.append(
            NOT_BEATEN.hold(f"1 − AUC of the {name} on real jets over the estimated", _misordered_pairs(own, curve))
        )
    return Check.all_of(_lowest(Check.all_of(conditions).deciding) for conditions in (along, overall))


def _lowest(conditions: Sequence[Condition]) -> Condition:
    return min(conditions, key=lambda condition: condition.found.high if condition.found else math.inf)


def check_reach(reach: Estimate, point: WorkingPoint) -> Check:
    return Check.all_of([NOT_TWOFOLD.hold(f"the estimated {point} over that of the study's best score", reach)])


def check_not_beaten(upper: float, measured: Mapping[str, Rejection], point: WorkingPoint) -> Check:
    """It passes while every score lies under the upper end, and fails once one is above it by three errors."""
    name, highest = max(measured.items(), key=lambda each: each[1].value)
    if highest.bound:
        ratio = Estimate.limit(upper / highest.value, "upper")
    else:
        ratio = Estimate.logarithmic(upper / highest.value, highest.log_error)
    return Check.all_of([NOT_BEATEN.hold(f"the estimated upper end over the highest measured {point} ({name})", ratio)])


def check_agreement(quantity: str, rejections: Sequence[Estimate]) -> Check:
    """The highest over the lowest."""
    lowest, *_, highest = sorted(rejections, key=lambda each: each.value)
    log_error = math.hypot(*(math.log(each.high / each.low) / 2 for each in (lowest, highest)))
    return Check.all_of([AGREE.hold(quantity, Estimate.logarithmic(highest.value / lowest.value, log_error))])


def check_two_sample(aucs: Mapping[str, Estimate]) -> Check:
    return Check.all_of(ALIKE.hold(f"the AUC of real against generated {name} jets", auc) for name, auc in aucs.items())


def with_control(two_sample: Check, control: Estimate) -> Check:
    """A classifier that has learned nothing has an AUC of 0.5 too. So it must find a difference that was planted."""
    quantity = "the two-sample classifier's AUC on a control of real against narrowed jets"
    return Check.all_of([*two_sample.conditions, TOLD_APART.hold(quantity, control)])


@dataclass(frozen=True)
class Trust:
    verdict: Verdict
    supported: bool
    reasons: Sequence[str]  # the measurements that keep the estimate from being supported
    checks: Mapping[str, bool | None]  # None where a check is inconclusive, or was not run
    evidence: Mapping[str, Check]


class StoredVerdict(BaseModel):
    """What goes with a surrogate's jets when they leave their study."""

    verdict: Verdict = "inconclusive"
    reasons: list[str] = ["no study has checked it against real jets"]
    windows: Windows = {}  # that the real jets were cut to


def judge(made: Mapping[str, Check]) -> Trust:
    """Supported if every check has run and passed, contradicted if any has failed, and otherwise inconclusive."""
    names = dict.fromkeys([*CHECKS, *made])
    evidence = {name: made[name] for name in names if name in made}
    outcomes = {name: made[name].outcome if name in made else "inconclusive" for name in names}
    outcome = worst(outcomes.values())
    deciding = [check for check in evidence.values() if check.outcome == outcome != "passed"]
    reasons = [str(condition) for check in deciding for condition in check.deciding]
    if outcome == "inconclusive" and not made.keys() >= set(CHECKS):
        reasons.append("not all checks were run")
    verdict: Verdict = "supported" if outcome == "passed" else "contradicted" if outcome == "failed" else "inconclusive"
    checks = {name: None if each == "inconclusive" else each == "passed" for name, each in outcomes.items()}
    return Trust(verdict, verdict == "supported", reasons, checks, evidence)


def remedies(trust: Trust) -> list[str]:
    """What would help with the checks that did not pass. More jets narrow every interval that was too wide."""

    def remedy(name: str) -> str:
        if name not in trust.evidence:
            return "running all parts, with two seeds or more"
        return _REMEDIES.get(name, "more training") if trust.checks[name] is False else "more jets"

    return list(dict.fromkeys(remedy(name) for name, passed in trust.checks.items() if not passed))
