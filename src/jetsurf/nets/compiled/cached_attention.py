"""Attention of one new position to the cache. It is bound by memory, so it reads the cache in its stored order."""

import numpy as np
import torch
from torch import Tensor

from jetsurf.nets.compiled import LANES, as_rows
from jetsurf.nets.compiled.lanes import full, kernel, load, store, total

_CACHE = "f4[:, :, :, :]"  # (positions, jets, heads, width)
_JETS_AT_ONCE = 64  # whose queries and sums stay in the processor's nearest cache


@kernel(f"void(f4[:, :, ::1], {_CACHE}, f4[:, :, ::1])")
def _scores(query: np.ndarray, key: np.ndarray, scores: np.ndarray) -> None:
    positions, jets, heads, width = key.shape
    for first in range(0, jets, _JETS_AT_ONCE):
        for position in range(positions):
            for jet in range(first, min(first + _JETS_AT_ONCE, jets)):
                for head in range(heads):
                    products = full(0)
                    for k in range(0, width, LANES):
                        products += load(query, (jet, head, k)) * load(key, (position, jet, head, k))
                    scores[position, jet, head] = total(products)


@kernel(f"void(f4[:, :, ::1], {_CACHE}, f4[:, :, ::1])")
def _add_values(weights: np.ndarray, value: np.ndarray, heard: np.ndarray) -> None:
    positions, jets, heads, width = value.shape
    for first in range(0, jets, _JETS_AT_ONCE):
        for position in range(positions):
            for jet in range(first, min(first + _JETS_AT_ONCE, jets)):
                for head in range(heads):
                    for k in range(0, width, LANES):
                        added = weights[position, jet, head] * load(value, (position, jet, head, k))
                        store(heard, (jet, head, k), load(heard, (jet, head, k)) + added)


def attend_cached(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
    keys, values = (as_rows(each.movedim(2, 0)) for each in (key, value))
    query = (query[:, :, 0].float() * query.shape[3] ** -0.5).contiguous()
    scores, heard = query.new_empty(keys.shape[:3]), torch.zeros_like(query)
    _scores(query.numpy(), keys, scores.numpy())
    if bias is not None:
        scores += bias[:, :, 0].permute(2, 0, 1)
    _add_values(scores.softmax(dim=0).numpy(), values, heard.numpy())
    return heard[:, :, None]
