"""Checks beside the calibration that a score is the log ratio of the densities that its jets came from."""

import math

import numpy as np

from jetsurf.stats.calibration import FAILING_SIGMAS
from jetsurf.stats.conditions import Requirement
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.roc import Curve

COUNTED_OVER_WEIGHTED = Requirement((0.8, 1.25), (1, 1), FAILING_SIGMAS, logarithmic=True)
SAMPLER_NATS = Requirement((-math.inf, 0.1))

_ENOUGH_JETS = 30


def counted_over_weighted(weighted: Curve) -> Estimate | None:
    """The rejections' ratio, at the tightest cut that enough background jets pass. None if there is no such cut."""
    counted = weighted.counted()
    for efficiency in (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 0.995, 0.999):
        if counted.rejection(efficiency).jets >= _ENOUGH_JETS and weighted.rejection(efficiency).weighted:
            return counted.ratio(weighted, efficiency, paired=True)
    return None


def sampler_difference(gathered: np.ndarray, evaluated: np.ndarray) -> Estimate:
    """The mean of |sampler's ln p - log_prob| in nats. A jet counts for at most 10, so that infinities count too."""
    with np.errstate(invalid="ignore"):
        return Estimate.of_mean(np.fmin(np.abs(gathered - evaluated), 10))
