"""The settings that studies share."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from jetsurf.base import maxima
from jetsurf.base.errors import JetsurfError
from jetsurf.base.settings import Listed, Settings
from jetsurf.jets import Jets, kinematics
from jetsurf.models.model import Model
from jetsurf.models.registry import check_size, model_type
from jetsurf.training.settings import Recipe

Share = Annotated[float, Field(gt=0, le=1)]
TestJets = Annotated[int, Field(ge=20, le=10_000_000)]
TrainingJets = Annotated[int, Field(ge=20, le=maxima.JETS // 2)]
# An end that is left out, or infinite, is open.
_End = Annotated[float | None, BeforeValidator(lambda x: None if str(x).lower() in ("", "none", "inf", "-inf") else x)]
Window = Annotated[tuple[_End, _End], Listed]
_Label = Annotated[str, Field(min_length=1, max_length=100)]
Efficiencies = Annotated[
    tuple[Annotated[float, Field(gt=0, lt=1)], ...],
    Listed,
    Field(min_length=1, max_length=10),
    AfterValidator(lambda given: tuple(dict.fromkeys(given))),
]

RawSettings = dict[str, Any]  # as a preset or the user gives them, before they are checked


def _only_one(efficiencies: tuple[float, ...]) -> tuple[float, ...]:
    if len(efficiencies) > 1:
        raise ValueError("this study has one working point")
    return efficiencies


class StudySettings(Settings):
    preset: str = "small"
    seed: int = Field(0, ge=0)
    cap: int = Field(40, ge=1, le=maxima.CONSTITUENTS)
    labels: dict[str, _Label] = Field({})  # what figures call classes and taggers

    @model_validator(mode="before")
    @classmethod
    def _kinds_by_name(cls, values: RawSettings) -> RawSettings:
        classes = {role: x for role, x in values.items() if isinstance(x, dict) and isinstance(x.get("kind"), type)}
        return values | {role: x | {"kind": model_type(x["kind"]).kind} for role, x in classes.items()}

    def table(self, role: str) -> RawSettings:
        return dict(getattr(self, role))

    def features_of(self, role: str) -> tuple[str, ...]:
        """The columns that a model sees beyond pT, Δη and Δφ."""
        return ()

    def recipe(self, role: str, interface: type[Model] = Model) -> Recipe:
        """The model that the table `role` describes: a kind, a preset, and changes to it."""
        changes = self.table(role)
        kind = changes.pop("kind")
        try:
            preset = changes.pop("preset", self.preset if self.preset in model_type(kind).presets else "small")
            if "cap" in changes:
                raise JetsurfError("models are compared on the same jets, so set `cap` for the whole study")
            if "features" in changes:
                raise JetsurfError("all models of a study see the same `features`, so a table cannot have its own")
            features = {"features": list(columns)} if (columns := self.features_of(role)) else {}
            recipe = Recipe.resolve(kind, preset, changes | {"cap": self.cap} | features)
            check_size(recipe.kind, recipe.model, 2)
            if not issubclass(recipe.kind, interface):
                raise JetsurfError(f"{kind} is not a {interface.noun}")
        except JetsurfError as error:
            raise JetsurfError(f"[{role}] {error}") from None
        return recipe

    def record(self) -> dict[str, JsonValue]:
        """For the results, with each model's table as it was resolved."""
        values = self.model_dump(mode="json")
        roles = [name for name, table in values.items() if isinstance(table, dict) and name != "labels"]
        return values | {role: self.recipe(role).changed() for role in roles}


class TwoClassSettings(StudySettings):
    signal: str | None = Field(None, coerce_numbers_to_str=True)
    background: str | None = Field(None, coerce_numbers_to_str=True)
    efficiencies: Annotated[Efficiencies, AfterValidator(_only_one)] = (0.5,)  # of the signal: the working points
    jet_pt: Window | None = None
    jet_mass: Window | None = None

    @model_validator(mode="after")
    def _windows_are_open(self) -> Self:
        for name, (low, high) in self.windows().items():
            if low is not None and high is not None and low >= high:
                raise JetsurfError(f"{name} must run from its lower to its upper end, not from {low:g} to {high:g}")
        return self

    @property
    def efficiency(self) -> float:
        """The working point that leads."""
        return 0.5 if 0.5 in self.efficiencies else self.efficiencies[0]

    def windows(self) -> dict[str, tuple[float | None, float | None]]:
        return {name: window for name in ("jet_pt", "jet_mass") if (window := getattr(self, name))}

    def select(self, jets: Jets) -> Jets:
        """The jets whose pT and mass, from all of their constituents, lie in the windows."""
        for name, (low, high) in self.windows().items():
            values = jets.mass if name == "jet_mass" else kinematics.transverse_momentum(*jets.columns)
            jets = jets[(values >= (low or 0)) & (high is None or values < high)]
        return jets


class HeldOutSettings(TwoClassSettings):
    """Of a study that splits real jets, and tests generated ones against them."""

    test_fraction: float = Field(0.1, gt=0, lt=1)
    classifier_jets: TrainingJets
    classifier: RawSettings

    @property
    def real_test_jets(self) -> int:
        """At most, per class."""
        raise NotImplementedError
