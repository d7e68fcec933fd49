"""Work cut into numbered shards, which any number of workers may share and any of them may resume."""

import shutil
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jetsurf.base import files
from jetsurf.base.errors import JetsurfError, reading
from jetsurf.base.progress import say
from jetsurf.io.tables import open_tables
from jetsurf.training.processes import Processes


@dataclass(frozen=True)
class Worker:
    """One of `count` workers: one of torchrun's `processes`, or a task of a job array, which meets no other."""

    index: int
    count: int
    processes: Processes

    @classmethod
    def parse(cls, text: str | None, device: str = "auto") -> "Worker":
        """From `INDEX/COUNT`, or from torchrun's environment."""
        processes = Processes.join(device)
        index, _, count = (text or "0/1").partition("/")
        if not (index.isdecimal() and count.isdecimal() and int(index) < int(count)):
            raise JetsurfError(f"worker {text!r} must be INDEX/COUNT, with INDEX from 0 to COUNT - 1, as in 3/16")
        return cls(int(index) * processes.size + processes.rank, int(count) * processes.size, processes)


def read_description(path: Path) -> Mapping[str, Any]:
    with reading(path), open_tables(path) as tables:
        return tables[0].description if tables else {}


def verify_rows(path: Path) -> None:
    """Read one of our Parquet files through, which verifies its checksums."""
    with reading(path), open_tables(path) as (table,):
        deque(table.pieces(table.columns), maxlen=0)
        if not table.description:
            raise JetsurfError("jetsurf did not write it")


class Shards:
    """The shards of the job `key`, in a hidden folder beside its output. Another job never reads them."""

    def __init__(self, out: Path, key: str, count: int, worker: Worker, overwrite: bool) -> None:
        self.out, self.key, self.count, self.worker, self.overwrite = out, key, count, worker, overwrite
        self.folder = out.with_name(f".{out.name}.{key[:16]}.shards")

    def path(self, shard: int) -> Path:
        return self.folder / f"{shard:07}.parquet"

    def paths(self) -> list[Path]:
        return [self.path(shard) for shard in range(self.count)]

    def mine(self) -> list[int]:
        """This worker's shards that are not finished, or are damaged."""
        return [k for k in range(self.worker.index, self.count, self.worker.count) if not self._is_whole(k)]

    def _is_whole(self, shard: int) -> bool:
        with suppress(JetsurfError):
            verify_rows(self.path(shard))
            return True
        return False

    def _merged(self) -> bool:
        """Whether the output is this very job's."""
        with suppress(JetsurfError):
            return read_description(self.out).get("job") == self.key
        return False

    def run(self, work: Callable[[list[int]], None], merge: Callable[[], None]) -> bool:
        """Do this worker's shards, and merge if none is missing. Says whether the output is there."""
        processes = self.worker.processes
        if processes.on_rank_zero(self._already_done):
            return True
        work(self.mine())
        processes.wait()
        return processes.on_rank_zero(lambda: self._merge(merge))

    def _already_done(self) -> bool:
        if self._merged() and not self.overwrite:
            shutil.rmtree(self.folder, ignore_errors=True)
            return True
        files.refuse_existing(self.out, self.overwrite)
        return False

    def _merge(self, merge: Callable[[], None]) -> bool:
        missing = [shard for shard in range(self.count) if not self.path(shard).exists()]
        if not missing:
            with files.locked(self.folder / files.LOCK):
                if all(path.exists() for path in self.paths()):
                    merge()
                    shutil.rmtree(self.folder, ignore_errors=True)
                    return True
        if not self.overwrite and self._already_done():  # another worker merged meanwhile
            return True
        if self.worker.count == self.worker.processes.size:
            raise JetsurfError(f"shards of {self.out} went missing during the run; run it again")
        say(f"{len(missing):,} of {self.count:,} shards are left. The last worker to finish merges them.")
        return False
