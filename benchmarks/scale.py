"""Peak memory of each command on many jets of 40 constituents, and the speed of the training loader.

    python benchmarks/scale.py JETS SCRATCH [--jets 20000000] [--only train sample score study loader]

The files of JETS are repeated up to the number asked for. The networks are tiny, since the data path is what
is measured. 20 million jets need 30 GB in SCRATCH.
"""

import argparse
import math
import tempfile
import time
from pathlib import Path

from running import jetsurf, settings, watch

from jetsurf import stream

FLOW = {"layers": 1, "width": 8, "global_width": 2, "steps": 200, "solver": "euler", "euler_steps": 1}
TRANSFORMER = {"layers": 1, "width": 8, "heads": 1, "feedforward": 8, "steps": 20}


def loader_rate(files, folder):
    from jetsurf.training.batches import Batches
    from jetsurf.training.settings import TrainingSettings
    from jetsurf.training.spool import Spool, write_spool

    write_spool(folder, stream(files), 40, TrainingSettings(steps=1), seed=0)
    batches = Batches(Spool(folder).train, 256, seed=0)
    started = time.perf_counter()
    shares = [batches[step].label.mean() for step in range(batches.per_epoch)]
    rate = 256 * len(shares) / (time.perf_counter() - started)
    return f"{rate:,.0f} jets/s over an epoch; share of one class per batch {min(shares):.2f} to {max(shares):.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--jets", type=int, default=20_000_000)
    parser.add_argument("--only", nargs="+", default=["train", "sample", "score", "study", "loader"])
    options = parser.parse_args()
    once = stream(options.data).census.jets
    files = [options.data] * math.ceil(options.jets / once)
    options.scratch.mkdir(parents=True, exist_ok=True)
    study = ["--set", "train_jets=2000", *settings(FLOW, "reference.")]
    study += settings(TRANSFORMER | {"pt_bins": 5, "angle_bins": 5}, "target.") + settings(TRANSFORMER, "tagger.")

    for name in options.only:
        with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
            model, out = Path(scratch) / "model", Path(scratch) / "out.parquet"
            if name == "loader":
                print(f"loader: {loader_rate(files, Path(scratch))}", flush=True)
                continue
            if name in ("sample", "score"):
                watch(jetsurf("train", "epic-fm", options.data, "--out", model, *settings(FLOW)))
            commands = {
                "train": ("train", "epic-fm", *files, "--out", model, *settings(FLOW)),
                "sample": ("sample", model, "-n", once * len(files) // 2, "--out", out),
                "score": ("score", model, *files, "--out", out),
                "study": ("study", "surf", "--parts", "inflation", "--data", *files, "--out", model, *study),
            }
            seconds, memory = watch(jetsurf(*commands[name]))
            print(f"{name}: {once * len(files):,} jets, {seconds:.0f} s, peak memory {memory:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
