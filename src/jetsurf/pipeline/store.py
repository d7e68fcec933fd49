"""A study's folder: one subfolder per stage, named after everything that the stage depends on."""

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jetsurf.base import files
from jetsurf.base.errors import JetsurfError
from jetsurf.base.progress import say
from jetsurf.training.processes import Processes

FORMAT = 1
MARKER = "study.json"
_DONE = "stage.json"


class Cache:
    def __init__(
        self, folder: Path, processes: Processes, machine: dict[str, Any], others: Sequence[Path] = ()
    ) -> None:
        self.folder, self.processes = folder, processes
        self.others = others  # studies whose finished stages may be copied
        self.machine = machine  # kept with each stage, since a study may go on elsewhere
        self.stages: dict[str, dict[str, Any]] = {}  # those of this run, by title

    def stage(self, title: str, kind: str, inputs: Any, output: str, make: Callable[[Path], object]) -> Path:
        """The path of a stage's `output`, which `make` writes unless it is there.

        `inputs` name earlier stages by the fingerprints of what they made, so a stage that is made again
        with another result renews everything after it. The title is no part of the key: studies share stages.
        """
        folder = self.folder / "stages" / f"{kind}-{files.digest(FORMAT, kind, inputs)[:16]}"
        cached = self.processes.on_rank_zero(lambda: _finished(folder, output) or self._copy(folder, output))
        if title not in self.stages:
            say(f"{title}: done before" if cached else f"{title} ...")
        if not cached:
            started = time.monotonic()
            make(folder / output)
            record = {"format": FORMAT, "inputs": inputs, "seconds": time.monotonic() - started} | self.machine
            self.processes.on_rank_zero(lambda: files.write_json(folder / _DONE, record))
        record = self.processes.on_rank_zero(lambda: files.read_versioned(folder / _DONE, FORMAT))
        path = (folder / output).relative_to(self.folder).as_posix()
        self.stages[title] = {"path": path} | {name: record[name] for name in ("seconds", "versions", "hardware")}
        return folder / output

    def _copy(self, folder: Path, output: str) -> bool:
        """Take the stage from another study, if one has it. It arrives whole or not at all."""
        for source in (other / "stages" / folder.name for other in self.others):
            if _finished(source, output):
                draft = folder.with_name(f".{folder.name}.copy")
                shutil.rmtree(draft, ignore_errors=True)
                shutil.copytree(source, draft)
                shutil.rmtree(folder, ignore_errors=True)
                draft.rename(folder)
                return True
        return False


def _finished(folder: Path, output: str) -> bool:
    return (folder / _DONE).exists() and (folder / output).exists()


@contextmanager
def open_cache(folder: Path, processes: Processes, machine: dict[str, Any], others: Sequence[Path]) -> Iterator[Cache]:
    for other in others:
        if not (other / MARKER).exists():
            raise JetsurfError(f"{other} is not a study's folder, so nothing can be reused from it")
        files.read_versioned(other / MARKER, FORMAT)

    def claim() -> None:
        if (folder / MARKER).exists():
            files.read_versioned(folder / MARKER, FORMAT)
        elif files.has_content(folder):
            raise JetsurfError(f"{folder} holds other files than a study's; choose a new or empty folder")
        else:
            files.write_json(folder / MARKER, {"format": FORMAT})
        files.remove_drafts(folder)

    with processes.owning(folder):
        processes.on_rank_zero(claim)
        yield Cache(folder, processes, machine, others)
