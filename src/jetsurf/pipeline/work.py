"""What a stage declares of its work, and the time which that should take at the measured rates."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from jetsurf.base.files import digest
from jetsurf.pipeline.lazy import Lazy
from jetsurf.training.settings import Recipe, TrainingSettings

Activity = Literal["train", "sample", "score"]
Timed = str | Lazy[Any]  # what a probe times: the key of a recipe, or a model that needs no training

# These are rough, and the first stages that finish correct them.
_SECONDS_PER_STAGE = 0.5
_SECONDS_TO_READ_A_JET = 1e-5
_UNMEASURED = {"train": 2e-4, "sample": 2e-4, "score": 1e-4}  # seconds per jet
_VALIDATING_OVER_TRAINING = 1 / 3  # a forward pass, over one with a backward pass
_SELECTED_SHARE = 0.2  # of the jets that a stage chooses from


@dataclass(frozen=True)
class Work:
    activity: Activity
    model: Recipe | Lazy[Any]
    jets: int | Lazy[Any]  # of all classes


def recipe_key(recipe: Recipe) -> str:
    """The same for recipes that take the same time per jet."""
    return digest(recipe.kind.kind, recipe.model.changed(), recipe.training.batch, recipe.training.precision)


def trained_jets(settings: TrainingSettings, jets: int) -> float:
    """How many jets a training steps through, with those of its validations at their lower cost."""
    held_out = 2 * settings.held_out(math.ceil(jets / 2))
    batch = max(1, min(settings.batch, jets - held_out))
    per_epoch = max(1, (jets - held_out) // batch)
    steps = min(settings.steps or math.inf, (settings.epochs or math.inf) * per_epoch)
    validations = 1 + math.ceil(steps / (settings.validate_every or per_epoch))
    return steps * batch + validations * 2 * held_out * _VALIDATING_OVER_TRAINING  # it measures training jets too


@dataclass(frozen=True)
class Workload:
    works: Mapping[str, Work | None]  # by stage
    given_jets: int

    def count(self, jets: int | Lazy[Any]) -> int:
        """Unless it says its size, a change to jets counts as keeping them all."""
        if isinstance(jets, int):
            return jets
        if jets.size is not None:
            return jets.size
        if jets.stage and (work := self.works[jets.stage]):
            return self.count(work.jets) if work.activity == "sample" else 0
        most = max(map(self.count, jets.inputs), default=self.given_jets)
        return math.ceil(most * _SELECTED_SHARE) if jets.stage else most

    def parts(self, model: Recipe | Lazy[Any]) -> Iterator[tuple[Timed, Work | None]]:
        """What a model is made of, each part with the work that trains it, if any does."""
        work = self.works[model.stage] if isinstance(model, Lazy) and model.stage else None
        if isinstance(model, Recipe):
            yield recipe_key(model), None
        elif work and isinstance(work.model, Recipe):
            yield recipe_key(work.model), work
        elif not model.inputs:
            yield model, None
        else:
            for each in model.inputs:
                yield from self.parts(each)

    def jets_through(self, work: Work) -> float:
        """How many pass through its model. With a budget in minutes, that does not matter."""
        if not isinstance(work.model, Recipe):
            return self.count(work.jets)
        return 0 if work.model.training.minutes else trained_jets(work.model.training, self.count(work.jets))

    def seconds(self, stage: str, rates: Mapping[tuple[Timed, Activity], float]) -> float:
        """`rates` are in seconds per jet."""
        if not (work := self.works[stage]):
            return _SECONDS_PER_STAGE + _SECONDS_TO_READ_A_JET * self.given_jets
        rate = sum(
            rates.get((part, work.activity), _UNMEASURED[work.activity]) for part in dict(self.parts(work.model))
        )
        budget = 60 * (work.model.training.minutes or 0) if isinstance(work.model, Recipe) else 0
        reading = _SECONDS_TO_READ_A_JET * self.count(work.jets)
        return _SECONDS_PER_STAGE + reading + budget + rate * self.jets_through(work)

    def group(self, stage: str) -> tuple[object, ...]:
        """Forecasts for the stages of one group are wrong by a like factor."""
        work = self.works[stage]
        return (work.activity, *dict(self.parts(work.model))) if work else (stage.partition("/")[0],)
