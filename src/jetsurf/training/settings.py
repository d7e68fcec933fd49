"""How a model is trained, and how a preset and a user's changes come together."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from jetsurf.base.errors import JetsurfError
from jetsurf.base.settings import Settings, check_names
from jetsurf.models.model import Model, ModelSettings
from jetsurf.models.registry import model_type
from jetsurf.models.trainable import Trainable
from jetsurf.models.truths.named import TRUTHS
from jetsurf.models.truths.truth import Truth

BUDGETS = ("steps", "epochs", "minutes")

# The share of the steps over which a schedule does not depend on how many there are. A budget in minutes is
# turned into steps at the end of it, so that the same run can be asked for in steps.
STEADY_SHARE = {"linear": 0.5, "cosine": 0.05, "plateau": 1.0}


class TrainingSettings(Settings):
    steps: int | None = Field(None, ge=1)
    epochs: float | None = Field(None, gt=0)
    minutes: float | None = Field(None, gt=0)
    batch: int = Field(256, ge=1, le=2**20)
    optimizer: Literal["adam", "muon"] = "adam"
    learning_rate: float = Field(1e-3, gt=0)
    weight_decay: float = Field(0, ge=0)
    clip: float = Field(1, gt=0)
    warmup: int = Field(30, ge=1)
    schedule: Literal["linear", "cosine", "plateau"] = "linear"
    decay_end: float = Field(1, gt=0.5, le=1)
    final_rate: float = Field(0, ge=0, le=1)
    plateau_patience: int = Field(10, ge=1)
    patience: int | None = Field(None, ge=1)
    validate_every: int | None = Field(None, ge=1)
    validation_fraction: float = Field(0.1, gt=0, lt=1)
    validation_jets: int = Field(100_000, ge=1)
    reflections: bool = False
    average: float = Field(0, ge=0, le=0.5)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if (self.minutes is None) == (self.steps is None and self.epochs is None):
            raise ValueError("give one budget: steps, epochs or minutes. Steps and epochs may limit each other")
        return self

    def held_out(self, count: int) -> int:
        """How many of a class's `count` examples are for validation."""
        return min(self.validation_jets, math.ceil(self.validation_fraction * count))

    def rate(self, step: int, total: int | None) -> float:
        """The learning rate of a step, counted from 0, before any cuts on a plateau."""
        warm = min(1, (step + 1) / self.warmup)
        steady = STEADY_SHARE[self.schedule]
        if total is None or steady == 1 or step < steady * total:
            return self.learning_rate * warm
        done = min(step / (total * self.decay_end), 1)
        if self.schedule == "cosine":
            left = (1 + math.cos(math.pi * done)) / 2
        else:
            left = (1 - done) / (1 - steady / self.decay_end)
        return self.learning_rate * warm * (self.final_rate + (1 - self.final_rate) * left)


@dataclass(frozen=True)
class Recipe:
    """A kind of model with all of its settings."""

    kind: type[Trainable]
    model: ModelSettings
    training: TrainingSettings

    @classmethod
    def resolve(cls, kind: str | type[Model], preset: str, changes: Mapping[str, Any]) -> Self:
        model = TRUTHS[str(kind)][0] if str(kind) in TRUTHS else model_type(kind)
        if issubclass(model, Truth):
            raise JetsurfError(f"{model.kind} is a formula and needs no training; use it by name, as {model.kind}-100")
        if not issubclass(model, Trainable):
            raise JetsurfError(f"{model.kind} cannot be trained, since it does not define `encode` and `loss`")
        check_names([preset], model.presets, "preset")
        own = model.Settings.model_fields
        check_names(changes, [*own, *TrainingSettings.model_fields], f"{model.kind} setting")
        values = overlay(model.presets[preset], changes)
        settings = model.Settings.parse({name: value for name, value in values.items() if name in own})
        model.check_settings(settings)
        return cls(
            model,
            settings,
            TrainingSettings.parse({name: value for name, value in values.items() if name not in own}),
        )

    def trained_with(self, **changes: Any) -> Self:
        return replace(self, training=TrainingSettings.parse(overlay(self.training.model_dump(), changes)))

    def for_share(self, share: float) -> Self:
        """As many epochs over a share of the jets."""
        steps, epochs, minutes = self.training.steps, self.training.epochs, self.training.minutes
        return self.trained_with(
            steps=steps and math.ceil(round(steps * share, 6)), epochs=epochs, minutes=minutes and minutes * share
        )

    def changed(self) -> dict[str, Any]:
        return {"kind": self.kind.kind} | self.kind.code_version() | self.model.changed() | self.training.changed()


def overlay(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`values` with `changes`, in which a budget replaces any other."""
    changes = {name: value for name, value in changes.items() if value is not None or name not in BUDGETS}
    replaced = BUDGETS if set(changes) & set(BUDGETS) else ()
    return {name: value for name, value in values.items() if name not in replaced} | changes
