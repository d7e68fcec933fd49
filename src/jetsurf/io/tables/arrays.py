"""NumPy's npy and npz, read piece by piece and never unpickled, and arrays in memory."""

import math
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from jetsurf.base import maxima
from jetsurf.base.errors import JetsurfError
from jetsurf.io.stream import CHUNK
from jetsurf.io.tables.table import DESCRIPTION_KEY, Piece, Table, parse_description, row_ranges

SOLE_ARRAY = "array"


class _StoredArray:
    """Gives consecutive rows of an npy stream."""

    def __init__(self, name: str, file: IO[bytes], size: int) -> None:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        self.shape, transposed, self.dtype = read_header(file)
        self.file = file
        if self.dtype.hasobject:
            raise JetsurfError(f"{name} holds pickled objects, which are never loaded; save it as a padded array")
        claimed = math.prod(self.shape) * self.dtype.itemsize
        if claimed > size:
            raise JetsurfError(f"{name} claims {claimed:,} bytes, but the file holds {size:,} of it")
        self.whole = self._read(self.shape[::-1]).T if transposed or not self.shape else None

    def _read(self, shape: tuple[int, ...]) -> np.ndarray:
        size = math.prod(shape) * self.dtype.itemsize
        maxima.check(size, maxima.BLOCK_BYTES, "bytes in one block")
        return np.frombuffer(self.file.read(size), self.dtype).reshape(shape)

    def take(self, rows: slice) -> np.ndarray:
        return self._read((rows.stop - rows.start, *self.shape[1:])) if self.whole is None else self.whole[rows]


def tables(path: Path, closing: ExitStack) -> list[Table]:
    members: dict[str, tuple[Callable[[], IO[bytes]], int]]
    if not _is_archive(path):
        members = {SOLE_ARRAY: (lambda: path.open("rb"), path.stat().st_size)}
    else:
        archive = closing.enter_context(zipfile.ZipFile(path))
        entries = [entry for entry in archive.infolist() if entry.filename.endswith(".npy")]
        members = {entry.filename[:-4]: (partial(archive.open, entry), entry.file_size) for entry in entries}

    def stored(name: str) -> _StoredArray:
        opener, size = members[name]
        return _StoredArray(name, closing.enter_context(opener()), size)

    def pieces(names: Sequence[str]) -> Iterator[Piece]:
        arrays = {name: stored(name) for name in names}
        for rows in row_ranges({name: array.shape for name, array in arrays.items()}):
            yield {name: array.take(rows) for name, array in arrays.items()}

    description = parse_description(str(stored(DESCRIPTION_KEY).whole) if DESCRIPTION_KEY in members else None)
    return [Table("NumPy", "", [name for name in members if name != DESCRIPTION_KEY], pieces, description)]


def _is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def in_memory(data: Any) -> Table:
    """A table from a dict of arrays, a data frame, records of NumPy or awkward, or one array."""
    fields = getattr(data, "fields", None) or getattr(getattr(data, "dtype", None), "names", None)
    if isinstance(data, Mapping) or hasattr(data, "iloc"):
        fields = list(data)
    arrays = {name: data[name] for name in fields} if fields else {SOLE_ARRAY: data}

    def pieces(names: Sequence[str]) -> Iterator[Piece]:
        if len({len(arrays[name]) for name in names}) > 1:
            raise JetsurfError("lengths differ: " + ", ".join(f"{name} {len(arrays[name])}" for name in names))
        for start in range(0, len(arrays[names[0]]), CHUNK):
            yield {name: arrays[name][start : start + CHUNK] for name in names}

    return Table("memory", "", list(arrays), pieces)
