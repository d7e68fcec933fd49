"""One column per quantity: JetClass, JetClass-II, plain names, or a user's own through a mapping."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.base.settings import check_names
from jetsurf.io.layouts.layout import PROBED_JETS, Arrays, Decoded, Layout, about_axis, from_momenta, one_hot_label
from jetsurf.io.tables.table import SOLE_ARRAY, Table
from jetsurf.jets.arrange import check_constituents, pad_together

_PARTICLE_ROLES = ("pt", "deta", "dphi", "eta", "phi", "px", "py", "pz", "mask")
ROLES = (*_PARTICLE_ROLES, "jet_eta", "jet_phi", "label")
_ENOUGH: tuple[tuple[str, ...], ...] = (
    ("pt", "deta", "dphi"),
    ("px", "py", "deta", "dphi"),
    ("pt", "eta", "phi"),
    ("px", "py", "pz"),
)
_JETCLASS_II_QCD = range(161, 188)
_FOUR_MOMENTUM = 4
_MOST_UNSORTED = 0.25

Place = tuple[str, int | None]  # a column, and an index into its last axis


def _place(table: Table, given: str | int) -> Place:
    if isinstance(given, int) or (given.isdigit() and given not in table.columns):
        given = f"{SOLE_ARRAY}[{given}]"
    indexed = None if given in table.columns else re.fullmatch(r"(.+)\[(\d+)\]", given)
    place = (indexed[1], int(indexed[2])) if indexed else (given, None)
    table.check_has(place[0])
    return place


def by_names(table: Table, path: Path | None, mapping: Mapping[str, str | int] | None = None) -> Layout | None:
    mapping = mapping or {}
    check_names(mapping, (*ROLES, "weight"), "column role")
    places: dict[str, Place] = {
        role: (name, None) for role in ROLES for name in (role, f"part_{role}") if name in table.columns
    }
    places |= {role: _place(table, given) for role, given in mapping.items()}
    options = [roles for roles in _ENOUGH if set(roles) <= set(places)]
    if not options:
        return None
    constituent_roles = max(options, key=lambda roles: len(set(roles) & set(mapping)))
    is_jetclass = "deta" in constituent_roles and places["deta"][0] == "part_deta"
    flipped = is_jetclass and _is_flipped(table, places)
    if flipped and "jet_eta" not in places and "pz" in places:
        constituent_roles += ("pz",)
    roles = [role for role in (*constituent_roles, "mask", "jet_eta", "jet_phi", "label") if role in places]
    flags = [] if "label" in places else [name for name in table.columns if name.startswith("label_")]
    numbered = not flags and "label" not in places and "jet_label" in table.columns

    def decode(piece: Arrays) -> Decoded:
        values = {role: _take(piece, places[role]) for role in roles}
        check_constituents({role: values[role] for role in roles if role in _PARTICLE_ROLES})
        name, index = places[constituent_roles[0]]
        if index is not None:
            _check_features_last(name, piece[name].shape, _pt({role: x[:PROBED_JETS] for role, x in values.items()}))
        constituents = _constituents(values, flipped)
        if flags:
            label = one_hot_label({name: piece[name] for name in flags})
            return Decoded(*constituents, label, [name.removeprefix("label_") for name in flags])
        if numbered:
            number = piece["jet_label"].astype(np.int64)
            return Decoded(*constituents, np.where(np.isin(number, _JETCLASS_II_QCD), "qcd", number.astype(str)))
        return Decoded(*constituents, values.get("label"))

    columns = dict.fromkeys([*(places[role][0] for role in roles), *flags, *["jet_label"] * numbered])
    layout = Layout(
        "JetClass-II" if numbered else "JetClass" if is_jetclass else "named columns", list(columns), decode
    )
    if "deta" in roles and "pz" not in roles and all(places[role][1] is None for role in roles):
        layout.per_constituent = [places[role][0] for role in roles if role in _PARTICLE_ROLES]
        layout.repeated = [places["jet_eta"][0]] if flipped and "jet_eta" in roles else []
    return layout


def _take(piece: Arrays, place: Place) -> np.ndarray:
    name, index = place
    if index is not None and (piece[name].ndim < 2 or index >= piece[name].shape[-1]):
        raise JetsurfError(f"{name} has the shape {piece[name].shape[1:]} per jet, so it has no entry {index}")
    return piece[name] if index is None else piece[name][..., index]


def _pt(values: Arrays) -> np.ndarray:
    return values["pt"] if "pt" in values else np.sqrt(values["px"] ** 2 + values["py"] ** 2)


def _side(values: Arrays) -> np.ndarray:
    """A number with the sign of each jet's η."""
    return values["jet_eta"] if "jet_eta" in values else values["pz"].sum(axis=1)


