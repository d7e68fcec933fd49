"""P(N | class), for densities that draw the number of constituents first."""

from collections.abc import Sequence

import numpy as np


class Multiplicities:
    """The training jets' histogram from N = 1, whose last bin is P(N ≥ cap)."""

    def __init__(self, counts: Sequence[Sequence[int]]) -> None:
        smoothed = np.array(counts, dtype=np.float64) + 0.5  # so that no multiplicity is impossible
        self.chance = smoothed / smoothed.sum(axis=1, keepdims=True)

    def log_prob(self, label: int | np.ndarray, count: np.ndarray) -> np.ndarray:
        return np.log(self.chance[label, count - 1])

    def draw(self, label: int, uniform: np.ndarray) -> np.ndarray:
        return 1 + np.searchsorted(np.cumsum(self.chance[label])[:-1], uniform, side="right")
