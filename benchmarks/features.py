"""The AUC of `tagger` and of the ratio of `continuous` on held-out jets, with and without the further features.

python benchmarks/features.py FOLDER [--minutes 5 | --steps 2000] [--device cuda] [--set batch=96]

FOLDER holds Wqq, Zqq, Hbb and qcd as Parquet files with JetClass's columns. Each pair of classes gets its own models.
"""

import argparse
from pathlib import Path

import jetsurf
from jetsurf.cli.options import parse_changes
from jetsurf.jets.identity import seeded_uniform

PAIRS = ["Wqq,Zqq", "Hbb,qcd"]
HELD_OUT = 0.15  # the share of the jets for the test, and likewise for tuning


def split(jets, tuning):
    """The jets to train on and to score. Tuning scores other jets than the test's, and trains on neither."""
    uniform = seeded_uniform(jets.ids, 0, "features benchmark")
    start = HELD_OUT * tuning
    return jets[uniform > start + HELD_OUT], jets[(uniform > start) & (uniform <= start + HELD_OUT)]


def row(kind, pair, features, arguments):
    train, test = split(jetsurf.read([arguments.folder / f"{name}.parquet" for name in pair]), arguments.tuning)
    budget = {"steps": arguments.steps} if arguments.steps else {"minutes": arguments.minutes}
    settings = {"cap": arguments.cap, "seed": arguments.seed} | budget | parse_changes(arguments.set)
    model = jetsurf.train(kind, train, features=features, device=arguments.device, **settings)
    curve = jetsurf.roc(*(model.score(test[name], *pair) for name in pair))
    return [
        " against ".join(pair),
        f"`{kind}`",
        f"`{features}`",
        f"{curve.auc:.4f} ± {curve.auc_error:.4f}",
        f"{model.record['steps_done']:,}",
        f"{model.record['seconds'] / 60:.1f}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=5, help="of training for each model")
    parser.add_argument("--steps", type=int, help="in place of the minutes")
    parser.add_argument("--kinds", nargs="+", default=["tagger", "continuous"])
    parser.add_argument("--pairs", nargs="+", default=PAIRS, metavar="SIGNAL,BACKGROUND")
    parser.add_argument("--features", nargs="+", default=["full"])
    parser.add_argument("--cap", type=int, default=64)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--set", action="append", metavar="NAME=VALUE", help="a change to the preset small")
    parser.add_argument("--tuning", action="store_true", help="score the jets for tuning, and not those for the test")
    arguments = parser.parse_args()
    columns = ["jets", "model", "features", "AUC", "steps", "minutes of training"]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    for pair in arguments.pairs:
        for kind in arguments.kinds:
            for features in arguments.features:
                print("|", " | ".join(row(kind, pair.split(","), features, arguments)), "|", flush=True)
