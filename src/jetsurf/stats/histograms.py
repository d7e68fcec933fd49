"""Distributions of one quantity in several samples."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

_BINS = 40


def _edges(sides: Iterable[np.ndarray]) -> np.ndarray:
    values = np.concatenate([side[np.isfinite(side)] for side in sides])
    if not len(values):
        return np.linspace(0, 1, _BINS + 1)
    low, high = np.quantile(values, [0.001, 0.999])
    if (values == np.round(values)).all():
        step = (high - low) // _BINS + 1
        return np.arange(np.floor(low), high + step + 1, step) - 0.5
    return np.linspace(low, max(high, low + 1e-6), _BINS + 1)


def _density(values: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its error treats the jet as the unit, since constituents of one jet are not independent."""
    jets, slots = np.nonzero(np.isfinite(values))
    columns = len(edges) + 1
    cells = jets * columns + np.searchsorted(edges, values[jets, slots], side="right")
    counts = np.bincount(cells, minlength=len(values) * columns).reshape(len(values), columns)
    total = max(len(jets), 1)
    share = counts[:, 1:-1].sum(axis=0) / total
    error = np.linalg.norm(counts[:, 1:-1] - np.outer(counts.sum(axis=1), share), axis=0) / total
    return share / np.diff(edges), error / np.diff(edges)


def overlay(real: np.ndarray, generated: np.ndarray, *, edges: np.ndarray | None = None) -> dict[str, Any]:
    """Each side has one value or one row per jet, with NaN for none. Values outside the edges count in the norm."""
    sides = [side.reshape(len(side), -1) for side in (real, generated)]
    if edges is None:
        edges = _edges(sides)
    (truth, truth_error), (found, found_error) = (_density(side, edges) for side in sides)
    arrays = {
        "edges": edges,
        "real": truth,
        "real_error": truth_error,
        "generated": found,
        "generated_error": found_error,
    }
    over_real = {"ratio": found, "ratio_error": found_error, "real_ratio_error": truth_error}
    ratios = {
        name: [x / y if y else None for x, y in zip(top.tolist(), truth.tolist(), strict=True)]
        for name, top in over_real.items()
    }
    return {name: values.tolist() for name, values in arrays.items()} | ratios


def distributions(samples: Mapping[str, np.ndarray]) -> dict[str, list[float]]:
    """The density of each sample, and their common `edges`."""
    edges = _edges(samples.values())
    return {"edges": edges.tolist()} | {name: _density(x[:, None], edges)[0].tolist() for name, x in samples.items()}


def profile(counts: np.ndarray, values: np.ndarray) -> dict[str, list[float]]:
    """The mean and spread of `values` at each whole number that occurs in `counts`."""
    at, group, sizes = np.unique(counts, return_inverse=True, return_counts=True)
    mean = np.bincount(group, values) / sizes
    spread = np.sqrt(np.bincount(group, (values - mean[group]) ** 2) / sizes)
    return {"at": at.tolist(), "mean": mean.tolist(), "spread": spread.tolist()}
