"""The models and jets that the parts of the limit study share. Folds are numbered from 1."""

from collections.abc import Mapping

from jetsurf.base.errors import JetsurfError
from jetsurf.evaluation.surrogate import Surrogate
from jetsurf.models.scorer import Scorer
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.refining import NORMALISING_DRAWS, declare_refined
from jetsurf.pipeline.selection import Sample
from jetsurf.pipeline.splits import Split, cut_into_folds
from jetsurf.stats.roc import Curve
from jetsurf.studies.definition import Context, shared
from jetsurf.studies.limit.settings import TAGGERS, LimitSettings

Limit = Context[LimitSettings]


def numbered(name: str, number: int) -> tuple[str, list[str]]:
    """The name of one of several training seeds, and its seed tags."""
    return (name, []) if number == 1 else (f"{name} {number}", [f"seed {number}"])


@shared
def folds(study: Limit) -> Mapping[int, Split]:
    settings, sample = study.settings, study.real.at(study.settings.cap)
    if study.taggers and "limit" not in settings.chosen_parts:
        raise JetsurfError("your taggers are held against the limit, so `parts` needs bound or optimum")
    sizes = settings.fold_count, settings.held_out_share, settings.data_test_jets
    found = cut_into_folds(study.stages, sample, *sizes, study.suffix)
    for fold in found:
        fold.train.sized(2 * training_jets(study))
        fold.test.sized(2 * min(training_jets(study) / (1 / settings.held_out_share - 1), settings.data_test_jets))
    return dict(enumerate(found, 1))


@shared
def training_jets(study: Limit) -> int:
    """About as many as a fold trains on, of the smaller class. The surrogates' samples have as many of each."""
    counts = study.real.census(study.settings.cap).counts
    return max(int(min(counts[name] for name in study.stages.pair) * (1 - study.settings.held_out_share)), 2)


@shared
def taggers(study: Limit, fold: int, share: float = 1) -> Mapping[str, Lazy[Scorer]]:
    """One of each kind. With a `share` of the jets, they train for as many epochs."""
    found: dict[str, Lazy[Scorer]] = {}
    jets = folds(study)[fold].train.map(lambda sample: sample.share(share)).sized(2 * share * training_jets(study))
    for role, kind in TAGGERS.items():
        name, seed_tags = numbered(kind if share == 1 else f"{kind} on {share:.0%} of the jets", fold)
        found[kind] = study.tagger(name, role, jets, role, *seed_tags, share=share)
    return found


@shared
def surrogate(study: Limit, fold: int) -> Surrogate:
    (name, seed_tags), sizes = numbered("surrogate", fold), (training_jets(study), study.settings.test_jets)
    return study.surrogate(name, study.settings.recipe("surrogate"), folds(study)[fold].train, sizes, *seed_tags)


@shared
def refined(study: Limit, fold: int) -> Surrogate:
    """Its training jets are for the two-sample tests."""
    settings, base, real = study.settings, surrogate(study, fold), folds(study)[fold].train
    draws, recipe = max(settings.test_jets, min(NORMALISING_DRAWS, 4 * settings.test_jets)), settings.recipe("refiner")
    model = declare_refined(study.stages, base.model, real, base.train, recipe, draws)
    sizes = min(settings.classifier_jets, training_jets(study)), settings.test_jets
    return Surrogate(study.stages, model, *sizes, study.checked)


@shared
def surrogate_jets(study: Limit, count: int) -> Lazy[Sample]:
    """For training, about `count` of each class, from the first surrogate before it is refined."""
    first = surrogate(study, 1)
    if count <= training_jets(study):
        return first.train.map(lambda jets: jets.share(count / training_jets(study)))
    return study.stages.sample(f"{count:,} surrogate jets a class", first.model, count, "train")


@shared
def surrogate_tagger(study: Limit, count: int) -> Lazy[Curve]:
    """On those jets, of a tagger that trained on `count` of each class."""
    name = "tagger of " + f"{count:,} " * (count != training_jets(study)) + "surrogate jets"
    return surrogate(study, 1).curve(study.tagger(name, "tagger", surrogate_jets(study, count)))
