"""`train`: one call, one folder, one model."""

import shutil
import sysconfig
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch

from jetsurf.base import files
from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError
from jetsurf.base.heap import release_freed_memory
from jetsurf.base.seeds import derive_seed
from jetsurf.base.settings import whole_number
from jetsurf.base.version import __version__
from jetsurf.io.reading import stream
from jetsurf.models import storage
from jetsurf.models.loading import load
from jetsurf.models.model import Model
from jetsurf.models.registry import build
from jetsurf.nets.hardware import announce_device, choose_device
from jetsurf.nets.memory import needing_memory
from jetsurf.training.curves import check_tensorboard
from jetsurf.training.inputs import JetInput, PointInput
from jetsurf.training.loop import Trainer
from jetsurf.training.processes import Processes
from jetsurf.training.settings import Recipe

_FORMAT = 1
_CALL = "run.json"
_HASHES = ("code", "constants")  # of a user's own class


def train(
    kind: str | type[Model],
    jets: Any,
    out: files.PathLike | None = None,
    *,
    preset: str = "small",
    seed: int = 0,
    device: str = "auto",
    checkpoint_minutes: float = 5,
    tensorboard: bool = False,
    **settings: Any,
) -> Model:
    """Train a model on all classes of `jets`, and store it in the folder `out`.

    The same call on the same `out` resumes, or returns the finished model. Another call there is refused.

    Args:
        kind: the name of a density or a tagger, or a class of your own.
        jets: `Jets`, a `jetsurf.stream`, or paths. Streams and paths are never held in memory.
        settings: a budget (`steps`, `epochs` or `minutes`), and any other change to the preset.
    """
    recipe = Recipe.resolve(kind, preset, settings)
    seed, source = whole_number(seed, "seed", 0), stream(jets).as_input(recipe.model.features)
    if tensorboard:
        check_tensorboard()
    announce_device(choose_device(device))
    processes = Processes.join(device)
    if out is None and processes.size > 1:
        raise JetsurfError("under torchrun, training needs `out`, a folder that all processes can reach")
    with tempfile.TemporaryDirectory() if out is None else nullcontext(out) as folder:
        given = JetInput(source, processes)
        return train_recipe(recipe, given, files.as_path(folder), seed, device, checkpoint_minutes, tensorboard)


def train_recipe(
    recipe: Recipe,
    given: JetInput | PointInput,
    out: Path,
    seed: int,
    device: str = "auto",
    checkpoint_minutes: float = 5,
    tensorboard: bool = False,
) -> Model:
    chosen, processes = choose_device(device), Processes.join(device)
    call = {"settings": recipe.changed(), "seed": seed, "jets": given.key}
    with processes.owning(out):
        if not processes.on_rank_zero(lambda: _claim(out, call)):
            try:
                examples = given.split(out / "spool", recipe, seed, processes)
                release_freed_memory()
                if (batch := examples.batches.size) < processes.size:
                    raise JetsurfError(f"a batch of {batch} jets is too small for {processes.size} processes")
                with (
                    needing_memory(chosen, f"lower the {recipe.kind.kind} setting batch from {batch}"),
                    torch.random.fork_rng(devices=[chosen] if chosen.type == "cuda" else []),
                    torch.accelerator.device_index(chosen.index),  # NCCL works on the current GPU
                ):
                    torch.default_generator.manual_seed(derive_seed(seed, "weights"))
                    model = build(recipe.kind, examples.settings, given.classes, examples.statistics).to(chosen)
                    model.record = {
                        "settings": recipe.training.model_dump(mode="json"),
                        "seed": seed,
                        **examples.record,
                    }
                    trainer = Trainer(
                        model, recipe.training, examples, seed, out, processes, checkpoint_minutes, tensorboard
                    )
                    trainer.run()
            except JetsurfError:
                if processes.is_rank_zero and not (out / storage.CHECKPOINT).exists():
                    _release(out)
                raise
            model.record |= trainer.record() | {"jets": given.key}
            processes.on_rank_zero(lambda: model.save(out))
        processes.on_rank_zero(lambda: _tidy(out))
        return load(out, device=device)


def _claim(out: Path, call: dict[str, Any]) -> bool:
    """Make sure that the folder belongs to this call, and say whether its training has finished."""
    python = sysconfig.get_python_version()
    if not (out / _CALL).exists():
        if files.has_content(out):
            raise JetsurfError(f"{out} holds other files; choose a new or empty folder")
        files.write_json(out / _CALL, {"format": _FORMAT, "jetsurf": __version__, "python": python} | call)
    earlier = files.read_versioned(out / _CALL, _FORMAT)
    then, now = (each["settings"] | {"seed": each["seed"]} for each in (earlier, call))
    if earlier.get("python") != python and "code" in then and then["code"] != now.get("code"):
        # The hashes are of bytecode, so only those of one Python can be compared.
        warn(f"{out} may be from another Python, so its model class cannot be checked. It is taken to be unchanged.")
        then, now = ({name: x for name, x in each.items() if name not in _HASHES} for each in (then, now))
    differences = [
        f"{name} {then.get(name, 'default')}, not {now.get(name, 'default')}"
        for name in sorted(then | now)
        if then.get(name) != now.get(name)
    ] + ["other jets"] * (earlier["jets"] != call["jets"])
    if differences:
        raise JetsurfError(f"{out} holds another run ({'; '.join(differences[:4])}); choose another folder")
    files.remove_drafts(out)
    return (out / storage.DESCRIPTION).exists()


def read_through(out: Path) -> None:
    """Fail if what a run has left in its folder is damaged."""
    if files.has_content(out):
        files.read_versioned(out / _CALL, _FORMAT)
    if (out / storage.DESCRIPTION).exists():
        load(out, device="cpu")
    elif (out / storage.CHECKPOINT).exists():
        storage.read_checkpoint(out / storage.CHECKPOINT)


def _release(out: Path) -> None:
    """A call that was refused before its first step leaves the folder free for the mended one."""
    _tidy(out)
    (out / _CALL).unlink()


def _tidy(out: Path) -> None:
    (out / "spool" / "index.json").unlink(missing_ok=True)
    shutil.rmtree(out / "spool", ignore_errors=True)
    (out / storage.CHECKPOINT).unlink(missing_ok=True)
