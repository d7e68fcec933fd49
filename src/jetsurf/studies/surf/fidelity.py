"""Table 2: two-sample tests between the reference and the target, by a tagger and by the likelihood ratio."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.special import logsumexp

from jetsurf.base.seeds import derive_seed
from jetsurf.evaluation.results import Finding
from jetsurf.evaluation.serialising import ALONE
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.selection import Sample
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.roc import Curve
from jetsurf.studies.definition import Conclusion
from jetsurf.studies.surf import models
from jetsurf.studies.surf.baseline import TaggerTest


@dataclass(frozen=True)
class BothTests(TaggerTest):
    optimal: Estimate
    optimal_is_lower_bound: bool


@dataclass(frozen=True)
class TargetFidelity(Finding):
    rows: Mapping[str, Mapping[str, BothTests]] = field(metadata=ALONE)  # by row and role


def _smeared(study: models.Surf, name: str, sample: Lazy[Sample], seed: int) -> Lazy[Sample]:
    target = models.target(study).model
    return Lazy(name, lambda: sample.value.smeared(models.voxels(target), seed), sample, target)


def _log_probs(study: models.Surf, sample: Lazy[Sample], jet_class: str) -> dict[str, Lazy[np.ndarray]]:
    """Of some jets under each of the three densities."""
    stages, reference, target = study.stages, models.reference(study).model, models.target(study).model
    found = {
        "source": stages.log_prob(reference, sample, jet_class),
        "target": stages.log_prob(target, sample, jet_class),
    }
    if not models.target_has_voxels(study):
        return found
    # The smeared reference has the density P(tokens) q(jet | tokens), and P(tokens) is the mean of p / q over
    # smearings. Few of them make a noisy ratio, which is a score like any other: a lower bound on the optimum.
    numbers = range(1, study.settings.smearings + 1)
    again = [
        _smeared(study, f"smearing {k} of {sample.name}", sample, derive_seed(stages.seed, "again", k)) for k in numbers
    ]
    log_p = [stages.log_prob(reference, each, jet_class) for each in again]

    def log_q(each: Lazy[Sample]) -> np.ndarray:
        return np.concatenate([models.voxels(target).log_density(jets) for jets in each.value.jets])

    def smeared() -> np.ndarray:
        terms = [p.value - log_q(each) for p, each in zip(log_p, again, strict=True)]
        return logsumexp(terms, axis=0) - math.log(len(terms)) + log_q(sample)

    return found | {"smeared": Lazy(sample.name, smeared, *log_p)}


def declare(study: models.Surf) -> Conclusion:
    stages, count, reference, target = (
        study.stages,
        study.settings.fidelity_jets,
        models.reference(study),
        models.target(study),
    )
    taggers = models.table(study, "reference", reference.jets, target)
    sides = {
        "source": stages.sample("reference jets for the optimal tests", reference.model, count, "source"),
        "target": stages.sample("target jets for the optimal tests", target.model, count, "target"),
    }
    if models.target_has_voxels(study):
        others = stages.sample("reference jets for smearing", reference.model, count, "smeared")
        sides["smeared"] = _smeared(study, "smeared jets", others, stages.seed)

    def of_role(side: str, role: str) -> dict[str, Lazy[np.ndarray]]:
        jet_class = stages.roles[role]
        return _log_probs(study, sides[side].map(lambda jets: jets.only(jet_class), f"{side} {role} jets"), jet_class)

    under = {(side, role): of_role(side, role) for role in stages.roles for side in sides}

    def cell(row: str, role: str) -> BothTests:
        first, second = models.ROWS[row]
        own, other = (under[side, role][first].value - under[side, role][second].value for side in (first, second))
        tagger = taggers[row][role].value.auc_estimate()
        return BothTests(tagger, Curve((own, other)).auc_estimate(), "smeared" in (first, second))

    return lambda: TargetFidelity({row: {role: cell(row, role) for role in stages.roles} for row in taggers})
