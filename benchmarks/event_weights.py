"""How often the intervals and the 95% lower limit of a curve with event weights hold the truth.

Two Gaussians stand in for jets, so the truth is known.

python benchmarks/event_weights.py [TRIALS]
"""

import math
import sys

import numpy as np
from scipy.special import ndtr, ndtri

from jetsurf import roc

JETS = 4000  # a class
PASSING = (2, 20, 200)  # the background jets that would pass without weights
NOISE = 0.3  # of the second score, for the paired ratio


def independent(draw):
    return lambda rng, sign: (rng.normal(size=JETS), draw(rng))


def tilted(slope):
    """Jets drawn with the wrong mean, and weighted back. A positive slope makes those near the other class heavy."""

    def draw(rng, sign):
        x = rng.normal(sign * slope, size=JETS)
        return x, np.exp(-sign * slope * x)

    return draw


WEIGHTS = {
    "equal": independent(lambda rng: np.ones(JETS)),
    "exponential": independent(lambda rng: rng.exponential(size=JETS)),
    "log-normal, σ = 1.5": independent(lambda rng: rng.lognormal(0, 1.5, JETS)),
    "1% weigh 100 times as much": independent(lambda rng: np.where(rng.random(JETS) < 0.01, 100.0, 1)),
    "passing jets are heavy": tilted(0.7),
    "passing jets are light": tilted(-0.7),
    "20% are negative": independent(lambda rng: np.where(rng.random(JETS) < 0.2, -1.0, 1)),
    "log-normal, σ = 1, 20% negative": independent(
        lambda rng: rng.lognormal(0, 1, JETS) * np.where(rng.random(JETS) < 0.2, -1, 1)
    ),
}


def holds(found, truth):
    return found is None or found.low <= truth <= found.high


def trial(rng, draw, rejection):
    distance = -ndtri(1 / rejection)
    (signal, of_signal), (background, of_background) = draw(rng, 1), draw(rng, -1)
    scores, weights = (signal + distance, background), (of_signal, of_background)
    curve = roc(*scores, event_weights=weights)
    noisy = roc(*(side + NOISE * rng.normal(size=JETS) for side in scores), event_weights=weights)
    share = 1 / ndtr(-distance / math.hypot(1, NOISE)) / rejection
    narrow, wide = curve.rejection(0.5), curve.rejection(0.5, 0.95)
    return [
        narrow.lower_limit <= rejection,
        holds(narrow, rejection),
        holds(wide, rejection),
        holds(curve.auc_estimate(), ndtr(distance / math.sqrt(2))),
        holds(noisy.ratio(curve, 0.5, paired=True), share),
        narrow.lower_limit / rejection,
    ]


def main(trials):
    print("weights | passing | lower limit | 68% | 95% | AUC, 68% | paired ratio, 68% | median limit over the truth")
    for name, draw in WEIGHTS.items():
        for passing in PASSING:
            rng = np.random.default_rng(0)
            found = np.array([trial(rng, draw, JETS / passing) for _ in range(trials)])
            rates = (f"{rate:.1%}" for rate in found[:, :-1].mean(axis=0))
            print(name, passing, *rates, f"{np.median(found[:, -1]):.2f}", sep=" | ", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
