"""The limit study again, with other sets of features."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from jetsurf.base.errors import JetsurfError
from jetsurf.evaluation import verdict
from jetsurf.evaluation.answering import Answer
from jetsurf.evaluation.cross_fitting import OWN_MEAN, CrossFit
from jetsurf.evaluation.serialising import WorkingPoint
from jetsurf.jets.features import FEATURE_SETS
from jetsurf.stats.conditions import Check
from jetsurf.studies.definition import shared, shared_by_pairs
from jetsurf.studies.limit.models import Limit

OWN_SET = "own"  # the name of features that are no standard set


@dataclass(frozen=True)
class AnswerAboveFewer(Answer):
    """More features never lower the limit, so a score with fewer can contradict the estimate too."""

    fewer: Mapping[str, CrossFit]  # by the name of the set

    def checks(self, efficiency: float) -> dict[str, Check]:
        checks = super().checks(efficiency)
        if self.fewer and (upper := self._ends(efficiency)[2]):
            curves = {f"with the features {name}": fit.candidates[OWN_MEAN] for name, fit in self.fewer.items()}
            measured = {name: curve.rejection(efficiency) for name, curve in curves.items()}
            checks["fewer_features"] = verdict.check_not_beaten(upper, measured, WorkingPoint(efficiency))
        return checks


def _sets(study: Limit) -> dict[str, tuple[str, ...]]:
    """The standard ones that the files have, and the study's own if that is another."""
    available, own = study.other_features.available if study.other_features else (), study.settings.feature_columns
    sets = {name: columns for name, columns in FEATURE_SETS.items() if set(columns) <= set(available)}
    sets |= {} if own in sets.values() else {OWN_SET: own}
    if len(sets) < 2:
        raise JetsurfError("the scan features needs charges and particle types in all files, and some have none")
    return sets


@shared_by_pairs
def _with_features(study: Limit, name: str, columns: tuple[str, ...]) -> Limit:
    if columns == study.settings.feature_columns:
        return study
    assert study.other_features
    settings = study.settings.with_features(columns)
    return replace(study, settings=settings, real=study.other_features.with_features(columns), suffix=f", {name}")


@shared
def studies_by_set(study: Limit) -> dict[str, Limit]:
    """For the same pair, without the user's taggers."""
    return {
        name: _with_features(study, name, columns).of_pair(study.stages.pair, {}, study.checked)
        for name, columns in _sets(study).items()
    }
