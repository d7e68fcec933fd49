"""Loss curves, as JSON lines and for TensorBoard."""

import importlib.util
import json
import tempfile
from pathlib import Path
from typing import Any

from jetsurf.base import files
from jetsurf.base.errors import JetsurfError


def check_tensorboard() -> None:
    if importlib.util.find_spec("tensorboard") is None:
        raise JetsurfError("TensorBoard is not installed; run: pip install tensorboard")


def write_lines(folder: Path, history: list[dict[str, Any]]) -> None:
    files.write_bytes(folder / "losses.jsonl", "".join(json.dumps(entry) + "\n" for entry in history).encode())


def write_tensorboard(folder: Path, history: list[dict[str, Any]]) -> None:
    """One event file with the whole history. It only ever grows, so TensorBoard can follow it."""
    from torch.utils.tensorboard import SummaryWriter

    with tempfile.TemporaryDirectory() as scratch:
        with SummaryWriter(scratch) as writer:
            for entry in history:
                writer.add_scalar("learning_rate", entry["learning_rate"], entry["step"], entry["seconds"])
                for split in ("train", "validation"):
                    for name, loss in entry[split].items():
                        writer.add_scalar(f"{split}/{name}", loss, entry["step"], entry["seconds"])
        (events,) = Path(scratch).iterdir()
        files.write_bytes(folder / "tensorboard" / "events.out.tfevents.jetsurf", events.read_bytes())
