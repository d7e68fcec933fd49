"""What the training loop asks of its examples, and a file of them."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from jetsurf.base.errors import JetsurfError


class Examples(Protocol):
    """Jets, or whatever else a model's `encode` takes."""

    label: np.ndarray  # each one's index into the model's classes

    def __len__(self) -> int: ...

    def __getitem__(self, rows: np.ndarray | slice, /) -> Self: ...


class Rows[E: Examples]:
    """A file of examples, each a row of `width` float32 words."""

    def __init__(self, path: Path, width: int, decode: Callable[[np.ndarray], E]) -> None:
        self.path, self.width, self.decode = path, width, decode
        self.count = path.stat().st_size // (4 * self.width)

    def read(self, starts: Sequence[int], length: int) -> np.ndarray:
        """`length` rows from each start, or as many as the file still has."""
        rows, filled = np.empty((len(starts) * length, self.width), np.float32), 0
        with self.path.open("rb", buffering=0) as file:
            for start in starts:
                count = min(length, self.count - start)
                file.seek(4 * self.width * start)
                if file.readinto(rows[filled : filled + count].data) != 4 * self.width * count:
                    raise JetsurfError(f"{self.path} was cut short while in use")
                filled += count
        return rows[:filled]

    def in_order(self, size: int) -> Iterator[E]:
        for start in range(0, self.count, size):
            yield self.decode(self.read([start], size))
