"""HDF5: plain datasets, and pandas' table and fixed formats. pandas itself would unpickle parts of the file."""

import math
import os
import pickletools
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401 - registers Blosc
import numpy as np

from jetsurf.base import maxima
from jetsurf.base.errors import JetsurfError, reading
from jetsurf.io.tables.table import (
    DESCRIPTION_KEY,
    Fields,
    Piece,
    Table,
    column_name,
    field_of,
    leaves,
    parse_description,
    row_ranges,
)

_MOST_COMPRESSION = 10_000

# A block of a data frame: its dataset, its field if the dataset has records, and its columns' names.
Block = tuple[h5py.Dataset, str | None, list[str]]


def _source_file(name: str, own: Path) -> Path | None:
    """Where HDF5 finds the source of a virtual dataset, in its order of search."""
    if name == ".":
        return own
    source = Path(name)
    prefixes = os.environ.get("HDF5_VDS_PREFIX", "").replace("${ORIGIN}", str(own.parent)).split(os.pathsep)
    folders: list[str | Path] = [*filter(None, prefixes), own.parent, ".", own.resolve().parent]
    places = [Path(folder, source.name if source.is_absolute() else source) for folder in folders]
    return next(filter(Path.is_file, [source] * source.is_absolute() + places), None)


def _check_sources(dataset: h5py.Dataset) -> None:
    """HDF5 reads a lost source as zeros, without a word."""
    plist = dataset.id.get_create_plist()
    for index in range(plist.get_virtual_count()):
        file_name, name = plist.get_virtual_filename(index), plist.get_virtual_dsetname(index)
        if "%b" in file_name + name:  # a pattern, for as many sources as there are
            continue
        if (path := _source_file(file_name.replace("%%", "%"), Path(dataset.file.filename))) is None:
            raise JetsurfError(f"{dataset.name} is partly stored in {file_name}, which is missing")
        with reading(file_name), h5py.File(path, "r", locking=False) as file:
            if name not in file:
                raise JetsurfError(f"it lacks {name}, which {dataset.name} is made from")
            if file[name].is_virtual:
                _check_sources(file[name])


def _check_stored(dataset: h5py.Dataset) -> None:
    maxima.check(math.prod(dataset.chunks or ()) * dataset.dtype.itemsize, maxima.BLOCK_BYTES, "bytes in one chunk")
    stored = dataset.id.get_storage_size()
    if dataset.is_virtual:
        _check_sources(dataset)
    elif dataset.nbytes > _MOST_COMPRESSION * stored:
        raise JetsurfError(f"{dataset.name} claims {dataset.nbytes:,} bytes, but the file holds {stored:,} of it")


def _datasets(group: h5py.Group, *above: str) -> dict[str, tuple[h5py.Dataset, Fields]]:
    """Each column's dataset, and its field there."""
    found = [(key, item) for key, item in _children(group) if isinstance(item, h5py.Dataset)]
    return {column_name((*above, key, *fields)): (item, fields) for key, item in found for fields in leaves(item.dtype)}


def _class_names(places: dict[str, tuple[h5py.Dataset, Fields]]) -> dict[str, list[str]]:
    """ATLAS's tools name the classes of a field in an attribute of the same name."""
    stated = {name: item.attrs[way[0]] for name, (item, way) in places.items() if way and way[0] in item.attrs}
    return {name: x.astype(str).tolist() for name, x in stated.items() if np.ndim(x) == 1 and x.dtype.kind in "OS"}


def _plain(name: str, group: h5py.Group, elsewhere: dict[str, tuple[h5py.Dataset, Fields]]) -> Table:
    own = _datasets(group)
    places = elsewhere | own

    def pieces(names: Sequence[str]) -> Iterator[Piece]:
        ranges = row_ranges({key: places[key][0].shape for key in names})
        wanted: dict[h5py.Dataset, dict[str, Fields]] = {}
        for key in names:
            wanted.setdefault(places[key][0], {})[key] = places[key][1]
        for dataset in wanted:
            _check_stored(dataset)
        for rows in ranges:
            piece: dict[str, np.ndarray] = {}
            for dataset, columns in wanted.items():  # records are unpacked once for all their fields
                outermost = list({fields[0] for fields in columns.values() if fields})
                values = (dataset.fields(outermost) if outermost else dataset)[rows]
                piece |= {key: field_of(values, fields) for key, fields in columns.items()}
            yield piece

    description = parse_description(group.attrs.get(DESCRIPTION_KEY))
    return Table("HDF5", name, list(own), pieces, description, unlisted=elsewhere, class_names=_class_names(own))


