"""From constituents as users hold them to the one arrangement that `Jets` keeps."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jetsurf.base import limits
from jetsurf.base.errors import JetsurfError
from jetsurf.jets.kinematics import wrap


class Ragged(NamedTuple):
    """Lists of different lengths, end to end."""

    values: np.ndarray
    counts: np.ndarray


def as_array(column: Any) -> np.ndarray | Ragged:
    """NumPy arrays from an awkward array or lists. Missing entries of a list are padding."""
    if isinstance(column, Ragged):
        return column
    if isinstance(column, np.ndarray) and not (column.dtype == object and len(column) and np.ndim(column[0])):
        return np.ma.filled(column, 0)
    import awkward as ak

    array = column if isinstance(column, ak.Array) else ak.Array(list(column))
    if array.ndim != 2:
        return ak.to_numpy(array, allow_missing=False)
    array = ak.drop_none(ak.fill_none(array, [], axis=0))
    return Ragged(ak.to_numpy(ak.flatten(array)), ak.to_numpy(ak.num(array)))


def pad_together(columns: Mapping[str, Any], first: int = 0) -> dict[str, np.ndarray]:
    """Pad every column of lists with zeros. They describe the same constituents, so their lengths must agree."""
    arrays = {name: as_array(column) for name, column in columns.items()}
    ragged = {name: array for name, array in arrays.items() if isinstance(array, Ragged)}
    padded = {name: array for name, array in arrays.items() if isinstance(array, np.ndarray)}
    if not ragged:
        return padded
    leader, (_, counts) = next(iter(ragged.items()))
    slots = int(counts.max(initial=0))
    limits.check(slots, limits.CONSTITUENTS, "constituents in one jet")
    filled = np.arange(slots, dtype=np.int16) < counts.astype(np.int16)[:, None]
    for name, (values, own_counts) in ragged.items():
        if len(own_counts) != len(counts):
            raise JetsurfError(f"{leader} has {len(counts)} jets, but {name} has {len(own_counts)}")
        check_values(own_counts == counts, f"different numbers of {leader} and {name}", first)
        padded[name] = np.zeros(filled.shape, values.dtype)
        padded[name][filled] = values
    return padded


def check_constituents(columns: Mapping[str, np.ndarray]) -> None:
    for name, values in columns.items():
        if values.ndim != 2 or values.dtype.kind not in "biuf":
            raise JetsurfError(f"{name} must be numbers of shape (jets, slots), not {values.dtype} {values.shape}")
        limits.check(values.shape[1], limits.CONSTITUENTS, "constituents in one jet")
    if len({values.shape for values in columns.values()}) > 1:
        raise JetsurfError("shapes differ: " + ", ".join(f"{name} {x.shape}" for name, x in columns.items()))


def check_values(good: np.ndarray, what: str, first: int) -> None:
    """Name the first jet with a bad value. `first` is the number of row 0 in its file."""
    if not good.all():
        raise JetsurfError(f"jet {first + int(np.argwhere(~good)[0, 0])} has {what}")


def arrange(pt: Any, deta: Any, dphi: Any, first: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Checked float32 copies in falling pT, with Δφ in [-π, π] and zeros after the last constituent."""
    columns = pad_together({"pt": pt, "deta": deta, "dphi": dphi}, first)
    check_constituents(columns)
    with np.errstate(over="ignore"):
        pt, deta, dphi = (columns[name].astype(np.float32, copy=False) for name in ("pt", "deta", "dphi"))
    check_values(np.isfinite(pt), "a pT that is NaN or infinite", first)
    check_values(pt >= 0, "a negative pT", first)
    mask = pt > 0
    # Adding zero turns -0.0 into 0.0, so that equal jets have equal bytes.
    pt, deta, dphi = (np.where(mask, values, 0) + np.float32(0) for values in (pt, deta, dphi))
    check_values(np.isfinite(deta) & np.isfinite(dphi), "an angle that is NaN or infinite", first)
    check_values(np.abs(deta) <= limits.DELTA_ETA, f"a |Δη| above {limits.DELTA_ETA}", first)
    dphi = wrap(dphi)

    rows = np.flatnonzero(((pt[:, 1:] >= pt[:, :-1]) & mask[:, 1:]).any(axis=1))
    if len(rows):
        # The angles break ties in pT, so that no result depends on the order in a file.
        order = np.lexsort((dphi[rows], deta[rows], -pt[rows]), axis=1)
        for values in (pt, deta, dphi):
            values[rows] = np.take_along_axis(values[rows], order, axis=1)
    slots = int(np.count_nonzero(pt.any(axis=0)))
    return pt[:, :slots], deta[:, :slots], dphi[:, :slots]
