"""Progress on standard error: bars with the time left in a terminal, plain lines in a log."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.live import Live

Update = Callable[..., None]
Row = tuple[str, float, str]  # a title, the share that is done, and a note
_SECONDS_BETWEEN_LINES = 30
_SECONDS_BETWEEN_MESSAGES = 1
_ROWS_IN_A_LINE, _ROWS_IN_A_TERMINAL = 3, 12
_busy = ContextVar("busy", default=False)
_send: ContextVar[Callable[..., object] | None] = ContextVar("send", default=None)


def is_quiet() -> bool:
    return bool(os.environ.get("JETSURF_QUIET"))


def _silent() -> bool:
    return os.environ.get("RANK", "0") != "0" or is_quiet()


def duration(seconds: float) -> str:
    """Roughly, as befits a forecast.

    >>> [duration(x) for x in (0.2, 42, 200, 3000, 9000, 200_000)]
    ['1 s', '42 s', '3 min', '50 min', '2.5 h', '56 h']
    """
    if seconds < 100:
        return f"{max(1, seconds):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.{1 if seconds < 36_000 else 0}f} h"


def show(message: str) -> None:
    """Like `say`, for whoever receives what was sent."""
    if not _silent():
        print(message, file=sys.stderr, flush=True)


def say(message: str) -> None:
    if send := _send.get():
        send("said", message)
    else:
        show(message)


@contextmanager
def sent_to(send: Callable[..., object]) -> Iterator[None]:
    """Within the block, call `send("said", message)` and `send("progress", (share, share at the start, note))`."""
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
            send("progress", (done / total, start / total, note))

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
            left = duration((total - done) * (now - began) / (done - start))
            say(f"  {title}: {done / total:.0%}, {left} left  {note}".rstrip())

    yield update


class Board:
    """The progress of several pieces of work at once, which is `live` in a terminal."""

    def __init__(self, live: "Live | None") -> None:
        self._live, self._last_line = live, time.monotonic()

    def log(self, message: str) -> None:
        """A line that a terminal can do without."""
        if not self._live:
            show(message)
            self._last_line = time.monotonic()

    def update(self, headline: str, seconds_left: float, rows: Sequence[Row]) -> None:
        headline = f"{headline}, about {duration(seconds_left)} left"
        if self._live:
            self._draw(self._live, headline, rows)
        elif time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            parts = [
                f"{title}: {share:.0%}{f' ({note})' * (len(rows) == 1 and bool(note))}" for title, share, note in rows
            ]
            if len(parts) > _ROWS_IN_A_LINE:
                parts[_ROWS_IN_A_LINE:] = [f"and {len(parts) - _ROWS_IN_A_LINE} more"]
            self.log(f"  {headline}. {'; '.join(parts)}".rstrip())

    @staticmethod
    def _draw(live: "Live", headline: str, rows: Sequence[Row]) -> None:
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        table = Table.grid(padding=(0, 1))
        for title, share, note in rows[:_ROWS_IN_A_TERMINAL]:
            words = Text.assemble(title, (f"  {note}", "dim"), no_wrap=True, overflow="ellipsis")
            table.add_row(f"{share:5.0%}", ProgressBar(1, share, width=12), words)
        more = [Text(f"  and {len(rows) - _ROWS_IN_A_TERMINAL} more")] * (len(rows) > _ROWS_IN_A_TERMINAL)
        live.update(Group(Text(headline, "bold"), table, *more))


@contextmanager
def board() -> Iterator[Board]:
    if _silent() or not sys.stderr.isatty():
        yield Board(None)
        return
    from rich.console import Console
    from rich.live import Live

    with Live(console=Console(stderr=True), transient=True, refresh_per_second=2, redirect_stdout=False) as live:
        yield Board(live)
