"""What every study has: settings, presets, and parts that share their models and jets."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Concatenate, Protocol, Self, cast

from jetsurf.evaluation.curves import CurveSummary, summarise_curve
from jetsurf.evaluation.given_taggers import GivenScores
from jetsurf.evaluation.ratio import RatioChecks
from jetsurf.evaluation.results import Finding, Scope
from jetsurf.evaluation.serialising import WorkingPoint
from jetsurf.evaluation.surrogate import Surrogate
from jetsurf.evaluation.two_sample import TwoSampleTests
from jetsurf.jets.class_pairs import ClassPair
from jetsurf.models.density import Density
from jetsurf.models.tagger import Tagger
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.selection import RealJets, Sample
from jetsurf.pipeline.splits import HeldOut, hold_out
from jetsurf.pipeline.stages import Stages
from jetsurf.stats.roc import Curve
from jetsurf.studies.settings import HeldOutSettings, RawSettings, TwoClassSettings
from jetsurf.training.settings import Recipe


class OtherFeatures(Protocol):
    """The study's jets with other columns than its own."""

    available: tuple[str, ...]  # the standard features that all files have

    def with_features(self, features: tuple[str, ...]) -> RealJets: ...


@dataclass(frozen=True)
class Context[S: TwoClassSettings]:
    """What a part declares its stages with."""

    stages: Stages
    settings: S
    real: RealJets
    suffix: str = ""  # of the names of models and real jets, for a recipe that runs more than once
    checked: dict[str, Lazy[RatioChecks]] = field(default_factory=dict)
    taggers: Mapping[str, Lazy[GivenScores]] = field(default_factory=dict)  # the user's, on `real.test_at`
    other_features: OtherFeatures | None = None
    pairs: Sequence[ClassPair] = ()  # of a study of many classes
    whole: "Context[S] | None" = None  # the study whose models this one shares
    declared: dict[object, Any] = field(default_factory=dict, init=False)

    def of_pair(
        self, pair: ClassPair, taggers: Mapping[str, Lazy[GivenScores]], checked: dict[str, Lazy[RatioChecks]]
    ) -> Self:
        """For what is measured on two classes, with this study's models."""
        stages = replace(self.stages, pair=pair)
        return replace(self, stages=stages, taggers=taggers, checked=checked, whole=self.whole or self)

    @property
    def classes(self) -> tuple[str, ...]:
        """All that the models learn."""
        return tuple(self.real.classes) if self.pairs else self.stages.pair

    @property
    def roles(self) -> dict[str, str]:
        """The classes that are in a pair, by their keys in the results. Of many classes, each is its own key."""
        return {name: name for pair in self.pairs for name in pair} or self.stages.roles

    @property
    def point(self) -> WorkingPoint:
        return WorkingPoint(self.settings.efficiency)

    def tagger(self, name: str, role: str, sample: Lazy[Sample], *seed_tags: str, share: float = 1) -> Lazy[Tagger]:
        """If `sample` is a `share` of the usual jets, it trains for as many epochs."""
        recipe = self.settings.recipe(role).for_share(share)
        return self.stages.train(name + self.suffix, recipe, sample, Tagger, *seed_tags)

    def surrogate(
        self, name: str, recipe: Recipe, sample: Lazy[Sample], sizes: tuple[int, int], *seed_tags: str
    ) -> Surrogate:
        """A density trained on `sample`, which draws so many training and test jets per class."""
        model = self.stages.train(name + self.suffix, recipe, sample, Density, *seed_tags)
        return Surrogate(self.stages, model, *sizes, self.checked)

    def target(
        self, name: str, recipe: Recipe, reference: str, sample: Lazy[Sample], sizes: tuple[int, int], *seed_tags: str
    ) -> Surrogate:
        """A density trained on the jets of the one in the role `reference`."""
        # A target that started from the reference's own first weights would share its errors.
        twin = ["target"] * (recipe.kind.kind == self.settings.recipe(reference).kind.kind)
        return self.surrogate(name, recipe, sample, sizes, *twin, *seed_tags)

    def summary(self, curve: Lazy[Curve], baseline: Lazy[Curve] | None = None, *, paired: bool = False) -> CurveSummary:
        """A curve's name says which jets it is about."""
        return summarise_curve(curve.value, curve.name, self.point, baseline.value if baseline else None, paired=paired)


def shared[C: "Context[Any]", **Arguments, T](
    declare: Callable[Concatenate[C, Arguments], T],
) -> Callable[Concatenate[C, Arguments], T]:
    """For what several parts need: its stages are declared once, when the first part asks for it."""

    @functools.wraps(declare)
    def once(context: C, /, *arguments: Arguments.args, **named: Arguments.kwargs) -> T:
        key = declare, arguments, *named.items()
        if key not in context.declared:
            context.declared[key] = declare(context, *arguments, **named)
        return context.declared[key]

    return once


def shared_by_pairs[C: "Context[Any]", **Arguments, T](
    declare: Callable[Concatenate[C, Arguments], T],
) -> Callable[Concatenate[C, Arguments], T]:
    """For what does not depend on the pair, such as a model: it is declared once for all pairs of classes."""
    once = shared(declare)

    @functools.wraps(declare)
    def for_all(context: C, /, *arguments: Arguments.args, **named: Arguments.kwargs) -> T:
        return once(cast(C, context.whole or context), *arguments, **named)

    return for_all


@shared
def real_jets(context: Context[HeldOutSettings]) -> HeldOut:
    settings = context.settings
    sample = context.real.at(settings.cap)
    return hold_out(context.stages, sample, settings.test_fraction, settings.real_test_jets)


def two_sample_tests(context: Context[HeldOutSettings]) -> TwoSampleTests:
    return TwoSampleTests(context.stages, context.settings.recipe("classifier"), context.settings.classifier_jets)


# A part declares its stages, and gives the function that makes its finding once they have run.
Conclusion = Callable[[], Finding]


@dataclass(frozen=True)
class DeclaredPair:
    """What a study of many classes finds for two of them."""

    parts: Mapping[str, Conclusion]
    checked: Mapping[str, Lazy[RatioChecks]]


@dataclass(frozen=True)
class Declared:
    """A study's stages, and what makes findings of them."""

    scope: Scope
    stages: Stages
    parts: Mapping[str, Conclusion]
    checked: Mapping[str, Lazy[RatioChecks]] = field(default_factory=dict)
    pairs: Mapping[ClassPair, DeclaredPair] = field(default_factory=dict)


StagesFor = Callable[[tuple[str, str]], Stages]  # for a signal and a background, with the study's seed and device


@dataclass(frozen=True)
class Study[S: TwoClassSettings]:
    settings: type[S]
    presets: Mapping[str, RawSettings]
    parts: Mapping[str, Callable[[Context[S]], Conclusion]]
    chosen: Callable[[S], list[str]] | None = None  # the parts to run, if not all
    has_verdict: bool = False  # whether it estimates the optimum of real jets
    takes_taggers: bool = False  # the user's own, and the user's own test jets
    without_jets: Callable[[S, StagesFor], Declared] | None = None  # declares a study that makes its own jets

    def choose_parts(self, settings: Any) -> list[str]:
        return self.chosen(settings) if self.chosen else list(self.parts)
