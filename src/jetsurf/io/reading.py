"""From paths or arrays to jets."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jetsurf.base.errors import JetsurfError, reading
from jetsurf.base.files import as_path
from jetsurf.io.layouts import recognise
from jetsurf.io.layouts.layout import Arrays, Layout
from jetsurf.io.stream import JetStream
from jetsurf.io.tables import open_tables
from jetsurf.io.tables.arrays import in_memory
from jetsurf.io.tables.table import Piece, Table
from jetsurf.jets import Jets, class_index
from jetsurf.jets.arrange import Ragged, arrange, as_array, common_counts, pad_together
from jetsurf.jets.classes import UNLABELLED, merge_classes, parse_labels, translate_labels
from jetsurf.jets.identity import Origin

ENDINGS = (".parquet", ".pq", ".root", ".h5", ".hdf5", ".hdf", ".npz", ".npy")

Classes = Sequence[str] | Mapping[str, str | Sequence[str]]
Columns = Mapping[str, str | int]


@dataclass(frozen=True)
class Source:
    """One file or array, and the class that the user gave all of its jets."""

    data: Any
    given_class: str | None = None


def find_files(pattern: str | os.PathLike[str]) -> list[Path]:
    """A file, the data files directly in a folder, or the matches of a glob."""
    path = as_path(pattern)
    if path.is_dir():
        found = [p for p in path.iterdir() if p.suffix.lower() in ENDINGS and not p.name.startswith(".")]
        if not found:
            raise JetsurfError(f"{path}: the folder has no files ending in {', '.join(ENDINGS)}")
        return sorted(found)
    if path.exists():
        return [path]
    matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207 - the pattern may be absolute
    if not matches:
        raise JetsurfError(f"{path}: no such file or folder")
    return [file for match in map(Path, matches) for file in find_files(match)]


def find_sources(given: Sequence[Any]) -> list[Source]:
    sources = []
    for item in given:
        if isinstance(item, list | tuple) and all(isinstance(x, str | os.PathLike | Jets) for x in item):
            sources += find_sources(item)
        elif isinstance(item, str | os.PathLike):
            name, equals, rest = str(item).partition("=")
            labelled = equals and os.sep not in name and not as_path(item).exists() and not glob.glob(str(item))  # noqa: PTH207
            sources += [Source(path, name if labelled else None) for path in find_files(rest if labelled else item)]
        else:
            sources.append(Source(item))
    if not sources:
        raise JetsurfError("no files or arrays were given")
    return sources


@contextmanager
def open_layout(data: Any, columns: Columns | None = None, tree: str | None = None) -> Iterator[tuple[Table, Layout]]:
    """The one table of a file or array that holds jets, and its layout. Errors in the block name the file."""
    if not isinstance(data, Path):
        table = in_memory(data)
        yield table, _only_layout([table], None, columns)[1]
        return
    with reading(data), open_tables(data) as tables:
        yield _only_layout(named_tables(tables, tree), data, columns)


def named_tables(tables: list[Table], tree: str | None) -> list[Table]:
    if not tables:
        raise JetsurfError("the file holds no table")
    if tree is None or not any(table.name for table in tables):
        return tables
    if tree not in [table.name for table in tables]:
        raise JetsurfError(f"no tree {tree!r}; it has {', '.join(table.name for table in tables)}")
    return [table for table in tables if table.name == tree]


def _only_layout(tables: list[Table], path: Path | None, columns: Columns | None) -> tuple[Table, Layout]:
    if columns and len(tables) > 1:
        wanted = {str(name).split("[")[0] for name in columns.values()}
        tables = [table for table in tables if wanted <= set(table.columns)] or tables[:1]
    found = [(table, layout) for table in tables if (layout := recognise(table, path, columns))]
    if not found:
        raise JetsurfError(
            f"no known layout has the columns {tables[0].listing()}; map yours to pt, deta and dphi, "
            "to pt, eta and phi, or to px, py and pz, with the `columns` option"
        )
    if len(found) > 1:
        raise JetsurfError(f"{' and '.join(t.name for t, _ in found)} both hold jets; choose with the `tree` option")
    return found[0]


def _arrays(piece: Piece, layout: Layout, first: int) -> tuple[Arrays, np.ndarray | None]:
    """Padded; or with one row per constituent, and each jet's count of them."""
    arrays = {name: as_array(column) for name, column in piece.items()}
    ragged = {name: array for name, array in arrays.items() if isinstance(array, Ragged)}
    if not ragged or set(ragged) != set(layout.per_constituent):
        return pad_together(arrays, first), None
    counts = common_counts(ragged, first)
    flat = {name: array.values[:, None] if isinstance(array, Ragged) else array for name, array in arrays.items()}
    return flat | {name: np.repeat(flat[name], counts) for name in layout.repeated}, counts


