"""Parquet."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from jetsurf.base import maxima
from jetsurf.base.errors import JetsurfError
from jetsurf.io.stream import CHUNK
from jetsurf.io.tables.table import DESCRIPTION_KEY, Piece, Table, parse_description
from jetsurf.jets.arrange import Ragged


def _to_numpy(name: str, column: pa.Array) -> np.ndarray | Ragged:
    column = getattr(column, "storage", column)  # awkward writes extension types
    if hasattr(column, "value_lengths"):
        values = _to_numpy(name, column.flatten())
        if isinstance(values, Ragged):
            raise JetsurfError(f"{name} holds lists of lists; one row must be one jet")
        return Ragged(values, column.value_lengths().fill_null(0).to_numpy())
    if column.null_count and not pa.types.is_floating(column.type):
        raise JetsurfError(f"{name} has missing values")
    return column.to_numpy(zero_copy_only=False)


def _check_sizes(metadata: pq.FileMetaData, names: Sequence[str]) -> None:
    maxima.check(metadata.num_rows, maxima.JETS, "jets")
    wanted = [k for k in range(metadata.num_columns) if metadata.schema.column(k).path.split(".")[0] in names]
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for index in wanted:
            per_jet = group.column(index).num_values // max(group.num_rows, 1)
            maxima.check(per_jet, maxima.CONSTITUENTS, "constituents in one jet")


def tables(path: Path, closing: ExitStack) -> list[Table]:
    file = closing.enter_context(
        pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True)
    )

    def pieces(names: Sequence[str]) -> Iterator[Piece]:
        _check_sizes(file.metadata, names)
        for batch in file.iter_batches(CHUNK, columns=list(names)):
            yield {name: _to_numpy(name, batch[name]) for name in names}

    description = parse_description((file.metadata.metadata or {}).get(DESCRIPTION_KEY.encode()))
    return [Table("Parquet", "", file.schema_arrow.names, pieces, description)]
