"""Does a tagger gain from training on generated jets first? The generator knows only the tagger's own training jets.

python benchmarks/pretraining.py JETS [--cap 16] [--jets 20000] [--steps 1500]

All other jets of JETS are scored.
"""

import argparse

import numpy as np
from scipy.special import log_expit

import jetsurf
from jetsurf.jets import concatenate
from jetsurf.models.taggers.quick_tagger import QuickTagger

GENERATED_PER_REAL = 4
PAIR = "top", "qcd"


def starting_from(trained):
    class Pretrained(QuickTagger):
        kind = "pretrained"

        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.load_state_dict(trained.state_dict())

        @classmethod
        def measure(cls, settings, survey):
            """The weights expect their inputs in the scale that they learned."""
            return trained.statistics

    return Pretrained


def main(options):
    jets = jetsurf.read(options.paths)
    sides = [jets[name][np.random.default_rng(0).permutation(jets.counts[name])] for name in PAIR]
    train, held_out = concatenate([x[: options.jets] for x in sides]), [x[options.jets :] for x in sides]
    common = {"cap": options.cap, "steps": options.steps}
    settings = common | {"subjets": 6, "invariant": True, "weight_decay": 0.1, "validate_every": 100}
    generator = jetsurf.train("continuous", train, **common)
    generated = concatenate([generator.sample(GENERATED_PER_REAL * options.jets, name) for name in PAIR])
    pretrained = jetsurf.train("tagger", generated, **settings)
    taggers = {
        "Real jets": jetsurf.train("tagger", train, **settings),
        "Generated jets": pretrained,
        "Generated, and then real jets": jetsurf.train(
            starting_from(pretrained), train, **settings | {"steps": options.steps // 3, "learning_rate": 2e-3}
        ),
    }
    print("| training | cross entropy | AUC | R50 |\n|---|---|---|---|")
    for name, tagger in taggers.items():
        signal, background = (tagger.score(side, *PAIR) for side in held_out)
        curve, loss = jetsurf.roc(signal, background), -(log_expit(signal).mean() + log_expit(-background).mean()) / 2
        print(f"| {name} | {loss:.4f} | {curve.auc:.4f} ± {curve.auc_error:.4f} | {curve.rejection(0.5)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", metavar="JETS", help="top and QCD jets")
    parser.add_argument("--cap", type=int, default=16)
    parser.add_argument("--jets", type=int, default=20_000, help="of each class, for training")
    parser.add_argument("--steps", type=int, default=1500)
    main(parser.parse_args())
