"""Work cut into numbered shards, which any number of workers may share and any of them may resume."""

import shutil
import time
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

# Finished shards stay in memory up to these limits, so a short job writes nothing but its output.
_HELD_SECONDS = 20
_HELD_BYTES = 2**27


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


class Shards[Content]:
    """The shards of the job `key`, in a hidden folder beside its output. Another job never reads them."""

    def __init__(
        self,
        out: Path,
        key: str,
        count: int,
        worker: Worker,
        overwrite: bool,
        write: Callable[[Content, Path], None],
        read: Callable[[int, Path], Content],
    ) -> None:
        self.out, self.key, self.count, self.worker, self.overwrite = out, key, count, worker, overwrite
        self.folder = out.with_name(f".{out.name}.{key[:16]}.shards")
        self._write, self._read = write, read
        self._held: dict[int, Content] = {}
        self._held_bytes, self._saved_at = 0, time.monotonic()

    def __getitem__(self, shard: int) -> Content:
        return self._held[shard] if shard in self._held else self._read(shard, self.path(shard))

    def add(self, shard: int, content: Content, size: int) -> None:
        """A finished shard of `size` bytes."""
        self._held[shard] = content
        self._held_bytes += size
        if self._held_bytes > _HELD_BYTES or time.monotonic() - self._saved_at > _HELD_SECONDS:
            self._save()

    def _save(self) -> None:
        for shard in list(self._held):
            self._write(self._held.pop(shard), self.path(shard))
        self._held_bytes, self._saved_at = 0, time.monotonic()

    def path(self, shard: int) -> Path:
        return self.folder / f"{shard:07}.parquet"

    def _missing(self) -> list[int]:
        return [shard for shard in range(self.count) if shard not in self._held and not self.path(shard).exists()]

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
        try:
            work(self.mine())
            if self.worker.count > 1:
                self._save()
            processes.wait()
            return processes.on_rank_zero(lambda: self._merge(merge))
        except BaseException:
            with suppress(OSError):  # the first error says more
                self._save()
            raise

    def _already_done(self) -> bool:
        if self._merged() and not self.overwrite:
            shutil.rmtree(self.folder, ignore_errors=True)
            return True
        files.refuse_existing(self.out, self.overwrite)
        return False

    def _merge(self, merge: Callable[[], None]) -> bool:
        if not (missing := self._missing()):
            self.folder.mkdir(parents=True, exist_ok=True)
            with files.locked(self.folder / files.LOCK):
                if not self._missing():
                    merge()
                    shutil.rmtree(self.folder, ignore_errors=True)
                    return True
        if not self.overwrite and self._already_done():  # another worker merged meanwhile
            return True
        if self.worker.count == self.worker.processes.size:
            raise JetsurfError(f"shards of {self.out} went missing during the run; run it again")
        say(f"{len(missing):,} of {self.count:,} shards are left. The last worker to finish merges them.")
        return False
