"""The files of a stored model: `model.safetensors`, and a `model.json` for all else. Nothing is unpickled."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from jetsurf.base import files
from jetsurf.base.errors import JetsurfError, check_format, reading

FORMAT = 1
DESCRIPTION = "model.json"
WEIGHTS = "model.safetensors"
CHECKPOINT = "checkpoint.safetensors"


def write_tensors(path: Path, tensors: Mapping[str, Tensor], description: dict[str, Any] | None = None) -> None:
    # Copies, since safetensors refuses tensors that share memory.
    on_cpu = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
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


def write_model(folder: Path, description: dict[str, Any], weights: Mapping[str, Tensor]) -> None:
    if (folder / DESCRIPTION).exists():
        raise JetsurfError(f"{folder} already holds a model; choose another folder")
    write_tensors(folder / WEIGHTS, weights)
    # Written last: a folder is a model once this file exists.
    files.write_json(folder / DESCRIPTION, description | {"sha256": files.digest_file(folder / WEIGHTS)})


def read_model(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The description and the weights in a model's folder, or the best so far in a checkpoint."""
    if path.is_file():
        groups, description = read_checkpoint(path)
        return description, groups["best"]
    if (path / DESCRIPTION).exists():
        description = files.read_versioned(path / DESCRIPTION, FORMAT)
        if files.digest_file(path / WEIGHTS) != description.get("sha256"):
            raise JetsurfError(f"{path / WEIGHTS}: the file is damaged, or belongs to another model")
        with reading(path / WEIGHTS):
            return description, safetensors.torch.load_file(path / WEIGHTS)
    if (path / CHECKPOINT).exists():
        raise JetsurfError(f"training in {path} has not finished; run it again, or load {path / CHECKPOINT}")
    raise JetsurfError(f"{path}: " + (f"no {DESCRIPTION}, so not a model" if path.exists() else "no such folder"))
