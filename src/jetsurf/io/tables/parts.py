"""Columns that are parts of others: a field (`pf.pt`), an index (`pf[0]`), or lists end to end (`tracks+towers`)."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.io.tables.table import SOLE_ARRAY, Fields, Piece, Table, as_awkward, dimensions, field_of

_ENTRY = r"\s*(-?\d+|(-?\d+)?:(-?\d+)?)\s*"
_INDEXED = re.compile(rf"(.+)\[({_ENTRY}(,{_ENTRY})*)\]")


@dataclass(frozen=True)
class Part:
    """An index counts NumPy's way from the rows, as in `[:,0,:]`. One that stands alone is into the last axis."""

    column: str
    fields: Fields = ()
    index: tuple[int | slice, ...] = ()

    def of(self, values: Any) -> Any:
        if not (self.fields or self.index):
            return values
        is_numpy = isinstance(values, np.ndarray) and values.dtype != object
        values = values if is_numpy else as_awkward(values)
        if self.index and (dimensions(values) < 2 or (len(self.index) > 1 and self.index[0] != slice(None))):
            raise JetsurfError(f"an index into {self.column} must keep all of its rows, as in [:,0]")
        try:
            return field_of(values, self.fields)[(..., *self.index) if len(self.index) < 2 else self.index]
        except (IndexError, KeyError, ValueError):
            kind = f"the shape {values.shape[1:]}" if is_numpy else f"the type {values.type.content}"
            wanted = f"field {'.'.join(self.fields)}" if self.fields else "such entry"
            raise JetsurfError(f"{self.column} has {kind} per row, so it has no {wanted}") from None


@dataclass(frozen=True)
class Computed:
    """A column that follows from others, which its `formula` gets as awkward arrays."""

    formula: Callable[..., Any]
    columns: Sequence[str]

    def of(self, piece: Piece) -> Any:
        return self.formula(*(as_awkward(piece[name]) for name in self.columns))


def _entry(text: str) -> int | slice:
    return slice(*(int(x) if x.strip() else None for x in text.split(":"))) if ":" in text else int(text)


def _part(table: Table, name: str) -> Part | None:
    stored = [*table.columns, *table.unlisted]
    if name in stored:
        return Part(name)
    if re.fullmatch(r"\d+", name):
        return _part(table, f"{SOLE_ARRAY}[{name}]")
    if indexed := _INDEXED.fullmatch(name):
        whole = _part(table, indexed[1])
        return replace(whole, index=tuple(map(_entry, indexed[2].split(",")))) if whole and not whole.index else None
    records = max((column for column in stored if name.startswith(f"{column}.")), key=len, default=None)
    if records and (
        (first := table.peek(records)) is None or getattr(first, "fields", None)
    ):  # ROOT's objects are listed whole
        return Part(records, tuple(name[len(records) + 1 :].split(".")))
    fields = [column for column in table.columns if column.endswith(f".{name}")]
    if len(fields) > 1:
        raise JetsurfError(f"{name} could be {' or '.join(fields)}; give the whole name")
    return Part(fields[0]) if fields else None


def find_parts(table: Table, name: str) -> list[Part]:
    """What a name stands for, or nothing if the table lacks any of it."""
    if part := _part(table, name):
        return [part]
    parts = [_part(table, each.strip()) for each in name.split("+")]
    return list(filter(None, parts)) if all(parts) else []


def _joined(parts: Sequence[Part], piece: Piece) -> Any:
    values = [part.of(piece[part.column]) for part in parts]
    if len(values) == 1:
        return values[0]
    if min(map(dimensions, values)) < 2:
        raise JetsurfError(f"+ joins lists end to end, but {parts[0].column} and {parts[1].column} are not both lists")
    import awkward as ak

    return ak.concatenate(list(map(as_awkward, values)), axis=-1)


def with_computed(table: Table, formulas: Mapping[str, Computed]) -> Table:
    """The table, which then also gives these columns when they are named."""

    def through(stored: Callable[[Sequence[str]], Iterator[Piece]]) -> Callable[[Sequence[str]], Iterator[Piece]]:
        def pieces(names: Sequence[str]) -> Iterator[Piece]:
            needed = (column for name in names for column in (formulas[name].columns if name in formulas else [name]))
            for piece in stored(list(dict.fromkeys(needed))):
                yield {name: formulas[name].of(piece) if name in formulas else piece[name] for name in names}

        return pieces

    pieces, first_rows = through(table.pieces), through(table.first_rows)
    return replace(table, pieces=pieces, first_rows=first_rows, unlisted=[*table.unlisted, *formulas])


def with_parts(table: Table, names: Iterable[str]) -> Table:
    """The table, which then also gives these columns."""
    made = {name: find_parts(table, name) for name in names if name not in (*table.columns, *table.unlisted)}
    for name, parts in made.items():
        if not parts:
            raise JetsurfError(f"no column {name!r}; it has {table.listing()}")

    def through(stored: Callable[[Sequence[str]], Iterator[Piece]]) -> Callable[[Sequence[str]], Iterator[Piece]]:
        def pieces(names: Sequence[str]) -> Iterator[Piece]:
            wanted = {name: made.get(name, [Part(name)]) for name in names}
            for piece in stored(list(dict.fromkeys(part.column for parts in wanted.values() for part in parts))):
                yield {name: _joined(parts, piece) for name, parts in wanted.items()}

        return pieces

    whole = {name: parts[0].column for name, parts in made.items() if parts == [Part(parts[0].column)]}
    class_names = {name: table.class_names[x] for name, x in whole.items() if x in table.class_names}
    return replace(
        table,
        pieces=through(table.pieces),
        first_rows=through(table.first_rows),
        unlisted=[*table.unlisted, *made],
        class_names={**table.class_names, **class_names},
    )
