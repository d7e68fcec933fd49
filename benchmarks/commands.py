"""Each command from start to end, with its peak memory.

    python benchmarks/commands.py JETS SCRATCH [--only once,growth,studies,limit]

`growth` takes one jet and up to a million, to show that time grows in proportion and memory does not.
"""

import os
import sys
import tempfile
import threading
import time
from pathlib import Path

from measuring import parser
from running import jetsurf, watch
from speed import Bench


def run(name, *command, log=None):
    seconds, memory = watch(jetsurf(*command), log)
    print(f"{name:44} {seconds:8.2f} s {memory:6.2f} GB", flush=True)


def once(bench, out):
    model, count = bench.trained("continuous", "small"), f"{len(bench.jets):,} jets"
    tagger, mine = bench.trained("tagger", "small"), out / "mine"
    run("--help", "--help")
    run(f"inspect, {count}", "inspect", bench.paths)
    run(f"convert to Parquet, {count}", "convert", bench.paths, "--out", out / "all.parquet")
    run(f"train tagger for 1 step, {count}", "train", "tagger", bench.paths, "--steps", 1, "--out", out / "tagger")
    run(f"score with it, {count}", "score", out / "tagger", bench.paths, "--out", out / "scores.parquet")
    run(f"roc with its figure, {count}", "roc", out / "scores.parquet", "--out", out / "roc.pdf")
    run("export 2 × 2,000 jets a class", "export", model, "--out", mine, "--train-jets", 2000, "--test-jets", 2000)
    run("score them with the tagger", "score", tagger, mine / "test.root", "--out", out / "mine.parquet")
    run("gap", "gap", mine, out / "mine.parquet")


def growth(bench, out):
    """The million comes from a chain-head `gpt`, which samples twice as fast as `continuous`."""
    quick = bench.trained("gpt", "small", name="chain", head="chain", shared=True, steps=200, validation_jets=64)
    densities = {"continuous": (bench.trained("continuous", "small"), 10_000), "chain gpt": (quick, 1_000_000)}
    for name, (density, most) in densities.items():
        for count in (1, most // 10, most):
            jets = out / f"{name}-{count}.parquet"
            run(f"sample {name}, {count:,}", "sample", density, "--class", "top", "-n", count, "--out", jets)
            scorer = density if name == "continuous" else bench.trained("tagger", "small")
            run(f"  score with {scorer.name}", "score", scorer, jets, "--out", out / f"scores-{jets.name}")


def studies(bench, out):
    run("study gaussian", "study", "gaussian", "--out", out / "gaussian")
    run("demo", "demo", "--out", out / "demo")
    sides = [out / f"{name}.parquet" for name in ("real", "generated")]
    bench.jets["top"][:20_000].write(sides[0])
    bench.jets["top"][20_000:30_000].write(sides[1])
    run("compare, 10,000 jets a side", "compare", *sides, "--out", out / "compare")


def limit(bench, _):
    """With its defaults. Its folder is kept, and must be deleted before another timing."""
    if (out := bench.scratch / "limit").exists():
        sys.exit(f"{out} exists, and a study would go on from its stages")
    (reading, writing), started = os.pipe(), time.monotonic()

    def print_with_times():
        with os.fdopen(reading) as lines:
            for line in lines:
                print(f"{time.monotonic() - started:6.0f} s  {line}", end="", flush=True)

    threading.Thread(target=print_with_times, daemon=True).start()
    run("study limit", "study", "limit", "--data", bench.paths, "--out", out, log=writing)


def main():
    parts = {part.__name__: part for part in (once, growth, studies, limit)}
    options = parser(__doc__, parts).parse_args()
    for name in options.only:
        with tempfile.TemporaryDirectory(dir=options.scratch) as out:
            parts[name](Bench(options.jets, options.scratch), Path(out))


if __name__ == "__main__":
    main()
