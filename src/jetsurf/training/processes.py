"""The processes that `torchrun` started, or the one process that runs alone."""

import atexit
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

from jetsurf.base import files
from jetsurf.base.errors import JetsurfError
from jetsurf.io.stream import Census, JetStream, report_empty
from jetsurf.nets.hardware import choose_device


def _leave() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()
    # Gloo's threads outlive the group, and take the GIL to drop their last tensors. If the interpreter is already
    # shutting down by then, the process aborts, and a finished job counts as failed.
    time.sleep(0.5)


@dataclass(frozen=True)
class Processes:
    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls, device: str = "auto") -> "Processes":
        if not dist.is_available() or (int(os.environ.get("WORLD_SIZE", 1)) == 1 and not dist.is_initialized()):
            return cls()
        if not dist.is_initialized():
            # The others may wait for hours while rank 0 reads the data or merges shards.
            backend = "cpu:gloo,cuda:nccl" if choose_device(device).type == "cuda" else "gloo"
            dist.init_process_group(backend, timeout=timedelta(days=1))
            atexit.register(_leave)
        return cls(dist.get_rank(), dist.get_world_size())

    @property
    def is_rank_zero(self) -> bool:
        return self.rank == 0

    def sum(self, *values: float) -> list[float]:
        total = torch.tensor(values, dtype=torch.float64)
        if self.size > 1:
            dist.all_reduce(total)
        return total.tolist()

    def wait(self) -> None:
        self.sum(0)

    def on_rank_zero[Result](self, work: Callable[[], Result]) -> Result:
        """Rank 0 alone does `work`, and all get its result, or fail with it."""
        if self.size == 1:
            return work()
        message: list = [None, None]
        try:
            if self.is_rank_zero:
                message[0] = work()
        except Exception as error:
            message[1] = str(error)
            raise
        finally:
            dist.broadcast_object_list(message, device=torch.device("cpu"))
        if message[1] is not None:
            raise JetsurfError(message[1])
        return message[0]

    def census(self, jets: JetStream) -> Census:
        """Rank 0 alone reads the jets, and reports the empty ones."""
        census = self.on_rank_zero(lambda: jets.census)
        report_empty(census.empty)
        return census

    @contextmanager
    def owning(self, folder: Path) -> Iterator[None]:
        with ExitStack() as held:
            self.on_rank_zero(lambda: held.enter_context(files.owning(folder)))
            yield
