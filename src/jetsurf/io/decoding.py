"""The jets of one file or array: its table, its layout, its unit and its cap."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError, reading
from jetsurf.io.layouts import recognise
from jetsurf.io.layouts.layout import Arrays, Layout
from jetsurf.io.stream import check_fits_in_memory
from jetsurf.io.tables import named_tables, tables_of
from jetsurf.io.tables.table import Piece, Table
from jetsurf.io.weights import CARRIED, WEIGHT, as_weights, find_weights, weights_differ
from jetsurf.io.writable import Jets
from jetsurf.jets import caps, units
from jetsurf.jets.arrange import Ragged, arrange, as_array, common_counts, pad_together
from jetsurf.jets.classes import parse_labels
from jetsurf.jets.extras import parse_per_jet
from jetsurf.jets.identity import Origin

Columns = Mapping[str, str | int | None]

HELD_BYTES = 2**28  # a file of JetClass fits


def _only_layout(tables: list[Table], path: Path | None, columns: Columns) -> tuple[Table, Layout]:
    mapping = {role: name for role, name in columns.items() if role != WEIGHT and name is not None}
    if mapping and len(tables) > 1:
        wanted = {str(name).split("[")[0] for name in mapping.values()}
        tables = [table for table in tables if wanted <= set(table.columns)] or tables[:1]
    found = [(table, layout) for table in tables if (layout := recognise(table, path, mapping))]
    if not found:
        raise JetsurfError(
            f"no known layout has the columns {tables[0].listing()}; map yours to pt, deta and dphi, "
            "to pt, eta and phi, or to px, py and pz, with the `columns` option"
        )
    if len(found) > 1:
        raise JetsurfError(f"{' and '.join(t.name for t, _ in found)} both hold jets; choose with the `tree` option")
    return found[0]


def _arrays(piece: Piece, layout: Layout, first: int) -> tuple[Arrays, np.ndarray | None, np.ndarray | None]:
    """The arrays, each jet's count of rows where they have one per constituent, and its count where stored as lists."""
    arrays = {name: as_array(column) for name, column in piece.items()}
    ragged = {name: array for name, array in arrays.items() if isinstance(array, Ragged)}
    counts = common_counts(ragged, first) if ragged else None
    if (
        counts is None
        or not layout.per_constituent
        or set(ragged) != {*layout.per_constituent, *layout.features.values()}
    ):
        return pad_together(arrays, first), None, counts
    flat = {name: array.values[:, None] if isinstance(array, Ragged) else array for name, array in arrays.items()}
    return flat | {name: np.repeat(flat[name], counts) for name in layout.repeated}, counts, counts


class Decoder:
    """Gives the jets of a file or array in pieces, each with the cap of the whole.

    Only the last jet settles the cap. So the first pass holds its pieces back, or, past `held_bytes`, reads them twice.
    """

    def __init__(
        self,
        content: Any,
        columns: Columns | None = None,
        tree: str | None = None,
        unit: str | None = None,
        held_bytes: float = HELD_BYTES,
    ) -> None:
        self.content, self.columns, self.tree, self.unit = content, columns or {}, tree, unit
        self.held_bytes = held_bytes
        self._stamp = self._current_stamp()
        self._surveyed = False
        self._cap: int | None = None
        self._weights: dict[str, float | None] = {}

    @contextmanager
    def opened(self) -> Iterator[tuple[Table, Layout]]:
        """The one table that holds jets, and its layout. Errors in the block name the file."""
        with tables_of(self.content) as tables:
            path = self.content if isinstance(self.content, Path) else None
            yield _only_layout(named_tables(tables, self.tree), path, self.columns)

    def __iter__(self) -> Iterator[Jets]:
        with self.opened() as (table, layout):
            if not self._surveyed:
                self._weights = find_weights(table, self.columns, layout.columns)
            stated = table.description.get("cap")
            held = [] if self._surveyed or stated else self._survey(table, layout)
            pieces = (held.pop(0) for _ in range(len(held))) if held else self._decode(table, layout, set())
            for jets in pieces:
                if self._current_stamp() != self._stamp:
                    raise JetsurfError("it changed while it was in use")
                yield jets.replace(cap=stated or caps.lowest_cap(jets.cap, self._cap))

    def _current_stamp(self) -> tuple[int, int] | None:
        if not isinstance(self.content, Path):
            return None
        with reading(self.content):
            status = self.content.stat()
        return status.st_size, status.st_mtime_ns

    def _varying_weights(self) -> list[str]:
        return [name for name, constant in self._weights.items() if constant is None]

    def _survey(self, table: Table, layout: Layout) -> list[Jets]:
        """Check the unit, and find the cap. Gives the pieces, or none if they were too many to hold."""
        histograms: dict[str, np.ndarray] = {}
        widths: set[int] = set()
        held, count, size = [], 0, 0
        for jets in self._decode(table, layout, widths):
            if self.unit is None and not table.description:
                try:
                    units.check_is_gev(jets.pt)
                except JetsurfError as error:
                    also = "".join(f". Also, {weights_differ(name)}" for name in self._varying_weights()[:1])
                    raise JetsurfError(f"{error}{also}") from None
            for name, histogram in caps.histograms(jets.multiplicity, jets.label, jets.classes).items():
                histograms[name] = histograms.get(name, 0) + histogram
            count, size = count + len(jets), size + sum(x.nbytes for x in jets.columns_with(jets.features))
            if size <= self.held_bytes:
                check_fits_in_memory(count, jets.pt.shape[1], len(jets.features))
                held.append(jets)
            else:
                held.clear()
        self._cap, width = caps.piled_up_at(histograms.values()), max(widths)
        if self._cap and widths != {self._cap}:
            where = f"{self.content}: " if isinstance(self.content, Path) else ""
            warn(f"{where}Jets pile up at {self._cap} constituents, so they are taken as cut there.")
        is_fixed = len(widths) == 1 and not table.description  # our own HDF5 is as wide as its longest jet
        if is_fixed and caps.fills(histograms.values(), width):
            self._cap = caps.lowest_cap(self._cap, width)
        self._surveyed = True
        return held

    def _decode(self, table: Table, layout: Layout, widths: set[int]) -> Iterator[Jets]:
        """The pieces, with the cap that their layout states. The lengths of their stored rows go into `widths`."""
        origins = frozenset(Origin(**origin) for origin in table.description.get("origins", ()))
        first = 0
        names = [*layout.columns, *layout.features.values(), *layout.per_jet.values()]
        for piece in table.pieces(list(dict.fromkeys([*names, *self._varying_weights()]))):
            arrays, rows, stored = _arrays({name: piece[name] for name in names}, layout, first)
            with np.errstate(all="ignore"):  # arrange names the jet that holds a bad value
                raw = layout.decode(arrays)
            features = {name: arrays[column] for name, column in layout.features.items()}
            columns = arrange(raw.pt, raw.deta, raw.dphi, features, unit=self.unit, first=first, counts=rows)
            classes, label = parse_labels(raw.label, () if raw.label is None else raw.classes, len(columns[0]))
            widths.update(raw.pt.shape[1:] if stored is None else np.unique(stored).tolist())
            per_jet = parse_per_jet({name: piece[column] for name, column in layout.per_jet.items()}, len(label))
            for name, constant in self._weights.items():
                weights = as_weights(piece[name]) if constant is None else np.full(len(label), constant)
                per_jet[CARRIED + name] = weights
            yield Jets.arranged(columns, label, classes, raw.cap, features).replace(per_jet=per_jet, origins=origins)
            first += len(label)
        if not first:
            raise JetsurfError("it holds no jets")
