"""Distributions of one quantity in several samples."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from jetsurf.stats.event_weights import Weights, with_mean_one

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


def _density(values: np.ndarray, edges: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    """Its error treats the jet as the unit, since constituents of one jet are not independent."""
    jets, slots = np.nonzero(np.isfinite(values))
    columns = len(edges) + 1
    cells = jets * columns + np.searchsorted(edges, values[jets, slots], side="right")
    counts = np.bincount(cells, minlength=len(values) * columns).reshape(len(values), columns)
    if weights is not None:
        counts = counts * with_mean_one(weights)[:, None]
    total = counts.sum() or 1
    share = counts[:, 1:-1].sum(axis=0) / total
    error = np.linalg.norm(counts[:, 1:-1] - np.outer(counts.sum(axis=1), share), axis=0) / total
    return share / np.diff(edges), error / np.diff(edges)


@dataclass(frozen=True)
class Overlay:
    """Densities in bins. The ratios are over the real density, and NaN where that is not positive."""

    edges: np.ndarray
    real: np.ndarray
    real_error: np.ndarray
    generated: np.ndarray
    generated_error: np.ndarray
    ratio: np.ndarray
    ratio_error: np.ndarray
    real_ratio_error: np.ndarray


def overlay(
    real: np.ndarray,
    generated: np.ndarray,
    *,
    edges: np.ndarray | None = None,
    weights: tuple[Weights, Weights] | None = None,
) -> Overlay:
    """Each side has one value or one row per jet, with NaN for none. Values outside the edges count in the norm."""
    sides = [side.reshape(len(side), -1) for side in (real, generated)]
    if edges is None:
        edges = _edges(sides)
    (truth, truth_error), (found, found_error) = map(_density, sides, (edges, edges), weights or (None, None))
    ratios = np.stack([found, found_error, truth_error]) / np.where(truth > 0, truth, np.nan)
    return Overlay(edges, truth, truth_error, found, found_error, *ratios)


def distributions(samples: Mapping[str, np.ndarray], weights: Mapping[str, Weights]) -> dict[str, np.ndarray]:
    """The density of each sample with its event weights, and their common `edges`."""
    edges = _edges(samples.values())
    return {"edges": edges} | {name: _density(x[:, None], edges, weights[name])[0] for name, x in samples.items()}


@dataclass(frozen=True)
class Profile:
    at: np.ndarray
    mean: np.ndarray
    spread: np.ndarray


def profile(counts: np.ndarray, values: np.ndarray, weights: Weights = None) -> Profile:
    """The mean and spread of `values` at each whole number in `counts` whose jets have a positive weight."""
    at, group = np.unique(counts, return_inverse=True)
    weights = np.ones(len(values)) if weights is None else weights
    sizes = np.bincount(group, weights)
    filled, sizes = sizes > 0, np.where(sizes > 0, sizes, 1)
    mean = np.bincount(group, weights * values) / sizes
    variance = np.bincount(group, weights * (values - mean[group]) ** 2) / sizes
    return Profile(at[filled], mean[filled], np.sqrt(variance[filled].clip(0)))
