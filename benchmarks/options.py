"""The limit study's options and the user's own files, through the command and the library, on few jets and on many.

    python benchmarks/options.py JETS SCRATCH [--only library,command]

Every network is tiny and trains for one step, so the time is that of the option itself.
"""

import os
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from measuring import parser, seconds_of
from running import jetsurf as command_line
from running import settings, watch
from speed import Bench

import jetsurf

FEW, TEST_SHARE = 4000, 0.25
CLASSES = ("qcd", "top", "W", "Z", "Hbb")
TAGGER = {"steps": 1, "width": 8, "layers": 1, "validation_jets": 64}
UNTRAINED = {"cap": 16, "seeds": 0, "folds": 2}
TABLES = {"tagger": TAGGER, "second_tagger": {"kind": "tagger"} | TAGGER}


def write_inputs(jets, folder):
    """The weights and the five classes are made up, and the user's tagger is the jet's mass."""
    rng, cut = np.random.default_rng(0), int(TEST_SHARE * len(jets))
    jets[cut:].write(folder / "train.parquet")
    jets[:cut].write(folder / "test.parquet")
    np.savetxt(folder / "scores.csv", jets[:cut].mass, header="score", comments="")
    jets.with_weight(rng.lognormal(0, 0.5, len(jets))).write(folder / "weighted.parquet")
    label = rng.integers(len(CLASSES), size=len(jets), dtype=np.int32)
    jets.replace(label=label, classes=CLASSES).write(folder / "five.parquet")


def studies(folder):
    """By name: the data, the study's folder, and its options. A second run in a folder trains nothing."""
    own = {"test": folder / "test.parquet"}
    with_tagger = own | {"tagger": f"mine={folder / 'scores.csv'}"}
    return {
        "study limit, with test jets": ("train", "own", own),
        "  and then a tagger's scores": ("train", "own", with_tagger),
        "  and then decorrelation": ("train", "own", with_tagger | {"decorrelate": "mass"}),
        "  with event weights, flattened": ("weighted", "flat", {"flatten": "pt"}),
        "  with five classes": ("five", "five", {}),
        "  with all features": ("full/train", "features", {}),
    }


def command(folder, count):
    def seconds(*words):
        return watch(command_line(*words), log=subprocess.DEVNULL)[0]

    half = ["--train-jets", count // 2, "--test-jets", FEW // 4]
    yield "export a truth with all features", seconds("export", "prongs-full-100", "--out", folder / "full", *half)
    tiny = [*settings(UNTRAINED), *(word for name, x in TABLES.items() for word in settings(x, f"{name}."))]
    for name, (data, out, options) in studies(folder).items():
        words = [word for option, value in options.items() for word in (f"--{option}", value)]
        (path,) = folder.glob(f"{data}.*")
        yield name, seconds("study", "limit", "--data", path, "--out", folder / out, *words, *tiny)


def library(folder, count):
    def timed(work):
        return seconds_of(work)[0]

    sizes = {"train_jets": count // 2, "test_jets": FEW // 4}
    yield "export a truth with all features", timed(lambda: jetsurf.export("prongs-full-100", folder / "full", **sizes))
    for name, (data, out, options) in studies(folder).items():
        given = {"taggers": {"mine": folder / "scores.csv"}} if options.pop("tagger", None) else {}
        (path,), changes = folder.glob(f"{data}.*"), options | given | UNTRAINED | TABLES
        yield name, timed(lambda: jetsurf.study("limit", path, out=folder / out, **changes))  # noqa: B023
    yield "load a study, and plot it", timed(lambda: jetsurf.load(folder / "own").plot(Figure().subplots()))
    yield "read ROOT with all features", timed(lambda: jetsurf.read(folder / "full" / "train.root"))


def main():
    parts = {part.__name__: part for part in (library, command)}
    options = parser(__doc__, parts).parse_args()
    warnings.simplefilter("ignore")
    os.environ["JETSURF_QUIET"] = "1"
    jets = Bench(options.jets, options.scratch).jets
    for part in options.only:
        for count in (FEW, len(jets)):
            with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
                write_inputs(jets[:count], Path(folder))
                for name, seconds in parts[part](Path(folder), count):
                    print(f"{part:8} {count:8,} jets  {name:36} {seconds:6.1f} s", flush=True)


if __name__ == "__main__":
    main()