def _children(group: h5py.Group) -> list[tuple[str, h5py.HLObject]]:
    return [(key, group[key]) for key in group if isinstance(group.get(key, getlink=True), h5py.HardLink)]


def _pickled_names(pickled: bytes) -> list[str]:
    """The strings in a pickled list, read from its opcodes. Nothing is run."""
    return [text for opcode, text, _ in pickletools.genops(bytes(pickled)) if "UNICODE" in opcode.name]  # type: ignore[misc]


def _blocks(group: h5py.Group) -> list[Block]:
    if "block0_items" in group:
        stems = [key.removesuffix("_items") for key in group if re.fullmatch(r"block\d+_items", key)]
        for stem in stems:
            maxima.check(group[f"{stem}_items"].size, maxima.COLUMNS, "columns")
        return [(group[f"{stem}_values"], None, group[f"{stem}_items"][:].astype(str).tolist()) for stem in stems]
    records = group.get("table")
    if isinstance(records, h5py.Dataset) and "index" in (records.dtype.names or ()):
        fields = [name for name in records.dtype.names if name != "index"]
        return [(records, name, _pickled_names(records.attrs[f"{name}_kind"])) for name in fields]
    return []


def _frame(name: str, blocks: list[Block]) -> Table:
    """Numbered columns such as PX_0, PX_1, ... are also offered as one column PX, of shape (jets, slots)."""
    places = {column: [(k, at)] for k, (_, _, names) in enumerate(blocks) for at, column in enumerate(names)}
    series: dict[str, list[tuple[int, int]]] = {}
    for column in list(places):
        if column.endswith("_0") and (stem := column[:-2]) not in places:
            series[stem] = []
            while (member := f"{stem}_{len(series[stem])}") in places:
                series[stem] += places[member]

    def pieces(names: Sequence[str]) -> Iterator[Piece]:
        wanted = {key: series.get(key) or places[key] for key in names}
        used = {k: blocks[k] for where in wanted.values() for k, _ in where}
        datasets = {dataset.name: dataset for dataset, _, _ in used.values()}
        for dataset in datasets.values():
            if dataset.dtype.hasobject:
                raise JetsurfError("pandas pickled a column of text in this file; save it with format='table'")
            _check_stored(dataset)
        width = sum(len(columns) for _, _, columns in blocks)
        for rows in row_ranges({key: (len(dataset), 1, width) for key, dataset in datasets.items()}):
            read = {key: dataset[rows] for key, dataset in datasets.items()}
            values = {k: read[d.name][field] if field else read[d.name] for k, (d, field, _) in used.items()}
            values = {k: block.reshape(len(block), -1) for k, block in values.items()}
            gathered = {key: _gather(values, where) for key, where in wanted.items()}
            yield {key: column if key in series else column[:, 0] for key, column in gathered.items()}

    return Table("pandas HDF5", name, [*series, *places], pieces)


def _gather(blocks: dict[int, np.ndarray], places: list[tuple[int, int]]) -> np.ndarray:
    if len({k for k, _ in places}) == 1:
        return blocks[places[0][0]].take([at for _, at in places], axis=1)
    return np.stack([blocks[k][:, at] for k, at in places], axis=1)


def tables(path: Path, closing: ExitStack) -> list[Table]:
    file = closing.enter_context(h5py.File(path, "r", locking=False))
    groups = [("", file)]
    file.visititems(lambda name, item: groups.append((name, item)) if isinstance(item, h5py.Group) else None)
    # The first table also reaches into the other groups, as if they were records.
    elsewhere = {key: x for name, group in groups[1:] for key, x in _datasets(group, *name.split("/")).items()}
    found: list[Table] = []
    for name, group in groups:
        table = _frame(name, blocks) if (blocks := _blocks(group)) else _plain(name, group, {} if found else elsewhere)
        if table.columns and "_i_table" not in name:
            found.append(table)
    return found
