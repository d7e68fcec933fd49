"""A study's folder: one subfolder per stage, named after everything that the stage depends on."""

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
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


@dataclass
class Store:
    folder: Path
    device: str
    processes: Processes
    workers: Workers
    others: Sequence[Path] = ()  # studies whose finished stages may be copied
    read_only: bool = False
    records: dict[str, StageRecord] = field(default_factory=dict)  # those of this run, by title

    @property
    def machine(self) -> Machine:
        return self.workers.machine

    def may_hold_stages(self) -> bool:
        return bool(self.others) or self.processes.on_rank_zero((self.folder / "stages").exists)

    def find(self, stage: Stage, job: Job) -> StageRecord | None:
        """The record of a stage that is finished and whole, whose warnings are raised again."""
        if not (folder := self.processes.on_rank_zero(lambda: self._locate(job))):
            return None
        record = self._record(stage, folder, job)
        for message in record.warnings:
            cautions.warn(message)
        return record

    def make(self, stage: Stage, job: Job) -> StageRecord:
        folder, started = self.folder / "stages" / job.folder, time.monotonic()
        output = folder / job.output
        with cautions.recording() as warnings:
            job.make(output)
        made = {"format": FORMAT, "inputs": job.inputs, "seconds": time.monotonic() - started, "warnings": warnings}
        self.processes.on_rank_zero(
            lambda: files.write_json(folder / _DONE, made | asdict(self.machine) | {"sha256": _digests(output)})
        )
        return self._record(stage, folder, job)

    def _record(self, stage: Stage, folder: Path, job: Job) -> StageRecord:
        done = self.processes.on_rank_zero(lambda: files.read_versioned(folder / _DONE, FORMAT))
        output = folder / job.output
        path = (output.absolute() if self.read_only else output.relative_to(self.folder)).as_posix()
        made = done["seconds"], done.get("warnings", [])
        return StageRecord(done["versions"], done["hardware"], stage.id, stage.needs, path, *made)

    def _locate(self, job: Job) -> Path | None:
        """The folder of a finished stage. From another study it arrives whole or not at all."""
        folder = self.folder / "stages" / job.folder
        for source in (folder, *(other / "stages" / folder.name for other in self.others)):
            try:
                if not _is_finished(source, job):
                    continue
            except JetsurfError as error:
                if source == folder and not self.read_only:
                    say(f"{error}. The stage is made again, and its files move to damaged/.")
                    (self.folder / "damaged").mkdir(exist_ok=True)
                    folder.rename(self.folder / "damaged" / f"{folder.name}-{time.time_ns()}")
                continue
            if self.read_only:
                return source
            if source != folder:
                draft = folder.with_name(f".{folder.name}.copy")
                shutil.rmtree(draft, ignore_errors=True)
                shutil.copytree(source, draft)
                shutil.rmtree(folder, ignore_errors=True)
                draft.rename(folder)
            return folder
        return None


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


def _check_folder(folder: Path) -> None:
    if (folder / MARKER).exists():
        files.read_versioned(folder / MARKER, FORMAT)
    elif folder.is_dir() and files.has_content(folder):
        raise JetsurfError(f"{folder} holds other files than a study's; choose a new or empty folder")


def _new_store(folder: Path, device: str, others: Sequence[Path], side_by_side: bool) -> Store:
    for other in others:
        if not (other / MARKER).exists():
            raise JetsurfError(f"{other} is not a study's folder, so nothing can be reused from it")
        _check_folder(other)
    processes = Processes.join(device)
    workers = (Workers.choose if side_by_side else Workers.alone)(device, processes)
    workers.announce()
    return Store(folder, device, processes, workers, others)


def read_store(folder: Path, device: str, others: Sequence[Path] = ()) -> Store:
    """A store that finds stages, and neither locks nor changes its folder, which need not exist."""
    _check_folder(folder)
    return replace(_new_store(folder, device, others, side_by_side=True), read_only=True)


@contextmanager
def open_store(folder: Path, device: str, others: Sequence[Path] = (), *, side_by_side: bool = True) -> Iterator[Store]:
    """Without `side_by_side`, this process makes each stage, with all of its threads."""

    def claim() -> None:
        _check_folder(folder)
        if not (folder / MARKER).exists():
            files.write_json(folder / MARKER, {"format": FORMAT})
        files.remove_drafts(folder)

    store = _new_store(folder, device, others, side_by_side)
    with store.processes.owning(folder):
        store.processes.on_rank_zero(claim)
        yield store
