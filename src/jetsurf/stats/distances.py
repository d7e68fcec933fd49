"""Distances between two samples, by JetNet's protocol, so that they compare with published ones.

JetNet states its resampling for 50,000 jets a side. Here it is in proportion to the samples, and the same at that size.
A jet keeps its event weight in every resample.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from jetsurf.stats.estimate import Estimate
from jetsurf.stats.event_weights import Weights, with_mean_one

_W1_RESAMPLES = 5
_FPD_SIZES, _FPD_RESAMPLES = 10, 20
_KPD_RESAMPLES, _KPD_JETS, _KPD_BLOCK = 10, 5000, 250


def wasserstein(
    first: np.ndarray,
    second: np.ndarray,
    rng: np.random.Generator,
    masks: tuple[np.ndarray, np.ndarray] | None = None,
    event_weights: tuple[Weights, Weights] = (None, None),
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
        drawn = [times if w is None else times * w for times, w in zip(drawn, event_weights, strict=True)]
        weights = np.concatenate([drawn[0] / (drawn[0] @ sizes[0]), -drawn[1] / (drawn[1] @ sizes[1])])
        found.append(np.abs(weights[jet[:-1]].cumsum()) @ gaps)
    return Estimate.linear(float(np.mean(found)), float(np.std(found)))


def _scaled(real: np.ndarray, generated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    largest = np.abs(real).max(axis=0)
    scale = np.where(largest > 0, largest, 1)
    return real / scale, generated / scale


def _resampled(points: np.ndarray, weights: Weights, size: int, rng: np.random.Generator) -> tuple[np.ndarray, Weights]:
    rows = rng.integers(len(points), size=size)
    return points.take(rows, axis=0), None if weights is None else weights[rows]


def _moments(x: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the unbiased covariance."""
    if weights is None:
        mean = x.mean(axis=0)
        return mean, (x.T @ x - len(x) * np.outer(mean, mean)) / (len(x) - 1)
    shares = with_mean_one(weights, "a resample") / len(x)
    mean = shares @ x
    return mean, ((x.T * shares) @ x - np.outer(mean, mean)) / (1 - shares @ shares)


def _frechet(first: tuple[np.ndarray, Weights], second: tuple[np.ndarray, Weights]) -> float:
    means, (one, other) = zip(_moments(*first), _moments(*second), strict=True)
    variances, axes = np.linalg.eigh(one)
    root = axes * np.sqrt(variances.clip(0))
    overlap = np.sqrt(np.linalg.eigvalsh(root.T @ other @ root).clip(0)).sum()
    return float(np.square(means[0] - means[1]).sum() + one.trace() + other.trace() - 2 * overlap)


def frechet_distance(
    real: np.ndarray,
    generated: np.ndarray,
    rng: np.random.Generator,
    event_weights: tuple[Weights, Weights] = (None, None),
) -> Estimate:
    """FPD: the Fréchet distance of resamples, extrapolated to infinite size. The error is the fit's."""
    scaled = _scaled(real, generated)
    centre = scaled[0].mean(axis=0)
    sides = [side - centre for side in scaled]  # centred, so that the covariances keep their digits
    most = min(map(len, sides))
    sizes = np.maximum(1 / np.linspace(2.5 / most, 1 / most, _FPD_SIZES), 2).astype(int)

    def resampled_distance(size: int) -> float:
        return _frechet(*(_resampled(x, w, size, rng) for x, w in zip(sides, event_weights, strict=True)))

    values = [np.mean([resampled_distance(size) for _ in range(_FPD_RESAMPLES)]) for size in sizes]
    design = np.stack([np.ones(len(sizes)), most / sizes], axis=1)
    (intercept, _), residual = nnls(design, np.array(values))
    return Estimate.linear(intercept, residual * np.sqrt(np.linalg.pinv(design.T @ design)[0, 0] / (len(sizes) - 2)))


class _Block(NamedTuple):
    points: np.ndarray  # scaled, and with a column of ones, so that a dot product is the kernel's bracket
    weights: np.ndarray


def _blocks(side: np.ndarray, weights: Weights) -> list[_Block]:
    points = np.column_stack([side / np.sqrt(side.shape[1]), np.ones(len(side))])
    weights = np.ones(len(side)) if weights is None else with_mean_one(weights, "a resample")
    return [
        _Block(points[at : at + _KPD_BLOCK], weights[at : at + _KPD_BLOCK]) for at in range(0, len(side), _KPD_BLOCK)
    ]


def squared_mmd(first: np.ndarray, second: np.ndarray, event_weights: tuple[Weights, Weights] = (None, None)) -> float:
    """Unbiased, with the kernel (x·y / features + 1)⁴, in blocks that stay in the processor's cache."""
    x, y = map(_blocks, (first, second), event_weights)

    def total(left: _Block, right: _Block) -> float:
        products = left.points @ right.points.T
        np.square(products, out=products)
        if all(weights is None for weights in event_weights):
            return float(np.vdot(products, products))
        return float(left.weights @ np.square(products, out=products) @ right.weights)

    def within(blocks: list[_Block]) -> float:
        pairs = sum(total(a, a) + 2 * sum(total(a, b) for b in blocks[:k]) for k, a in enumerate(blocks))
        points, weights = map(np.concatenate, zip(*blocks, strict=True))
        alone = float((weights**2 * np.square(points).sum(axis=1) ** 4).sum())
        return float((pairs - alone) / (len(points) ** 2 - weights @ weights))

    return within(x) + within(y) - 2 * sum(total(a, b) for a in x for b in y) / (len(first) * len(second))


def kernel_distance(
    real: np.ndarray,
    generated: np.ndarray,
    rng: np.random.Generator,
    event_weights: tuple[Weights, Weights] = (None, None),
) -> Estimate:
    """KPD: the median squared MMD of resamples, and half of their central 67% range."""
    sides, size, values = _scaled(real, generated), min(_KPD_JETS, len(real), len(generated)), []
    for _ in range(_KPD_RESAMPLES):
        (x, of_x), (y, of_y) = (_resampled(*side, size, rng) for side in zip(sides, event_weights, strict=True))
        values.append(squared_mmd(x, y, (of_x, of_y)))
    low, middle, high = np.percentile(values, [16.275, 50, 83.725])
    return Estimate.linear(middle, (high - low) / 2)
