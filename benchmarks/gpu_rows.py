"""The timed parts of gpu.py."""

from functools import cache, partial

import flows
import numpy as np
import tokens
from measuring import DEVICE, PRECISIONS, SCALE, Contender, compare, heading
from speed import HELD_OUT, Bench
from training_steps import our_steps

import jetsurf

MOST_STEPS = 2000
BATCH = 32 * SCALE
# The cap, and how many jets to sample and to score. The likelihood of transformer-fm takes a pass per coordinate.
WORK = {
    "continuous": (128, 2048, 1024),
    "tagger": (128, 0, 1500),
    "pairwise": (128, 0, 1024),
    "pet": (128, 0, 1024),
    "particlenet": (128, 0, 1024),
    "gpt": (40, 1024, 512),
    "binned": (100, 512, 256),
    "epic-fm": (40, 512, 64),
    "transformer-fm": (10, 512, 16),
}


class MadeBench(Bench):
    """Jets of about 45 constituents, with roughly the pT and the angles of real ones, and short trainings."""

    def __init__(self, scratch):
        self.scratch, count, rng = scratch, HELD_OUT + 8000, np.random.default_rng(0)
        top = np.arange(count)[:, None] % 2
        pt = rng.lognormal(1.3, 1.4, (count, 128)) * (np.arange(128) <= rng.gamma(7, 5.5 + 2 * top))
        deta, dphi = rng.normal(0, 0.15 + 0.1 * top, (2, count, 128))
        self.jets = jetsurf.Jets(pt, deta, dphi, top[:, 0], ("qcd", "top"), cap=128)

    def trained(self, kind, size, classes=None, name=None, **settings):
        return super().trained(kind, size, classes, name, **{"steps": MOST_STEPS} | settings)


def kind_rows(bench, kind):
    """At the size `small`. A ratio takes both classes, and for `continuous` four mirror images of each."""
    cap, sampled, scored = WORK[kind]
    settings = {"cap": cap, "steps": 30, "warmup": 5, "validate_every": 30, "validation_jets": 100}
    model, jets = jetsurf.load(bench.trained(kind, "small", name=f"brief-{kind}", **settings)), bench.test_jets(cap)
    steps = our_steps(model, "small", jets, BATCH, PRECISIONS[-1:], captured=False)
    if model.static_shapes and DEVICE.type == "cuda":
        steps += our_steps(model, "small", jets, BATCH, PRECISIONS[-1:])
    compare(f"{kind} training, cap {cap}", steps)
    if sampled:
        work = partial(model.sample, jet_class="top")
        compare(f"{kind} sampling, cap {cap}", [Contender("ours", "float32", work, SCALE * sampled)])
    ratio = Contender("ours", "float32", lambda count: model.score(jets[:count], "top", "qcd"), SCALE * scored)
    compare(f"{kind} ratio, cap {cap}", [ratio])


@cache
def started(scratch):
    heading()
    return MadeBench(scratch)


def run(part, scratch):
    beside_rivals = {"paper-gpt": tokens.gpt_rows, "paper-flow": flows.rows}
    if part in beside_rivals:
        beside_rivals[part](started(scratch), "paper")
    else:
        kind_rows(started(scratch), part)
