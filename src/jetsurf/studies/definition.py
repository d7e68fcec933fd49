"""What every study has: settings, presets, and parts that share their models and jets."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from jetsurf.evaluation.curves import CurveSummary, summarise_curve
from jetsurf.evaluation.given_taggers import GivenScores
from jetsurf.evaluation.ratio import RatioChecks
from jetsurf.evaluation.results import Finding, Scope
from jetsurf.evaluation.serialising import WorkingPoint
from jetsurf.evaluation.surrogate import Surrogate
from jetsurf.evaluation.two_sample import TwoSampleTests
from jetsurf.models.density import Density
from jetsurf.models.tagger import Tagger
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.selection import RealJets, Sample
from jetsurf.pipeline.splits import HeldOut, hold_out
from jetsurf.pipeline.stages import Stages
from jetsurf.stats.roc import Curve
from jetsurf.studies.settings import HeldOutSettings, RawSettings, TwoClassSettings
from jetsurf.training.settings import Recipe

S = TypeVar("S", bound=TwoClassSettings, covariant=True)
C = TypeVar("C", bound="Context[Any]")
T = TypeVar("T")
Arguments = ParamSpec("Arguments")


@dataclass(frozen=True)
class Context(Generic[S]):
    """What a part declares its stages with."""

    stages: Stages
    settings: S
    real: RealJets
    suffix: str = ""  # of the names of models and real jets, for a recipe that runs more than once
    checked: dict[str, Lazy[RatioChecks]] = field(default_factory=dict)
    taggers: Mapping[str, Lazy[GivenScores]] = field(default_factory=dict)  # the user's, on `real.test_at`
    declared: dict[object, Any] = field(default_factory=dict, init=False)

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


def shared(declare: Callable[Concatenate[C, Arguments], T]) -> Callable[Concatenate[C, Arguments], T]:
    """For what several parts need: its stages are declared once, when the first part asks for it."""

    @functools.wraps(declare)
    def once(context: C, /, *arguments: Arguments.args, **named: Arguments.kwargs) -> T:
        key = declare, arguments, *named.items()
        if key not in context.declared:
            context.declared[key] = declare(context, *arguments, **named)
        return context.declared[key]

    return once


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
class Declared:
    """A study's stages, and what makes findings of them."""

    scope: Scope
    stages: Stages
    parts: Mapping[str, Conclusion]
    checked: Mapping[str, Lazy[RatioChecks]] = field(default_factory=dict)


StagesFor = Callable[[tuple[str, str]], Stages]  # for a signal and a background, with the study's seed and device


@dataclass(frozen=True)
class Study(Generic[S]):
    settings: type[S]
    presets: Mapping[str, RawSettings]
    parts: Mapping[str, Callable[[Context[S]], Conclusion]]
    chosen: Callable[[S], list[str]] | None = None  # the parts to run, if not all
    has_verdict: bool = False  # whether it estimates the optimum of real jets
    takes_taggers: bool = False  # the user's own, and the user's own test jets
    without_jets: Callable[[S, StagesFor], Declared] | None = None  # declares a study that makes its own jets

    def choose_parts(self, settings: Any) -> list[str]:
        return self.chosen(settings) if self.chosen else list(self.parts)
