"""One column per quantity: JetClass, JetClass-II, plain names, a `Naming`, or a user's own through a mapping."""

from collections.abc import Mapping, Sequence

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.io.layouts.features import features_by_role, named_features, prefix_of
from jetsurf.io.layouts.layout import (
    PROBED_JETS,
    Arrays,
    Decoded,
    Layout,
    about_axis,
    from_momenta,
    numbered_label,
    one_hot_label,
)
from jetsurf.io.layouts.roles import (
    EVENT,
    LINK_ROLES,
    OWN_FEATURE,
    PARTICLE_ROLES,
    WEIGHT,
    Naming,
    Roles,
    coordinate_sets,
    is_feature,
    self_named,
)
from jetsurf.io.tables.events import Links, by_jet
from jetsurf.io.tables.parts import find_parts, with_computed, with_parts
from jetsurf.io.tables.table import Piece, Table, dimensions, one_per_row
from jetsurf.jets.arrange import check_constituents, pad_together

_JETCLASS_II_QCD = range(161, 188)
_AXIS = ("jet_eta", "jet_phi")
_FOUR_MOMENTUM = 4
_MOST_UNSORTED = 0.25
_MEV_FROM = 4000  # a median scalar pT that is too hard for jets in GeV, and too soft for jets in MeV


def by_names(
    stored: Table, naming: Naming, mapping: Mapping[str, str | None], wanted: Sequence[str]
) -> tuple[Table, Layout]:
    """The table with a row per jet, and its layout. The user's `mapping` overrides the `naming`.

    `wanted` are features beyond the standard ones, which are looked for by their names.
    """
    merged = {**self_named(stored.columns), **naming.roles, **mapping}
    places = {role: name for role, name in merged.items() if name and not (role == WEIGHT and role in mapping)}
    if not (usable := coordinate_sets(places)):
        raise JetsurfError("the `columns` option takes away a coordinate that the constituents need")
    coordinates = max(usable, key=lambda roles: [len(set(roles) & set(given)) for given in (mapping, naming.roles)])
    if "pileup_weight" in naming.roles and places.get("pileup_weight") not in (None, *stored.columns):
        raise JetsurfError(f"it lacks {places['pileup_weight']}; to go without, add pileup_weight=none to `columns`")
    prefix = naming.prefix or prefix_of(places[coordinates[0]])
    starts = "", OWN_FEATURE, prefix or ""
    beside = {OWN_FEATURE + x: start + x for x in wanted for start in starts if start + x in stored.columns}
    places |= {role: x for role, x in (named_features(stored.columns, prefix) | beside).items() if role not in merged}
    stored = with_computed(stored, naming.computed)
    table = with_parts(stored, places.values())
    places |= _along_features(stored, table, places, coordinates)
    table = _with_a_row_per_jet(with_parts(table, places.values()), places, coordinates[0])

    is_jetclass = "deta" in coordinates and places["deta"] == "part_deta"
    flipped = is_jetclass and _is_flipped(table, places)
    if flipped and "jet_eta" not in places and "pz" in places:
        coordinates += ("pz",)
    others = ("mask", "pileup_weight", *_AXIS, "label")
    roles = [role for role in (*coordinates, *others) if role in places]
    flags = [] if "label" in merged else [name for name in table.columns if name.startswith("label_")]
    numbered = not flags and "label" not in merged and "jet_label" in table.columns
    classes = table.class_names.get(places.get("label", ""), () if "label" in mapping else naming.classes)

    def labels(piece: Arrays) -> tuple[np.ndarray | None, Sequence[str]]:
        if flags:
            return one_hot_label({name: piece[name] for name in flags}), [x.removeprefix("label_") for x in flags]
        if numbered:
            number = piece["jet_label"].astype(np.int64)
            return np.where(np.isin(number, _JETCLASS_II_QCD), "qcd", number.astype(str)), ()
        return numbered_label(places["label"], piece[places["label"]], classes) if "label" in places else (None, ())

    def decode(piece: Arrays) -> Decoded:
        values = {role: piece[places[role]] for role in roles if role in PARTICLE_ROLES}
        check_constituents(values)
        values |= {role: one_per_row(places[role], piece[places[role]]) for role in _AXIS if role in places}
        return Decoded(*_constituents(values, flipped), *labels(piece))

    columns = list(dict.fromkeys([*(places[role] for role in roles), *flags, *["jet_label"] * numbered]))
    name = "JetClass-II" if numbered else "JetClass" if is_jetclass else naming.layout
    layout = Layout(name, columns, decode, collection=naming.collection, event=places.get(EVENT))
    layout.weights = [places[WEIGHT]] if WEIGHT in places else None
    layout.prefix, layout.features = prefix, features_by_role(places, mapping)
    layout.of_jet = [places[role] for role in roles if role not in PARTICLE_ROLES]
    named = [*columns, *(places[role] for role in LINK_ROLES if role in places)]
    named += [column for feature in layout.features.values() for column in feature.columns]
    parts = [part.column for each in named for part in find_parts(stored, each)]
    layout.stored = [*parts, *(x for name in parts if name in naming.computed for x in naming.computed[name].columns)]
    if "deta" in roles and "pz" not in roles:
        layout.per_constituent = [places[role] for role in roles if role in PARTICLE_ROLES]
        layout.repeated = [places["jet_eta"]] if flipped and "jet_eta" in roles else []
    if naming.usually_mev and _is_in_mev(table, {role: places[role] for role in roles if role in PARTICLE_ROLES}):
        layout.unit = "MeV"
    return table, layout


