"""Stored models: `model.safetensors`, and a `model.json` that holds all else. Nothing is unpickled."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from jetsurf.base import files
from jetsurf.base.errors import JetsurfError, check_format, reading
from jetsurf.base.settings import check_names
from jetsurf.base.version import __version__
from jetsurf.models.model import Model
from jetsurf.models.registry import build, model_type
from jetsurf.nets.hardware import choose_device

FORMAT = 1
DESCRIPTION = "model.json"
WEIGHTS = "model.safetensors"
CHECKPOINT = "checkpoint.safetensors"


def describe(model: Model) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "jetsurf": __version__,
        "kind": model.kind,
        "classes": model.classes,
        "settings": model.settings.model_dump(mode="json"),
        "statistics": model.statistics,
        "training": model.record,
    }


def write_tensors(path: Path, tensors: Mapping[str, Tensor], description: dict[str, Any] | None = None) -> None:
    on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    metadata = None if description is None else {"jetsurf": json.dumps(description)}
    files.write_bytes(path, safetensors.torch.save(on_cpu, metadata))


def read_checkpoint(path: Path) -> tuple[dict[str, dict[str, Tensor]], dict[str, Any]]:
    """Its tensors by group (`weights`, `best`, optimisers), and its description."""
    with reading(path), safetensors.safe_open(path, "pt") as file:
        description = json.loads(file.metadata()["jetsurf"])
        check_format(description.get("format"), FORMAT)
        groups: dict[str, dict[str, Tensor]] = {}
        for key in file.keys():  # noqa: SIM118 - not a dict
            group, name = key.split("/", 1)
            groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        return groups, description


def save(model: Model, folder: files.PathLike) -> None:
    folder = files.as_path(folder)
    if (folder / DESCRIPTION).exists():
        raise JetsurfError(f"{folder} already holds a model; choose another folder")
    write_tensors(folder / WEIGHTS, model.state_dict())
    # Written last: a folder is a model once this file exists.
    files.write_json(folder / DESCRIPTION, describe(model) | {"sha256": files.digest_file(folder / WEIGHTS)})


def restore(description: dict[str, Any], weights: dict[str, Tensor], changes: Mapping[str, Any]) -> Model:
    kind = model_type(description["kind"])
    if changes and not kind.adjustable:
        raise JetsurfError(f"no setting of a trained {kind.kind} can change")
    check_names(changes, kind.adjustable, "setting of a trained model")
    settings = kind.Settings.parse(description["settings"] | dict(changes))
    with torch.random.fork_rng(devices=[]):
        model = build(kind, settings, description["classes"], description["statistics"])
    model.load_state_dict(weights)
    model.record = description["training"]
    return model


def adjusted(model: Model, **changes: Any) -> Model:
    """A copy, with other settings that need no new training."""
    return restore(describe(model), model.state_dict(), changes).to(model.device).eval()


def load(path: files.PathLike, *, device: str = "auto", **changes: Any) -> Model:
    """Open a model's folder, or the best weights so far in a `checkpoint.safetensors`.

    `changes` are settings that need no new training, such as a flow's `solver="euler"`.
    """
    path = files.as_path(path)
    if path.name in (DESCRIPTION, WEIGHTS):
        path = path.parent
    if path.is_file():
        groups, description = read_checkpoint(path)
        weights = groups["best"]
    elif (path / DESCRIPTION).exists():
        description = files.read_versioned(path / DESCRIPTION, FORMAT)
        if files.digest_file(path / WEIGHTS) != description.get("sha256"):
            raise JetsurfError(f"{path / WEIGHTS}: the file is damaged, or belongs to another model")
        with reading(path / WEIGHTS):
            weights = safetensors.torch.load_file(path / WEIGHTS)
    elif (path / CHECKPOINT).exists():
        raise JetsurfError(f"training in {path} has not finished; run it again, or load {path / CHECKPOINT}")
    else:
        raise JetsurfError(f"{path}: " + (f"no {DESCRIPTION}, so not a model" if path.exists() else "no such folder"))
    with reading(path):
        model = restore(description, weights, changes)
    return model.to(choose_device(device)).eval()
