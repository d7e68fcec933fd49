"""Constituents as records with telling fields, as in ATLAS's structured HDF5, or as one array of four-momenta."""

from collections.abc import Iterator

import numpy as np

from jetsurf.io.layouts.layout import PROBED_JETS
from jetsurf.io.layouts.roles import COORDINATE_ROLES, Naming, coordinate_sets
from jetsurf.io.names import atlas_label
from jetsurf.io.tables.parts import Computed
from jetsurf.io.tables.table import SOLE_ARRAY, Table, dimensions
from jetsurf.jets.features import CHARGE, IMPACT_PARAMETERS

_FIELD_ROLES = {role: role for role in (*COORDINATE_ROLES, "mask")} | {"valid": "mask", "rho": "pt"}
_VECTOR_FIELDS = {"x": "px", "y": "py", "z": "pz"}  # as `vector` stores them, beside t or tau
_ATLAS_IMPACT = dict(
    zip(IMPACT_PARAMETERS, ("d0", "d0uncertainty", "z0sintheta", "z0sinthetauncertainty"), strict=True)
)
_ENERGY_TOLERANCE = 0.05


def _fields_by_record(table: Table) -> dict[str, dict[str, str]]:
    """Each record's columns by their fields' names in lower case. `flow.flow_pt` counts as `flow.pt`."""
    found: dict[str, dict[str, str]] = {}
    for column in table.columns:
        record, _, field = column.rpartition(".")
        found.setdefault(record, {})[field.removeprefix(f"{record}_").lower()] = column
    return found


def records(table: Table) -> Iterator[Naming]:
    fields, lists = _fields_by_record(table), {}
    for record, own in fields.items():
        meanings = _FIELD_ROLES | (_VECTOR_FIELDS if {"t", "tau"} & set(own) else {})
        roles = {meanings[name]: column for name, column in own.items() if name in meanings}
        if usable := coordinate_sets(roles):
            first = table.peek(roles[usable[0][0]])
            if first is None or dimensions(first) > 1:
                lists[record] = roles
    is_atlas = table.format == "HDF5" and "jets" in fields
    for record, roles in lists.items():
        if (record == "jets" and is_atlas) or any(other.startswith(f"{record}.") for other in lists):
            continue  # these are the jets themselves
        around = (fields.get(name, {}) for name in (record.rpartition(".")[0], "jets", "jet") if name != record)
        jet = next((own for own in around if "eta" in own), fields["jets"] if is_atlas else {})
        outer = {f"jet_{name}": jet[name] for name in ("eta", "phi") if name in jet}
        outer |= {"label": jet["label"]} if "label" in jet else {}
        computed, own = {}, fields[record]
        if is_atlas:
            outer |= {role: own[name] for role, name in _ATLAS_IMPACT.items() if name in own}
            if "qoverp" in own and CHARGE not in own:
                outer[CHARGE] = f"sign of {own['qoverp']}"
                computed[outer[CHARGE]] = Computed(np.sign, [own["qoverp"]])
            outer |= {"label": label} if (label := atlas_label(table)) else {}
            outer |= {"event": jet["eventnumber"]} if "eventnumber" in jet else {}
        name = "ATLAS structured" if is_atlas else "records"
        yield Naming(name, roles | outer, record, usually_mev=is_atlas, computed=computed)


def four_momenta(table: Table) -> Iterator[Naming]:
    """Along the last axis or the middle one, with the energy last or first. Only the right reading has E = |p|."""
    first = table.peek(SOLE_ARRAY) if table.columns == [SOLE_ARRAY] else None
    if not isinstance(first, np.ndarray) or first.ndim != 3 or first.dtype.kind != "f":
        return
    for axis, index in ((2, "[:,:,{}]"), (1, "[:,{},:]")):
        parts = np.moveaxis(first[:PROBED_JETS], axis, 0).astype(float)
        for energy, momentum in ((3, (0, 1, 2)), (0, (1, 2, 3))) if len(parts) == 4 else ():
            size = np.linalg.norm(parts[list(momentum)], axis=0)
            if size.any() and np.median(np.abs(parts[energy][size > 0] / size[size > 0] - 1)) < _ENERGY_TOLERANCE:
                places = zip(("px", "py", "pz"), momentum, strict=True)
                yield Naming("four-momenta", {role: SOLE_ARRAY + index.format(k) for role, k in places})
                return
