"""ROOT, as TTree or RNTuple."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import uproot

from jetsurf.base import maxima
from jetsurf.io.stream import CHUNK
from jetsurf.io.tables.table import DESCRIPTION_KEY, Piece, Table, parse_description
from jetsurf.jets.arrange import Ragged, as_array

_KINDS = {"TTree": "ROOT TTree", "ROOT::RNTuple": "ROOT RNTuple"}
_FIRST_ROWS = 256


def _rows(column: np.ndarray | Ragged, start: int) -> np.ndarray | Ragged:
    if not isinstance(column, Ragged):
        return column[start : start + CHUNK]
    counts, before = column.counts[start : start + CHUNK], column.counts[:start].sum()
    return Ragged(column.values[before : before + counts.sum()], counts)


def _pieces(tree: Any, names: Sequence[str], stop: int | None = None) -> Iterator[Piece]:
    maxima.check(tree.num_entries, maxima.JETS, "jets")
    if not tree.num_entries:
        return
    if isinstance(tree, uproot.TTree):
        for branch in (tree[name] for name in names):
            maxima.check(branch.member("fTotBytes") // max(branch.num_baskets, 1), maxima.BLOCK_BYTES, "bytes a basket")
    # A filter, since uproot would evaluate names given as expressions.
    for arrays in tree.iterate(filter_name=lambda name: name in names, step_size=4 * CHUNK, entry_stop=stop):
        columns = {name: as_array(arrays[name]) for name in names}
        for start in range(0, len(arrays), CHUNK):
            yield {name: _rows(column, start) for name, column in columns.items()}


def tables(path: Path, closing: ExitStack) -> list[Table]:
    file = closing.enter_context(uproot.open(closing.enter_context(path.open("rb")), array_cache=None))
    kinds = file.classnames(cycle=False)
    description = parse_description(str(file[DESCRIPTION_KEY]) if kinds.get(DESCRIPTION_KEY) == "TObjString" else None)
    trees = {name: file[name] for name, kind in kinds.items() if kind in _KINDS}
    return [
        Table(
            _KINDS[kinds[name]],
            name,
            tree.keys(),
            partial(_pieces, tree),
            description,
            partial(_pieces, tree, stop=_FIRST_ROWS),
        )
        for name, tree in trees.items()
    ]
