"""The models and jets that the parts of the limit study share."""

from jetsurf.evaluation.lower_bound import LowerBound, lower_bound
from jetsurf.evaluation.surrogate import Surrogate
from jetsurf.models.scorer import Scorer
from jetsurf.models.tagger import Tagger
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.selection import Sample
from jetsurf.stats.roc import Curve
from jetsurf.studies.definition import Context, real_jets, shared
from jetsurf.studies.limit.settings import LimitSettings

Limit = Context[LimitSettings]


def numbered(name: str, number: int) -> tuple[str, list[str]]:
    """The name of one of several training seeds, and its seed tags."""
    return (name, []) if number == 1 else (f"{name} {number}", [f"seed {number}"])


@shared
def training_jets(study: Limit) -> int:
    """Of the smaller class of real jets. The surrogate's samples have as many of each."""
    jets = real_jets(study).train.value.jets
    return min(study.stages.processes.on_rank_zero(lambda: jets.census.counts).values())


@shared
def seeded_surrogate(study: Limit, number: int) -> Surrogate:
    (name, seed_tags), sizes = numbered("surrogate", number), (training_jets(study), study.settings.test_jets)
    return study.surrogate(name, study.settings.recipe("surrogate"), real_jets(study).train, sizes, *seed_tags)


def surrogate(study: Limit) -> Surrogate:
    return seeded_surrogate(study, 1)


@shared
def tagger(study: Limit) -> Lazy[Tagger]:
    return study.tagger("tagger", "tagger", real_jets(study).train)


@shared
def bound(study: Limit) -> Lazy[LowerBound]:
    scorers: dict[str, Lazy[Scorer]] = {"tagger": tagger(study), "surrogate": surrogate(study).model}
    return lower_bound(study.stages, scorers, real_jets(study), study.point, blend=True)


@shared
def surrogate_jets(study: Limit, count: int) -> Lazy[Sample]:
    """For training, about `count` of each class."""
    if count <= training_jets(study):
        return surrogate(study).train.map(lambda jets: jets.share(count / training_jets(study)))
    return study.stages.sample(f"{count:,} surrogate jets a class", surrogate(study).model, count, "train")


@shared
def surrogate_tagger(study: Limit, count: int) -> Lazy[Curve]:
    """On surrogate jets, of a tagger that trained on `count` of each class."""
    name = "tagger of " + f"{count:,} " * (count != training_jets(study)) + "surrogate jets"
    return surrogate(study).curve(study.tagger(name, "tagger", surrogate_jets(study, count)))
