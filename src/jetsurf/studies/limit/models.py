"""The models and jets that the parts of the limit study share. Folds are numbered from 1."""

from collections.abc import Mapping

from jetsurf.base import maxima
from jetsurf.evaluation.many_classes import SurrogateOfClasses
from jetsurf.evaluation.surrogate import Surrogate
from jetsurf.models.density import Density
from jetsurf.models.scorer import Scorer
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.refining import NORMALISING_DRAWS, declare_refined
from jetsurf.pipeline.selection import Sample
from jetsurf.pipeline.splits import Split, cut_into_folds
from jetsurf.stats.roc import Curve
from jetsurf.studies.definition import Context, shared, shared_by_pairs
from jetsurf.studies.limit.settings import TAGGERS, LimitSettings

Limit = Context[LimitSettings]


def numbered(name: str, number: int) -> tuple[str, list[str]]:
    """The name of one of several training seeds, and its seed tags."""
    return (name, []) if number == 1 else (f"{name} {number}", [f"seed {number}"])


@shared_by_pairs
def folds(study: Limit) -> Mapping[int, Split]:
    settings, sample = study.settings, study.real.at(study.settings.cap)
    sizes = settings.fold_count, settings.held_out_share, settings.data_test_jets
    found = cut_into_folds(study.stages, sample, *sizes, study.suffix)
    counts, held_out = class_training_jets(study).values(), 1 / (1 / settings.held_out_share - 1)
    for fold in found:
        fold.train.sized(sum(counts))
        fold.test.sized(sum(min(count * held_out, settings.data_test_jets) for count in counts))
    return dict(enumerate(found, 1))


def class_training_jets(study: Limit) -> dict[str, int]:
    """About as many as a fold trains on."""
    counts = study.real.census(study.settings.cap).counts
    return {name: max(int(counts[name] * (1 - study.settings.held_out_share)), 2) for name in study.classes}


def training_jets(study: Limit) -> int:
    """Those of the smaller class. With two classes, the surrogates' samples have as many of each."""
    return min(class_training_jets(study).values())


@shared_by_pairs
def taggers(study: Limit, fold: int, share: float = 1) -> Mapping[str, Lazy[Scorer]]:
    """One of each kind. With a `share` of the jets, they train for as many epochs."""
    found: dict[str, Lazy[Scorer]] = {}
    jets = folds(study)[fold].train.map(lambda sample: sample.share(share))
    jets.sized(share * sum(class_training_jets(study).values()))
    for role, kind in TAGGERS.items():
        name, seed_tags = numbered(kind if share == 1 else f"{kind} on {share:.0%} of the jets", fold)
        found[kind] = study.tagger(name, role, jets, role, *seed_tags, share=share)
    return found


def _with_samples(study: Limit, model: Lazy[Density], most_training_jets: int = maxima.JETS) -> Surrogate:
    counts = {name: min(count, most_training_jets) for name, count in class_training_jets(study).items()}
    usual = study.stages, model, min(counts.values()), study.settings.test_jets, study.checked
    return SurrogateOfClasses(*usual, class_train_jets=counts) if study.pairs else Surrogate(*usual)


@shared_by_pairs
def surrogate(study: Limit, fold: int) -> Surrogate:
    (name, seed_tags), recipe = numbered("surrogate", fold), study.settings.recipe("surrogate")
    model = study.stages.train(name + study.suffix, recipe, folds(study)[fold].train, Density, *seed_tags)
    return _with_samples(study, model)


@shared_by_pairs
def refined(study: Limit, fold: int) -> Surrogate:
    """Its training jets are for the two-sample tests."""
    settings, base, real = study.settings, surrogate(study, fold), folds(study)[fold].train
    draws, recipe = max(settings.test_jets, min(NORMALISING_DRAWS, 4 * settings.test_jets)), settings.recipe("refiner")
    model = declare_refined(study.stages, base.model, real, base.train, recipe, draws)
    return _with_samples(study, model, settings.classifier_jets)


def refined_pair(study: Limit, fold: int) -> Surrogate:
    """The same, for the ratio of the study's pair."""
    found = refined(study, fold)
    return found.of_pair(study.stages, study.checked) if isinstance(found, SurrogateOfClasses) else found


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