def _is_flipped(table: Table, places: Mapping[str, Place]) -> bool:
    """JetClass multiplies Δη by the sign of the jet's η, and files that copy its names may not.

    If it was, Δη falls with the constituents' own η in jets at negative η. Without pz to tell, JetClass's way holds.
    """
    if "pz" not in places or table.description:
        return True
    if axis := places.get("jet_eta"):  # one short column may spare a search through all
        sides = (_take(pad_together(piece), axis) for piece in table.first_rows_then_all([axis[0]]))
        if not any((side < 0).any() for side in sides):
            return True
    roles = [role for role in ("pt", "px", "py", "pz", "deta", "mask", "jet_eta") if role in places]
    names = list(dict.fromkeys(places[role][0] for role in roles))
    for piece in table.first_rows_then_all(names):
        arrays = pad_together(piece)
        values = {role: _take(arrays, places[role]) for role in roles}
        check_constituents({role: x for role, x in values.items() if role in _PARTICLE_ROLES})
        with np.errstate(all="ignore"):
            values = _masked(values)
            backward = np.flatnonzero(_side(values) < 0)[:PROBED_JETS]
            values = {role: x[backward] for role, x in values.items()}
            pt = _pt(values)
            eta, deta = (np.ma.masked_where(~(pt > 0), x) for x in (np.arcsinh(values["pz"] / pt), values["deta"]))
            covariance = (eta.anom(axis=1) * deta.anom(axis=1)).sum(axis=1).filled(0)
        if votes := np.count_nonzero(covariance < 0) - np.count_nonzero(covariance > 0):
            return bool(votes > 0)
    return True


def _check_features_last(name: str, shape: tuple[int, ...], pt: np.ndarray) -> None:
    """An array may have more features than slots, but then only jets in falling pT show which axis is which."""
    if shape[2] > max(shape[1], _FOUR_MOMENTUM) and (np.diff(pt, axis=1) > 0).any(axis=1).mean() > _MOST_UNSORTED:
        raise JetsurfError(
            f"{name} has the shape {shape[1:]} per jet, which looks like (features, slots); "
            "an index picks from the last axis, so transpose it to (jets, slots, features)"
        )


def _masked(values: Arrays) -> Arrays:
    if "mask" not in values:
        return values
    present = values["mask"] != 0
    return {role: np.where(present, x, 0) if role in _PARTICLE_ROLES else x for role, x in values.items()}


def _constituents(values: Arrays, flipped: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    values = _masked(values)
    axis = (values["jet_eta"], values["jet_phi"]) if {"jet_eta", "jet_phi"} <= set(values) else None
    if "eta" in values:
        return about_axis(values["pt"], values["eta"], values["phi"], axis)
    if "deta" not in values:
        return from_momenta(values["px"], values["py"], values["pz"], axis)
    deta = values["deta"]
    if flipped and ("jet_eta" in values or "pz" in values):
        side = _side(values)
        deta = deta * np.where(side == 0, 1, np.sign(side))[:, None]  # a NaN stays one, and is reported
    return _pt(values), deta, values["dphi"]
