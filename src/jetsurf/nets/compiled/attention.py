"""Attention that also weighs features of pairs, without the tensor of all its weights.

    w_ij = softmax_j (q_i · k_j / √width + a_i · pair_ij)

gives Σ_j w_ij v_j and Σ_j w_ij pair_ij. The lanes are the constituents i.
"""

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
    maximum,
    put,
    where_less,
)
from jetsurf.nets.compiled.tiles import add_over_lanes, into_lanes, move_out, multiply, new_tiles, out_of_lanes

Array = np.ndarray
_INPUTS = "f4[:, :, :, :, :], f4[:, :, :, :], f4[:, :, :, :], i8[:], boolean"


@inner
def _products(
    vectors: Array, for_pairs: Array, others: Array, pairs: Array, scale: float, found: Array, spare: Array
) -> None:
    """found[j] = scale vector · others[j] + for_pairs · pairs[j], in the lane of each vector."""
    into_lanes(vectors, spare)
    for k in range(vectors.shape[1]):
        put(spare, k, get(spare, k) * scale)
    multiply(others, spare, found)
    into_lanes(for_pairs, spare)
    for feature in range(for_pairs.shape[1]):
        factor = get(spare, feature)
        for j in range(len(others)):
            put(found, j, get(found, j) + factor * load(pairs, (j, feature, 0)))


@inner
def _sums(
    weights: Array, others: Array, pairs: Array, scale: float, of_others: Array, of_pairs: Array, spare: Array
) -> None:
    """Σ_j weights[j] scale others[j], and Σ_j weights[j] pairs[j]."""
    multiply(others.T, weights, spare)
    for k in range(others.shape[1]):
        put(spare, k, get(spare, k) * scale)
    out_of_lanes(spare, of_others)
    for feature in range(of_pairs.shape[1]):
        found = full(0)
        for j in range(len(others)):
            found += get(weights, j) * load(pairs, (j, feature, 0))
        put(spare, feature, found)
    out_of_lanes(spare, of_pairs)


@inner
def _softmax(scores: Array, keys: int, first: int, causal: bool) -> None:
    """Down the rows, in place. The lanes start at the constituent `first`."""
    for j in range(first + 1, keys if causal else 0):
        put(scores, j, where_less(counting_from(first), j, -np.inf, get(scores, j)))
    highest, norm = get(scores, 0), full(0)
    for j in range(keys):
        highest = maximum(highest, get(scores, j))
    for j in range(keys):
        weight = exp(get(scores, j) - highest)
        put(scores, j, weight)
        norm += weight
    share = 1 / norm
    for j in range(keys):
        put(scores, j, get(scores, j) * share)


@kernel(f"void({_INPUTS}, f4[:, :, :, :], f4[:, :, :, :], f4[:, :, ::1])")
def _forward(
    qkv: Array, for_pairs: Array, pairs: Array, counts: Array, causal: bool, heard: Array, means: Array, tiles: Array
) -> None:
    weights, spare, scale = tiles[0], tiles[1], qkv.shape[4] ** -0.5
    for jet in range(len(qkv)):
        for first in range(0, counts[jet], LANES):
            end = min(first + LANES, counts[jet])
            keys = end if causal else counts[jet]
            near = pairs[jet, :keys, :, first:]
            for head in range(qkv.shape[3]):
                query, key, value = qkv[jet, first:end, 0, head], qkv[jet, :keys, 1, head], qkv[jet, :keys, 2, head]
                _products(query, for_pairs[jet, first:end, head], key, near, scale, weights, spare)
                _softmax(weights, keys, first, causal)
                _sums(weights, value, near, 1.0, heard[jet, first:end, head], means[jet, first:end, head], spare)


@kernel(f"void({_INPUTS}, f4[:, :, :, :], f4[:, :, :, :], f4[:, :, :, :, :], f4[:, :, :, :], f4[:, :, ::1])")
def _backward(
    qkv: Array,
    for_pairs: Array,
    pairs: Array,
    counts: Array,
    causal: bool,
    d_heard: Array,
    d_means: Array,
    d_qkv: Array,
    d_for_pairs: Array,
    tiles: Array,
) -> None:
    """With d for the loss's gradient: d score_ij = w_ij (d w_ij - Σ_j' w_ij' d w_ij')."""
    weights, d_scores, d_key, d_value, spare = tiles[0], tiles[1], tiles[2], tiles[3], tiles[4]
    scale = qkv.shape[4] ** -0.5
    for jet in range(len(qkv)):
        for head in range(qkv.shape[3]):
            for first in range(0, counts[jet], LANES):
                end = min(first + LANES, counts[jet])
                keys = end if causal else counts[jet]
                near, d_own = pairs[jet, :keys, :, first:], d_heard[jet, first:end, head]
                query, key, value = qkv[jet, first:end, 0, head], qkv[jet, :keys, 1, head], qkv[jet, :keys, 2, head]
                _products(query, for_pairs[jet, first:end, head], key, near, scale, weights, spare)
                _softmax(weights, keys, first, causal)
                _products(d_own, d_means[jet, first:end, head], value, near, 1.0, d_scores, spare)
                mean = full(0)
                for j in range(keys):
                    mean += get(weights, j) * get(d_scores, j)
                for j in range(keys):
                    put(d_scores, j, get(weights, j) * (get(d_scores, j) - mean))
                d_query = d_qkv[jet, first:end, 0, head]
                _sums(d_scores, key, near, scale, d_query, d_for_pairs[jet, first:end, head], spare)
                add_over_lanes(d_scores[:keys], query, d_key, tiles[4:])
                add_over_lanes(weights[:keys], d_own, d_value, tiles[4:])
            for j in range(counts[jet]):
                put(d_key, j, get(d_key, j) * scale)
            move_out(d_key, d_qkv[jet, : counts[jet], 1, head])
            move_out(d_value, d_qkv[jet, : counts[jet], 2, head])


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, qkv: Tensor, for_pairs: Tensor, pairs: Tensor, counts: Tensor, causal: bool) -> Any:
        context.inputs = as_rows(qkv), as_rows(for_pairs), as_rows(pairs), counts.numpy(), causal
        heard, means = (torch.zeros(x.shape, dtype=torch.float32) for x in (qkv[:, :, 0], for_pairs))
        _forward(*context.inputs, heard.numpy(), means.numpy(), new_tiles(2, qkv.shape[1]))
        return heard.to(qkv.dtype), means.to(qkv.dtype)

    @staticmethod
    @once_differentiable
    def backward(context: Any, *gradients: Tensor) -> Any:
        found = [np.zeros(x.shape, np.float32) for x in context.inputs[:2]]
        _backward(*context.inputs, *map(as_rows, gradients), *found, new_tiles(6, found[0].shape[1]))
        return *map(torch.from_numpy, found), None, None, None


def attend_with_pairs(
    qkv: Tensor, for_pairs: Tensor, pairs: Tensor, counts: Tensor, causal: bool
) -> tuple[Tensor, Tensor]:
    """Both sums, (jets, slots, heads, width or features). They are zero past each jet's count of constituents.

    `qkv` is (jets, slots, 3, heads, width ≤ LANES), and `for_pairs` holds the a, (jets, slots, heads, features).
    `pairs` is (jets, slots, features, slots), and symmetric in its slots.
    """
    return _Attention.apply(qkv, for_pairs, pairs, counts.clamp_max(qkv.shape[1]), causal)
