"""The two sums over the centres of `CentredKernels`, without their tensors. The lanes are the positions."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from jetsurf.nets.compiled import LANES, as_rows
from jetsurf.nets.compiled.lanes import (
    counting_from,
    exp,
    full,
    get,
    inner,
    kernel,
    load,
    log,
    maximum,
    put,
    store,
    total,
    where_less,
)
from jetsurf.nets.compiled.tiles import add_over_lanes, into_lanes, move_out, multiply, new_tiles, out_of_lanes

Array = np.ndarray
_INPUTS = "f4[:, :, :, :, :], f4[:, :, :], f4[:], f4[:, :, :], i8[:], UniTuple(f4, 2)"


@inner
def _dot_products(queries: Array, keys: Array, first: int, tiles: Array) -> None:
    """The logits into tile 0 and the log variances into tile 1, with a row for each centre."""
    for which in range(2):
        into_lanes(queries[:, which], tiles[2])
        multiply(keys, tiles[2], tiles[which])
    for centre in range(first + 1, len(keys)):
        put(tiles[0], centre, where_less(counting_from(first), centre, -np.inf, get(tiles[0], centre)))


@inner
def _variances(log_variance: Any, places: Array, first: int, centre: int, limits: tuple[float, float]) -> Any:
    """The part of s² that is learned, s², and s² + r²."""
    least_variance, highest_log_variance = limits
    learned = exp(where_less(highest_log_variance, log_variance, highest_log_variance, log_variance))
    dx, dy = load(places, (0, first)) - places[2, centre], load(places, (1, first)) - places[3, centre]
    return learned, least_variance + learned, least_variance + learned + (dx * dx + dy * dy)


@inner
def _log_sum_exp(tile: Array, rows: int) -> Any:
    highest, found = get(tile, 0), full(0)
    for row in range(rows):
        highest = maximum(highest, get(tile, row))
    for row in range(rows):
        found += exp(get(tile, row) - highest)
    return highest + log(found)


@kernel(f"void({_INPUTS}, f4[:, :, :, ::1], f4[:, :, ::1])")
def _forward(
    queries: Array, keys: Array, tails: Array, places: Array, counts: Array, limits: Any, sums: Array, tiles: Array
) -> None:
    logits, terms = tiles[0], tiles[1]
    for jet in range(len(keys)):
        for first in range(0, counts[jet], LANES):
            end = min(first + LANES, counts[jet])
            for which, tail in enumerate(tails):
                _dot_products(queries[jet, first:end, :, which], keys[jet, :end], first, tiles)
                for centre in range(end):
                    _, variance, shifted = _variances(get(terms, centre), places[jet], first, centre, limits)
                    put(terms, centre, get(logits, centre) + tail * log(variance) - (1 + tail) * log(shifted))
                store(sums[:, :, :, :end], (0, which, jet, first), _log_sum_exp(terms, end) + math.log(tail / math.pi))
                store(sums[:, :, :, :end], (1, which, jet, first), _log_sum_exp(logits, end))


@kernel(f"void({_INPUTS}, f4[:, :, :, :], f4[:, :, :, :], f4[:, :, :, :, ::1], f4[:, :, ::1], f8[::1], f4[:, :, ::1])")
def _backward(
    queries: Array,
    keys: Array,
    tails: Array,
    places: Array,
    counts: Array,
    limits: Any,
    sums: Array,
    d_sums: Array,
    d_queries: Array,
    d_keys: Array,
    d_tails: Array,
    tiles: Array,
) -> None:
    """With d for the loss's gradient, d term = d sum × exp(term - sum). Tiles 0 and 1 turn into their gradients."""
    logits, log_variances, spare, d_key = tiles[0], tiles[1], tiles[2], tiles[4]
    for jet in range(len(keys)):
        for first in range(0, counts[jet], LANES):
            end = min(first + LANES, counts[jet])
            for which, tail in enumerate(tails):
                own = queries[jet, first:end, :, which]
                _dot_products(own, keys[jet, :end], first, tiles)
                weighted = load(sums, (0, which, jet, first)) - math.log(tail / math.pi)
                mass, d_mass = load(sums, (1, which, jet, first)), load(d_sums, (1, which, jet, first))
                d_weighted, d_tail = load(d_sums, (0, which, jet, first)), full(0)
                for centre in range(end):
                    logit, log_variance = get(logits, centre), get(log_variances, centre)
                    learned, variance, shifted = _variances(log_variance, places[jet], first, centre, limits)
                    log_shifted = log(shifted)
                    log_share = log(variance) - log_shifted
                    d_term = d_weighted * exp(logit + tail * log_share - log_shifted - weighted)
                    d_tail += d_term * (1 / tail + log_share)
                    slope = learned * (tail / variance - (1 + tail) / shifted)
                    put(logits, centre, d_term + d_mass * exp(logit - mass))
                    put(log_variances, centre, where_less(limits[1], log_variance, 0, d_term * slope))
                d_tails[which] += total(where_less(counting_from(first), end, d_tail, 0))
                for side in range(2):
                    multiply(keys[jet, :end].T, tiles[side], spare)
                    out_of_lanes(spare, d_queries[jet, first:end, side, which])
                    add_over_lanes(tiles[side, :end], own[:, side], d_key, tiles[2:])
        move_out(d_key, d_keys[jet, : counts[jet]])


class _LogSums(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, queries: Tensor, keys: Tensor, tails: Tensor, places: Tensor, *rest: Any) -> Tensor:
        context.inputs = *map(as_rows, (queries, keys, tails, places)), *rest
        context.sums = np.zeros((2, len(tails), *keys.shape[:2]), np.float32)
        _forward(*context.inputs, context.sums, new_tiles(3, keys.shape[1]))
        return torch.tensor(context.sums)

    @staticmethod
    @once_differentiable
    def backward(context: Any, d_sums: Tensor) -> Any:
        queries, keys, tails = context.inputs[:3]
        found = np.zeros(queries.shape, np.float32), np.zeros(keys.shape, np.float32), np.zeros(len(tails))
        _backward(*context.inputs, context.sums, as_rows(d_sums), *found, new_tiles(5, keys.shape[1]))
        return *map(torch.from_numpy, found), None, None, None


def log_sums(
    queries: Tensor, keys: Tensor, tails: Tensor, places: Tensor, counts: Tensor, limits: tuple[float, float]
) -> Tensor:
    """Both, (2, kernels, jets, positions). They are zero past each jet's count of constituents.

    `queries` is (jets, positions, 2, kernels, width), and `keys` is (jets, positions, width ≤ LANES). `places` is
    (jets, 4, positions): the x and y of the chosen points, and then those of the centres. The `limits` are the least
    variance and the highest log variance.
    """
    return _LogSums.apply(queries, keys, tails, places, counts.clamp_max(keys.shape[1]).numpy(), limits)
