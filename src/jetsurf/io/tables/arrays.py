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
from jetsurf.io.tables.table import (
    DESCRIPTION_KEY,
    SOLE_ARRAY,
    Fields,
    Piece,
    Table,
    column_name,
    field_of,
    leaves,
    parse_description,
    row_ranges,
)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    return (npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0)(file)


class _StoredArray:
    """Gives consecutive rows of an npy stream."""

    def __init__(self, name: str, file: IO[bytes], size: int) -> None:
        self.shape, transposed, self.dtype = _header(file)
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

    places: dict[str, tuple[str, Fields]] = {}
    for member, (opener, _) in members.items():
        with opener() as file:
            for fields in leaves(_header(file)[2]):
                places[column_name(fields if member == SOLE_ARRAY else (member, *fields))] = member, fields

    def pieces(names: Sequence[str]) -> Iterator[Piece]:
        arrays = {member: stored(member) for member in dict.fromkeys(places[name][0] for name in names)}
        for rows in row_ranges({member: array.shape for member, array in arrays.items()}):
            taken = {member: array.take(rows) for member, array in arrays.items()}
            yield {name: field_of(taken[places[name][0]], places[name][1]) for name in names}

    description = parse_description(str(stored(DESCRIPTION_KEY).whole) if DESCRIPTION_KEY in members else None)
    return [Table("NumPy", "", [name for name in places if name != DESCRIPTION_KEY], pieces, description)]


def _is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def _fields(data: Any) -> dict[Any, Any]:
    if isinstance(data, Mapping) or hasattr(type(data), "iterrows"):
        return {name: data[name] for name in data}
    if isinstance(data, list) and data and _fields(data[0]):  # records for each jet
        each = list(map(_fields, data))
        return {name: [fields[name] for fields in each] for name in each[0]}
    is_awkward = hasattr(type(data), "layout") and hasattr(type(data), "fields")
    names = data.fields if is_awkward else getattr(getattr(data, "dtype", None), "names", None)
    fields = {name: data[name] for name in names or ()}
    # An array of the `vector` package gives these, whichever coordinates it stores.
    if hasattr(type(data), "rho") and hasattr(type(data), "eta") and not {"px", "py", "pz"} <= set(fields):
        with np.errstate(all="ignore"):  # padding has no direction
            fields |= {"pt": data.rho, "eta": data.eta, "phi": data.phi}
    return fields


def _columns(data: Any, fields: Fields = ()) -> Iterator[tuple[str, Any]]:
    if not (inner := _fields(data)):
        yield column_name(fields), data
    for name, values in inner.items():
        yield from _columns(values, (*fields, str(name)))


def in_memory(data: Any) -> Table:
    """A table from a dict of arrays, a data frame, records of NumPy or awkward, momenta of `vector`, or one array."""
    arrays = dict(_columns(data))

    def pieces(names: Sequence[str]) -> Iterator[Piece]:
        if len({len(arrays[name]) for name in names}) > 1:
            raise JetsurfError("lengths differ: " + ", ".join(f"{name} {len(arrays[name])}" for name in names))
        for start in range(0, len(arrays[names[0]]), CHUNK):
            yield {name: arrays[name][start : start + CHUNK] for name in names}

    return Table("memory", "", list(arrays), pieces)
