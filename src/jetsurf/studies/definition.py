"""What every study has: settings, presets and a recipe."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from jetsurf.base import limits
from jetsurf.base.errors import JetsurfError
from jetsurf.base.settings import Settings
from jetsurf.jets import Jets
from jetsurf.models.model import Model
from jetsurf.models.registry import check_size
from jetsurf.studies.selection import Sample
from jetsurf.studies.stages import Stages
from jetsurf.training.settings import Recipe

Share = Annotated[float, Field(gt=0, le=1)]
TestJets = Annotated[int, Field(ge=20, le=10_000_000)]


class StudySettings(Settings):
    preset: str = "small"
    seed: int = Field(0, ge=0)
    cap: int = Field(40, ge=1, le=limits.CONSTITUENTS)

    def recipe(self, role: str, interface: type[Model] = Model) -> Recipe:
        """The model that the table `role` describes: a kind, a preset, and changes to it."""
        changes = dict(getattr(self, role))
        kind, preset = (changes.pop("kind"), changes.pop("preset", "paper" if self.preset == "paper" else "small"))
        try:
            if "cap" in changes:
                raise JetsurfError("models are compared on the same jets, so set `cap` for the whole study")
            recipe = Recipe.resolve(kind, preset, changes | {"cap": self.cap})
            check_size(recipe.kind, recipe.model, 2)
            if not issubclass(recipe.kind, interface):
                raise JetsurfError(f"{kind} is not a {interface.noun}")
        except JetsurfError as error:
            raise JetsurfError(f"[{role}] {error}") from None
        return recipe

    def record(self) -> dict[str, Any]:
        """For the results, with each model's table as it was resolved."""
        values = self.model_dump(mode="json")
        return values | {role: self.recipe(role).changed() for role, table in values.items() if isinstance(table, dict)}


class TwoClassSettings(StudySettings):
    signal: str | None = Field(None, coerce_numbers_to_str=True)
    background: str | None = Field(None, coerce_numbers_to_str=True)


@dataclass(frozen=True)
class Study:
    settings: type[TwoClassSettings]
    presets: dict[str, dict[str, Any]]
    run: Callable[[Stages, Any, Sample], dict[str, Any]]
    own_data: Callable[[Any], Jets] | None = None  # for a study that takes none from the user
