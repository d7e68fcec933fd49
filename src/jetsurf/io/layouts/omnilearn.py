"""OmniLearn and OmniLearned, which share their keys and keep ln pT in different columns."""

from pathlib import Path

import numpy as np

from jetsurf.io.layouts.features import derived, entry_of
from jetsurf.io.layouts.layout import Arrays, Decoded, Feature, Layout
from jetsurf.io.tables.table import Table
from jetsurf.jets.features import CHARGE, FEATURE_SETS

EXACT_PT = "jetsurf_pt"  # in our own files: ln pT in float32 does not give pT back bit for bit
_KINEMATIC_COLUMNS = 7  # of OmniLearn


def omnilearn(table: Table, path: Path | None) -> Layout | None:
    if not {"data", "pid"} <= set(table.columns):
        return None
    first = next(table.pieces(["data"]), None)
    older = first is not None and not table.description and _is_omnilearn(first["data"])
    features = _charge_and_types(first["data"]) if first is not None and older else {}

    def decode(piece: Arrays) -> Decoded:
        data, label = piece["data"], piece["pid"]
        pt = np.where(data[..., :4].any(axis=2), np.exp(data[..., 3 if older else 2]), 0)
        if EXACT_PT in piece:
            pt = np.where(np.isclose(piece[EXACT_PT], pt, rtol=1e-5), piece[EXACT_PT], pt)
        if label.ndim == 2:
            label = label[:, 0] if label.shape[1] == 1 else label.argmax(axis=1)
        cap = None if table.description else pt.shape[1]
        return Decoded(pt, data[..., 0], data[..., 1], label, table.description.get("classes", ()), cap)

    columns = [name for name in ("data", "pid", EXACT_PT) if name in table.columns]
    return Layout("OmniLearn" if older else "OmniLearned", columns, decode, features=features)


def _charge_and_types(data: np.ndarray) -> dict[str, Feature]:
    """They follow the kinematics, in JetClass's order. OmniLearned's number for a type differs between data sets."""
    names, flags = FEATURE_SETS["kinpid"], data[..., _KINEMATIC_COLUMNS + 1 :]
    if data.shape[2] != _KINEMATIC_COLUMNS + len(names) or not np.isin(flags, (0, 1)).all():
        return {}
    found = {name: entry_of("data", k) for k, name in enumerate(names, _KINEMATIC_COLUMNS)}
    # Its quark and gluon jets store the sign of the PDG id, which gives neutrons a charge.
    charge = derived(lambda sign, neutral: np.where(neutral, 0, sign), found[CHARGE], found["isNeutralHadron"])
    return found | {CHARGE: charge}


def _is_omnilearn(data: np.ndarray) -> bool:
    """Its third column, ln(1 - z), is never positive, while a jet always has a constituent above 1 GeV."""
    return data.shape[2] >= _KINEMATIC_COLUMNS and not (data[..., 2] > 1e-3).any()
