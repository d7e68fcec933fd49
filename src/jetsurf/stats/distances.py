"""Distances between two samples, by JetNet's protocol, so that they compare with published ones.

JetNet states its resampling for 50,000 jets a side. Here it is in proportion to the samples, and the same at that size.
"""

import numpy as np
from scipy.optimize import nnls

from jetsurf.stats.estimate import Estimate

_W1_RESAMPLES = 5
_FPD_SIZES, _FPD_RESAMPLES = 10, 20
_KPD_RESAMPLES, _KPD_JETS, _KPD_BLOCK = 10, 5000, 250


def wasserstein(
    first: np.ndarray, second: np.ndarray, rng: np.random.Generator, masks: tuple[np.ndarray, np.ndarray] | None = None
) -> Estimate:
    """W1: its mean and spread over resamples of the jets. With `masks`, each jet has a row of values.

    The values are sorted once, and a resample only changes their weights.
    """
    masks = masks or (np.ones(len(first), bool), np.ones(len(second), bool))
    values = np.concatenate([first[masks[0]], second[masks[1]]])
    order = np.argsort(values)
    jet = np.concatenate([np.nonzero(masks[0])[0], len(first) + np.nonzero(masks[1])[0]])[order]
    gaps = np.diff(values[order].astype(np.float64))
    sizes = [mask.reshape(len(mask), -1).sum(axis=1) for mask in masks]
    found = []
    for _ in range(_W1_RESAMPLES):
        drawn = [np.bincount(rng.integers(len(size), size=len(size)), minlength=len(size)) for size in sizes]
        weights = np.concatenate([drawn[0] / (drawn[0] @ sizes[0]), -drawn[1] / (drawn[1] @ sizes[1])])
        found.append(np.abs(weights[jet[:-1]].cumsum()) @ gaps)
    return Estimate.linear(float(np.mean(found)), float(np.std(found)))


def _scaled(real: np.ndarray, generated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    largest = np.abs(real).max(axis=0)
    scale = np.where(largest > 0, largest, 1)
    return real / scale, generated / scale


def _frechet(first: np.ndarray, second: np.ndarray) -> float:
    means = first.mean(axis=0), second.mean(axis=0)
    one, other = (
        (x.T @ x - len(x) * np.outer(m, m)) / (len(x) - 1) for x, m in zip((first, second), means, strict=True)
    )
    variances, axes = np.linalg.eigh(one)
    root = axes * np.sqrt(variances.clip(0))
    overlap = np.sqrt(np.linalg.eigvalsh(root.T @ other @ root).clip(0)).sum()
    return float(np.square(means[0] - means[1]).sum() + one.trace() + other.trace() - 2 * overlap)


def frechet_distance(real: np.ndarray, generated: np.ndarray, rng: np.random.Generator) -> Estimate:
    """FPD: the Fréchet distance of resamples, extrapolated to infinite size. The error is the fit's."""
    scaled = _scaled(real, generated)
    centre = scaled[0].mean(axis=0)
    sides = [side - centre for side in scaled]  # centred, so that the covariances keep their digits
    most = min(map(len, sides))
    sizes = np.maximum(1 / np.linspace(2.5 / most, 1 / most, _FPD_SIZES), 2).astype(int)
    values = [
        np.mean(
            [_frechet(*(x.take(rng.integers(len(x), size=size), axis=0) for x in sides)) for _ in range(_FPD_RESAMPLES)]
        )
        for size in sizes
    ]
    design = np.stack([np.ones(len(sizes)), most / sizes], axis=1)
    (intercept, _), residual = nnls(design, np.array(values))
    return Estimate.linear(intercept, residual * np.sqrt(np.linalg.pinv(design.T @ design)[0, 0] / (len(sizes) - 2)))


def squared_mmd(first: np.ndarray, second: np.ndarray) -> float:
    """Unbiased, with the kernel (x·y / features + 1)⁴, in blocks that stay in the processor's cache."""
    x, y = (np.column_stack([side / np.sqrt(side.shape[1]), np.ones(len(side))]) for side in (first, second))

    def total(left: np.ndarray, right: np.ndarray) -> float:
        products = left @ right.T
        return float(np.vdot(np.square(products, out=products), products))

    def within(points: np.ndarray) -> float:
        blocks = _blocks(points)
        pairs = sum(total(a, a) + 2 * sum(total(a, b) for b in blocks[:k]) for k, a in enumerate(blocks))
        return (pairs - float((np.square(points).sum(axis=1) ** 4).sum())) / (len(points) * (len(points) - 1))

    return within(x) + within(y) - 2 * sum(total(a, b) for a in _blocks(x) for b in _blocks(y)) / (len(x) * len(y))


def _blocks(points: np.ndarray) -> list[np.ndarray]:
    return [points[start : start + _KPD_BLOCK] for start in range(0, len(points), _KPD_BLOCK)]


def kernel_distance(real: np.ndarray, generated: np.ndarray, rng: np.random.Generator) -> Estimate:
    """KPD: the median squared MMD of resamples, and half of their central 67% range."""
    sides, size = _scaled(real, generated), min(_KPD_JETS, len(real), len(generated))
    values = [squared_mmd(*(x[rng.integers(len(x), size=size)] for x in sides)) for _ in range(_KPD_RESAMPLES)]
    low, middle, high = np.percentile(values, [16.275, 50, 83.725])
    return Estimate.linear(middle, (high - low) / 2)
