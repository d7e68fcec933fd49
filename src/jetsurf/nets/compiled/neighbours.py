"""The passes over all pairs of `nets.neighbours`."""

import numpy as np
import torch
from torch import Tensor

from jetsurf.nets.compiled import LANES, as_rows
from jetsurf.nets.compiled.lanes import (
    counting_from,
    full,
    get,
    kernel,
    load,
    maximum,
    minimum,
    put,
    store,
    total,
    where_less,
    with_low_bits,
)
from jetsurf.nets.compiled.tiles import new_tiles


@kernel("void(f4[:, :, :], f4[:, :, :], f4, f4[:, :, ::1])")
def _crowd_sums(squared: np.ndarray, others: np.ndarray, radius: float, sums: np.ndarray) -> None:
    for jet in range(len(squared)):
        for row in range(squared.shape[1]):
            count = near_pt = near_eta = near_phi = full(0)
            for first in range(0, squared.shape[2], LANES):
                root = radius * radius / (load(squared, (jet, row, first)) + radius * radius)
                pt = load(others, (jet, 0, first))
                count += where_less(0, pt, root * root, 0)
                weight = pt * root * root
                near_pt += weight
                near_eta += weight * load(others, (jet, 1, first))
                near_phi += weight * load(others, (jet, 2, first))
            sums[jet, 0, row], sums[jet, 1, row] = total(count), total(near_pt)
            sums[jet, 2, row], sums[jet, 3, row] = total(near_eta), total(near_phi)


def crowd_sums(squared: Tensor, others: Tensor, radius: float) -> Tensor:
    sums = torch.empty(len(squared), 4, squared.shape[1], dtype=torch.float32)
    _crowd_sums(as_rows(squared), as_rows(others), radius, sums.numpy())
    return sums


@kernel("void(f4[:, :, :], b1[:, :], i8, f4[:, :, ::1], f4[:, ::1])")
def _least_keys(angles: np.ndarray, mask: np.ndarray, low_bits: int, found: np.ndarray, least: np.ndarray) -> None:
    """Each lane keeps its constituent's least keys in order. A new key goes down the list, and leaves the lesser."""
    jets, count, slots = found.shape
    for jet in range(jets):
        for first in range(0, slots, LANES):
            eta, phi = load(angles, (jet, 0, first)), load(angles, (jet, 1, first))
            for rank in range(count):
                put(least, rank, full(np.inf))
            for other in range(slots):
                if mask[jet, other]:
                    in_eta, in_phi, apart = (
                        eta - angles[jet, 0, other],
                        phi - angles[jet, 1, other],
                        counting_from(first - other),
                    )
                    key = with_low_bits(in_eta * in_eta + in_phi * in_phi, low_bits, other)
                    key = where_less(0, apart * apart, key, np.inf)
                    for rank in range(count):
                        held = get(least, rank)
                        put(least, rank, minimum(held, key))
                        key = maximum(held, key)
            for rank in range(count):
                store(found, (jet, rank, first), get(least, rank))


def nearest_in_angle(angles: Tensor, mask: Tensor, count: int, low_bits: int) -> Tensor:
    keys = torch.empty(len(mask), count, mask.shape[1], dtype=torch.float32)
    _least_keys(as_rows(angles.mT), mask.numpy(), low_bits, keys.numpy(), new_tiles(1, count)[0])
    return (keys.view(torch.int32) & low_bits).mT.to(torch.int64, memory_format=torch.contiguous_format)
