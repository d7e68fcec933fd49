"""The models and jets that the parts of the SURF study share. Each is made when a part first needs it."""

from dataclasses import dataclass
from functools import cached_property

from jetsurf.models.tokens.gpt import Gpt
from jetsurf.pipeline.selection import Sample, Split
from jetsurf.pipeline.stages import Stages
from jetsurf.stats.roc import Curve, roc
from jetsurf.studies.surf.settings import SurfSettings
from jetsurf.studies.surrogate import Surrogate
from jetsurf.studies.two_sample import classifier_test, of_class

# The rows of SURF's two tables. Those with smeared jets need a model of tokens.
ROWS = {"target": ("source", "target"), "smeared_target": ("smeared", "target"), "smeared": ("source", "smeared")}


@dataclass(frozen=True)
class Cast:
    stages: Stages
    settings: SurfSettings
    data: Split
    validation: Sample

    @cached_property
    def reference(self) -> Surrogate:
        model = self.stages.train("reference", self.settings.recipe("reference"), self.data.train)
        return Surrogate(self.stages, "reference", model, self.settings.train_jets, self.settings.reference_test_jets)

    @cached_property
    def target(self) -> Surrogate:
        recipe, test_jets = self.settings.recipe("target"), self.settings.target_test_jets
        return self.reference.target("target", recipe, self.reference.train, test_jets)

    @cached_property
    def baseline(self) -> Surrogate:
        """The target's kind of model, trained on the data itself."""
        model = self.stages.train("baseline", self.settings.recipe("target"), self.data.train)
        return Surrogate(self.stages, "baseline", model, self.settings.train_jets, self.settings.reference_test_jets)

    def smaller_target(self, share: float) -> Surrogate:
        """Trained on a share of the reference's jets, for as many epochs as the target."""
        if share == 1:
            return self.target
        recipe, sample = self.settings.recipe("target").for_share(share), self.reference.train.share(share)
        return self.reference.target(f"target at share {share:g}", recipe, sample, self.settings.share_test_jets)

    def tagger_curve(self, name: str, jets: Split) -> Curve:
        """Of a baseline tagger, trained and tested on jets that have no exact ratio."""
        tagger = self.stages.train(f"tagger of {name}", self.settings.recipe("baseline_tagger"), jets.train)
        return roc(*self.stages.score(f"Score {name} with their tagger", tagger, jets.test).scores.scores)

    def smear(self, jets: Split, like: Surrogate) -> Split:
        assert isinstance(like.model, Gpt)
        voxels = like.model.voxels
        return jets.map(lambda sample: sample.smeared(voxels, self.settings.seed))

    def classify(self, name: str, real: Split, generated: Split) -> dict[str, Curve]:
        """A two-sample test for the signal, and one for the background."""
        recipe, curves = self.settings.recipe("classifier"), {}
        for role, jet_class in self.stages.roles.items():
            first, second = (of_class(side, jet_class, self.settings.classifier_jets) for side in (real, generated))
            curves[role] = classifier_test(self.stages, f"{name}, {role}", recipe, first, second)
        return curves

    def table(self, name: str, source: Split, target: Surrogate) -> dict[str, dict[str, Curve]]:
        """The tests between a target, the jets that it learned from, and those jets smeared over its voxels."""
        sides, names = {"source": source, "target": target.jets}, {"source": name, "target": target.name}
        if isinstance(target.model, Gpt):
            sides["smeared"], names["smeared"] = self.smear(source, target), f"smeared {name}"
        return {
            row: self.classify(f"{names[first]} against {names[second]}", sides[first], sides[second])
            for row, (first, second) in ROWS.items()
            if {first, second} <= set(sides)
        }
