"""Our likelihoods, sampling, training and reading, each beside its baseline in the same run.

    python benchmarks/speed.py JETS SCRATCH [--only flow,gpt] [--sizes small]

The first run trains the weights that it needs. A GPU is used if there is one.
"""

import os
import warnings
from functools import cached_property

import flows
import numpy as np
import reading
import taggers
import tokens
from measuring import heading, parser

import jetsurf

PARTS = {
    "flow": flows.rows,
    "gpt": tokens.gpt_rows,
    "binned": tokens.binned_rows,
    "particlenet": taggers.rows,
    "continuous": tokens.continuous_rows,
    "reading": reading.rows,
}
HELD_OUT = 24_000


class Bench:
    def __init__(self, paths, scratch):
        self.paths, self.scratch = paths, scratch

    @cached_property
    def jets(self):
        jets = jetsurf.read(self.paths, classes=["qcd", "top"])
        return jets[np.random.default_rng(0).permutation(len(jets))]

    def test_jets(self, cap=40):
        return self.jets[:HELD_OUT].leading(cap).with_slots(cap)

    def trained(self, kind, size, classes=None, name=None, **settings):
        """The folder of a model. One that is there already is taken as it is, so you may put a better one there."""
        folder = self.scratch / f"{name or kind}-{size}"
        if not (folder / "model.json").exists():
            jets = jetsurf.read(self.jets[HELD_OUT:], classes=classes)
            jetsurf.train(kind, jets, folder, preset=size, **settings)
        return folder


def main():
    arguments = parser(__doc__, PARTS)
    arguments.add_argument("--sizes", type=lambda text: text.split(","), default=["paper", "small"], help="paper,small")
    options = arguments.parse_args()
    warnings.simplefilter("ignore")
    os.environ["JETSURF_QUIET"] = "1"
    bench = Bench(options.jets, options.scratch)
    heading()
    for part in options.only:
        for size in options.sizes:
            PARTS[part](bench, size)


if __name__ == "__main__":
    main()
