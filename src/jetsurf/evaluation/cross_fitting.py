"""The lower bound from folds: each real jet is scored by the models that did not train on it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jetsurf.base.pairs import Pair, joined, like
from jetsurf.stats.estimate import BOUND_LEVEL
from jetsurf.stats.roc import Curve
from jetsurf.stats.stacking import LARGEST_LOG_RATIO, stacked

Scores = Mapping[str, Pair]  # of the same jets, by the kind of score

OWN_MEAN = "mean of the study's scores"
MEAN_WITH_GIVEN = "mean of the study's and your taggers"


def given_name(name: str) -> str:
    return f"your tagger {name}"


def over_folds(folds: Sequence[Scores]) -> Scores:
    """Each kind's mean over its models, for jets that no fold trained on."""

    def mean(name: str, side: int) -> np.ndarray:
        found = [fold[name][side].clip(-LARGEST_LOG_RATIO, LARGEST_LOG_RATIO) for fold in folds if name in fold]
        return np.mean(found, axis=0)

    kinds = {name: scores for fold in folds for name, scores in fold.items()}
    return {name: like(scores, (mean(name, 0), mean(name, 1))) for name, scores in kinds.items()}


@dataclass(frozen=True)
class CrossFit:
    """Scores of different models are pooled. Cutting on them is one tagger that picks its model at random.

    Any tagger's curve lies under the optimum. So do the curves of the `candidates`, which share the 5% risk that
    the bound is wrong. The bound may therefore be the highest of their limits, though the same jets make that choice.
    """

    folds: Sequence[Scores]
    test: Scores  # of the user's test jets, if any
    given: Scores  # the user's taggers that join the bound, on those
    unordered: Collection[str] = ()  # those that may be shuffled, which a mean would take for new information

    @cached_property
    def fold_means(self) -> list[Pair]:
        return [stacked(list(fold.values())) for fold in self.folds]

    @cached_property
    def test_mean(self) -> Pair:
        return stacked(list(self.test.values()))

    @cached_property
    def own_mean(self) -> Pair:
        return joined(self.fold_means + ([self.test_mean] if self.test else []))

    def test_curve(self, scores: Pair) -> Curve:
        """Of any scores of the user's test jets, with the event weights of those jets."""
        return Curve(like(self.test_mean, scores))

    @cached_property
    def candidates(self) -> dict[str, Curve]:
        found = {OWN_MEAN: Curve(self.own_mean)}
        if ordered := [like(self.test_mean, x) for name, x in self.given.items() if name not in self.unordered]:
            found[MEAN_WITH_GIVEN] = self.test_curve(stacked([self.test_mean, *ordered]))
        return found | {given_name(name): self.test_curve(scores) for name, scores in self.given.items()}

    @cached_property
    def measured(self) -> dict[str, Curve]:
        """The candidates, and each kind of score alone on its folds."""
        names = dict.fromkeys(name for fold in self.folds for name in fold)
        alone = {name: Curve(joined([fold[name] for fold in self.folds if name in fold])) for name in names}
        return alone | self.candidates

    def bound(self, efficiency: float) -> tuple[str, float]:
        """The score that sets the bound, and the bound. The study's own mean gets half of the risk, or all if alone."""
        risk, others = 1 - BOUND_LEVEL, len(self.candidates) - 1
        risks = [risk / 2, *[risk / 2 / others] * others] if others else [risk]
        limits = {
            name: curve.lower_limit(efficiency, own_risk)
            for (name, curve), own_risk in zip(self.candidates.items(), risks, strict=True)
        }
        best = max(limits, key=limits.__getitem__)
        return best, limits[best]
