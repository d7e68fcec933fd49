"""The kinds of model, by name."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import torch

from jetsurf.base import limits
from jetsurf.base.settings import check_names
from jetsurf.models.model import Model, ModelSettings

KINDS = {
    "epic-fm": "epic_fm.EpicFm",
    "gpt": "gpt.Gpt",
    "pet": "pet.PetTagger",
}


def model_type(kind: str) -> type[Model]:
    check_names([kind], KINDS, "model")
    module, name = KINDS[kind].split(".")
    return getattr(import_module(f"jetsurf.models.{module}"), name)


def build(
    kind: type[Model], settings: ModelSettings, classes: Sequence[str], statistics: dict[str, Any]
) -> Model:
    """A fresh model. One past the size limit is refused as it grows, before the memory is spent."""
    limits.check(len(classes), limits.CLASSES, "classes")
    with torch.device("meta"):
        outline = kind(settings, classes, statistics)
    limits.check(sum(weights.numel() for weights in outline.parameters()), limits.PARAMETERS, "parameters")
    return kind(settings, classes, statistics)
