"""The lower bound from folds: each real jet is scored by the models that did not train on it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jetsurf.base.pairs import Pair, ScorePair, like, weights_of
from jetsurf.stats.decorrelation import decorrelated, decorrelated_curve, ranks_without_ties
from jetsurf.stats.estimate import BOUND_LEVEL
from jetsurf.stats.event_weights import relative_weights
from jetsurf.stats.mass_slices import known_masses
from jetsurf.stats.roc import Curve
from jetsurf.stats.sculpting import Sculpting, measure_sculpting
from jetsurf.stats.stacking import LARGEST_LOG_RATIO, joined, on_scale_of, stacked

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


def _sculpting(scores: Pair, efficiency: float) -> Sculpting | None:
    return measure_sculpting(Curve(scores), known_masses(scores)[1], efficiency)


@dataclass(frozen=True)
class CrossFit:
    """Scores of different models are pooled. Cutting on them is one tagger that picks its model at random.

    Any tagger's curve lies under the optimum. So do the curves of the `candidates`, which share the 5% risk that
    the bound is wrong. The bound may therefore be the highest of their limits, though the same jets make that choice.

    With `masses`, every curve is that of a decorrelated score, the user's too: one that sculpts may beat that limit.
    """

    folds: Sequence[Scores]
    test: Scores  # of the user's test jets, if any
    given: Scores  # the user's taggers that join the bound, on those
    unordered: Collection[str] = ()  # those that may be shuffled, which a mean would take for new information
    masses: Sequence[Pair] = ()  # of the jets of each fold, and then of the test jets

    @property
    def decorrelates(self) -> bool:
        return bool(self.masses)

    def _with_masses(self, scores: Pair, part: int) -> ScorePair:
        return ScorePair(scores, weights_of(scores), self.masses[part] if self.masses else None)

    @cached_property
    def fold_means(self) -> list[Pair]:
        return [self._with_masses(stacked(list(fold.values())), part) for part, fold in enumerate(self.folds)]

    @cached_property
    def test_mean(self) -> Pair:
        return self._with_masses(stacked(list(self.test.values())), len(self.folds))

    @cached_property
    def own_mean(self) -> Pair:
        return joined(self.fold_means + ([self.test_mean] if self.test else []))

    def _curve(self, log_ratio: Pair) -> Curve:
        return decorrelated_curve(log_ratio) if self.decorrelates else Curve(log_ratio)

    def _on_own_scale(self, scores: Pair) -> Pair:
        """Decorrelation needs about a log ratio, which a user's score need not be."""
        return on_scale_of(self.test_mean, ranks_without_ties(scores))

    def test_curve(self, scores: Pair, *, as_given: bool = False) -> Curve:
        """Of any scores of the user's test jets, with those jets' event weights. `as_given` never decorrelates."""
        if as_given or not self.decorrelates:
            return Curve(like(self.test_mean, scores))
        return self._curve(self._on_own_scale(scores))

    def sculpting(self, scores: Pair, efficiency: float, *, as_given: bool) -> Sculpting | None:
        """Of any scores of the user's test jets, as they are given or decorrelated."""
        return _sculpting(
            like(self.test_mean, scores) if as_given else decorrelated(self._on_own_scale(scores)), efficiency
        )

    def own_sculpting(self, efficiency: float, *, as_given: bool) -> Sculpting | None:
        return _sculpting(self.own_mean if as_given else decorrelated(self.own_mean), efficiency)

    @cached_property
    def candidates(self) -> dict[str, Curve]:
        found = {OWN_MEAN: self._curve(self.own_mean)}
        if ordered := [like(self.test_mean, x) for name, x in self.given.items() if name not in self.unordered]:
            found[MEAN_WITH_GIVEN] = self._curve(stacked([self.test_mean, *ordered]))
        # Shuffled scores would seem decorrelated, and would lose their jets' event weights.
        needs_order = self.decorrelates or (self.test and relative_weights(self.test_mean))
        alone = {name: x for name, x in self.given.items() if not (needs_order and name in self.unordered)}
        return found | {given_name(name): self.test_curve(scores) for name, scores in alone.items()}

    @cached_property
    def measured(self) -> dict[str, Curve]:
        """The candidates, and each kind of score alone on its folds."""

        def alone(name: str) -> Pair:
            return joined([self._with_masses(fold[name], part) for part, fold in enumerate(self.folds) if name in fold])

        names = dict.fromkeys(name for fold in self.folds for name in fold)
        return {name: self._curve(alone(name)) for name in names} | self.candidates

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
