"""Handing tasks to worker processes or, where there is only one worker, doing them in this process."""

import gc
import re
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol

import torch

from jetsurf.base import progress
from jetsurf.pipeline.machine import Workers, move_to_gpu
from jetsurf.pipeline.pool import Ask, Kind, Perform, Pool, WorkerLostError, WorkerProcess
from jetsurf.training.signals import deferring_signals

_NO_MEMORY = re.compile("out of memory|ALLOC_FAILED|CUBLAS_STATUS_NOT_INITIALIZED")
_KEPT_GPU_BYTES = 2**28  # by a worker between tasks; the others cannot use what its allocator keeps
_SECONDS_BETWEEN_LOOKS = 0.25  # for signals, which interrupt no wait


class Manager(Protocol):
    def next_task(self) -> Any:
        """A task that can start now, or None."""

    def hear(self, task: Any, kind: Kind, content: Any) -> Any:
        """Take news of a task, and give the answer if it has `asked`."""


Dispatch = Callable[[Manager], None]  # runs until no task is running and none can start


@contextmanager
def dispatching(workers: Workers, perform: Perform, most: int) -> Iterator[Dispatch]:
    """The workers, at `most` so many, last through the block, so that each starts its device once."""
    with workers.threads():
        if len(workers.gpus) == 1:
            yield partial(_in_this_process, perform)
        else:
            with Pool(workers.gpus[:most], partial(_on_device, perform)) as pool:
                yield partial(_side_by_side, pool)


def _in_this_process(perform: Perform, manager: Manager) -> None:
    while task := manager.next_task():
        with progress.sent_to(partial(manager.hear, task)):
            result = perform(task, partial(manager.hear, task, "asked"))
        manager.hear(task, "done", result)


def _on_device(perform: Perform, gpu: int | None) -> Perform:
    if gpu is None:
        return perform

    def on_gpu(task: Any, ask: Ask) -> Any:
        try:
            move_to_gpu(gpu)
        except RuntimeError as error:
            cause = str(error).strip().partition("\n")[0]
            raise WorkerLostError(f"a worker cannot use cuda:{gpu} ({cause}); choose another device") from None
        result = perform(task, ask)
        if torch.cuda.memory_reserved() > _KEPT_GPU_BYTES:
            gc.collect()
            torch.cuda.empty_cache()
        return result

    return on_gpu


def _side_by_side(pool: Pool, manager: Manager) -> None:
    again: list[Any] = []
    with deferring_signals() as request:
        try:
            while not request.signal:
                while pool.has_room and (task := again.pop() if again else manager.next_task()):
                    pool.submit(task)
                if not pool.busy:
                    break
                for worker, task, kind, content in pool.events(_SECONDS_BETWEEN_LOOKS):
                    if kind == "failed":
                        manager.hear(task, "said", _make_room(pool, worker, content))
                        again.append(task)
                    elif kind == "asked":
                        worker.send(manager.hear(task, kind, content))
                    else:
                        manager.hear(task, kind, content)
        finally:
            first, request.signal = request.signal, 0
            last_words = pool.stop(impatient=lambda: request.signal == signal.SIGINT)
            request.signal = first or request.signal
            for task, message in last_words if first else ():
                manager.hear(task, "said", message)
        if request.signal:
            request.exit()


def _make_room(pool: Pool, worker: WorkerProcess, error: BaseException) -> str:
    """Go on with a worker fewer, if others may have taken the memory that a task needed. Any other error stands."""
    lost = isinstance(error, WorkerLostError)
    if not (lost or isinstance(error, MemoryError) or _NO_MEMORY.search(str(error))):
        raise error
    if pool.has_company(worker):
        pool.retire(worker)
    elif lost or not worker.had_company:
        raise error
    cause = str(error).partition("\n")[0].partition(";")[0]
    return f"{cause}. It starts again, with fewer workers ({len(pool.workers)})."
