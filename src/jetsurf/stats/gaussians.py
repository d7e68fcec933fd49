"""Two unit Gaussians a `distance` apart, for which everything has a closed form."""

import math

import numpy as np
from scipy.special import ndtr, ndtri


def auc(distance: float) -> float:
    return float(ndtr(distance / math.sqrt(2)))


def rejection(distance: float, efficiency: float) -> float:
    return float(1 / ndtr(ndtri(efficiency) - distance))


def log_ratio(points: np.ndarray, signal_mean: float, background_mean: float) -> np.ndarray:
    """For means that are the same in every dimension."""
    return (signal_mean - background_mean) * (points - (signal_mean + background_mean) / 2).sum(axis=1)
