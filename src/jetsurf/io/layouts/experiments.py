"""The columns of ATLAS's top tagging open data, hls4ml's jets, CMS's PFNano and Delphes."""

import re
from collections.abc import Iterator

import numpy as np

from jetsurf.io.layouts.roles import Naming
from jetsurf.io.tables.events import Links, by_jet
from jetsurf.io.tables.table import Table

_POLAR = ("pt", "eta", "phi")
_MOST_ZERO_WEIGHTS = 0.01


def _present(table: Table, **roles: str) -> dict[str, str]:
    return {role: name for role, name in roles.items() if name in table.columns}


def atlas_top(table: Table) -> Iterator[Naming]:
    roles = {role: f"fjet_clus_{role}" for role in _POLAR}
    if set(roles.values()) <= set(table.columns):
        roles |= _present(table, jet_eta="fjet_eta", jet_phi="fjet_phi", label="labels")
        yield Naming("ATLAS top tagging", roles, classes=("qcd", "top"), usually_mev=True)


def hls4ml(table: Table) -> Iterator[Naming]:
    """A jet's last six numbers flag its class. The very last is for jets of none."""
    if {"jetConstituentList", "jets"} <= set(table.columns):
        roles = {role: f"jetConstituentList[:,:,{k}]" for role, k in (("pt", 5), ("deta", 8), ("dphi", 11))}
        yield Naming("hls4ml", roles | {"label": "jets[-6:-1]"}, classes=("gluon", "quark", "w", "z", "top"))


def _are_puppi_jets(table: Table, jets: str, links: Links, weight: str) -> bool:
    """CMS's large jets are. Its small ones are from Run 3 on, and then hold no candidates of weight zero."""
    if jets.startswith("FatJet"):
        return True
    first = by_jet(table, f"{jets}_eta", [weight], links).peek(weight)
    return first is None or bool(np.count_nonzero(first.values == 0) <= _MOST_ZERO_WEIGHTS * len(first.values))


def pfnano(table: Table) -> Iterator[Naming]:
    """A table such as `FatJetPFCands` pairs jets with `PFCands`, whose pT is stored without its PUPPI weight."""
    for name in table.columns:
        if not (link := re.fullmatch(r"(([A-Z].*)PFCands)_(pFCandsIdx|candIdx)", name)):
            continue
        jets, weight = link[2], "PFCands_puppiWeight"
        roles = {role: f"PFCands_{role}" for role in _POLAR} | {"jet_eta": f"{jets}_eta", "jet_phi": f"{jets}_phi"}
        roles |= {"jet_index": f"{link[1]}_jetIdx", "constituent_index": name}
        if not set(roles.values()) <= set(table.columns):
            continue
        if weight not in table.columns or _are_puppi_jets(table, jets, Links(roles["jet_index"], name), weight):
            yield Naming("CMS PFNano", roles | {"pileup_weight": weight}, jets)
        else:
            yield Naming("CMS PFNano without PUPPI weights", roles, jets)


def delphes(table: Table) -> Iterator[Naming]:
    """A jet refers to its constituents by id. They may be in any collection, and towers have ET for their pT."""
    columns = set(table.columns)
    collections = [name.removesuffix(".fUniqueID") for name in table.columns if name.endswith(".fUniqueID")]
    pt = {name: f"{name}.{x}" for name in collections for x in ("ET", "PT") if f"{name}.{x}" in columns}
    located = [name for name in pt if {f"{name}.Eta", f"{name}.Phi"} <= columns]
    sources = [name for name in located if not {f"{name}.Constituents", f"{name}.Constituents.refs"} & columns]
    roles = {"pt": "+".join(pt[name] for name in sources)} | _present(table, weight="Event.Weight")
    for role, field in (("eta", "Eta"), ("phi", "Phi"), ("constituent_id", "fUniqueID")):
        roles[role] = "+".join(f"{name}.{field}" for name in sources)
    for jets in (name for name in located if sources and name not in sources):
        own = {"jet_eta": f"{jets}.Eta", "jet_phi": f"{jets}.Phi", "constituent_index": f"{jets}.Constituents.refs"}
        yield Naming("Delphes", roles | own, jets)
