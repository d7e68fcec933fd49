"""The named columns that jets carry beside pT, Δη and Δφ: features per constituent, and values per jet."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError
from jetsurf.jets.features import FEATURE_SETS, feature_name

WEIGHT = "weight"  # the event weight's name among the numbers per jet
_RESERVED = ("pt", "deta", "dphi", *FEATURE_SETS)
_WIDEST = {"f": np.float64, "u": np.uint64, "i": np.int64, "b": np.int64}  # so that ids and event numbers stay exact


def check_column_names(names: Iterable[str]) -> None:
    """Names go into files, whose formats each give some signs a meaning."""
    for name in names:
        if not (isinstance(name, str) and name.isascii() and name.isidentifier()) or name in _RESERVED:
            raise JetsurfError(f"{name!r} cannot name a further column; use a new name of letters, digits and _")


def parse_features(columns: Mapping[str, Any]) -> dict[str, Any]:
    """JetClass's `part_charge` is the feature `charge`."""
    check_column_names(columns)
    features = {feature_name(name): values for name, values in columns.items()}
    if len(features) < len(columns):
        raise JetsurfError(f"two of the features {', '.join(columns)} share a name, since part_ is no part of it")
    return features


def parse_per_jet(columns: Mapping[str, Any], count: int) -> dict[str, np.ndarray]:
    """Checked 64-bit copies."""
    check_column_names(columns)
    arrays = {name: np.asarray(values) for name, values in columns.items()}
    for name, values in arrays.items():
        if values.shape != (count,) or values.dtype.kind not in _WIDEST:
            raise JetsurfError(f"{name} must be a number for each of {count} jets, not {values.dtype} {values.shape}")
    return {name: values.astype(_WIDEST[values.dtype.kind]) for name, values in arrays.items()}


def shared_names(parts: Collection[Collection[str]]) -> list[str]:
    """The columns that all parts have. Filling in the others would tell the parts apart."""
    names = dict.fromkeys(name for part in parts for name in part)
    if dropped := [name for name in names if not all(name in part for part in parts)]:
        warn(f"Only some jets have {', '.join(dropped)}, which is left out for all.")
    return [name for name in names if name not in dropped]
