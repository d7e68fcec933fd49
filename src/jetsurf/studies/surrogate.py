"""A trained density that stands in for data, with the samples and the truth that come with it."""

from dataclasses import dataclass
from functools import cached_property

from jetsurf.io.score_reading import LabelledScores
from jetsurf.models.model import Model
from jetsurf.pipeline.selection import Sample, Split
from jetsurf.pipeline.stages import Scored, Stages
from jetsurf.stats.roc import Curve
from jetsurf.studies.summaries import summarise_checks, weighted_curve
from jetsurf.training.settings import Recipe


@dataclass(frozen=True)
class Surrogate:
    """Each stage runs when it is first needed. Numbers of jets are per class."""

    stages: Stages
    name: str
    model: Model
    train_jets: int
    test_jets: int

    @cached_property
    def train(self) -> Sample:
        return self.stages.sample(f"Sample the {self.name} for training", self.model, self.train_jets, "train")

    @cached_property
    def test(self) -> Sample:
        return self.stages.sample(f"Sample the {self.name} for testing", self.model, self.test_jets, "test")

    @property
    def jets(self) -> Split:
        return Split(self.train, self.test)

    @cached_property
    def scored(self) -> Scored:
        return self.stages.score(f"Score {self.name} jets with the {self.name}", self.model, self.test)

    @property
    def truth(self) -> LabelledScores:
        """The exact ratio of the test jets."""
        return self.scored.scores

    @cached_property
    def optimum(self) -> Curve:
        """Every optimum that a study quotes is checked."""
        curve = weighted_curve(self.truth, self.truth)
        self.stages.checks[self.name + self.stages.suffix] = summarise_checks(curve)
        return curve

    def curve(self, name: str, scorer: Model) -> Curve:
        """Of any score on the test jets."""
        scored = self.stages.score(f"Score {self.name} jets with the {name}", scorer, self.test)
        return weighted_curve(scored.scores, self.truth)

    def target(self, name: str, recipe: Recipe, sample: Sample, test_jets: int, *apart: str) -> "Surrogate":
        """Another density, trained on a `sample` of this one."""
        # A target that started from this model's own first weights would share its errors.
        twin = ["target"] * (recipe.kind.kind == self.model.kind)
        model = self.stages.train(name, recipe, sample, *twin, *apart)
        return Surrogate(self.stages, name, model, self.train_jets, test_jets)
