"""Whether `continuous` stays bounded on jets whose constituents coincide, as in the top-tagging reference set.

    python benchmarks/coinciding.py JETS

In 82% of the jets, the second constituent is moved onto the first. Without a floor, its ln p would grow without end.
"""

import sys

import numpy as np
import torch

import jetsurf
from jetsurf.models.continuous.heads import LIGHTEST_TAIL

HIGHEST_PT_DENSITY = 1141  # of the narrowest Weibull, with shape 31 and scale 0.01

jets = jetsurf.read(sys.argv[1]).leading(8)
jets = jets[jets.multiplicity > 1]
jets = jets[np.random.default_rng(0).permutation(len(jets))]
moved = np.random.default_rng(1).random(len(jets)) < 0.82
for angle in (jets.deta, jets.dphi):
    angle[moved, 1] = angle[moved, 0]
tested = len(jets) // 10
test, train = jets[:tested][moved[:tested]], jets[tested:]

for resolution, steps in ((1e-3, 200), (1e-3, 800), (1e-2, 800)):
    model = jetsurf.train("continuous", train, steps=steps, resolution=resolution, validate_every=steps)
    batch = model.encode(test[:2000], None)
    with torch.no_grad():
        second = model.network.log_prob(batch["points"], batch["label"], model.cap)[:, 1]
    ceiling = np.log(LIGHTEST_TAIL / (np.pi * resolution**2) * HIGHEST_PT_DENSITY)
    print(
        f"resolution {resolution:g}, {steps} steps: ln p of the coinciding constituent is {second.mean():.2f} "
        f"on average, and at most {second.max():.2f}; it cannot pass {ceiling:.2f}"
    )
