"""Forked worker processes. They inherit closures, jets and a notebook's classes, so none of these is pickled."""

import ctypes
import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, Literal

from jetsurf.base import cautions, progress
from jetsurf.base.errors import JetsurfError
from jetsurf.base.heap import release_freed_memory

_PR_SET_PDEATHSIG = 1  # from linux/prctl.h
_SECONDS_TO_SAVE = 100  # less than the two minutes that slurm/study.sh leaves

Kind = Literal["said", "progress", "warning", "asked", "done", "failed"]
Ask = Callable[[Any], Any]
Perform = Callable[[Any, Ask], Any]  # does a task, and may ask the parent questions meanwhile


class WorkerLostError(JetsurfError):
    """A worker ended without a word, or could not start on its device."""


@dataclass(eq=False)
class WorkerProcess:
    process: BaseProcess
    connection: Connection
    gpu: int | None
    task: Any = None
    had_company: bool = False  # whether others were on its device when it got that task

    def send(self, message: Any) -> None:
        with suppress(OSError):  # its end shows as the next event
            self.connection.send(message)

    def receive(self) -> tuple[Kind, Any]:
        try:
            return self.connection.recv()
        except (EOFError, OSError):
            self.process.join()
            code = self.process.exitcode or 0
            how = f"on {signal.Signals(-code).name}" if code < 0 else f"with exit code {code}"
            hint = ", as it does when memory runs out" * (code == -signal.SIGKILL)
            return "failed", WorkerLostError(f"a worker process ended {how}{hint}; JETSURF_WORKERS=1 uses none")


class Pool:
    """A worker for each entry of `gpus`, which is None for the CPU."""

    def __init__(self, gpus: Sequence[int | None], perform: Callable[[int | None], Perform]) -> None:
        self.workers: list[WorkerProcess] = []
        self._gpus, self._perform = gpus, perform

    def __enter__(self) -> "Pool":
        context = multiprocessing.get_context("fork")
        for gpu in self._gpus:
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, os.getpid(), self._perform(gpu)))
            try:
                with theirs, warnings.catch_warnings():
                    # The other threads are the idle pools of NumPy, PyTorch and Arrow, which a worker does not use.
                    warnings.filterwarnings("ignore", ".*is multi-threaded", DeprecationWarning)
                    process.start()
            except BaseException:
                self.__exit__()
                raise
            self.workers.append(WorkerProcess(process, ours, gpu))
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self.workers:
            worker.process.kill()
        for worker in list(self.workers):
            self.retire(worker)

    @property
    def busy(self) -> list[WorkerProcess]:
        return [worker for worker in self.workers if worker.task is not None]

    @property
    def has_room(self) -> bool:
        return len(self.busy) < len(self.workers)

    def has_company(self, worker: WorkerProcess) -> bool:
        return any(each.gpu == worker.gpu for each in self.workers if each is not worker)

    def submit(self, task: Any) -> None:
        """To the least busy GPU, and there to the first idle worker, which is the likeliest to have started it."""
        in_use = [worker.gpu for worker in self.busy]
        worker = min((each for each in self.workers if each.task is None), key=lambda each: in_use.count(each.gpu))
        worker.task, worker.had_company = task, self.has_company(worker)
        worker.send(task)

    def events(self, timeout: float | None = None) -> Iterator[tuple[WorkerProcess, Any, Kind, Any]]:
        """What busy workers have sent, each with its task. Warnings are raised here instead."""
        busy = self.busy
        ready = wait([worker.connection for worker in busy], timeout)
        for worker in (each for each in busy if each.connection in ready):
            task, (kind, content) = worker.task, worker.receive()
            if kind in ("done", "failed"):
                worker.task = None
            if kind != "warning":
                yield worker, task, kind, content
            elif content["category"] is cautions.JetsurfWarning:
                cautions.warn(content["message"])
            else:
                warnings.warn_explicit(**content)

    def retire(self, worker: WorkerProcess) -> None:
        worker.process.kill()
        worker.process.join()
        worker.connection.close()
        self.workers.remove(worker)

    def stop(self, impatient: Callable[[], bool]) -> list[tuple[Any, str]]:
        """Let busy workers save their checkpoints, and give their last words, each with its task."""
        for worker in self.busy:
            worker.process.terminate()
        said, deadline = [], time.monotonic() + _SECONDS_TO_SAVE
        while self.busy and time.monotonic() < deadline and not impatient():
            said += [(task, content) for _, task, kind, content in self.events(0.2) if kind == "said"]
        return said


def in_a_fork(work: Callable[[], Any]) -> Any:
    """The result of work that must leave no trace in this process."""
    with Pool([None], lambda _: lambda *_: work()) as pool:
        pool.submit("work")
        while True:
            for _, _, kind, content in pool.events():
                if kind == "failed":
                    raise content
                if kind == "done":
                    return content


def _serve(connection: Connection, parent: int, perform: Perform) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:  # it died before that took hold
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C too, and ends its workers
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    gc.freeze()  # or each collection would copy the parent's objects
    sending = threading.Lock()

    def send(kind: Kind, content: Any) -> None:
        with sending:
            connection.send((kind, content))

    def ask(question: Any) -> Any:
        send("asked", question)
        return connection.recv()

    with _warnings_sent(send), progress.sent_to(send):
        while True:
            task = connection.recv()
            try:
                outcome: tuple[Kind, Any] = "done", perform(task, ask)
            except BaseException as error:
                outcome = "failed", _fit_to_send(error)
            sys.stdout.flush()  # what a user's code has printed
            send(*outcome)
            release_freed_memory()


@contextmanager
def _warnings_sent(send: Callable[[Kind, Any], None]) -> Iterator[None]:
    def show(message: Warning | str, category: type[Warning], filename: str, lineno: int, *_: object) -> None:
        known = category if category is cautions.JetsurfWarning or category.__module__ == "builtins" else UserWarning
        send("warning", {"message": str(message), "category": known, "filename": filename, "lineno": lineno})

    with warnings.catch_warnings(action="always", category=cautions.JetsurfWarning):
        warnings.showwarning = show  # type: ignore[assignment]
        yield


def _fit_to_send(error: BaseException) -> BaseException:
    """Pickling drops an error's traceback, and fails on some errors."""
    trace = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    if not isinstance(error, JetsurfError):
        error.add_note(f"In a worker process:\n{trace}")
    return error
