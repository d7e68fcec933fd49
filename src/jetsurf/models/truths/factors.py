"""The few distributions that the truths are products of. A direction is the complex number Δη + iΔφ."""

import math
from typing import NamedTuple

import numpy as np

# No sampled jet has so small an angle. Constituents that coincide are taken to be this far apart, for a finite ln p.
_SMALLEST_ANGLE = 1e-9
_NEGLIGIBLE_NATS = -60  # so far below the largest, a term changes no sum; further down, exp is slow

LOG_TWO_PI = math.log(2 * math.pi)


class Normal(NamedTuple):
    mean: float | np.ndarray
    spread: float

    def draw(self, rng: np.random.Generator, shape: int | tuple[int, ...]) -> np.ndarray:
        return self.mean + self.spread * rng.standard_normal(shape)

    def log_density(self, x: np.ndarray) -> np.ndarray:
        return np.square(x - self.mean) * (-0.5 / self.spread**2) - (math.log(self.spread) + LOG_TWO_PI / 2)


def draw_separation(rng: np.random.Generator, angle: np.ndarray) -> np.ndarray:
    """θ e^(iψ), with a uniform azimuth ψ."""
    return angle * np.exp(2j * np.pi * rng.random(angle.shape))


def log_per_area(log_angle: np.ndarray) -> np.ndarray:
    """ln of 1 / (2π θ²), which turns the density of ln θ into that of the separation in the plane."""
    return -2 * log_angle - LOG_TWO_PI


def square(separation: np.ndarray) -> np.ndarray:
    return np.square(separation.real) + np.square(separation.imag)


def log_root(squared_angle: np.ndarray) -> np.ndarray:
    """ln θ from θ²."""
    return 0.5 * np.log(squared_angle + _SMALLEST_ANGLE**2)


def log_sum(terms: np.ndarray) -> np.ndarray:
    """ln Σ exp over the first axis, of finite terms. SciPy's, which allows for more, takes several times as long."""
    largest = terms.max(axis=0)
    return largest + np.log(np.exp(np.maximum(terms - largest, _NEGLIGIBLE_NATS)).sum(axis=0))
