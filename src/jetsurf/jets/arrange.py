"""From constituents as users hold them to the one arrangement that `Jets` keeps."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from jetsurf.base import maxima
from jetsurf.base.errors import JetsurfError
from jetsurf.jets.extras import check_column_names
from jetsurf.jets.kinematics import wrap
from jetsurf.jets.units import in_gev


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
    layout = array.layout
    if isinstance(layout, ak.contents.ListOffsetArray) and layout.content.is_numpy and array.ndim == 2:
        offsets = np.asarray(layout.offsets)  # plain lists, for which awkward's functions cost more than the reading
        return Ragged(np.asarray(layout.content.data)[offsets[0] : offsets[-1]], np.diff(offsets))
    if array.ndim != 2:
        return ak.to_numpy(array, allow_missing=False)
    array = ak.drop_none(ak.fill_none(array, [], axis=0))
    return Ragged(ak.to_numpy(ak.flatten(array)), ak.to_numpy(ak.num(array)))


def common_counts(columns: Mapping[str, Ragged], first: int) -> np.ndarray:
    """The columns describe the same constituents, so their lengths must agree."""
    leader, (_, counts) = next(iter(columns.items()))
    maxima.check(int(counts.max(initial=0)), maxima.CONSTITUENTS, "constituents in one jet")
    for name, (_, own_counts) in columns.items():
        if len(own_counts) != len(counts):
            raise JetsurfError(f"{leader} has {len(counts)} jets, but {name} has {len(own_counts)}")
        check_values(own_counts == counts, f"different numbers of {leader} and {name}", first)
    return counts


def _padded(columns: Iterable[np.ndarray], counts: np.ndarray) -> Iterator[np.ndarray]:
    filled = np.arange(counts.max(initial=0), dtype=np.int16) < counts.astype(np.int16)[:, None]
    for values in columns:
        padded = np.zeros(filled.shape, values.dtype)
        padded[filled] = values
        yield padded


def pad_together(columns: Mapping[str, Any], first: int = 0) -> dict[str, np.ndarray]:
    """Pad every column of lists with zeros."""
    arrays = {name: as_array(column) for name, column in columns.items()}
    ragged = {name: array for name, array in arrays.items() if isinstance(array, Ragged)}
    padded = {name: array for name, array in arrays.items() if isinstance(array, np.ndarray)}
    if not ragged:
        return padded
    counts = common_counts(ragged, first)
    return padded | dict(zip(ragged, _padded((array.values for array in ragged.values()), counts), strict=True))


def check_constituents(columns: Mapping[str, np.ndarray]) -> None:
    for name, values in columns.items():
        if values.ndim != 2 or values.dtype.kind not in "biuf":
            raise JetsurfError(f"{name} must be numbers of shape (jets, slots), not {values.dtype} {values.shape}")
        maxima.check(values.shape[1], maxima.CONSTITUENTS, "constituents in one jet")
    if len({values.shape for values in columns.values()}) > 1:
        raise JetsurfError("shapes differ: " + ", ".join(f"{name} {x.shape}" for name, x in columns.items()))


def check_values(good: np.ndarray, what: str, first: int, counts: np.ndarray | None = None) -> None:
    """Name the first jet with a bad value. `first` is the number of row 0 in its file."""
    if not good.all():
        row = np.argwhere(~good)[0, 0]
        jet = row if counts is None else np.searchsorted(np.cumsum(counts), row, side="right")
        raise JetsurfError(f"jet {first + int(jet)} has {what}")


def arrange(
    pt: Any,
    deta: Any,
    dphi: Any,
    features: Mapping[str, Any] | None = None,
    *,
    unit: str | None = None,
    first: int = 0,
    counts: np.ndarray | None = None,
) -> list[np.ndarray]:
    """Checked float32 copies in falling pT, with Δφ in [-π, π] and zeros after the last constituent.

    They are pT, Δη, Δφ, and then the `features`. With each jet's `counts`, the given columns have one row per
    constituent, which spares the work on padding.
    """
    features = features or {}
    check_column_names(features)
    given = {"pt": pt, "deta": deta, "dphi": dphi, **features}
    padded = pad_together(given, first)
    check_constituents(padded)
    padded["pt"] = in_gev(padded["pt"], unit)
    with np.errstate(over="ignore"):
        pt, *others = (padded[name].astype(np.float32, copy=False) for name in given)
    check_values(np.isfinite(pt), "a pT that is NaN or infinite", first, counts)
    check_values(pt >= 0, "a negative pT", first, counts)
    if not (has_no_gaps := (mask := pt > 0).all()):
        others = [np.where(mask, values, 0) for values in others]
    # Adding zero turns -0.0 into 0.0, so that equal jets have equal bytes.
    pt, deta, dphi, *others = (values + np.float32(0) for values in (pt, *others))
    check_values(np.isfinite(deta) & np.isfinite(dphi), "an angle that is NaN or infinite", first, counts)
    check_values(np.abs(deta) <= maxima.DELTA_ETA, f"a |Δη| above {maxima.DELTA_ETA}", first, counts)
    for name, values in zip(features, others, strict=True):
        check_values(np.isfinite(values), f"a {name} that is NaN or infinite", first, counts)
    columns = [pt, deta, wrap(dphi), *others]
    rows = _unsorted_rows(pt, counts)
    if counts is not None:
        columns = list(_padded((values[:, 0] for values in columns), counts))
    _sort(dict(zip(given, columns, strict=True)), rows)
    if counts is not None and has_no_gaps:
        return columns
    slots = int(np.count_nonzero(columns[0].max(axis=0, initial=0)))
    return [values[:, :slots] for values in columns]


def _unsorted_rows(pt: np.ndarray, counts: np.ndarray | None) -> np.ndarray:
    """The jets in which a constituent is no softer than the one before it."""
    if counts is None:
        return np.flatnonzero(((pt[:, 1:] >= pt[:, :-1]) & (pt[:, 1:] > 0)).any(axis=1))
    ends, rises = np.cumsum(counts), np.zeros(len(pt) + 1, bool)
    rises[1:-1] = pt[1:, 0] >= pt[:-1, 0]
    rises[ends] = False  # the next jet's first constituent
    return np.unique(np.searchsorted(ends, np.flatnonzero(rises), side="right"))


def _sort(columns: Mapping[str, np.ndarray], rows: np.ndarray) -> None:
    """Into falling pT, in place. The angles and then the features break ties, so the order in a file never matters."""
    if len(rows):
        tie_breakers = ["deta", "dphi", *sorted(columns.keys() - {"pt", "deta", "dphi"})]
        order = np.lexsort([*(columns[name][rows] for name in reversed(tie_breakers)), -columns["pt"][rows]], axis=1)
        for values in columns.values():
            values[rows] = np.take_along_axis(values[rows], order, axis=1)
