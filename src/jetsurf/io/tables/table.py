"""The one shape that every file format is brought to."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from jetsurf.base import maxima
from jetsurf.base.errors import JetsurfError, check_format
from jetsurf.io.stream import CHUNK

FORMAT = 1
DESCRIPTION_KEY = "jetsurf"
_PIECE_BYTES = 2**26

Piece = Mapping[str, Any]


@dataclass
class Table:
    """`pieces(names)` gives those columns, some rows at a time, as NumPy, awkward or `Ragged` arrays."""

    format: str
    name: str
    columns: list[str]
    pieces: Callable[[Sequence[str]], Iterator[Piece]]
    description: dict[str, Any] = field(default_factory=dict)  # what jetsurf noted in a file of its own
    first_rows: Callable[[Sequence[str]], Iterator[Piece]] = lambda names: iter(())  # where a whole piece is slow

    def first_rows_then_all(self, names: Sequence[str]) -> Iterator[Piece]:
        """For a search that mostly ends at once."""
        yield from self.first_rows(names)
        yield from self.pieces(names)

    def check_has(self, name: str) -> None:
        if name not in self.columns:
            raise JetsurfError(f"no column {name!r}; it has {self.listing()}")

    def listing(self) -> str:
        return ", ".join(self.columns[:12]) + (", ..." if len(self.columns) > 12 else "")


def dump_description(description: Mapping[str, Any]) -> str:
    return json.dumps({"format": FORMAT, **description})


def parse_description(text: str | bytes | None) -> dict[str, Any]:
    if text is None:
        return {}
    description: dict[str, Any] = json.loads(text)
    check_format(description.get("format"), FORMAT)
    return description


def row_ranges(shapes: Mapping[str, tuple[int, ...]], item_bytes: int = 8) -> Iterator[slice]:
    """Check the sizes that a header claims for some columns, and cut their rows into pieces of bounded size."""
    row_bytes = 0
    for name, shape in shapes.items():
        if not 1 <= len(shape) <= 3:
            raise JetsurfError(f"{name} has the shape {shape}, which is not one row per jet")
        rows, slots, features = (*shape, 1, 1)[:3]
        maxima.check(rows, maxima.JETS, "jets")
        maxima.check(slots, maxima.CONSTITUENTS, "constituents in one jet")
        maxima.check(features, maxima.COLUMNS, "features")
        row_bytes += item_bytes * slots * features
    if len({shape[0] for shape in shapes.values()}) > 1:
        raise JetsurfError("lengths differ: " + ", ".join(f"{name} {shape[0]}" for name, shape in shapes.items()))
    step = max(1, min(CHUNK, _PIECE_BYTES // max(row_bytes, 1)))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))
