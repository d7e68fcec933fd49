"""A study's folder: one subfolder per stage, named after everything that the stage depends on."""

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from jetsurf.base import cautions, files
from jetsurf.base.errors import JetsurfError
from jetsurf.base.progress import say
from jetsurf.models.storage import DESCRIPTION
from jetsurf.pipeline.machine import Machine, Workers
from jetsurf.training.processes import Processes

FORMAT = 1
# Part of every key. Raise it when a stage comes to make something else of the same inputs; a test holds that.
REVISION = 1
MARKER = "study.json"
_DONE = "stage.json"


@dataclass(frozen=True)
class Stage:
    id: str  # for programs; the title is for people, and may change
    title: str
    needs: tuple[str, ...]  # the ids of the stages whose outputs it reads


@dataclass(frozen=True)
class Job:
    """How a stage makes its `output`, once the stages that it needs have run.

    `inputs` name those by the fingerprints of what they made, so a stage that is made again with another result
    renews everything after it. Neither the id nor the title is part of the key: studies share stages.
    """

    kind: str
    inputs: object
    output: str
    make: Callable[[Path], object]
    read_through: Callable[[Path], object]  # fails on a damaged output, finished or not

    @property
    def folder(self) -> str:
        return f"{self.kind}-{files.digest(REVISION, self.kind, self.inputs)[:16]}"


@dataclass(frozen=True)
class StageRecord(Machine):
    """A finished stage, and the machine that made it, since a study may go on elsewhere."""

    id: str
    needs: tuple[str, ...]
    path: str
    seconds: float
    warnings: Sequence[str]


class Store:
    def __init__(self, folder: Path, processes: Processes, workers: Workers, others: Sequence[Path] = ()) -> None:
        self.folder, self.processes, self.workers, self.machine = folder, processes, workers, workers.machine
        self.others = others  # studies whose finished stages may be copied
        self.records: dict[str, StageRecord] = {}  # those of this run, by title

    def obtain(self, stage: Stage, job: Job) -> StageRecord:
        """The record of a stage, which is made unless it is there and whole."""
        folder = self.folder / "stages" / job.folder
        output = folder / job.output
        found = self.processes.on_rank_zero(lambda: self._find(stage, folder, job))
        say(f"{stage.title}: done before" if found else f"{stage.title} ...")
        if not found:
            started = time.monotonic()
            with cautions.recording() as warnings:
                job.make(output)
            made = {"format": FORMAT, "inputs": job.inputs, "seconds": time.monotonic() - started, "warnings": warnings}
            self.processes.on_rank_zero(
                lambda: files.write_json(folder / _DONE, made | asdict(self.machine) | {"sha256": _digests(output)})
            )
        done = self.processes.on_rank_zero(lambda: files.read_versioned(folder / _DONE, FORMAT))
        warnings, path = done.get("warnings", []), output.relative_to(self.folder).as_posix()
        for message in warnings if found else ():
            cautions.warn(message)
        return StageRecord(done["versions"], done["hardware"], stage.id, stage.needs, path, done["seconds"], warnings)

    def _find(self, stage: Stage, folder: Path, job: Job) -> bool:
        """Whether the stage is finished, here or in another study, from which it arrives whole or not at all."""
        for source in (folder, *(other / "stages" / folder.name for other in self.others)):
            try:
                if not _is_finished(source, job):
                    continue
            except JetsurfError as error:
                if source == folder:
                    say(f"{stage.title}: {error}. The stage is made again, and its files move to damaged/.")
                    (self.folder / "damaged").mkdir(exist_ok=True)
                    folder.rename(self.folder / "damaged" / f"{folder.name}-{time.time_ns()}")
                continue
            if source != folder:
                draft = folder.with_name(f".{folder.name}.copy")
                shutil.rmtree(draft, ignore_errors=True)
                shutil.copytree(source, draft)
                shutil.rmtree(folder, ignore_errors=True)
                draft.rename(folder)
            return True
        return False


def _digests(output: Path) -> dict[str, str]:
    paths = output.glob("model.*") if output.is_dir() else [output]
    return {path.name: files.digest_file(path) for path in paths}


def _is_finished(folder: Path, job: Job) -> bool:
    """Damage is an error."""
    output = folder / job.output
    if not output.exists():
        return False
    done = files.read_versioned(folder / _DONE, FORMAT) if (folder / _DONE).exists() else {}
    if done and not {"seconds", "versions", "hardware"} <= set(done):
        raise JetsurfError(f"{folder / _DONE} is damaged")
    if "sha256" not in done:  # unfinished, or from release 0.1.0
        job.read_through(output)
        if done and output.is_dir() and not (output / DESCRIPTION).exists():
            raise JetsurfError(f"{output} has lost its model")
    elif done["sha256"] != _digests(output):
        raise JetsurfError(f"{output} is damaged")
    return bool(done)


@contextmanager
def open_store(folder: Path, device: str, others: Sequence[Path] = (), *, side_by_side: bool = True) -> Iterator[Store]:
    """Without `side_by_side`, this process makes each stage, with all of its threads."""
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

    processes = Processes.join(device)
    workers = (Workers.choose if side_by_side else Workers.alone)(device, processes)
    workers.announce()
    with processes.owning(folder):
        processes.on_rank_zero(claim)
        yield Store(folder, processes, workers, others)