def _of_constituents(places: Roles) -> Roles:
    return {role: name for role, name in places.items() if role in PARTICLE_ROLES or is_feature(role)}


def _with_a_row_per_jet(table: Table, places: Roles, leading_role: str) -> Table:
    """Rows are events where links are named, or where the constituents are lists of lists."""
    links = Links(*map(places.get, LINK_ROLES))
    jet_column = places.get("jet_eta") if links.jet_index else links.constituent_index
    if not links.columns:
        first = table.peek(jet_column := places[leading_role])
        if first is None or (isinstance(first, np.ndarray) and first.dtype != object) or dimensions(first) != 3:
            return table
    if jet_column is None:
        raise JetsurfError("links need constituent_index, or jet_index with jet_eta and jet_phi, in `columns`")
    return by_jet(table, jet_column, list(_of_constituents(places).values()), links)


def _first_values(table: Table, places: Roles) -> Arrays | None:
    piece = next(table.first_rows_then_all(list(dict.fromkeys(places.values()))), None)
    return None if piece is None else _particle_values(piece, places)


def _particle_values(piece: Piece, places: Roles) -> Arrays:
    arrays = pad_together(piece)
    values = {role: arrays[name] for role, name in places.items()}
    check_constituents({role: x for role, x in values.items() if role in PARTICLE_ROLES})
    return _masked(values)


def _is_in_mev(table: Table, places: Roles) -> bool:
    """ATLAS stores MeV, but its layouts are also copied by those who work in GeV."""
    values = _first_values(table, places)
    scalar_pt = np.zeros(0) if values is None else _pt(values).sum(axis=1, dtype=float)
    return bool(np.count_nonzero(scalar_pt > _MEV_FROM) > np.count_nonzero(scalar_pt) / 2)


