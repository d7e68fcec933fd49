"""SURF's guess that the GPT memorises: do its samples repeat its training jets more than other jets?

Without memory, a training jet and a held-out one are alike to the samples, so the two means must agree.
"""

from typing import Any

import numpy as np

from jetsurf.jets import concatenate
from jetsurf.models.tokens.gpt import Gpt
from jetsurf.pipeline.stages import Arrays
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.sequences import repeated_runs
from jetsurf.studies.summaries import mean
from jetsurf.studies.surf.cast import Cast

LENGTHS = (2, 3, 4, 6, 10)


def run(cast: Cast) -> dict[str, Any]:
    stages, model, generated = cast.stages, cast.target.model, cast.target.train
    assert isinstance(model, Gpt)
    seen = stages.trained_on("target", model, cast.reference.train, cast.settings.reference_test_jets)
    held_out = cast.reference.test

    def count() -> Arrays:
        counts = {}
        for role, jet_class in stages.roles.items():
            sides = [side.only(jet_class).jets.collect() for side in (seen, held_out)]
            tokens = model.voxels.tokens(concatenate(sides))
            repeats = [
                repeated_runs(tokens, map(model.voxels.tokens, generated.only(jet_class).jets), length)
                for length in LENGTHS
            ]
            counts[f"{role}_training"], counts[f"{role}_held_out"] = np.split(np.stack(repeats), [len(sides[0])], 1)
        return counts

    inputs = [model.fingerprint, seen.key, held_out.key, generated.key, stages.pair, LENGTHS]
    counts = stages.compute("Look for training jets in the target's samples", "memory", inputs, count)
    rows = []
    for role in stages.roles:
        for length, *sides in zip(LENGTHS, counts[f"{role}_training"], counts[f"{role}_held_out"], strict=True):
            training, other = map(mean, sides)
            excess = Estimate.linear(training["value"] - other["value"], np.hypot(training["error"], other["error"]))
            rows.append(
                {"role": role, "length": length, "training": training, "held_out": other, "excess": excess.to_json()}
            )
    return {"memory": rows}
