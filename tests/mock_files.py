"""Sixty toy jets in the formats and layouts that users have."""

import awkward as ak
import h5py
import numpy as np
import uproot
from support import toy_jets

JETS = toy_jets(60)
PER_EVENT = [0, 3, 1, 2] * 10
AXIS = dict(zip(("eta", "phi"), np.random.default_rng(0).uniform(-2, 2, (2, 60)), strict=True))
ABSOLUTE = {"pt": JETS.pt, "eta": JETS.deta + AXIS["eta"][:, None], "phi": JETS.dphi + AXIS["phi"][:, None]}


def nested(values):
    return ak.unflatten(ak.unflatten(values[JETS.mask], JETS.multiplicity), PER_EVENT)


def per_event(values):
    return ak.flatten(nested(values), axis=2)


def shuffled(like, rng):
    """An order for each event's entries."""
    return ak.argsort(ak.unflatten(rng.random(ak.count(like)), ak.num(like)))


def pfnano(seed=0, jets="FatJet", weight=0.5):
    rng = np.random.default_rng(seed)
    owner = per_event(
        np.broadcast_to(ak.to_numpy(ak.flatten(ak.local_index(nested(JETS.pt), 1)))[:, None], JETS.pt.shape)
    )
    stored, listed = shuffled(owner, rng), shuffled(owner, rng)
    candidates = ABSOLUTE | {"pt": 2 * JETS.pt, "puppiWeight": np.broadcast_to(weight, JETS.pt.shape)}
    return {
        **{f"PFCands_{name}": per_event(x)[stored] for name, x in candidates.items()},
        **{f"{jets}_{name}": ak.unflatten(x, PER_EVENT) for name, x in (AXIS | {"flavour": JETS.label}).items()},
        f"{jets}PFCands_jetIdx": owner[listed],
        f"{jets}PFCands_pFCandsIdx": ak.argsort(stored)[listed],
    }


def lists(values):
    return ak.unflatten(values[JETS.mask], JETS.multiplicity)


def records(**fields):
    return np.rec.fromarrays(fields.values(), names=list(fields))


def save_hdf5(path, datasets):
    with h5py.File(path, "w") as file:
        file.update(datasets)
    return path


FORMS = ["dict", "awkward", "parquet", "plain parquet", "RNTuple", "npz", "HDF5", "HDF5 groups"]


def stored(form, path, fields):
    """`fields` as the record `pf`, beside a label."""
    nested = ak.Array({"pf": ak.zip({name: lists(x) for name, x in fields.items()}), "label": JETS.label})
    if "parquet" in form:
        ak.to_parquet(nested, path, extensionarray=form == "parquet", row_group_size=25)
    elif form == "RNTuple":
        with uproot.recreate(path) as file:
            file.mkrntuple("jets", nested)
    elif form == "npz":
        with path.open("wb") as file:
            np.savez(file, pf=records(**fields), label=JETS.label)
    elif "HDF5" in form:
        inner = {f"pf/{name}": x for name, x in fields.items()} if "groups" in form else {"pf": records(**fields)}
        save_hdf5(path, inner | {"label": JETS.label})
    return {"dict": {"pf": fields, "label": JETS.label}, "awkward": nested}.get(form, path)
