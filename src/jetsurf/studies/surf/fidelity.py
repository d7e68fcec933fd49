"""Table 2: two-sample tests between the reference and the target, by a tagger and by the likelihood ratio."""

import math
from typing import Any

import numpy as np
from scipy.special import logsumexp

from jetsurf.base.seeds import derive_seed
from jetsurf.models.tokens.gpt import Gpt
from jetsurf.models.tokens.voxels import Voxels
from jetsurf.pipeline.selection import Sample
from jetsurf.stats.roc import roc
from jetsurf.studies.summaries import auc
from jetsurf.studies.surf.cast import ROWS, Cast


def _log_prob_of_smearing(voxels: Voxels, sample: Sample) -> np.ndarray:
    return np.concatenate([voxels.log_density(jets) for jets in sample.jets])


def _log_probs(cast: Cast, name: str, sample: Sample, jet_class: str) -> dict[str, np.ndarray]:
    """Of some jets under each of the three densities."""
    stages, reference, target = cast.stages, cast.reference.model, cast.target.model
    found = {
        "source": stages.log_prob(f"Score {name} with the reference", reference, sample, jet_class),
        "target": stages.log_prob(f"Score {name} with the target", target, sample, jet_class),
    }
    if isinstance(target, Gpt):
        # The smeared reference has the density P(tokens) q(jet | tokens), and P(tokens) is the mean of p / q over
        # smearings. Few of them make a noisy ratio, which is a score like any other: a lower bound on the optimum.
        terms = []
        for k in range(1, cast.settings.smearings + 1):
            again = sample.smeared(target.voxels, derive_seed(stages.seed, "again", k))
            log_prob = stages.log_prob(f"Score smearing {k} of {name}", reference, again, jet_class)
            terms.append(log_prob - _log_prob_of_smearing(target.voxels, again))
        of_tokens = logsumexp(terms, axis=0) - math.log(len(terms))
        found["smeared"] = of_tokens + _log_prob_of_smearing(target.voxels, sample)
    return found


def run(cast: Cast) -> dict[str, Any]:
    stages, count = cast.stages, cast.settings.fidelity_jets
    table: dict[str, dict[str, dict[str, Any]]] = {
        row: {role: {"tagger": auc(curve)} for role, curve in cells.items()}
        for row, cells in cast.table("reference", cast.reference.jets, cast.target).items()
    }
    sides = {
        "source": stages.sample("Sample the reference for the optimal tests", cast.reference.model, count, "source"),
        "target": stages.sample("Sample the target for the optimal tests", cast.target.model, count, "target"),
    }
    if isinstance(cast.target.model, Gpt):
        others = stages.sample("Sample the reference for smearing", cast.reference.model, count, "smeared")
        sides["smeared"] = others.smeared(cast.target.model.voxels, stages.seed)
    for role, jet_class in stages.roles.items():
        under = {
            side: _log_probs(cast, f"{side} {role} jets", sample.only(jet_class), jet_class)
            for side, sample in sides.items()
        }
        for row, cells in table.items():
            first, second = ROWS[row]
            curve = roc(*(under[side][first] - under[side][second] for side in (first, second)))
            cells[role] |= {"optimal": auc(curve), "optimal_is_lower_bound": "smeared" in ROWS[row]}
    return {"fidelity": table}
