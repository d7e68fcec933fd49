"""Small matrix products on tiles, (rows, LANES), whose lanes are up to 16 constituents of one jet."""

import numpy as np
import torch

from jetsurf.nets.compiled import LANES
from jetsurf.nets.compiled.lanes import full, get, inner, load, put

_ROWS_AT_ONCE = 4  # so many sums fit into the registers


def new_tiles(count: int, rows: int) -> np.ndarray:
    """PyTorch's memory is aligned, as NumPy's is not."""
    return torch.zeros(count, max(rows, LANES) + _ROWS_AT_ONCE, LANES, dtype=torch.float32).numpy()


@inner
def multiply(numbers: np.ndarray, tile: np.ndarray, product: np.ndarray) -> None:
    """product[m] = Σ_k numbers[m, k] tile[k]. It may spoil the next three rows."""
    last = len(numbers) - 1
    for first in range(0, len(numbers), _ROWS_AT_ONCE):
        rows = (
            numbers[first],
            numbers[min(first + 1, last)],
            numbers[min(first + 2, last)],
            numbers[min(first + 3, last)],
        )
        a = b = c = d = full(0)
        for k in range(numbers.shape[1]):
            x = get(tile, k)
            a, b, c, d = a + rows[0][k] * x, b + rows[1][k] * x, c + rows[2][k] * x, d + rows[3][k] * x
        put(product, first, a)
        put(product, first + 1, b)
        put(product, first + 2, c)
        put(product, first + 3, d)


@inner
def into_lanes(vectors: np.ndarray, tile: np.ndarray) -> None:
    """tile[k, lane] = vectors[lane, k]. Further lanes are zero."""
    for k in range(vectors.shape[1]):
        put(tile, k, full(0))
    for lane in range(len(vectors)):
        for k in range(vectors.shape[1]):
            tile[k, lane] = vectors[lane, k]


@inner
def out_of_lanes(tile: np.ndarray, vectors: np.ndarray) -> None:
    for lane in range(len(vectors)):
        for k in range(vectors.shape[1]):
            vectors[lane, k] = tile[k, lane]


@inner
def add_over_lanes(weights: np.ndarray, vectors: np.ndarray, sums: np.ndarray, spare: np.ndarray) -> None:
    """sums[j] += Σ_lane weights[j, lane] vectors[lane], for vectors of at most LANES numbers. It needs two tiles."""
    rows, product = spare[0], spare[1]
    for lane in range(len(vectors)):
        put(rows, lane, load(vectors, (lane, 0)))
    multiply(weights[:, : len(vectors)], rows, product)
    for j in range(len(weights)):
        put(sums, j, get(sums, j) + get(product, j))


@inner
def move_out(sums: np.ndarray, vectors: np.ndarray) -> None:
    """vectors[j] = sums[j], which start from zero again."""
    for j in range(len(vectors)):
        for k in range(vectors.shape[1]):
            vectors[j, k] = sums[j, k]
        put(sums, j, full(0))
