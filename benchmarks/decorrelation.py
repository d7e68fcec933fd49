"""The decorrelated bound and estimate against a closed form.

The background's mass falls exponentially, and the signal's is a peak. At each mass the classes are two Gaussians.

python benchmarks/decorrelation.py [TRIALS]
"""

import sys

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri
from scipy.stats import expon, norm

from jetsurf.base.pairs import ScorePair
from jetsurf.evaluation.cross_fitting import OWN_MEAN, CrossFit
from jetsurf.evaluation.extrapolation import Extrapolation, by_densities

PEAK, FALLING = norm(80, 8), expon(scale=70)
EFFICIENCY = 0.5
# The Gaussians' distance at the peak, its change over the peak's width, the jets a class, and σ of ln(event weight).
CASES = [
    (0, 0, 20_000, 0),
    (1.5, 0, 2000, 0),
    (1.5, 0, 20_000, 0),
    (2, 0.4, 20_000, 0),
    (2, 0.4, 20_000, 1),
    (2.7, 0.4, 20_000, 0),
]


def distance(mass, middle, change):
    return np.abs(middle + change * np.clip((mass - PEAK.mean()) / PEAK.std(), -3, 3))


def truth(middle, change):
    distances = distance(PEAK.ppf((np.arange(2000) + 0.5) / 2000), middle, change)
    return 1 / brentq(lambda passing: ndtr(distances + ndtri(passing)).mean() - EFFICIENCY, 1e-12, 1 - 1e-12)


def draw(rng, middle, change, jets, spread):
    """The exact log ratio, which uses the mass."""
    masses, scores = tuple(each.rvs(jets, random_state=rng) for each in (PEAK, FALLING)), []
    for mass, sign in zip(masses, (1, -1), strict=True):
        apart = distance(mass, middle, change)
        scores.append(PEAK.logpdf(mass) - FALLING.logpdf(mass) + apart * rng.normal(sign * apart / 2))
    return ScorePair(tuple(scores), tuple(rng.lognormal(0, spread, (2, jets)))), masses


def trial(rng, case):
    scores, masses = draw(rng, *case)
    fit = CrossFit([{"ratio": scores}], {}, {}, masses=[masses])
    estimate = Extrapolation(fit.own_mean, [by_densities(fit.own_mean, [scores])])
    counted, sculpting = fit.candidates[OWN_MEAN].rejection(EFFICIENCY), fit.own_sculpting(EFFICIENCY, as_given=False)
    rejections = fit.bound(EFFICIENCY)[1], counted.value, estimate.value(EFFICIENCY), estimate.upper(EFFICIENCY)
    return *rejections, bool(sculpting and sculpting.sculpts)


def main(trials):
    print("case | truth | bound holds | upper end holds | median bound, counted, estimate over the truth | sculpts")
    for case in CASES:
        rng, best = np.random.default_rng(0), truth(*case[:2])
        *rejections, sculpts = np.array([trial(rng, case) for _ in range(trials)]).T
        bound, counted, estimate, upper = np.array(rejections) / best
        medians = ", ".join(f"{np.median(x):.2f}" for x in (bound, counted, estimate))
        rates = f"{np.mean(bound <= 1):.1%} | {np.mean(upper >= 1):.1%}"
        print(case, f"{best:.1f}", rates, medians, f"{sculpts.mean():.1%}", sep=" | ", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
