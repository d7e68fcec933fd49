"""The mean over the edges of `EdgeLayer`, without the tensor of all edges. The lanes are the units of the layer."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from jetsurf.nets.compiled import LANES, as_rows
from jetsurf.nets.compiled.lanes import full, inner, kernel, load, store, where_less

Array = np.ndarray
_INPUTS = "f4[:, :, :], i8[:, :], f4[:, :, :], f4[:, ::1]"


@inner
def _edge(ends: Array, rows: Array, pairs: Array, weight: Array, neighbour: int, row: int, unit: int) -> Any:
    """Before its ReLU."""
    edge = load(ends, (row, 0, unit)) + load(ends, (rows[neighbour, row], 1, unit))
    for feature in range(len(pairs)):
        edge += pairs[feature, neighbour, row] * load(weight, (feature, unit))
    return edge


@kernel(f"void({_INPUTS}, f4[:, ::1])")
def _forward(ends: Array, rows: Array, pairs: Array, weight: Array, means: Array) -> None:
    for row in range(len(ends)):
        for unit in range(0, ends.shape[2], LANES):
            found = full(0)
            for neighbour in range(len(rows)):
                edge = _edge(ends, rows, pairs, weight, neighbour, row, unit)
                found += where_less(edge, 0, 0, edge)
            store(means, (row, unit), found * (1 / len(rows)))


@kernel(f"void({_INPUTS}, f4[:, :], f4[:, :, ::1], f4[:, ::1])")
def _backward(
    ends: Array, rows: Array, pairs: Array, weight: Array, d_means: Array, d_ends: Array, d_weight: Array
) -> None:
    for row in range(len(ends)):
        for unit in range(0, ends.shape[2], LANES):
            if_positive, d_own = load(d_means, (row, unit)) * (1 / len(rows)), full(0)
            for neighbour in range(len(rows)):
                d_edge = where_less(0, _edge(ends, rows, pairs, weight, neighbour, row, unit), if_positive, 0)
                d_own += d_edge
                other = rows[neighbour, row], 1, unit
                store(d_ends, other, load(d_ends, other) + d_edge)
                for feature in range(len(pairs)):
                    place = feature, unit
                    store(d_weight, place, load(d_weight, place) + pairs[feature, neighbour, row] * d_edge)
            store(d_ends, (row, 0, unit), d_own)


class _EdgeMeans(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, ends: Tensor, rows: Tensor, pairs: Tensor, weight: Tensor) -> Tensor:
        context.inputs = as_rows(ends), rows.numpy(), as_rows(pairs), as_rows(weight.contiguous())
        means = torch.empty(ends[:, 0].shape, dtype=torch.float32)
        _forward(*context.inputs, means.numpy())
        return means

    @staticmethod
    @once_differentiable
    def backward(context: Any, d_means: Tensor) -> Any:
        d_ends, d_weight = (np.zeros(context.inputs[place].shape, np.float32) for place in (0, 3))
        _backward(*context.inputs, as_rows(d_means), d_ends, d_weight)
        return torch.from_numpy(d_ends), None, None, torch.from_numpy(d_weight)


def edge_means(ends: Tensor, rows: Tensor, pairs: Tensor, weight: Tensor) -> Tensor:
    """`ends` is (constituents, 2, width), `rows` is (neighbours, constituents), and `pairs` has the features first."""
    return _EdgeMeans.apply(ends, rows, pairs, weight)
