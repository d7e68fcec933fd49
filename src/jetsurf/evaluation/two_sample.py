"""The classifier test: can a tagger tell two samples apart, on jets that it did not train on?"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

from jetsurf.jets import Jets
from jetsurf.models.tagger import Tagger
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.selection import Sample, as_classes
from jetsurf.pipeline.splits import Split, halves
from jetsurf.pipeline.stages import Stages
from jetsurf.stats.roc import Curve
from jetsurf.training.settings import Recipe

SIDES = ("real", "generated")


def of_class(jets: Split, jet_class: str, train_jets: int) -> Split:
    """One side of a test."""
    return Split(
        jets.train.map(lambda x: x.only(jet_class).about(train_jets)), jets.test.map(lambda x: x.only(jet_class))
    )


def _stretched(sample: Sample, stretch: float) -> Sample:
    def change(jets: Jets) -> Jets:
        return jets.with_kinematics(jets.pt, jets.deta * (1 + stretch), jets.dphi * (1 + stretch))

    return sample.changed(change, "stretch", stretch)


@dataclass(frozen=True)
class TwoSampleTests:
    stages: Stages
    recipe: Recipe
    train_jets: int  # at most, a side

    def run(self, name: str, real: Split, generated: Split, *seed_tags: str) -> Lazy[Curve]:
        """The real jets are the curve's signal. Each side's test jets keep their order."""
        stages = replace(self.stages, pair=SIDES)

        def both(first: Lazy[Sample], second: Lazy[Sample]) -> Lazy[Sample]:
            return Lazy("held-out jets", lambda: as_classes([first.value, second.value], SIDES), first, second)

        train, test = both(real.train, generated.train), both(real.test, generated.test)
        classifier = stages.train(f"classifier of {name}", self.recipe, train, Tagger, *seed_tags)
        stages.classifiers.add(classifier.name)
        return stages.score(classifier, test).map(lambda scored: Curve(scored.scores.scores), name)

    def of_stretches(self, name: str, real: Split, jet_class: str, stretches: Iterable[float]) -> list[Lazy[Curve]]:
        """One half of the real jets against the other, whose angles are stretched by a share."""
        first, second = halves(self.stages, of_class(real, jet_class, 2 * self.train_jets))
        others = {x: second.map(partial(_stretched, stretch=x), "stretched") for x in stretches}
        return [self.run(f"a stretch of {x:g}, {name}", first, other) for x, other in others.items()]

    def by_role(self, name: str, real: Split, generated: Split) -> dict[str, Lazy[Curve]]:
        """A test for the signal, and one for the background."""
        curves = {}
        for role, jet_class in self.stages.roles.items():
            first, second = (of_class(side, jet_class, self.train_jets) for side in (real, generated))
            curves[role] = self.run(f"{name}, {role}", first, second)
        return curves
