"""Warnings: what a user should know about a result that is still right."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_records: ContextVar[tuple[list[str], ...]] = ContextVar("records", default=())


class JetsurfWarning(UserWarning):
    """Something about the input or the result that belongs beside any number that is quoted from it."""


def warn(message: str) -> None:
    """Raise a Python warning, once in a run. Reports and `--json` carry it too, whatever the warning filters say."""
    records = _records.get()
    is_new = not any(message in record for record in records)
    for record in records:
        if message not in record:
            record.append(message)
    if is_new:
        warnings.warn(message, JetsurfWarning, stacklevel=2)


@contextmanager
def recording() -> Iterator[list[str]]:
    """A list that gets each different warning of the block, in order."""
    record: list[str] = []
    token = _records.set((*_records.get(), record))
    try:
        yield record
    finally:
        _records.reset(token)
