"""Running a graph's stages: side by side in worker processes, or one after another in this one."""

import gc
import re
import signal
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from jetsurf.base.progress import say
from jetsurf.pipeline.machine import move_to_gpu
from jetsurf.pipeline.pool import Ask, Perform, Pool, WorkerLostError, WorkerProcess
from jetsurf.pipeline.schedule import Schedule
from jetsurf.pipeline.store import Job, Stage, StageRecord, Store
from jetsurf.training.signals import deferring_signals

_NO_MEMORY = re.compile("out of memory|ALLOC_FAILED|CUBLAS_STATUS_NOT_INITIALIZED")


@dataclass(frozen=True)
class _Task:
    stage: str
    outputs: Mapping[str, Path]  # of the finished stages


class Execution:
    def __init__(
        self, stages: Mapping[str, Stage], job: Callable[[str], Job], outputs: dict[str, Path], store: Store
    ) -> None:
        self.stages, self.job, self.outputs, self.store = stages, job, outputs, store
        self.schedule = Schedule(stages)
        self.seconds = {stage: 10.0 if stage.startswith("train/") else 1.0 for stage in stages}
        self.records: dict[str, StageRecord] = {}

    def run(self) -> None:
        gpus = self.store.workers.gpus[: len(self.stages)]
        with self.store.workers.threads():
            if len(self.store.workers.gpus) > 1:
                self._side_by_side(Pool(gpus, self._performer))
            else:
                for stage in self.stages.values():
                    self._finish(stage.id, self.store.obtain(stage, self.job(stage.id)))
        self.store.records |= {stage.title: self.records[stage.id] for stage in self.stages.values()}

    def _finish(self, stage: str, record: StageRecord) -> None:
        self.records[stage], self.outputs[stage] = record, self.store.folder / record.path

    def _performer(self, gpu: int | None) -> Perform:
        def perform(task: _Task, ask: Ask) -> StageRecord | None:
            """In a worker."""
            if gpu is not None:
                try:
                    move_to_gpu(gpu)
                except RuntimeError as error:
                    cause = str(error).strip().partition("\n")[0]
                    raise WorkerLostError(f"a worker cannot use cuda:{gpu} ({cause}); choose another device") from None
            self.outputs.update(task.outputs)
            job = self.job(task.stage)
            record = self.store.obtain(self.stages[task.stage], job) if ask(job.folder) else None
            if gpu is not None:  # the other workers cannot use what this one's allocator keeps
                gc.collect()
                torch.cuda.empty_cache()
            return record

        return perform

    def _side_by_side(self, pool: Pool) -> None:
        with pool, deferring_signals() as request:
            try:
                while (self.schedule.waiting or self.schedule.running) and not request.signal:
                    while pool.has_room and (stage := self.schedule.take(self.seconds, len(pool.workers))):
                        pool.submit(_Task(stage, self.outputs))
                    for worker, task, kind, content in pool.events(0.2):
                        self._handle(pool, worker, task.stage, kind, content)
            finally:
                first, request.signal = request.signal, 0
                last_words = pool.stop(impatient=lambda: request.signal == signal.SIGINT)
                request.signal = first
                for task, message in last_words if first else ():
                    say(f"{self.stages[task.stage].title}: {message}")
            if request.signal:
                request.exit()

    def _handle(self, pool: Pool, worker: WorkerProcess, stage: str, kind: str, content: Any) -> None:
        if kind == "said":
            title = self.stages[stage].title
            say(content if content.startswith(title) else f"{title}: {content}")
        elif kind == "asked":
            worker.send(self.schedule.claim(stage, content))
        elif kind == "done" and content:
            self.schedule.finish(stage)
            self._finish(stage, content)
        elif kind == "failed":
            self._try_again(pool, worker, stage, content)

    def _try_again(self, pool: Pool, worker: WorkerProcess, stage: str, error: BaseException) -> None:
        """With one worker fewer, if others may have taken the memory that the stage needed. Any other error stands."""
        lost = isinstance(error, WorkerLostError)
        if not (lost or isinstance(error, MemoryError) or _NO_MEMORY.search(str(error))):
            raise error
        if pool.has_company(worker):
            pool.retire(worker)
        elif lost or not worker.had_company:
            raise error
        self.schedule.put_back(stage)
        cause = str(error).partition("\n")[0].partition(";")[0]
        say(f"{self.stages[stage].title}: {cause}. It starts again, with fewer workers ({len(pool.workers)}).")
