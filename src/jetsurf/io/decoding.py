"""The jets of one file or array: its table, its layout, its unit and its cap."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError, reading
from jetsurf.io.file_features import Offer, offer_of
from jetsurf.io.layouts import Columns, find_layout
from jetsurf.io.layouts.layout import EVENT_ID, Arrays, Decoded, Layout
from jetsurf.io.stream import check_fits_in_memory
from jetsurf.io.tables import source_name, tables_of
from jetsurf.io.tables.events import EVENT_ROW
from jetsurf.io.tables.table import Piece, Table, one_per_row, rectangular
from jetsurf.io.weights import WeightColumns, find_weights
from jetsurf.io.writable import Jets
from jetsurf.jets import caps, container, units
from jetsurf.jets.arrange import Ragged, arrange, as_array, check_constituents, common_counts, pad_together
from jetsurf.jets.classes import parse_labels
from jetsurf.jets.extras import parse_per_jet
from jetsurf.jets.identity import Origin, spectrum_ids

HELD_BYTES = 2**28  # a file of JetClass fits


def _widened(array: np.ndarray | Ragged) -> np.ndarray | Ragged:
    """float16 is for storing: squares overflow it, and sums lose their digits."""
    if isinstance(array, Ragged):
        return Ragged(np.asarray(_widened(array.values)), array.counts)
    return array.astype(np.float32) if array.dtype == np.float16 else array


def _event_column(table: Table, layout: Layout) -> str | None:
    return layout.event or (EVENT_ROW if EVENT_ROW in table.unlisted else None)


def _event_ids(name: str, column: Any, pt: np.ndarray) -> np.ndarray:
    """The event numbers. Rows of events get one from their jets' spectra, so that copies in any file have the same."""
    rows = parse_per_jet({"event": one_per_row(name, column)}, len(pt))["event"]
    if name != EVENT_ROW:
        return rows.astype(np.uint64)
    sums = np.zeros(rows.max(initial=0) + 1, np.uint64)
    np.add.at(sums, rows, spectrum_ids(pt))
    return sums[rows]


def with_event_ids(jets: container.Jets) -> container.Jets:
    """Jets that know no event are each taken as one."""
    return jets if EVENT_ID in jets.per_jet else jets.replace(per_jet=jets.per_jet | {EVENT_ID: spectrum_ids(jets.pt)})


def _arrays(piece: Piece, layout: Layout, first: int) -> tuple[Arrays, np.ndarray | None, np.ndarray | None]:
    """The arrays, each jet's count of rows where they have one per constituent, and its count where stored as lists."""
    arrays = {name: _widened((rectangular if name in layout.of_jet else as_array)(x)) for name, x in piece.items()}
    if listed := [name for name in layout.of_jet if isinstance(arrays[name], Ragged)]:
        raise JetsurfError(
            f"{listed[0]} must hold one value for each jet, not lists; if a row is an event, name its links"
        )
    ragged = {name: array for name, array in arrays.items() if isinstance(array, Ragged)}
    counts = common_counts(ragged, first) if ragged else None
    of_features = {column for feature in layout.features.values() for column in feature.columns} & set(arrays)
    if counts is None or not layout.per_constituent or set(ragged) != {*layout.per_constituent, *of_features}:
        return pad_together(arrays, first), None, counts
    flat = {name: array.values[:, None] if isinstance(array, Ragged) else array for name, array in arrays.items()}
    return flat | {name: np.repeat(flat[name], counts) for name in layout.repeated}, counts, counts


def _columns_for(layout: Layout, features: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*layout.columns, *(x for name in features for x in layout.features[name].columns)]))


def _decoded(arrays: Arrays, layout: Layout, features: Sequence[str]) -> tuple[Decoded, Arrays]:
    with np.errstate(all="ignore"):  # arrange names the jet that holds a bad value
        raw = layout.decode(arrays)
        for column in {x for name in features for x in layout.features[name].columns}:
            if arrays[column].shape[:2] != raw.pt.shape or arrays[column].dtype.kind not in "biuf":
                raise JetsurfError(f"{column} must hold a number for each constituent")
        return raw, {name: layout.features[name].compute(arrays) for name in features}


