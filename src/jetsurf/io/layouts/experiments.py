"""The columns of ATLAS's top tagging open data, hls4ml's jets, CMS's PFNano and Delphes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from jetsurf.io.layouts.features import MM_PER_CM
from jetsurf.io.layouts.roles import PDG_ID, Naming
from jetsurf.io.tables.events import Links, by_jet
from jetsurf.io.tables.parts import Computed
from jetsurf.io.tables.table import Table
from jetsurf.jets import pdg
from jetsurf.jets.features import CHARGE, IMPACT_PARAMETERS

_POLAR = ("pt", "eta", "phi")
_MOST_ZERO_WEIGHTS = 0.01
_CMS_IMPACT = dict(zip(IMPACT_PARAMETERS, ("d0", "d0Err", "dz", "dzErr"), strict=True))
_DELPHES_IMPACT = dict(zip(IMPACT_PARAMETERS, ("D0", "ErrorD0", "DZ", "ErrorDZ"), strict=True))
# Delphes' collections that have no PID, by how their names end.
_DELPHES_IDS = {"Electron": pdg.ELECTRON, "Muon": pdg.MUON, "Photon": pdg.PHOTON, "NeutralHadron": pdg.NEUTRAL_HADRON}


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
    in_cm = _present(table, **{role: f"PFCands_{name}" for role, name in _CMS_IMPACT.items()})
    in_mm = {f"{name} in mm": Computed(partial(np.multiply, MM_PER_CM), [name]) for name in in_cm.values()}
    for name in table.columns:
        if not (link := re.fullmatch(r"(([A-Z].*)PFCands)_(pFCandsIdx|candIdx)", name)):
            continue
        jets, weight = link[2], "PFCands_puppiWeight"
        roles = {role: f"PFCands_{role}" for role in _POLAR} | {"jet_eta": f"{jets}_eta", "jet_phi": f"{jets}_phi"}
        roles |= {"jet_index": f"{link[1]}_jetIdx", "constituent_index": name}
        if not set(roles.values()) <= set(table.columns):
            continue
        roles |= dict(zip(in_cm, in_mm, strict=True))
        if weight not in table.columns or _are_puppi_jets(table, jets, Links(roles["jet_index"], name), weight):
            yield Naming("CMS PFNano", roles | {"pileup_weight": weight}, jets, computed=in_mm)
        else:
            yield Naming("CMS PFNano without PUPPI weights", roles, jets, computed=in_mm)


def _constant(value: float, pt: Any) -> Any:
    return np.zeros_like(pt) + value


def _from_primary_vertex(dz: Any, vertices: Any) -> Any:
    """Delphes measures dz from the origin. As in JetClass, the first vertex is the primary one, and 0 is no track."""
    import awkward as ak

    return ak.where(dz == 0, dz, dz - ak.fill_none(ak.firsts(vertices), 0))


def _delphes_features(table: Table, pt: dict[str, str], sources: Sequence[str]) -> Naming:
    """A collection that lacks a field has no charge and no track, and the type that its name says, if any."""
    roles, computed = {}, {}
    for role, field in {CHARGE: "Charge", PDG_ID: "PID", **_DELPHES_IMPACT}.items():
        names = {source: f"{source}.{field}" for source in sources}
        if not set(names.values()) & set(table.columns):
            continue
        for source, name in names.items():
            if name not in table.columns:
                known_id = next((x for ending, x in _DELPHES_IDS.items() if source.endswith(ending)), np.nan)
                computed[name] = Computed(partial(_constant, known_id if role == PDG_ID else 0), [pt[source]])
            elif role == "dzval" and "Vertex.Z" in table.columns:
                names[source] = f"{name} from the vertex"
                computed[names[source]] = Computed(_from_primary_vertex, [name, "Vertex.Z"])
        roles[role] = "+".join(names.values())
    tracks = next((f"{name}." for name in sources if name.startswith(("EFlowTrack", "ParticleFlow"))), None)
    return Naming("Delphes", roles, computed=computed, prefix=tracks)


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
    features = _delphes_features(table, pt, sources)
    for jets in (name for name in located if sources and name not in sources):
        own = {"jet_eta": f"{jets}.Eta", "jet_phi": f"{jets}.Phi", "constituent_index": f"{jets}.Constituents.refs"}
        yield replace(features, roles={**features.roles, **roles, **own}, collection=jets)
