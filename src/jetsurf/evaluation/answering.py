"""The bound and the estimate together, as an interval with a verdict at each efficiency."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from jetsurf.evaluation import verdict
from jetsurf.evaluation.cross_fitting import OWN_MEAN, CrossFit
from jetsurf.evaluation.curves import EFFICIENCIES
from jetsurf.evaluation.extrapolation import Extrapolation
from jetsurf.evaluation.limit import Interval, LimitBand, Standing
from jetsurf.evaluation.serialising import WorkingPoint
from jetsurf.stats.conditions import Check
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.roc import Rejection

_DRAWN_JETS = 10  # the band is drawn where so many background jets pass


@dataclass(frozen=True)
class Answer:
    scores: CrossFit
    estimate: Extrapolation | None
    common_checks: Mapping[str, Check]  # those that do not depend on the efficiency

    def _measured(self, efficiency: float) -> dict[str, Rejection]:
        return {name: curve.rejection(efficiency) for name, curve in self.scores.measured.items()}

    def _ends(self, efficiency: float) -> tuple[float, float | None, float | None]:
        """The optimum is no worse than any score, so the estimate is raised to the highest that was measured."""
        lower = self.scores.bound(efficiency)[1]
        if self.estimate is None:
            return lower, None, None
        highest = max(self._measured(efficiency).values(), key=lambda rejection: rejection.value)
        value = max(self.estimate.value(efficiency), highest.value)
        return lower, value, max(self.estimate.upper(efficiency), value if highest.bound else highest.high)

    def checks(self, efficiency: float) -> dict[str, Check]:
        point, measured = WorkingPoint(efficiency), self._measured(efficiency)
        passing = Estimate.linear(measured[OWN_MEAN].jets, 0)
        enough = verdict.ENOUGH_JETS.hold(f"the number of background jets that pass the cut of {point}", passing)
        checks = {**self.common_checks, "passing_jets": Check.all_of([enough])}
        if self.estimate:
            checks |= self._checks_of_estimate(self.estimate, point, measured)
        return checks

    @staticmethod
    def _checks_of_estimate(
        estimate: Extrapolation, point: WorkingPoint, measured: Mapping[str, Rejection]
    ) -> dict[str, Check]:
        efficiency = point.efficiency
        by_method = estimate.by_method(efficiency)
        checks = {
            "reach": verdict.check_reach(estimate.reach(efficiency), point),
            "methods": verdict.check_agreement(
                f"the highest method's {point} over the lowest's", [*by_method.values()]
            ),
            "above_bound": verdict.check_not_beaten(estimate.upper(efficiency), measured, point),
        }
        if len(by_seed := estimate.by_seed(efficiency)) > 1:
            checks["seeds"] = verdict.check_agreement(f"the highest training seed's {point} over the lowest's", by_seed)
        return checks

    def interval(self, efficiency: float) -> Interval:
        trust = verdict.judge(self.checks(efficiency))
        return Interval(*self._ends(efficiency), trust.verdict, trust.reasons, verdict.remedies(trust))

    def _rests_on_few_jets(self, efficiency: float) -> bool:
        """The study's own score does, or one that the estimate is raised to."""
        few = {name: x for name, x in self._measured(efficiency).items() if x.jets < _DRAWN_JETS}
        estimate = self.estimate.value(efficiency) if self.estimate and few else math.inf
        return OWN_MEAN in few or any(x.value > estimate for x in few.values())

    def band(self) -> LimitBand:
        efficiencies = EFFICIENCIES.tolist()
        last_undrawn = next(filter(self._rests_on_few_jets, reversed(efficiencies)), 0)
        rows = [self._ends(efficiency) if efficiency > last_undrawn else (None,) * 3 for efficiency in efficiencies]
        return LimitBand(EFFICIENCIES, *np.array(rows, dtype=float).T)


def standing(tagger: Rejection, limit: Interval, joins_bound: bool) -> Standing:
    def share(end: float | None) -> float | None:
        return end and tagger.value / end

    most = min(tagger.value / limit.lower, 1 if joins_bound else math.inf)
    high = None if tagger.bound else tagger.high
    return Standing(tagger.value, tagger.low, high, share(limit.value), share(limit.upper), most)