def _first_values(table: Table, layout: Layout, features: Sequence[str]) -> Iterator[Arrays]:
    for piece in table.first_rows_then_all(names := _columns_for(layout, features)):
        raw, values = _decoded(_arrays({name: piece[name] for name in names}, layout, 0)[0], layout, features)
        check_constituents({"pt": raw.pt, **values})
        yield {name: own[raw.pt > 0].astype(float) for name, own in values.items()}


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
        may_be_empty: bool = False,
    ) -> None:
        self.content, self.columns, self.tree, self.unit = content, columns or {}, tree, unit
        self.held_bytes, self.may_be_empty = held_bytes, may_be_empty
        self._where = f"{name}: " if (name := source_name(content)) else ""
        self._stamp = self._current_stamp()
        self._surveyed = self._is_known_empty = False
        self._cap: int | None = None
        self._weights: WeightColumns | None = None

    @contextmanager
    def opened(self, features: Sequence[str] = ()) -> Iterator[tuple[Table, Layout]]:
        """The one table that holds jets, and its layout. Errors in the block name the file."""
        with tables_of(self.content) as tables:
            path = self.content if isinstance(self.content, Path) else None
            yield find_layout(tables, path, self.columns, self.tree, features)

    @cached_property
    def _events_and_weights(self) -> tuple[bool, bool]:
        """One opening answers both, since a call may have a thousand files."""
        with self.opened() as (table, layout):
            has_events = _event_column(table, layout) is not None or EVENT_ID in layout.per_jet
            return has_events, bool(self._weight_columns(table, layout).factors)

    def has_events(self) -> bool:
        return self._events_and_weights[0]

    def has_weights(self) -> bool:
        return self._events_and_weights[1]

    def _weight_columns(self, table: Table, layout: Layout) -> WeightColumns:
        self._weights = self._weights or find_weights(table, layout)
        return self._weights

    def offer(self, wanted: Sequence[str] = ()) -> Offer | None:
        """The standard features that it has, and those of the `wanted` ones. None if it holds no jets."""
        with self.opened(wanted) as (table, layout):
            if table.peek(layout.columns[0]) is None:
                return None
            return offer_of(table, layout, self._where, partial(_first_values, table, layout))

    def pieces(self, features: Sequence[str] = ()) -> Iterator[Jets]:
        with self.opened(features) as (table, layout):
            stated = table.description.get("cap")
            held = [] if self._surveyed or stated else self._survey(table, layout, features)
            pieces = (held.pop(0) for _ in range(len(held))) if held else self._decode(table, layout, features, set())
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

    def _survey(self, table: Table, layout: Layout, features: Sequence[str]) -> list[Jets]:
        """Check the unit, and find the cap. Gives the pieces, or none if they were too many to hold."""
        histograms: dict[str, np.ndarray] = {}
        widths: set[int] = set()
        held, count, size = [], 0, 0
        for jets in self._decode(table, layout, features, widths):
            if self.unit is None and not table.description:
                units.check_is_gev(jets.pt)
            for name, histogram in caps.histograms(jets.multiplicity, jets.label, jets.classes).items():
                histograms[name] = histograms.get(name, 0) + histogram
            count, size = count + len(jets), size + sum(x.nbytes for x in jets.columns_with(jets.features))
            if size <= self.held_bytes:
                check_fits_in_memory(count, jets.pt.shape[1], len(jets.features))
                held.append(jets)
            else:
                held.clear()
        self._cap, width = caps.piled_up_at(histograms.values()), max(widths, default=0)
        if self._cap and widths != {self._cap}:
            warn(f"{self._where}Jets pile up at {self._cap} constituents, so they are taken as cut there.")
        is_fixed = len(widths) == 1 and not table.description  # our own HDF5 is as wide as its longest jet
        if is_fixed and caps.fills(histograms.values(), width):
            self._cap = caps.lowest_cap(self._cap, width)
        self._surveyed = True
        return held

    def _decode(self, table: Table, layout: Layout, features: Sequence[str], widths: set[int]) -> Iterator[Jets]:
        """The pieces, with the cap that their layout states. The lengths of their stored rows go into `widths`."""
        origins = frozenset(Origin(**origin) for origin in table.description.get("origins", ()))
        first, unit = 0, self.unit or layout.unit
        event, weights = _event_column(table, layout), self._weight_columns(table, layout)
        names = _columns_for(layout, features)
        of_jets = [*layout.per_jet.values(), *filter(None, [event]), *weights.names]
        for piece in table.pieces(list(dict.fromkeys([*names, *of_jets]))):
            arrays, rows, stored = _arrays({name: piece[name] for name in names}, layout, first)
            raw, values = _decoded(arrays, layout, features)
            columns = arrange(raw.pt, raw.deta, raw.dphi, values, unit=unit, first=first, counts=rows)
            classes, label = parse_labels(raw.label, () if raw.label is None else raw.classes, len(columns[0]))
            widths.update(raw.pt.shape[1:] if stored is None else np.unique(stored).tolist())
            per_jet = parse_per_jet({name: piece[column] for name, column in layout.per_jet.items()}, len(label))
            if event:
                per_jet[EVENT_ID] = _event_ids(event, piece[event], columns[0])
            per_jet |= weights.per_jet(piece, len(label), first)
            yield Jets.arranged(columns, label, classes, raw.cap, features).replace(per_jet=per_jet, origins=origins)
            first += len(label)
        if not (first or self.may_be_empty):
            raise JetsurfError("it holds no jets")
        if not first and not self._is_known_empty:
            self._is_known_empty = True
            warn(f"{self._where}It holds no jets, and is left out.")
