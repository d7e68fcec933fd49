"""Figure 5: whether smearing jets over voxels makes the classes easier to tell apart."""

from typing import Any

from jetsurf.models.tokens.gpt import Gpt
from jetsurf.stats.roc import roc
from jetsurf.studies.summaries import summarise_curve
from jetsurf.studies.surf.cast import Cast


def run(cast: Cast) -> dict[str, Any]:
    reference, target = cast.reference, cast.target.model
    assert isinstance(target, Gpt)
    smeared = reference.test.smeared(target.voxels, cast.settings.seed)
    scores = cast.stages.score("Score smeared reference jets with the reference", reference.model, smeared).scores
    # The ratio of a smeared jet is not exact. But smearing is blind to the class, so that of its parent weights it.
    on_smeared = roc(*scores.scores, log_ratio=reference.truth.scores)
    on_data = cast.tagger_curve("data", cast.data)
    on_smeared_data = cast.tagger_curve("smeared data", cast.smear(cast.data, cast.target))
    return {
        "smearing": {
            "reference": summarise_curve(reference.optimum),
            "smeared_reference": summarise_curve(on_smeared, reference.optimum, paired=True),
            "data": summarise_curve(on_data),
            "smeared_data": summarise_curve(on_smeared_data, on_data, paired=True),
        }
    }
