"""Which jet this is and where it came from, from its content alone."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from jetsurf.base.seeds import derive_seed


@dataclass(frozen=True, order=True)
class Origin:
    """The record that a density made some jets. It holds only while `count` and `checksum` fit them."""

    model: str
    jet_class: str
    seed: int
    top_k: int  # 0 for the whole distribution
    count: int
    checksum: int


def _mix(words: np.ndarray) -> np.ndarray:
    """The SplitMix64 finaliser."""
    words = (words ^ (words >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> 27)) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> 31)


def content_ids(*columns: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row of float32 `columns`, to which trailing zeros add nothing."""
    total = np.zeros(len(columns[0]), np.uint64)
    for index, values in enumerate(columns):
        slots = np.arange(values.shape[1], dtype=np.uint64)
        factors = _mix(slots * np.uint64(len(columns)) + np.uint64(index + 1)) | np.uint64(1)
        total += np.einsum("js,s->j", values.view(np.uint32), factors, dtype=np.uint64)
    return _mix(total)


def _bits(pt: np.ndarray) -> np.ndarray:
    """A float32 read as an integer, which is nearly a logarithm with 2²³ steps to a factor of two."""
    return np.ascontiguousarray(pt).view(np.uint32).astype(np.uint64)


def _hash(*numbers: np.ndarray) -> np.ndarray:
    total = np.zeros(len(numbers[0]), np.uint64)
    for each in numbers:
        total = _mix(total + each.astype(np.uint64) + np.uint64(1))
    return total


def _coarse(steps: np.ndarray, dropped_bits: int) -> np.ndarray:
    """Cells whose edges avoid round numbers."""
    return (steps + np.uint64(2**dropped_bits // 3)) >> np.uint64(dropped_bits)


def spectrum_ids(pt: np.ndarray) -> np.ndarray:
    """A hash of each jet's multiplicity, its two leading pT to 0.3%, and its Σ ln pT to 0.1.

    Reflections and rotations in (η, φ) leave it as it is. It is coarse so that it survives their rounding too.
    """
    bits = _bits(pt)
    leading = (_coarse(bits[:, slot : slot + 1].sum(axis=1), 15) for slot in (0, 1))
    return _hash(np.count_nonzero(pt, axis=1), *leading, _coarse(bits.sum(axis=1), 20))


def checksum(ids: np.ndarray | Iterable[int]) -> int:
    """A sum of ids or of checksums, so it is the same in any order and in any pieces."""
    return int(np.asarray(ids if isinstance(ids, np.ndarray) else list(ids), np.uint64).sum(dtype=np.uint64))


def seeded_uniform(ids: np.ndarray, seed: int, purpose: str) -> np.ndarray:
    """A seeded number in [0, 1) per jet. Splits cut on it."""
    return (_mix(ids ^ np.uint64(derive_seed(seed, purpose))) >> 11) * 2.0**-53
