"""What files of jets hold, in one pass."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from jetsurf.base import maxima
from jetsurf.base.settings import whole_number
from jetsurf.io.decoding import Decoder
from jetsurf.io.file_features import Offer
from jetsurf.io.inputs import find_inputs
from jetsurf.io.layouts.layout import Layout
from jetsurf.io.reading import stream
from jetsurf.io.stream import Census, report_empty
from jetsurf.io.tables import source_name
from jetsurf.io.tables.table import Table
from jetsurf.io.weights import find_weights
from jetsurf.jets import Jets
from jetsurf.jets.classes import UNLABELLED, class_key
from jetsurf.jets.features import feature_columns

COINCIDING = 1e-5

Ranges = dict[str, list[float]]  # the lowest and the highest value of each quantity


def has_coinciding(jets: Jets) -> np.ndarray:
    """Per jet, whether two constituents share a direction. Sorted in Δη, such pairs are close together."""
    deta = np.where(jets.mask, jets.deta, np.nan)
    order = np.argsort(deta, axis=1)
    deta, dphi = np.take_along_axis(deta, order, axis=1), np.take_along_axis(jets.dphi, order, axis=1)
    found = np.zeros(len(jets), bool)
    for distance in range(1, deta.shape[1]):
        rows, slots = np.nonzero(deta[:, distance:] - deta[:, :-distance] < COINCIDING)
        if not len(rows):
            break
        separation = np.hypot(*(x[rows, slots + distance] - x[rows, slots] for x in (deta, dphi)))
        found[rows[separation < COINCIDING]] = True
    return found


def _widen(ranges: Ranges, other: Ranges) -> None:
    for name, extremes in other.items():
        both = [*ranges.get(name, ()), *extremes]
        ranges[name] = [min(both), max(both)]


def _ranges(jets: Jets) -> Ranges:
    mask, filled = jets.mask, jets.multiplicity > 0
    quantities = {name: x[mask] for name, x in zip(("pt", "deta", "dphi"), jets.columns, strict=True)}
    quantities |= {"scalar_jet_pt": jets.pt.sum(axis=1)[filled], "jet_mass": jets.mass[filled]}
    return {name: [float(values.min()), float(values.max())] for name, values in quantities.items() if len(values)}


def _left_out(table: Table, layout: Layout, weights: Sequence[str]) -> list[str]:
    """The columns that are not read, without those that only count others or are one slot of them."""
    used = layout.used | {name.partition("[")[0] for name in weights}
    stems = {*table.columns, *(re.split(r"[._]", name)[0] for name in table.columns)}
    implied = re.compile(r"n(.+)|(.+)_(?:size|\d+)")
    left = [name for name in table.columns if name not in used]
    return [name for name in left if not ((match := implied.fullmatch(name)) and (match[1] or match[2]) in stems)]


def _weights(census: Census) -> dict[str, dict[str, float]]:
    return {
        name: {
            "sum": census.weight_sums[name][0],
            "effective_jets": x,
            "negative": census.negative_weights.get(name, 0),
        }
        for name, x in census.effective_counts.items()
    }


def inspect(paths: Sequence[Any], *, cap: int = 40, **options: Any) -> dict[str, Any]:
    """`options` are those of `read`."""
    cap, described = whole_number(cap, "cap", 1), []
    asked = feature_columns(options.get("features") or ())
    for each in find_inputs(paths):
        decoder = Decoder(each.content, options.get("columns"), options.get("tree"))
        offer = decoder.offer(asked) or Offer("", ())
        with decoder.opened(asked) as (table, layout):
            weights = find_weights(table, layout).factors
            found: dict[str, Any] = {
                "format": table.format,
                "layout": layout.name,
                "collection": layout.collection or None,
            }
            found |= {"unit": options.get("unit") or layout.unit or "GeV", "weights": list(weights)}
            found |= {"features": list(offer.features), "unusable_features": dict(offer.faults)}
            found["left_out"] = _left_out(table, layout, weights)
            described.append({"path": source_name(each.content) or "memory", **found})

    sizes = np.zeros(maxima.CONSTITUENTS + 1, np.int64)
    totals: Counter[str] = Counter()
    cut: Counter[str] = Counter()
    ranges: Ranges = {}
    class_ranges: dict[str, Ranges] = {}

    def tally(jets: Jets) -> Jets:
        multiplicity = jets.multiplicity
        sizes[:] += np.bincount(multiplicity, minlength=len(sizes))
        cut.update({class_key(name): count for name, count in jets[multiplicity > cap].counts.items()})
        totals.update(pt=jets.pt.sum(dtype=float), pt_cut=jets.pt[:, cap:].sum(dtype=float))
        totals["coinciding"] += int(has_coinciding(jets).sum())
        for label, name in (*enumerate(jets.classes), (UNLABELLED, "")):
            own = _ranges(jets[jets.label == label])
            _widen(class_ranges.setdefault(class_key(name), {}), own)
            _widen(ranges, own)
        return jets

    census = stream(paths, **options).map(tally).census
    report_empty(census.empty)
    counts = np.arange(len(sizes))
    constituents = int(sizes @ counts)
    return {
        "files": described,
        "jets": census.jets,
        "classes": census.counts,
        "unlabelled": census.unlabelled,
        "empty": census.empty,
        "constituents": constituents,
        "multiplicity": {
            "min": int(np.flatnonzero(sizes)[0]),
            "median": int(np.searchsorted(sizes.cumsum(), census.jets / 2)),
            "mean": constituents / census.jets,
            "max": census.slots,
        },
        "features": list(feature_columns(census.features)),
        "weights": _weights(census) if census.weighted else None,
        "stored_cap": census.cap,
        "ranges": ranges,
        "ranges_by_class": {name: class_ranges[class_key(name)] for name in census.classes},
        "cap": {
            "constituents": cap,
            "jets_cut": int(sizes[cap + 1 :].sum()) / census.jets,
            "jets_cut_by_class": {name: cut[class_key(name)] / count for name, count in census.counts.items()},
            "constituents_cut": int(sizes @ np.maximum(counts - cap, 0)) / max(constituents, 1),
            "pt_cut": float(totals["pt_cut"] / (totals["pt"] or 1)),
        },
        "jets_with_coinciding": totals["coinciding"] / census.jets,
    }
