"""Stored models, built again."""

from collections.abc import Mapping
from typing import Any, cast

import torch
from torch import Tensor

from jetsurf.base import files
from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError, reading
from jetsurf.base.settings import check_names
from jetsurf.models.model import Model
from jetsurf.models.registry import build, model_type, truth_by_name
from jetsurf.models.storage import DESCRIPTION, WEIGHTS, read_model
from jetsurf.nets.hardware import choose_device


def _build(description: dict[str, Any], changes: Mapping[str, Any]) -> Model:
    """The model and those that it wraps, without their weights."""
    kind = model_type(description["kind"])
    if changes and not kind.adjustable:
        raise JetsurfError(f"no setting of a trained {kind.kind} can change")
    check_names(changes, kind.adjustable, "setting of a trained model")
    settings = kind.Settings.parse(description["settings"] | dict(changes))
    now = kind.code_version()
    if "code" in now and description.get("code", now) != now:
        warn(f"{kind.__name__} has changed since this model was stored, or Python has. Its weights run in new code.")
    wrapped = {name: _build(inner, {}) for name, inner in description.get("wrapped", {}).items()}
    model = build(kind, settings, description["classes"], description["statistics"], **wrapped)
    model.record = description["training"]
    return model


def _restore(description: dict[str, Any], weights: dict[str, Tensor], changes: Mapping[str, Any]) -> Model:
    with torch.random.fork_rng(devices=[]):
        model = _build(description, changes)
    model.load_state_dict(weights)
    return model.eval()


def adjusted[Kind: Model](model: Kind, **changes: Any) -> Kind:
    """A copy, with other settings that need no new training."""
    return cast(Kind, _restore(model.describe(), model.state_dict(), changes).to(model.device))


def load(path: files.PathLike, *, device: str = "auto", **changes: Any) -> Model:
    """Open a model's folder, the best weights so far in a `checkpoint.safetensors`, or a truth such as "prongs-100".

    `changes` are settings that need no new training, such as a flow's `solver="euler"`.
    """
    path = files.as_path(path)
    if not path.exists() and (truth := truth_by_name(str(path), changes)):
        return truth.to(choose_device(device))
    if path.name in (DESCRIPTION, WEIGHTS):
        path = path.parent
    description, weights = read_model(path)
    with reading(path):
        model = _restore(description, weights, changes)
    return model.to(choose_device(device))