def _along_features(stored: Table, table: Table, places: Roles, coordinates: Sequence[str]) -> Roles:
    """Where an array is (jets, features, slots), the roles whose lone index then is into its middle axis.

    An array may have more features than slots. Only jets in falling pT show which axis is which.
    """
    parts = {role: find_parts(stored, name)[0] for role, name in _of_constituents(places).items()}
    array = parts[coordinates[0]].column
    lone = {role: part.index[0] for role, part in parts.items() if part.column == array and len(part.index) == 1}
    indexed = {role: index for role, index in lone.items() if isinstance(index, int)}
    first = table.peek(array) if set(coordinates) <= set(indexed) else None
    if not isinstance(first, np.ndarray) or first.ndim != 3 or first.shape[2] <= max(first.shape[1], _FOUR_MOMENTUM):
        return {}

    def is_sorted(axis: int) -> bool:
        if not all(-first.shape[axis] <= k < first.shape[axis] for k in indexed.values()):
            return False
        pt = _pt(_masked({role: first[:PROBED_JETS].take(k, axis) for role, k in indexed.items()}))
        unsorted = (np.diff(pt, axis=1, append=0) > 0).any(axis=1)
        return bool(unsorted.sum() <= _MOST_UNSORTED * pt.any(axis=1).sum())

    if is_sorted(2):
        return {}
    if is_sorted(1):
        return {role: f"{array}[:,{index},:]" for role, index in indexed.items()}
    raise JetsurfError(
        f"{array} has the shape {first.shape[1:]} per jet, which may be (features, slots); "
        f"say which axis an index is for, as in {array}[:,0,:] or {array}[:,:,0]"
    )


def _pt(values: Arrays) -> np.ndarray:
    if "pt" in values:
        return values["pt"]
    px, py = (x.astype(np.result_type(x, np.float32), copy=False) for x in (values["px"], values["py"]))
    return np.sqrt(px**2 + py**2)


def _side(values: Arrays) -> np.ndarray:
    """A number with the sign of each jet's η."""
    return values["jet_eta"] if "jet_eta" in values else values["pz"].sum(axis=1)


def _is_flipped(table: Table, places: Roles) -> bool:
    """JetClass multiplies Δη by the sign of the jet's η, and files that copy its names may not.

    If it was, Δη falls with the constituents' own η in jets at negative η. Without pz to tell, JetClass's way holds.
    """
    if "pz" not in places or table.description:
        return True
    if axis := places.get("jet_eta"):  # one short column may spare a search through all
        sides = (pad_together(piece)[axis] for piece in table.first_rows_then_all([axis]))
        if not any((side < 0).any() for side in sides):
            return True
    needed = {role: places[role] for role in ("pt", "px", "py", "pz", "deta", "mask", "jet_eta") if role in places}
    for piece in table.first_rows_then_all(list(dict.fromkeys(needed.values()))):
        values = _particle_values(piece, needed)
        with np.errstate(all="ignore"):
            backward = np.flatnonzero(_side(values) < 0)[:PROBED_JETS]
            values = {role: x[backward] for role, x in values.items()}
            pt = _pt(values)
            eta, deta = (np.ma.masked_where(~(pt > 0), x) for x in (np.arcsinh(values["pz"] / pt), values["deta"]))
            covariance = (eta.anom(axis=1) * deta.anom(axis=1)).sum(axis=1).filled(0)
        if votes := np.count_nonzero(covariance < 0) - np.count_nonzero(covariance > 0):
            return bool(votes > 0)
    return True


def _masked(values: Arrays) -> Arrays:
    if "mask" not in values:
        return values
    present = values["mask"] != 0
    return {role: np.where(present, x, 0) if role in PARTICLE_ROLES else x for role, x in values.items()}


def _constituents(values: Arrays, flipped: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    values = _masked(values)
    if "pileup_weight" in values:
        values |= {role: values[role] * values["pileup_weight"] for role in ("pt", "px", "py", "pz") if role in values}
    axis = (values["jet_eta"], values["jet_phi"]) if set(_AXIS) <= set(values) else None
    if "eta" in values:
        return about_axis(values["pt"], values["eta"], values["phi"], axis)
    if "deta" not in values:
        return from_momenta(values["px"], values["py"], values["pz"], axis)
    deta = values["deta"]
    if flipped and ("jet_eta" in values or "pz" in values):
        side = _side(values)
        deta = deta * np.where(side == 0, 1, np.sign(side))[:, None]  # a NaN stays one, and is reported
    return _pt(values), deta, values["dphi"]
