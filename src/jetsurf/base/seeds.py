"""Independent random streams, named by what they are for."""

import numpy as np

from jetsurf.base.files import digest


def derive_seed(seed: int, *purpose: str | int) -> int:
    return int(digest(seed, *purpose)[:15], 16)


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, *purpose))
