"""Layouts that store absolute momenta: the top reference set, Aspen Open Jets, and quark/gluon."""

from pathlib import Path

import numpy as np

from jetsurf.io.layouts.features import MM_PER_CM, entry_of, standard_features
from jetsurf.io.layouts.layout import Arrays, Decoded, Layout, about_axis, from_momenta
from jetsurf.io.layouts.roles import PDG_ID
from jetsurf.io.tables.table import Table
from jetsurf.jets.features import CHARGE, IMPACT_PARAMETERS


def top_reference(table: Table, path: Path | None) -> Layout | None:
    """The truth columns would give the label away, and are never read."""
    if not {"PX", "PY", "PZ"} <= set(table.columns):
        return None

    def decode(piece: Arrays) -> Decoded:
        constituents = from_momenta(piece["PX"], piece["PY"], piece["PZ"])
        return Decoded(*constituents, piece.get("is_signal_new"), ("qcd", "top"), cap=piece["PX"].shape[1])

    return Layout("top reference", [c for c in ("PX", "PY", "PZ", "is_signal_new") if c in table.columns], decode)


def aspen(table: Table, path: Path | None) -> Layout | None:
    """The momenta are stored before pile-up removal, so each is multiplied by its PUPPI weight."""
    if not {"PFCands", "jet_kinematics"} <= set(table.columns):
        return None

    def decode(piece: Arrays) -> Decoded:
        candidates, jet = piece["PFCands"], piece["jet_kinematics"]
        px, py, pz = (candidates[..., k] for k in range(3))
        pt, deta, dphi = from_momenta(px, py, pz, (jet[:, 1], jet[:, 2]))
        return Decoded(pt * candidates[..., 10], deta, dphi, cap=pt.shape[1])

    stored = {name: entry_of("PFCands", k, MM_PER_CM) for k, name in enumerate(IMPACT_PARAMETERS, 4)}
    stored |= {CHARGE: entry_of("PFCands", 8), PDG_ID: entry_of("PFCands", 9)}
    return Layout("Aspen Open Jets", ["PFCands", "jet_kinematics"], decode, features=standard_features(stored))


def quark_gluon(table: Table, path: Path | None) -> Layout | None:
    """Constituents are taken as massless, so their rapidity is their η."""
    if not {"X", "y"} <= set(table.columns):
        return None

    def decode(piece: Arrays) -> Decoded:
        pt, rapidity, phi = (piece["X"][..., k] for k in range(3))
        return Decoded(*about_axis(pt, rapidity, phi), piece["y"], ("gluon", "quark"))

    first = next(table.pieces(["X"]), None)
    if first is not None and not _ends_with_particle_ids(first["X"]):
        return None
    return Layout("EnergyFlow quark/gluon", ["X", "y"], decode, features=standard_features({PDG_ID: entry_of("X", 3)}))


def _ends_with_particle_ids(particles: object) -> bool:
    """Many files call their arrays X and y. In this data set alone, the fourth feature is a PDG id."""
    if not isinstance(particles, np.ndarray) or particles.shape[2:] != (4,):
        return False
    ids = np.abs(particles[..., 3][particles[..., 0] > 0])
    return bool(((ids >= 11) & (ids == np.round(ids))).all())
