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


def _rows(column: np.ndarray | Ragged, start: int) -> np.ndarray | Ragged:
    if not isinstance(column, Ragged):
        return column[start : start + CHUNK]
    counts, before = column.counts[start : start + CHUNK], column.counts[:start].sum()
    return Ragged(column.values[before : before + counts.sum()], counts)


def _pieces(tree: Any, names: Sequence[str]) -> Iterator[Piece]:
    maxima.check(tree.num_entries, maxima.JETS, "jets")
    if not tree.num_entries:
        return
    if isinstance(tree, uproot.TTree):
        for branch in (tree[name] for name in names):
            maxima.check(branch.member("fTotBytes") // max(branch.num_baskets, 1), maxima.BLOCK_BYTES, "bytes a basket")
    # A filter, since uproot would evaluate names given as expressions.
    for arrays in tree.iterate(filter_name=lambda name: name in names, step_size=4 * CHUNK):
        columns = {name: as_array(arrays[name]) for name in names}
        for start in range(0, len(arrays), CHUNK):
            yield {name: _rows(column, start) for name, column in columns.items()}


def tables(path: Path, closing: ExitStack) -> list[Table]:
    file = closing.enter_context(uproot.open(closing.enter_context(path.open("rb")), array_cache=None))
    kinds = file.classnames(cycle=False)
    description = parse_description(str(file[DESCRIPTION_KEY]) if kinds.get(DESCRIPTION_KEY) == "TObjString" else None)
    return [
        Table(_KINDS[kind], name, file[name].keys(), partial(_pieces, file[name]), description)
        for name, kind in kinds.items()
        if kind in _KINDS
    ]
