"""Turning SIGTERM and Ctrl-C into a request to stop at the next safe point."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn


class StopRequest:
    def __init__(self) -> None:
        self.signal = 0

    def exit(self) -> NoReturn:
        """End as the signal would have. One of several processes may stop for another's signal."""
        raise KeyboardInterrupt if self.signal == signal.SIGINT else SystemExit(128 + signal.SIGTERM)


@contextmanager
def deferring_signals() -> Iterator[StopRequest]:
    request = StopRequest()
    if threading.current_thread() is not threading.main_thread():
        yield request
        return
    previous = {
        number: signal.signal(number, lambda number, _: setattr(request, "signal", number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield request
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
