"""Which jets a file holds, and what their columns mean.

A layout whose columns only need names is a function in `NAMINGS`. One that computes with them is in `DECODED`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.base.settings import check_names
from jetsurf.io.layouts import experiments, jetnet, momenta, omnilearn, records
from jetsurf.io.layouts.columns import by_names
from jetsurf.io.layouts.features import features_by_role
from jetsurf.io.layouts.layout import Layout
from jetsurf.io.layouts.own import with_own_columns
from jetsurf.io.layouts.roles import (
    COORDINATE_ROLES,
    EVENT,
    FEATURE_ROLES,
    LINK_ROLES,
    OWN_FEATURE,
    ROLES,
    WEIGHT,
    Naming,
    coordinate_sets,
    is_feature,
    self_named,
)
from jetsurf.io.tables.parts import find_parts, with_parts
from jetsurf.io.tables.table import SOLE_ARRAY, Table, dimensions

DECODED = (momenta.top_reference, momenta.aspen, momenta.quark_gluon, jetnet.jetnet, omnilearn.omnilearn)
NAMINGS = (
    experiments.atlas_top,
    experiments.hls4ml,
    experiments.pfnano,
    experiments.delphes,
    records.records,
    records.four_momenta,
)

Columns = Mapping[str, str | int | None]
Mapped = Mapping[str, str | None]  # None takes a role away


@dataclass(frozen=True)
class _Candidate:
    table: str
    collection: str
    open: Callable[[], tuple[Table, Layout]]

    @property
    def path(self) -> str:
        return "/".join(filter(None, (self.table, self.collection)))


def _namings(table: Table, mapping: Mapped) -> list[Naming]:
    """A mapping changes the layout that is recognised. With all coordinates it stands alone, unless in a collection."""
    own, given = self_named(table.columns), {role: name for role, name in mapping.items() if name}
    plain, usable = Naming("named columns"), coordinate_sets(own | given)
    if usable and not set(given) & set(COORDINATE_ROLES):
        # Beside records of constituents, `pt` may be the jet's.
        first = table.peek(own[usable[0][0]]) if any("." in name for name in table.columns) else None
        return [plain] if first is None or dimensions(first) > 1 else list(records.records(table)) or [plain]
    known = next((found for each in NAMINGS if (found := list(each(table)))), [])
    if not usable:
        return known
    alike = [x for x in known if any(given.get(role) == x.roles.get(role, "") for role in ("pt", "px"))]
    collections = [] if set(given) & set(LINK_ROLES) else [naming for naming in alike if naming.collection]
    return collections or [replace(plain, usually_mev=any(naming.usually_mev for naming in alike))]


def _candidates(table: Table, path: Path | None, mapping: Mapped, wanted: Sequence[str]) -> list[_Candidate]:
    if not any(name for role, name in mapping.items() if role not in (WEIGHT, EVENT) and not is_feature(role)):
        for recognise in DECODED:
            if layout := recognise(table, path):
                return [_Candidate(table.name, "", partial(_with_mapped_features, table, layout, mapping))]
    return [
        _Candidate(table.name, x.collection, partial(by_names, table, x, mapping, wanted))
        for x in _namings(table, mapping)
    ]


def _with_mapped_features(table: Table, layout: Layout, mapping: Mapped) -> tuple[Table, Layout]:
    places = {role: name for role, name in mapping.items() if name and is_feature(role)}
    features = {**layout.features, **features_by_role(places, mapping)}
    return with_parts(table, places.values()), replace(layout, features=features)


def _parse(columns: Columns) -> Mapped:
    """JetClass's `part_charge` is the role `charge`."""
    roles = {bare if (bare := str(x).removeprefix(OWN_FEATURE)) in ROLES else str(x): columns[x] for x in columns}
    check_names([role for role in roles if not role.startswith(OWN_FEATURE)], ROLES, "column role")
    return {role: None if str(name).lower() == "none" else str(name) for role, name in roles.items()}


def _unknown(table: Table) -> JetsurfError:
    if table.columns == [SOLE_ARRAY] and isinstance(first := table.peek(SOLE_ARRAY), np.ndarray) and first.ndim == 3:
        return JetsurfError(
            f"an array of the shape {first.shape[1:]} per jet does not say what its entries are; "
            "number them in the `columns` option, as in pt=0,eta=1,phi=2"
        )
    if {"nJet", "nFatJet", "Jet.PT"} & set(table.columns):
        return JetsurfError(
            "a row is an event, and nothing links its jets to constituents as PFNano's FatJetPFCands does; "
            "if the file has such links, name them in the `columns` option"
        )
    return JetsurfError(
        f"no known layout has the columns {table.listing()}; map yours to pt, deta and dphi, "
        "to pt, eta and phi, or to px, py and pz, with the `columns` option"
    )


def _chosen(found: Sequence[_Candidate], tables: Sequence[Table], tree: str | None) -> _Candidate:
    if tree is not None and any(each.path for each in found):  # files without names mix with those that have them
        named = [each for each in found if tree in (each.table, each.collection, each.path)]
        if not named:
            names = dict.fromkeys(filter(None, [*(x.name for x in tables), *(x.collection for x in found)]))
            raise JetsurfError(f"no tree {tree!r}; it has {', '.join(names)}")
        found = named
    if len(found) > 1:
        in_one_table = len({each.table for each in found}) == 1
        *others, last = (each.collection if in_one_table else each.path for each in found)
        raise JetsurfError(
            f"{', '.join(others)} and {last} {'all' if others[1:] else 'both'} hold jets; choose with the `tree` option"
        )
    return found[0]


def find_layout(
    tables: Sequence[Table], path: Path | None, columns: Columns, tree: str | None, features: Sequence[str] = ()
) -> tuple[Table, Layout]:
    """The file's jets as a table with a row for each, and their layout. `tree` names a table or a collection."""
    mapping, own = _parse(columns), [name for name in features if name not in FEATURE_ROLES]
    if not tables:
        raise JetsurfError("the file holds no table")
    searched = [table for table in tables if table.name == tree] or tables
    if len(searched) > 1:
        wanted = [name for role, name in mapping.items() if name and role != WEIGHT]
        searched = [table for table in searched if all(find_parts(table, x) for x in wanted)] or searched[:1]
    if not (found := [each for table in searched for each in _candidates(table, path, mapping, own)]):
        raise _unknown(max(searched, key=lambda table: len(table.columns)))
    table, layout = _chosen(found, tables, tree).open()
    if WEIGHT in mapping:
        layout.weights = [name.strip() for name in (mapping[WEIGHT] or "").split("*") if name]
    layout.event = mapping.get(EVENT, layout.event)
    layout = with_own_columns(layout, table)
    unwanted = {role.removeprefix(OWN_FEATURE) for role, name in mapping.items() if not name}
    layout.features = {name: feature for name, feature in layout.features.items() if name not in unwanted}
    return with_parts(table, filter(None, [*(layout.weights or ()), layout.event])), layout