def _decode(table: Table, layout: Layout) -> Iterator[Jets]:
    origins = frozenset(Origin(**origin) for origin in table.description.get("origins", ()))
    first = 0
    for piece in table.pieces(layout.columns):
        arrays, counts = _arrays(piece, layout, first)
        with np.errstate(all="ignore"):  # arrange names the jet that holds a bad value
            raw = layout.decode(arrays)
        columns = arrange(raw.pt, raw.deta, raw.dphi, first, counts)
        classes, label = parse_labels(raw.label, () if raw.label is None else raw.classes, len(columns[0]))
        cap = table.description.get("cap", raw.cap)
        yield Jets.arranged(columns, label, classes, cap).replace(origins=origins)
        first += len(label)
    if not first:
        raise JetsurfError("it holds no jets")


def _stamp(data: Any) -> tuple[int, int] | None:
    if not isinstance(data, Path):
        return None
    with reading(data):
        status = data.stat()
    return status.st_size, status.st_mtime_ns


def _with_class(jets: Jets, name: str, rows: np.ndarray | bool) -> Jets:
    classes, label = parse_labels(np.where(rows, len(jets.classes), jets.label), (*jets.classes, name), len(jets))
    return jets.replace(classes=classes, label=label)


def _select(pieces: Iterator[Jets], classes: Classes) -> Iterator[Jets]:
    """Keep some classes, under new names if `classes` maps each new name to the old ones."""
    groups = classes if isinstance(classes, Mapping) else {name: name for name in classes}
    pairs = [(old, new) for new, olds in groups.items() for old in ([olds] if isinstance(olds, str) else olds)]
    old_names, new_names = [old for old, _ in pairs], [new for _, new in pairs]
    if len(merge_classes(old_names)) < len(old_names):
        raise JetsurfError(f"a class is named twice in {', '.join(old_names)}")
    seen: set[str] = set()
    for jets in pieces:
        seen.update(jets.classes)
        place = jets.labels_in(old_names)
        kept = jets[place != UNLABELLED]
        # Where the name stays, so does the file's spelling of it.
        spelled = merge_classes([*jets.classes, *new_names])
        label = translate_labels(place[place != UNLABELLED], new_names, spelled)
        names, label = parse_labels(label, spelled, len(kept))
        yield kept.replace(classes=names, label=label)
    for name in old_names:
        class_index(merge_classes(seen), name)


def stream(
    *sources: Any,
    label: str | None = None,
    classes: Classes | None = None,
    columns: Columns | None = None,
    tree: str | None = None,
) -> JetStream:
    """Like `read`, but the jets stay on disk and come in pieces. `train` and `study` take the result."""
    if len(sources) == 1 and isinstance(sources[0], JetStream) and (label, classes, columns, tree) == (None,) * 4:
        return sources[0]
    found = [(source, _stamp(source.data)) for source in find_sources(sources)]

    def of_source(source: Source) -> Iterator[Jets]:
        if isinstance(source.data, Jets | JetStream):
            yield from JetStream.of(source.data) if isinstance(source.data, Jets) else source.data
        else:
            with open_layout(source.data, columns, tree) as (table, layout):
                yield from _decode(table, layout)

    def pieces() -> Iterator[Jets]:
        for source, stamp in found:
            for jets in of_source(source):
                if _stamp(source.data) != stamp:
                    raise JetsurfError(f"{source.data} changed while it was in use")
                if source.given_class is not None:
                    yield _with_class(jets, source.given_class, True)
                else:
                    yield jets if label is None else _with_class(jets, label, jets.label == UNLABELLED)

    if classes is None:
        return JetStream(pieces)
    return JetStream(lambda: _select(pieces(), [classes] if isinstance(classes, str) else classes))


def read(
    *sources: Any,
    label: str | None = None,
    classes: Classes | None = None,
    columns: Columns | None = None,
    tree: str | None = None,
) -> Jets:
    """Read jets into memory, in the order given. The layout of each file is recognised by its content.

    Args:
        sources: files, folders, globs, or arrays in memory. `"name=path"` gives all jets of a path that class.
        label: the class of jets that have none.
        classes: the classes to keep, or a mapping such as `{"higgs": ["Hbb", "Hcc"], "qcd": "qcd"}`.
        columns: your own column names by role, such as `{"pt": "pf_pt", "eta": "pf_eta", "phi": "pf_phi"}`.
        tree: the ROOT tree or HDF5 group, where a file has several with jets.
    """
    return stream(*sources, label=label, classes=classes, columns=columns, tree=tree).collect()
