"""Checks that a score is the log ratio of the densities that its jets came from."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from jetsurf.stats.estimate import Estimate
from jetsurf.stats.roc import Curve

FAILING_PULL = 4.0
_ENOUGH_JETS = 30


@dataclass(frozen=True)
class Calibration:
    """The line through ln(signal density / background density) against the score. It should be the identity."""

    slope: Estimate
    intercept: Estimate

    @property
    def pull(self) -> float:
        return max(abs(self.slope.value - 1) / self.slope.error, abs(self.intercept.value) / self.intercept.error)


def calibration(signal: np.ndarray, background: np.ndarray) -> Calibration | None:
    """Logistic regression, which is the fit to the counts' log ratio without bins. None if too few jets overlap."""
    scores = np.concatenate([signal, background])
    is_signal = np.arange(len(scores)) < len(signal)
    finite = np.isfinite(scores)
    design = np.stack([scores[finite], np.ones(finite.sum())], axis=1)
    is_signal, prior = is_signal[finite], math.log(len(signal) / len(background))
    if min((design[is_signal, 0] + prior < 0).sum(), (design[~is_signal, 0] + prior > 0).sum()) < 5:
        return None
    line = np.zeros(2)
    for _ in range(100):
        chance = expit(design @ line + prior)
        covariance = np.linalg.pinv((design.T * (chance * (1 - chance))) @ design)
        step = covariance @ design.T @ (is_signal - chance)
        line += step
        if np.abs(step).max() < 1e-9:
            break
    # The numbers of jets are fixed, which takes their binomial variance off the intercept's.
    variances = np.diag(covariance) - [0, 1 / len(signal) + 1 / len(background)]
    slope, intercept = map(Estimate.linear, line, np.sqrt(np.maximum(variances, 1e-3 * np.diag(covariance))))
    return Calibration(slope, intercept)


@dataclass(frozen=True)
class Agreement:
    """The counted rejection over the weighted one. It should be 1."""

    efficiency: float
    ratio: Estimate

    @property
    def pull(self) -> float:
        return abs(math.log(self.ratio.value)) / max(math.log(self.ratio.high / self.ratio.value), 1e-12)


def agreement(weighted: Curve) -> Agreement | None:
    """At the tightest cut that enough background jets pass. None if there is no such cut."""
    counted = weighted.counted()
    for efficiency in (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 0.995, 0.999):
        if counted.rejection(efficiency).jets >= _ENOUGH_JETS and weighted.rejection(efficiency).weighted:
            ratio = counted.ratio(weighted, efficiency, paired=True)
            return None if ratio is None or ratio.bound else Agreement(efficiency, ratio)
    return None
