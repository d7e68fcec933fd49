"""Parquet."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from jetsurf.base import maxima
from jetsurf.base.errors import JetsurfError
from jetsurf.io.stream import CHUNK
from jetsurf.io.tables.table import (
    DESCRIPTION_KEY,
    FIRST_ROWS,
    Fields,
    Piece,
    Table,
    as_awkward,
    column_name,
    parse_description,
)
from jetsurf.jets.arrange import Ragged

_LONGEST_EVENT = 2**17  # particles


def _leaves(kind: pa.DataType, fields: Fields) -> Iterator[Fields]:
    """In the order of the file's own columns."""
    kind = getattr(kind, "storage_type", kind)  # awkward writes extension types
    if pa.types.is_struct(kind):
        for field in kind:
            yield from _leaves(field.type, (*fields, field.name))
    elif kind.num_fields:
        yield from _leaves(kind.field(0).type, fields)
    else:
        yield fields


def _unnest(column: pa.Array, fields: Fields) -> tuple[pa.Array, list[np.ndarray]]:
    """The values of a field, and the lengths of the lists around them, from the innermost."""
    column = getattr(column, "storage", column)
    if pa.types.is_struct(column.type):
        return _unnest(column.flatten()[column.type.get_field_index(fields[0])], fields[1:])
    if not hasattr(column, "value_lengths"):
        return column, []
    values, lengths = _unnest(column.flatten(), fields)
    return values, [*lengths, column.value_lengths().fill_null(0).to_numpy()]


def _piece(columns: dict[str, tuple[pa.Array, list[np.ndarray]]]) -> Piece:
    """Entries that all lists of real numbers lack alike are padding. Any other missing number is NaN."""
    lists = [x for x, lengths in columns.values() if lengths and (x.null_count or pa.types.is_floating(x.type))]
    gaps = [x.is_null() for x in lists if x.null_count]
    is_padded = all(x.is_null().equals(gap) for gap in gaps for x in lists if len(x) == len(gap))
    piece: dict[str, Any] = {}
    for name, (values, lengths) in columns.items():
        if values.null_count and lengths and is_padded:
            values = values.fill_null(pa.scalar(0).cast(values.type))
        elif values.null_count and not pa.types.is_floating(values.type):
            raise JetsurfError(f"{name} has missing values")
        piece[name] = values.to_numpy(zero_copy_only=False)
        for counts in lengths:
            inner = piece[name]
            piece[name] = as_awkward(Ragged(as_awkward(inner), counts)) if len(lengths) > 1 else Ragged(inner, counts)
    return piece


def _rows_per_piece(metadata: pq.FileMetaData, wanted: Sequence[int]) -> int:
    """Check the sizes that the file claims. Rows of events are long, so fewer make a piece."""
    maxima.check(metadata.num_rows, maxima.JETS, "jets")
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    longest = max((x.column(k).num_values // max(x.num_rows, 1) for x in groups for k in wanted), default=0)
    if longest > _LONGEST_EVENT:
        maxima.check(longest, maxima.CONSTITUENTS, "constituents in one jet")
    return CHUNK * maxima.CONSTITUENTS // max(longest, maxima.CONSTITUENTS)


def tables(path: Path, closing: ExitStack) -> list[Table]:
    file = closing.enter_context(
        pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True)
    )
    leaves = [leaf for field in file.schema_arrow for leaf in _leaves(field.type, (field.name,))]
    places = {column_name(leaf): index for index, leaf in enumerate(leaves)}

    def pieces(names: Sequence[str], most: int = CHUNK) -> Iterator[Piece]:
        wanted, indices = {name: leaves[places[name]] for name in names}, [places[name] for name in names]
        rows = min(most, _rows_per_piece(file.metadata, indices))
        for batch in file.iter_batches(rows, columns=[file.schema.column(index).path for index in indices]):
            yield _piece({name: _unnest(batch[leaf[0]], leaf[1:]) for name, leaf in wanted.items()})

    def first_rows(names: Sequence[str]) -> Iterator[Piece]:
        return islice(pieces(names, FIRST_ROWS), 1)

    description = parse_description((file.metadata.metadata or {}).get(DESCRIPTION_KEY.encode()))
    return [Table("Parquet", "", list(places), pieces, description, first_rows)]
