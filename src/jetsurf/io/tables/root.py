"""ROOT, as TTree or RNTuple."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import uproot

from jetsurf.base import maxima
from jetsurf.io.stream import CHUNK
from jetsurf.io.tables.table import (
    DESCRIPTION_KEY,
    FIRST_ROWS,
    PIECE_BYTES,
    Piece,
    Table,
    field_of,
    parse_description,
)
from jetsurf.jets.arrange import Ragged, as_array

_KINDS = ("TTree", "ROOT::RNTuple")
_STEP = 4 * CHUNK


def _rows(column: Any, start: int) -> Any:
    if not isinstance(column, Ragged):
        return column[start : start + CHUNK]
    counts, before = column.counts[start : start + CHUNK], column.counts[:start].sum()
    return Ragged(column.values[before : before + counts.sum()], counts)


def _in_pieces(arrays: Mapping[str, Any]) -> Iterator[Piece]:
    columns = {name: x if x.ndim > 2 or x.fields else as_array(x) for name, x in arrays.items()}
    for start in range(0, len(next(iter(arrays.values()))), CHUNK):
        yield {name: _rows(column, start) for name, column in columns.items()}


def _branches(tree: Any) -> dict[str, Any]:
    """Those that hold values, by their own names, or by their paths where a name recurs."""
    leaves = {path: branch for path, branch in tree.iteritems() if not branch.branches}
    uses = Counter(branch.name for branch in leaves.values())
    return {
        branch.name if uses[branch.name] == 1 else path.replace("/", "."): branch for path, branch in leaves.items()
    }


def _ttree_pieces(tree: Any, branches: Mapping[str, Any], names: Sequence[str], stop: int | None) -> Iterator[Piece]:
    sizes = {name: branches[name].member("fTotBytes") for name in names}
    for name, size in sizes.items():
        maxima.check(size // max(branches[name].num_baskets, 1), maxima.BLOCK_BYTES, "bytes a basket")
    step = int(np.clip(PIECE_BYTES * tree.num_entries // max(sum(sizes.values()), 1), 1, _STEP))
    # Each branch alone, since uproot would evaluate names given as expressions.
    steps = (branches[name].iterate(step_size=step, entry_stop=stop, how=tuple) for name in names)
    for arrays in zip(*steps, strict=True):
        yield from _in_pieces({name: array for name, (array,) in zip(names, arrays, strict=True)})


def _rntuple_pieces(tree: Any, names: Sequence[str], stop: int | None) -> Iterator[Piece]:
    for records in tree.iterate(filter_name=lambda name: name in names, step_size=_STEP, entry_stop=stop):
        yield from _in_pieces({name: field_of(records, name.split(".")) for name in names})


def _table(name: str, tree: Any) -> Table:
    if isinstance(tree, uproot.TTree):
        branches = _branches(tree)
        kind, columns, read = "ROOT TTree", list(branches), partial(_ttree_pieces, tree, branches)
    else:
        records = {key.rpartition(".")[0] for key in tree.keys()}  # noqa: SIM118 - iterating gives no names
        columns = [key for key in tree.keys() if key not in records]  # noqa: SIM118
        kind, read = "ROOT RNTuple", partial(_rntuple_pieces, tree)

    def pieces(names: Sequence[str], stop: int | None = None) -> Iterator[Piece]:
        maxima.check(tree.num_entries, maxima.JETS, "jets")
        return read(names, stop) if tree.num_entries else iter(())

    folder = tree.file.root_directory
    is_described = folder.classnames(cycle=False, recursive=False).get(DESCRIPTION_KEY) == "TObjString"
    description = parse_description(str(folder[DESCRIPTION_KEY]) if is_described else None)
    return Table(kind, name, columns, pieces, description, partial(pieces, stop=FIRST_ROWS))


def tables_in(opened: Any) -> list[Table]:
    """Of what uproot has open: a file, a directory or one tree."""
    if not isinstance(opened, uproot.ReadOnlyDirectory):
        return [_table(opened.name, opened)]
    return [_table(name, opened[name]) for name, kind in opened.classnames(cycle=False).items() if kind in _KINDS]


def tables(path: Path, closing: ExitStack) -> list[Table]:
    return tables_in(closing.enter_context(uproot.open(closing.enter_context(path.open("rb")), array_cache=None)))
