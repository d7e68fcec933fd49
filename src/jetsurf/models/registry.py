"""The kinds of model, by name."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from jetsurf.base import limits
from jetsurf.base.settings import check_names
from jetsurf.models.model import Model, ModelSettings

KINDS = {
    "binned": "binned.Binned",
    "epic-fm": "epic_fm.EpicFm",
    "gpt": "gpt.Gpt",
    "particlenet": "particlenet.ParticleNetTagger",
    "pet": "pet.PetTagger",
}
_FOR_STUDIES = {"toy-fm": "gaussian_toy.ToyFlow", "unmasked-gpt": "unmasked_gpt.UnmaskedGpt"}  # no densities of jets


def model_type(kind: str) -> type[Model]:
    if kind not in _FOR_STUDIES:
        check_names([kind], KINDS, "model")
    module, name = (KINDS | _FOR_STUDIES)[kind].split(".")
    return getattr(import_module(f"jetsurf.models.{module}"), name)


def check_size(kind: type[Model], settings: ModelSettings, classes: int) -> None:
    """Refuse a model past the size limit, before any memory is spent."""
    limits.check(classes, limits.CLASSES, "classes")
    limits.check(kind.rough_size(settings, classes), limits.PARAMETERS, "parameters")


def build(kind: type[Model], settings: ModelSettings, classes: Sequence[str], statistics: dict[str, Any]) -> Model:
    check_size(kind, settings, len(classes))
    return kind(settings, classes, statistics)
