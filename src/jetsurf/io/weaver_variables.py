"""The variables of weaver's public data configurations, from the columns that jets have.

A preprocessing file names its variables without their formulas. So a name is either a column, or in the table below.
"""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import awkward as ak
import numpy as np

from jetsurf.io.tables.table import Table, as_awkward
from jetsurf.jets import Jets

Columns = dict[str, Any]  # awkward arrays, with a list or a number per jet

_SCALED_PT = 500  # GeV, to which JetClass-II's taggers scale each jet


def _side(jet_eta: Any) -> Any:
    """JetClass multiplies Δη by this."""
    return np.where(jet_eta < 0, -1, 1)


# A formula's arguments are other variables. The first one that can be computed holds. Constituents are massless
# where no column has their energy.
_FORMULAS: list[tuple[str, Callable[..., Any]]] = [
    ("part_pt", lambda part_px, part_py: np.hypot(part_px, part_py)),
    ("part_eta", lambda part_pz, part_pt: np.arcsinh(part_pz / part_pt)),
    ("part_eta", lambda jet_eta, part_deta: jet_eta + _side(jet_eta) * part_deta),
    ("part_phi", lambda part_px, part_py: np.arctan2(part_py, part_px)),
    ("part_phi", lambda jet_phi, part_dphi: jet_phi + part_dphi),
    ("part_px", lambda part_pt, part_phi: part_pt * np.cos(part_phi)),
    ("part_py", lambda part_pt, part_phi: part_pt * np.sin(part_phi)),
    ("part_pz", lambda part_pt, part_eta: part_pt * np.sinh(part_eta)),
    ("part_energy", lambda part_pt, part_pz: np.hypot(part_pt, part_pz)),
    ("part_deta", lambda part_eta, jet_eta: _side(jet_eta) * (part_eta - jet_eta)),
    ("part_dphi", lambda part_phi, jet_phi: (part_phi - jet_phi + np.pi) % (2 * np.pi) - np.pi),
    ("jet_pt", lambda part_px, part_py: np.hypot(ak.sum(part_px, axis=1), ak.sum(part_py, axis=1))),
    ("jet_eta", lambda part_pz, jet_pt: np.arcsinh(ak.sum(part_pz, axis=1) / jet_pt)),
    ("jet_phi", lambda part_px, part_py: np.arctan2(ak.sum(part_py, axis=1), ak.sum(part_px, axis=1))),
    ("jet_phi", lambda part_dphi: ak.zeros_like(ak.num(part_dphi))),  # nothing depends on the azimuth
    ("jet_energy", lambda part_energy: ak.sum(part_energy, axis=1)),
    ("part_mask", lambda part_pt: ak.ones_like(part_pt)),
    ("part_pt_log", lambda part_pt: np.log(part_pt)),
    ("part_e_log", lambda part_energy: np.log(part_energy)),
    ("part_logptrel", lambda part_pt, jet_pt: np.log(part_pt / jet_pt)),
    ("part_logerel", lambda part_energy, jet_energy: np.log(part_energy / jet_energy)),
    ("part_deltaR", lambda part_deta, part_dphi: np.hypot(part_deta, part_dphi)),
    ("part_d0", lambda part_d0val: np.tanh(part_d0val)),
    ("part_dz", lambda part_dzval: np.tanh(part_dzval)),
    ("part_px_scale", lambda part_px, jet_pt: _SCALED_PT * part_px / jet_pt),
    ("part_py_scale", lambda part_py, jet_pt: _SCALED_PT * part_py / jet_pt),
    ("part_pz_scale", lambda part_pz, jet_pt: _SCALED_PT * part_pz / jet_pt),
    ("part_energy_scale", lambda part_energy, jet_pt: _SCALED_PT * part_energy / jet_pt),
    ("part_pt_scale_log", lambda part_pt, jet_pt: np.log(_SCALED_PT * part_pt / jet_pt)),
    ("part_e_scale_log", lambda part_energy_scale: np.log(part_energy_scale)),
]


class Variables:
    """How each variable follows from the `columns`, by the shortest way."""

    def __init__(self, columns: Collection[str]) -> None:
        self._formulas: dict[str, Callable[..., Any]] = {}
        self.sources: dict[str, set[str]] = {name: {name} for name in columns}  # the columns that each needs
        while found := next(self._computable(), None):
            name, self._formulas[name] = found
            self.sources[name] = set().union(*(self.sources[each] for each in _arguments(found[1])))

    def _computable(self) -> Iterator[tuple[str, Callable[..., Any]]]:
        for name, formula in _FORMULAS:
            if name not in self.sources and all(each in self.sources for each in _arguments(formula)):
                yield name, formula

    def compute(self, name: str, known: Columns) -> Any:
        """`known` holds the columns, and keeps what is computed."""
        if name not in known:
            formula = self._formulas[name]
            with np.errstate(all="ignore"):
                known[name] = formula(*(self.compute(each, known) for each in _arguments(formula)))
        return known[name]


def _arguments(formula: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(formula).parameters)


def take_the_whole_jet(variables: Collection[str]) -> bool:
    """Whether any needs the jet's pT or energy, which are sums over all of its constituents."""
    whole = {"jet_pt", "jet_energy"}
    sources = Variables([*whole, "part_px", "part_py", "part_pz", "part_energy"]).sources
    return any(whole & sources.get(name, set()) for name in variables)


def columns_of_jets(jets: Jets) -> Columns:
    """Under JetClass's names. `per_jet["eta"]` is the jet's η."""
    lists = dict(zip(("pt", "deta", "dphi", *jets.features), jets.columns_with(jets.features), strict=True))
    if "eta" in jets.per_jet:
        lists["deta"] = jets.deta * _side(jets.per_jet["eta"])[:, None]
    columns = {f"part_{name}": ak.unflatten(values[jets.mask], jets.multiplicity) for name, values in lists.items()}
    return columns | {f"jet_{name}": ak.Array(values) for name, values in jets.per_jet.items()}


def columns_of_table(table: Table, names: Collection[str]) -> Iterator[Columns]:
    """As they are stored, but without the padding of the constituents' columns."""
    variables = Variables(table.columns)
    for piece in table.pieces(sorted({*names, *variables.sources.get("part_pt", ())})):
        columns = {name: as_awkward(column) for name, column in piece.items()}
        if "part_pt" in variables.sources:
            present = ak.from_regular(variables.compute("part_pt", dict(columns)) > 0)
            columns |= {name: ak.from_regular(x)[present] for name, x in columns.items() if name.startswith("part_")}
        yield columns


def missing_source(name: str, known: Mapping[str, object]) -> str:
    """For a variable that cannot be computed, the column that would help."""
    if "jet_eta" not in known and name in Variables([*known, "jet_eta"]).sources:
        return "jet_eta"
    return next((_arguments(formula)[0] for own, formula in _FORMULAS if own == name), name)
