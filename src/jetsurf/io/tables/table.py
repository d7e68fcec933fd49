"""The one shape that every file format is brought to."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np

from jetsurf.base import maxima
from jetsurf.base.errors import JetsurfError, check_format
from jetsurf.io.stream import CHUNK
from jetsurf.jets.arrange import Ragged, as_array

FORMAT = 1
DESCRIPTION_KEY = "jetsurf"
SOLE_ARRAY = "array"
PIECE_BYTES = 2**26
FIRST_ROWS = 256

Piece = Mapping[str, Any]
Fields = tuple[str, ...]  # the way into nested records


@dataclass
class Table:
    """`pieces(names)` gives those columns, some rows at a time, as NumPy, awkward or `Ragged` arrays.

    Each field of records is a column of its own, such as `constituents.pt`.
    """

    format: str
    name: str
    columns: list[str]
    pieces: Callable[[Sequence[str]], Iterator[Piece]]
    description: dict[str, Any] = field(default_factory=dict)  # what jetsurf noted in a file of its own
    first_rows: Callable[[Sequence[str]], Iterator[Piece]] = lambda names: iter(())  # where a whole piece is slow
    unlisted: Collection[str] = ()  # further columns, which are read only when they are named
    class_names: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of the numbers in a column of labels

    def first_rows_then_all(self, names: Sequence[str]) -> Iterator[Piece]:
        """For a search that mostly ends at once."""
        yield from self.first_rows(names)
        yield from self.pieces(names)

    def peek(self, name: str) -> Any:
        """The first rows of a column, or None if it has none."""
        return next((piece[name] for piece in self.first_rows_then_all([name])), None)

    def listing(self) -> str:
        return ", ".join(self.columns[:12]) + (", ..." if len(self.columns) > 12 else "")


def column_name(fields: Sequence[str]) -> str:
    return ".".join(filter(None, fields)) or SOLE_ARRAY


def field_of(records: Any, fields: Sequence[str]) -> Any:
    return reduce(getitem, fields, records)


def leaves(dtype: np.dtype) -> list[Fields]:
    """The fields of NumPy's records that hold values. An array of plain values has one, without a name."""
    return [(name, *inner) for name in dtype.base.names or () for inner in leaves(dtype.base[name])] or [()]


def as_awkward(column: Any) -> Any:
    import awkward as ak

    if isinstance(column, Ragged):
        return ak.unflatten(column.values, column.counts)
    return column if isinstance(column, ak.Array) else ak.Array(list(column) if _holds_objects(column) else column)


def _holds_objects(column: Any) -> bool:
    return not isinstance(column, np.ndarray) or column.dtype == object


def dimensions(column: Any) -> int:
    """1 for a number per row, 2 for a list, and 3 for a list of lists."""
    if isinstance(column, Ragged):
        return 2
    return int(as_awkward(column).ndim if _holds_objects(column) else column.ndim)


def rectangular(column: Any) -> np.ndarray | Ragged:
    """Lists of one length as a NumPy array of two dimensions."""
    array = as_array(column)
    if isinstance(array, Ragged) and len(array.counts) and (array.counts == array.counts[0]).all():
        return array.values.reshape(len(array.counts), array.counts[0])
    return array


def one_per_row(name: str, column: Any) -> np.ndarray:
    """Also from lists that each hold one value."""
    values = rectangular(column)
    if not isinstance(values, np.ndarray) or values.size != len(values):
        raise JetsurfError(f"{name} must hold one value for each jet, or for each event")
    return values.ravel()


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
    step = max(1, min(CHUNK, PIECE_BYTES // max(row_bytes, 1)))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))
