"""SURF's guess that the GPT memorises: do its samples repeat its training jets more than other jets?

Without memory, a training jet and a held-out one are alike to the samples, so the two means must agree.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from jetsurf.evaluation.results import Finding
from jetsurf.evaluation.serialising import ALONE
from jetsurf.jets import concatenate
from jetsurf.pipeline.splits import trained_on
from jetsurf.pipeline.stages import Arrays
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.sequences import repeated_runs
from jetsurf.studies.definition import Conclusion
from jetsurf.studies.surf import models

LENGTHS = (2, 3, 4, 6, 10)


@dataclass(frozen=True)
class Repeats:
    """Per jet, the mean number of its runs of `length` tokens that the samples hold."""

    role: str
    length: int
    training: Estimate
    held_out: Estimate
    excess: Estimate


@dataclass(frozen=True)
class Memory(Finding):
    rows: Sequence[Repeats] = field(metadata=ALONE)


def declare(study: models.Surf) -> Conclusion:
    stages, reference, target = study.stages, models.reference(study), models.target(study)
    seen = trained_on(stages, stages.models[target.name], reference.train, study.settings.reference_test_jets)
    samples = seen, reference.test, target.train

    def count() -> Arrays:
        counts, tokens = {}, models.voxels(target.model).tokens
        for role, jet_class in stages.roles.items():
            *sides, generated = (sample.value.only(jet_class).jets for sample in samples)
            asked = tokens(concatenate([side.collect() for side in sides]))
            repeats = np.stack([repeated_runs(asked, map(tokens, generated), length) for length in LENGTHS])
            counts[f"{role}_training"], counts[f"{role}_held_out"] = np.split(repeats, [sides[0].census.jets], 1)
        return counts

    def key() -> object:
        return [target.model.value.fingerprint, *(sample.value.key for sample in samples), stages.pair, LENGTHS]

    title = "Look for training jets in the target's samples"
    counts = stages.compute("memory", target.name, title, key, count, target.model, *samples)

    def row(role: str, index: int) -> Repeats:
        training, other = (Estimate.of_mean(counts.value[f"{role}_{side}"][index]) for side in ("training", "held_out"))
        excess = Estimate.linear(training.value - other.value, math.hypot(training.error, other.error))
        return Repeats(role, LENGTHS[index], training, other, excess)

    return lambda: Memory([row(role, index) for role in stages.roles for index in range(len(LENGTHS))])
