"""JetNet, whose class is in the file's name alone."""

import re
from pathlib import Path

import numpy as np

from jetsurf.io.layouts.layout import Arrays, Decoded, Layout
from jetsurf.io.tables.table import Table

_CLASSES = {"g": "gluon", "q": "quark", "t": "top", "w": "w", "z": "z"}


def jetnet(table: Table, path: Path | None) -> Layout | None:
    if not {"particle_features", "jet_features"} <= set(table.columns):
        return None
    named = path and re.fullmatch(r"([gqtwz])(30|150)?( ?\(\d+\))?", path.stem.lower())

    def decode(piece: Arrays) -> Decoded:
        deta, dphi, share, present = np.moveaxis(piece["particle_features"], 2, 0)
        pt = np.where(present != 0, share * piece["jet_features"][:, :1], 0)
        return Decoded(pt, deta, dphi, _CLASSES[named[1]] if named else None, cap=pt.shape[1])

    return Layout("JetNet", ["particle_features", "jet_features"], decode)
