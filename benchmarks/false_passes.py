"""How often each check passes a model that it should not, and fails one that is right. Gaussians stand in for jets.

python benchmarks/false_passes.py [TRIALS]
"""

import math
import sys

import numpy as np
from scipy.special import ndtri

from jetsurf.evaluation import verdict
from jetsurf.evaluation.serialising import WorkingPoint
from jetsurf.stats.calibration import check_calibration
from jetsurf.stats.checks import SAMPLER_NATS, sampler_difference
from jetsurf.stats.roc import Curve

POINT, REJECTION = WorkingPoint(0.5), 100
JETS = (100, 1000, 10_000)


def log_ratios(rng, jets, distance):
    return tuple(distance * rng.normal(side * distance / 2, 1, jets) for side in (1, -1))


def real(rng, jets, factor=1):
    """A counted curve whose R50 is `factor` times the usual one."""
    return Curve(log_ratios(rng, jets, -ndtri(1 / (factor * REJECTION))))


def optimum(rng, jets, factor=1):
    scores = real(rng, jets, factor).scores
    return Curve(scores, scores)


def auc(rng, jets, truth):
    return Curve((rng.normal(math.sqrt(2) * ndtri(truth), 1, jets), rng.normal(size=jets))).auc_estimate()


def r50(rng, jets, factor):
    return optimum(rng, jets, factor).rejection(POINT.efficiency)


def calibration(rng, jets, slope, distance=2.3):
    return check_calibration("", *(side / slope for side in log_ratios(rng, jets, distance)))


# Each check as a function of (rng, jets, x); the x of a model that is right, and the x at the edge of what is allowed.
CHECKS = {
    "held_out": (lambda rng, n, x: verdict.check_held_out(optimum(rng, n, x), real(rng, n), POINT), 1, 2),
    "agreement": (lambda rng, n, x: verdict.check_agreement("", [r50(rng, n, f) for f in (1, 1, x)]), 1, 1.25**2),
    "above_bound": (lambda rng, n, x: verdict.check_above_bound(optimum(rng, n, x), {"": real(rng, n)}, POINT), 1, 0.8),
    "two_sample": (lambda rng, n, x: verdict.check_two_sample({"": auc(rng, n, x)}), 0.5, 0.55),
    "calibration": (calibration, 1, 0.9),
    "sampler": (
        lambda rng, n, x: SAMPLER_NATS.hold("", sampler_difference(rng.exponential(x, n), np.zeros(n))),
        0.001,
        0.1,
    ),
}


def rates(name, jets, trials, seed=0):
    """Of false passes at the edge, and of passes and false failures of a model that is right."""
    (check, right, edge), rng = CHECKS[name], np.random.default_rng(seed)
    wrong, good = (np.array([check(rng, jets, x).outcome for _ in range(trials)]) for x in (edge, right))
    return np.mean(wrong == "passed"), np.mean(good == "passed"), np.mean(good == "failed")


if __name__ == "__main__":
    print("check, jets a side: false passes at the edge | a right model passes | a right model fails")
    for name in CHECKS:
        for jets in JETS:
            found = rates(name, jets, int(sys.argv[1]) if sys.argv[1:] else 1000)
            print(f"{name}, {jets:,}: " + " | ".join(f"{rate:.1%}" for rate in found), flush=True)
