"""`continuous` and `tagger` beside those of an earlier commit, by default release 0.1.0. It needs a git clone.

    python benchmarks/release.py JETS SCRATCH [--only rates,quality] [--commit 8faa38e] [--minutes 2]

rates:    Both sample and score with the same stored model, in turns, on jets of 40 and of 128 constituents.
quality:  The earlier code trains for the minutes, and today's for half of them. Both are judged on held-out jets.
"""

import contextlib
import json
import os
import subprocess
import sys
import time
import warnings
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
HELD_OUT, TURNS, CAPS = 24_000, 3, (40, 128)
WORK = {"ratio": ("continuous", 600), "sampling": ("continuous", 4096), "scoring": ("tagger", 16_000)}
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**29)}  # as the command sets it


def serve(paths):
    """In a process that imports one of the two versions. Each line of its input names a function, and its arguments."""
    import jetsurf

    warnings.simplefilter("ignore")
    load, jets = cache(jetsurf.load), jetsurf.read(paths, classes=["qcd", "top"])
    jets = jets[np.random.default_rng(0).permutation(len(jets))]
    test = jets[:HELD_OUT]

    def train(kind, folder, settings):
        if not Path(folder, "model.json").exists():
            jetsurf.train(kind, jets[HELD_OUT:], folder, **settings)
        return load(folder).record["seconds"]

    def seconds(work, folder, count):
        model, started = load(folder), time.perf_counter()
        model.sample(count, "top") if work == "sampling" else model.score(test[:count], "top", "qcd")
        return time.perf_counter() - started

    def judge(kind, folder):
        if kind == "tagger":
            return jetsurf.roc(*(load(folder).score(test[name], "top", "qcd") for name in ("top", "qcd"))).auc
        return np.mean([load(folder).log_prob(test[name][:1500], name) for name in ("top", "qcd")])

    for name, *arguments in map(json.loads, sys.stdin):
        print(float({"train": train, "seconds": seconds, "judge": judge}[name](*arguments)), flush=True)


@contextlib.contextmanager
def version(source, paths):
    environment = os.environ | ALLOCATOR | {"PYTHONPATH": f"{source}:{Path(__file__).parent}", "JETSURF_QUIET": "1"}
    command = [sys.executable, "-c", "import release, sys; release.serve(sys.argv[1])", paths]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:

        def ask(*request):
            print(json.dumps(request, default=str), file=child.stdin, flush=True)
            return float(child.stdout.readline())

        yield ask


def rates(earlier, today, scratch, _):
    print(f"{'work':28} {'cap':>4} {'earlier, jets/s':>16} {'today':>8} {'ratio':>6}")
    for work, (kind, count) in WORK.items():
        for cap in CAPS:
            folder = scratch / f"brief-{kind}-{cap}"
            earlier("train", kind, folder, {"cap": cap, "steps": 10, "validation_jets": 64})
            turns = [[ask("seconds", work, folder, count) for ask in (earlier, today)] for _ in range(TURNS)]
            before, now = count / np.min(turns, axis=0)
            print(f"{f'{kind}, {work}':28} {cap:4} {before:16,.0f} {now:8,.0f} {now / before:5.1f}×", flush=True)


def quality(earlier, today, scratch, minutes):
    for (kind, measure), cap in product({"continuous": "mean ln p", "tagger": "AUC"}.items(), CAPS):
        for name, ask, budget in (("earlier", earlier, minutes), ("today", today, minutes / 2)):
            folder = scratch / f"{name}-{kind}-{cap}-{budget:g}"
            seconds = ask("train", kind, folder, {"cap": cap, "minutes": budget})
            found = today("judge", kind, folder)
            print(f"{kind}, cap {cap}, {name}: {measure} {found:.4f} after {seconds:.0f} s", flush=True)


def main():
    from measuring import parser

    parts = {part.__name__: part for part in (rates, quality)}
    arguments = parser(__doc__, parts)
    arguments.add_argument("--commit", default="8faa38e")
    arguments.add_argument("--minutes", type=float, default=2)
    options = arguments.parse_args()
    (scratch := options.scratch.resolve() / f"release-{options.commit}").mkdir(exist_ok=True)
    archive = subprocess.run(["git", "archive", options.commit, "src"], cwd=ROOT, check=True, stdout=subprocess.PIPE)
    subprocess.run(["tar", "-x", "-C", scratch], input=archive.stdout, check=True)
    with version(scratch / "src", options.jets) as earlier, version(ROOT / "src", options.jets) as today:
        for name in options.only:
            parts[name](earlier, today, scratch, options.minutes)


if __name__ == "__main__":
    main()
