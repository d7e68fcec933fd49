"""Progress on standard error: bars with the time left in a terminal, plain lines in a log."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

Update = Callable[..., None]
_SECONDS_BETWEEN_LINES = 30
_busy = ContextVar("busy", default=False)
_send: ContextVar[Callable[..., None] | None] = ContextVar("send", default=None)
_SECONDS_BETWEEN_MESSAGES = 1


def _silent() -> bool:
    return os.environ.get("RANK", "0") != "0" or bool(os.environ.get("JETSURF_QUIET"))


def say(message: str) -> None:
    if send := _send.get():
        send("said", message)
    elif not _silent():
        print(message, file=sys.stderr, flush=True)


@contextmanager
def sent_to(send: Callable[..., None]) -> Iterator[None]:
    """Show nothing within the block, but call `send("said", message)` and `send("progress", (share, note))`."""
    token = _send.set(send)
    try:
        yield
    finally:
        _send.reset(token)


@contextmanager
def progress(title: str, total: float, start: float = 0) -> Iterator[Update]:
    """Give `update(done, note="")`. Work inside other reported work stays silent."""
    if _silent() or _busy.get():
        yield lambda done, note="": None
        return
    token = _busy.set(True)
    try:
        with (_sent if _send.get() else _bar if sys.stderr.isatty() else _lines)(title, total, start) as update:
            yield update
    finally:
        _busy.reset(token)


@contextmanager
def _sent(title: str, total: float, start: float) -> Iterator[Update]:
    send, last = _send.get(), time.monotonic()

    def update(done: float, note: str = "") -> None:
        nonlocal last
        if send and time.monotonic() - last >= _SECONDS_BETWEEN_MESSAGES:
            last = time.monotonic()
            send("progress", (done / total, note))

    yield update


@contextmanager
def _bar(title: str, total: float, start: float) -> Iterator[Update]:
    from rich import console
    from rich import progress as bars

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(bar_width=20),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("{task.fields[note]}", markup=False),
        console=console.Console(stderr=True),
        transient=True,
        refresh_per_second=2,
    ) as bar:
        task = bar.add_task(title, total=total, completed=start, note="")  # type: ignore[arg-type]
        yield lambda done, note="": bar.update(task, completed=done, note=note)


@contextmanager
def _lines(title: str, total: float, start: float) -> Iterator[Update]:
    began = last = time.monotonic()

    def update(done: float, note: str = "") -> None:
        nonlocal last
        now = time.monotonic()
        if now - last >= _SECONDS_BETWEEN_LINES and start < done < total:
            last = now
            left = timedelta(seconds=round(max(total - done, 0) * (now - began) / (done - start)))
            say(f"  {title}: {done / total:.0%}, {left} left  {note}".rstrip())

    yield update
