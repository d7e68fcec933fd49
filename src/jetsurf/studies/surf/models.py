"""The models and jets that the parts of the SURF study share."""

from jetsurf.evaluation.lower_bound import REAL
from jetsurf.evaluation.surrogate import Surrogate
from jetsurf.models.density import Density
from jetsurf.models.tokens.gpt import Gpt
from jetsurf.models.tokens.voxels import Voxels
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.splits import Split
from jetsurf.stats.roc import Curve
from jetsurf.studies.definition import Context, real_jets, shared, two_sample_tests
from jetsurf.studies.surf.settings import SurfSettings

Surf = Context[SurfSettings]

# The rows of SURF's two tables. Those with smeared jets need a model of tokens.
ROWS = {"target": ("source", "target"), "smeared_target": ("smeared", "target"), "smeared": ("source", "smeared")}


def on_real_jets(study: Surf, name: str, role: str) -> Surrogate:
    sizes = study.settings.train_jets, study.settings.reference_test_jets
    return study.surrogate(name, study.settings.recipe(role), real_jets(study).train, sizes)


@shared
def reference(study: Surf) -> Surrogate:
    return on_real_jets(study, "reference", "reference")


@shared
def target_at(study: Surf, share: float) -> Surrogate:
    """Trained on a share of the reference's jets, for as many epochs as on all."""
    settings, jets = study.settings, reference(study).train.map(lambda jets: jets.share(share))
    name, recipe, test_jets = "target", settings.recipe("target"), settings.target_test_jets
    if share < 1:
        name, recipe, test_jets = f"target at share {share:g}", recipe.for_share(share), settings.share_test_jets
    return study.target(name, recipe, "reference", jets, (settings.train_jets, test_jets))


def target(study: Surf) -> Surrogate:
    return target_at(study, 1)


def target_has_voxels(study: Surf) -> bool:
    return issubclass(study.settings.recipe("target").kind, Gpt)


def voxels(model: Lazy[Density]) -> Voxels:
    assert isinstance(model.value, Gpt)
    return model.value.voxels


def smeared(study: Surf, jets: Split, like: Surrogate) -> Split:
    return jets.map(lambda sample: sample.smeared(voxels(like.model), study.settings.seed), "smeared", like.model)


def tagger_curve(study: Surf, name: str, jets: Split) -> Lazy[Curve]:
    """Of a baseline tagger, trained and tested on jets that have no exact ratio."""
    tagger = study.tagger(f"tagger of {name}", "baseline_tagger", jets.train)
    return study.stages.score(tagger, jets.test).map(lambda scored: Curve(scored.scores.scores), name)


@shared
def real_tagger_curve(study: Surf) -> Lazy[Curve]:
    return tagger_curve(study, REAL, real_jets(study))


def table(study: Surf, name: str, source: Split, learner: Surrogate) -> dict[str, dict[str, Lazy[Curve]]]:
    """The tests between a density, the jets that it learned from, and those jets smeared over its voxels."""
    sides, names = {"source": source, "target": learner.jets}, {"source": name, "target": learner.name}
    if target_has_voxels(study):
        sides["smeared"], names["smeared"] = smeared(study, source, learner), f"smeared {name}"
    return {
        row: two_sample_tests(study).by_role(
            f"{names[first]} against {names[second]} jets", sides[first], sides[second]
        )
        for row, (first, second) in ROWS.items()
        if {first, second} <= set(sides)
    }
