"""Figure 7: inflation against the number of training jets."""

from collections.abc import Sequence
from dataclasses import dataclass

from jetsurf.evaluation.curves import CurveSummary
from jetsurf.evaluation.results import Finding
from jetsurf.studies.definition import Conclusion
from jetsurf.studies.surf import models


@dataclass(frozen=True)
class SizedTarget:
    jets: int
    model: str
    optimal: CurveSummary


@dataclass(frozen=True)
class TargetSizes(Finding):
    truth: CurveSummary
    targets: Sequence[SizedTarget]


def declare(study: models.Surf) -> Conclusion:
    truth, targets = models.reference(study).optimum, []
    for share in sorted(set(study.settings.shares)):
        target = models.target_at(study, share)
        targets.append((round(share * study.settings.train_jets), target.name, target.optimum))
    return lambda: TargetSizes(
        study.summary(truth), [SizedTarget(jets, name, study.summary(own, truth)) for jets, name, own in targets]
    )
