"""Whether a score is the log ratio of the densities that its jets came from, judged where the classes overlap."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit

from jetsurf.stats.conditions import Check, Requirement
from jetsurf.stats.estimate import Estimate

FAILING_SIGMAS = 4  # a study makes dozens of these checks, and none should fail by chance
SLOPE = Requirement((0.9, 1.1), (1, 1), FAILING_SIGMAS)
INTERCEPT = Requirement((-0.2, 0.2), (0, 0), FAILING_SIGMAS)

_OVERLAPPING_JETS = 5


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
    from scipy.optimize import minimize  # slow to import, and most curves need no calibration

    prior = math.log(len(signal) / len(background))
    first, second = (side[np.isfinite(side)] for side in (signal, background))
    if not (len(first) and len(second)):
        return None
    if min((first <= second.max()).sum(), (second >= first.min()).sum()) < _OVERLAPPING_JETS:
        return None
    sign = np.repeat([1, -1], [len(first), len(second)])
    design = np.stack([np.concatenate([first, second]), np.ones(len(sign))], axis=1)

    # loss = -Σ ln sigmoid(±(slope × score + intercept + prior))
    def loss_and_gradient(line: np.ndarray) -> tuple[float, np.ndarray]:
        margin = sign * (design @ line + prior)
        return -log_expit(margin).sum(), -design.T @ (sign * expit(-margin))

    def curvature(line: np.ndarray) -> np.ndarray:
        chance = expit(design @ line + prior)
        return (design.T * (chance * (1 - chance))) @ design

    line = minimize(loss_and_gradient, [1.0, 0.0], jac=True, hess=curvature, method="trust-exact").x
    if np.linalg.matrix_rank(curvature(line)) < 2:  # a constant score has no slope
        return None
    variances = np.diag(np.linalg.inv(curvature(line)))
    # The numbers of jets are fixed, which takes their binomial variance off the intercept's.
    variances = np.maximum(variances - [0, 1 / len(signal) + 1 / len(background)], 1e-3 * variances)
    return Calibration(*map(Estimate.linear, line, np.sqrt(variances)))


def check_calibration(name: str, signal: np.ndarray, background: np.ndarray) -> Check:
    line = calibration(signal, background)
    return Check.all_of(
        [
            SLOPE.hold(f"the slope of {name}", line.slope if line else None),
            INTERCEPT.hold(f"the intercept of {name}", line.intercept if line else None),
        ]
    )
