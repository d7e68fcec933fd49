"""Figure 5: whether smearing jets over voxels makes the classes easier to tell apart."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from jetsurf.evaluation.curves import CurveSummary
from jetsurf.evaluation.results import Finding
from jetsurf.evaluation.serialising import ALONE
from jetsurf.pipeline.splits import Split
from jetsurf.studies.definition import Conclusion, real_jets
from jetsurf.studies.surf import models


@dataclass(frozen=True)
class Smearing(Finding):
    curves: Mapping[str, CurveSummary] = field(metadata=ALONE)


def declare(study: models.Surf) -> Conclusion:
    reference, target = models.reference(study), models.target(study)
    smeared = models.smeared(study, Split(reference.test, reference.test), target).test
    # The ratio of a smeared jet is not exact. But smearing is blind to the class, so that of its parent weights it.
    on_smeared = reference.weighted(study.stages.score(reference.model, smeared)).named(smeared.name)
    on_real = models.real_tagger_curve(study)
    on_smeared_real = models.tagger_curve(study, "smeared real jets", models.smeared(study, real_jets(study), target))
    optimum = reference.optimum
    return lambda: Smearing(
        {
            "reference": study.summary(optimum),
            "smeared_reference": study.summary(on_smeared, optimum, paired=True),
            "data": study.summary(on_real),
            "smeared_data": study.summary(on_smeared_real, on_real, paired=True),
        }
    )
