"""The classifier test: can a tagger tell two samples apart, on jets that it did not train on?"""

from dataclasses import dataclass, replace

import numpy as np

from jetsurf.evaluation.serialising import WorkingPoint
from jetsurf.models.tagger import Tagger
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.selection import Sample, as_classes
from jetsurf.pipeline.splits import Split
from jetsurf.pipeline.stages import Stages
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.roc import Curve, Rejection
from jetsurf.training.settings import Recipe

SIDES = ("real", "generated")
_TAIL_SHARE = 0.05


def of_class(jets: Split, jet_class: str, train_jets: int) -> Split:
    """One side of a test."""
    return Split(
        jets.train.map(lambda x: x.only(jet_class).about(train_jets)), jets.test.map(lambda x: x.only(jet_class))
    )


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

    def by_role(self, name: str, real: Split, generated: Split) -> dict[str, Lazy[Curve]]:
        """A test for the signal, and one for the background."""
        curves = {}
        for role, jet_class in self.stages.roles.items():
            first, second = (of_class(side, jet_class, self.train_jets) for side in (real, generated))
            curves[role] = self.run(f"{name}, {role}", first, second)
        return curves


@dataclass(frozen=True)
class Tail:
    """The test among the `share` of background jets that a tagger finds most like signal."""

    share: float
    jets: tuple[int, int]  # real, generated
    auc: Estimate | None
    tagger_on_surrogate: Rejection
    closure: Estimate | None  # that rejection, over the tagger's on real jets


def measure_tail(classifier: Curve, on_real: Curve, on_generated: Curve, point: WorkingPoint) -> Tail:
    """From the background's two-sample test, and the tagger's curves on the same real and generated jets."""
    cut = np.quantile(on_real.scores[1], 1 - _TAIL_SHARE)
    real, generated = (
        x[tagger.scores[1] >= cut] for x, tagger in zip(classifier.scores, (on_real, on_generated), strict=True)
    )
    return Tail(
        _TAIL_SHARE,
        (len(real), len(generated)),
        Curve((real, generated)).auc_estimate() if min(len(real), len(generated)) > 1 else None,
        on_generated.rejection(point.efficiency),
        on_generated.ratio(on_real, point.efficiency, paired=False),
    )
