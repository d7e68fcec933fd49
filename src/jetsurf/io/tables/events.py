"""From a row per event to a row per jet, by the links between an event's collections."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.io.tables.table import Piece, Table, as_awkward, dimensions, one_per_row
from jetsurf.jets.arrange import Ragged, as_array

EVENT_ROW = "row of the event"  # a further column: which of its piece's events a jet is from
_ID_BITS = 24  # of ROOT's ids; the higher ones tell the process


@dataclass(frozen=True)
class Links:
    """The columns that tie constituents to jets. Without any, the constituents are a list for each jet.

    jet_index: a list per event: which of its jets each entry belongs to, or a negative number for none.
    constituent_index: which constituent each such entry is. Without a `jet_index`, it is a list for each jet.
    constituent_id: the ids that `constituent_index` then refers to, and not the constituents' places.
    """

    jet_index: str | None = None
    constituent_index: str | None = None
    constituent_id: str | None = None

    @property
    def columns(self) -> list[str]:
        return list(filter(None, astuple(self)))


def _lists(name: str, column: Any) -> Ragged:
    if dimensions(column) != 2:
        raise JetsurfError(f"{name} must hold a list of numbers for each event")
    array = as_array(column)
    return array if isinstance(array, Ragged) else Ragged(array.ravel(), np.full(len(array), array.shape[1]))


def _jets_per_event(column: Any) -> np.ndarray:
    import awkward as ak

    return np.asarray(ak.fill_none(ak.num(as_awkward(column), axis=1), 0))


def _list_per_jet(name: str, column: Any, jets: np.ndarray) -> Ragged:
    import awkward as ak

    if dimensions(column) != 3 or not np.array_equal(_jets_per_event(column), jets):
        raise JetsurfError(f"{name} must hold a list for each jet of each event")
    return _lists(name, ak.flatten(as_awkward(column), axis=1))


def _events(counts: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(counts)), counts)


def _places(name: str, index: np.ndarray, event: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """From an index within each event's list to one into all the lists end to end."""
    if not ((index >= 0) & (index < counts[event]) & (index == np.round(index))).all():
        raise JetsurfError(f"{name} points outside the collection that it links to")
    places: np.ndarray = (np.cumsum(counts) - counts)[event] + index.astype(np.int64)
    return places


def _places_of_ids(name: str, wanted: np.ndarray, event: np.ndarray, ids: Ragged) -> np.ndarray:
    def keys(values: np.ndarray, events: np.ndarray) -> np.ndarray:
        return events << _ID_BITS | values.astype(np.int64) % 2**_ID_BITS

    stored, sought = keys(ids.values, _events(ids.counts)), keys(wanted, event)
    if lost := np.count_nonzero(~np.isin(sought, stored)):
        raise JetsurfError(
            f"{lost / len(sought):.0%} of the constituents in {name} are in no collection of the file; "
            "choose other jets with the `tree` option, or store what these were clustered from"
        )
    order = np.argsort(stored, kind="stable")
    return order[np.searchsorted(stored, sought, sorter=order)]


def _follow(links: Links, piece: Piece, jets: np.ndarray, stored: np.ndarray) -> Ragged:
    """Each jet's constituents, as places among all those of the piece, of which each event has `stored`."""
    name = links.constituent_index or ""
    if links.jet_index is None:
        index, counts = _list_per_jet(name, piece[name], jets)
        event = np.repeat(_events(jets), counts)
    else:
        owner = _lists(links.jet_index, piece[links.jet_index])
        listed = _lists(name, piece[name]) if name else Ragged(np.arange(stored.sum()), stored)
        if not np.array_equal(owner.counts, listed.counts):
            raise JetsurfError(f"{links.jet_index} and {name or 'the constituents'} differ in length")
        linked = np.flatnonzero(owner.values >= 0)
        event = _events(owner.counts)[linked]
        jet = _places(links.jet_index, owner.values[linked], event, jets)
        order = np.argsort(jet, kind="stable")
        index, event, counts = listed.values[linked[order]], event[order], np.bincount(jet, minlength=jets.sum())
    if links.constituent_id:
        ids = _lists(links.constituent_id, piece[links.constituent_id])
        _check_beside(links.constituent_id, ids, stored)
        return Ragged(_places_of_ids(name, index, event, ids), counts)
    return Ragged(_places(name, index, event, stored) if name else index, counts)


def _check_beside(name: str, lists: Ragged, stored: np.ndarray) -> None:
    if not np.array_equal(lists.counts, stored):
        raise JetsurfError(f"{name} does not have an entry for each constituent of each event")


def _linked(links: Links, piece: Piece, names: Sequence[str], jets: np.ndarray) -> dict[str, Ragged]:
    if not (links.columns and names):
        return {name: _list_per_jet(name, piece[name], jets) for name in names}
    columns = {name: _lists(name, piece[name]) for name in names}
    stored = columns[names[0]].counts
    for name, lists in columns.items():
        _check_beside(name, lists, stored)
    places, counts = _follow(links, piece, jets, stored)
    return {name: Ragged(lists.values[places], counts) for name, lists in columns.items()}


def _per_jet(name: str, column: Any, jets: np.ndarray) -> Any:
    """From a value for each jet, or one for the whole event."""
    if dimensions(column) > 2:
        return _list_per_jet(name, column, jets)
    if dimensions(column) == 2 and np.array_equal((lists := _lists(name, column)).counts, jets):
        return lists.values
    return np.repeat(one_per_row(name, column), jets)


def by_jet(table: Table, jet_column: str, constituents: Collection[str] = (), links: Links | None = None) -> Table:
    """The same columns, with a row for each entry of `jet_column`. A piece holds whole events."""
    ties = links or Links()

    def through(events: Callable[[Sequence[str]], Iterator[Piece]]) -> Callable[[Sequence[str]], Iterator[Piece]]:
        def pieces(names: Sequence[str]) -> Iterator[Piece]:
            inner = [name for name in names if name in constituents]
            outer = [name for name in names if name not in (*inner, EVENT_ROW)]
            for piece in events(list(dict.fromkeys([jet_column, *inner, *outer, *ties.columns * bool(inner)]))):
                if dimensions(piece[jet_column]) < 2:
                    raise JetsurfError(f"{jet_column} must hold a list for each event, with an entry for each jet")
                if (jets := _jets_per_event(piece[jet_column])).any():
                    columns = {name: _per_jet(name, piece[name], jets) for name in outer}
                    yield columns | _linked(ties, piece, inner, jets) | {EVENT_ROW: _events(jets)}

        return pieces

    return replace(
        table, pieces=through(table.pieces), first_rows=through(table.first_rows), unlisted=[*table.unlisted, EVENT_ROW]
    )
