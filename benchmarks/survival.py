"""Kill a study with SIGKILL at random moments, and fill its disk: every rerun must give the same results.

    python benchmarks/survival.py [--kills 50] [--small-disk FOLDER]

FOLDER is on a file system of its own, of 20 to 100 MB, which the script fills and frees.
"""

import argparse
import contextlib
import json
import random
import subprocess
import tempfile
import time
from pathlib import Path

from running import jetsurf, settings

TRAINING = {"steps": 60, "batch": 64, "validate_every": 7, "validation_jets": 50, "layers": 1, "width": 16}
TRANSFORMER = TRAINING | {"heads": 2, "feedforward": 16, "dropout": 0.1}
STUDY = [
    *settings(
        {"cap": 5, "train_jets": 9000, "reference_test_jets": 300, "target_test_jets": 5000, "data_test_jets": 100}
    ),
    *settings(TRAINING | {"global_width": 4}, "reference."),
    *settings(TRANSFORMER | {"pt_bins": 5, "angle_bins": 5}, "target."),
    *settings(TRANSFORMER, "tagger."),
]


def launch(out):
    """Start the study, and return once it has loaded its libraries and begun to work."""
    process = subprocess.Popen(
        jetsurf("demo", "--study", "surf", "--out", out, "--device", "cpu", *STUDY),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    process.stderr.readline()
    return process


def findings(out):
    return {name: value for name, value in json.loads((out / "results.json").read_text()).items() if name != "run"}


def complete(out):
    process, started = launch(out), time.monotonic()
    log = process.communicate()[1]
    assert not process.returncode, log
    return time.monotonic() - started


def kill_repeatedly(scratch, kills, seconds, expected):
    rng, folders, stages = random.Random(0), 0, []
    while len(stages) < kills:
        folders += 1
        out = scratch / str(folders)
        while len(stages) < kills:
            process = launch(out)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(rng.uniform(0, seconds / 2.5))
            process.kill()
            log = process.communicate()[1]
            assert process.returncode in (0, -9), log
            if not process.returncode:
                break
            stages.append([line for line in ["", *log.splitlines()] if not line.startswith(("Going", " "))][-1])
        complete(out)
        assert findings(out) == expected, f"{out} differs"
    print(f"{kills} kills, in {len(set(stages))} different stages of {folders} studies: all results are the same")


def fill_disk(disk, expected):
    with tempfile.TemporaryDirectory(dir=disk) as scratch:
        out, filler = Path(scratch) / "study", Path(scratch) / "filler"
        process = launch(out)
        next(line for line in process.stderr if line.startswith("Train the target"))
        time.sleep(0.3)
        with contextlib.suppress(OSError), filler.open("wb", buffering=0) as file:
            for _ in range(2**16):
                file.write(bytes(4096))
        message = process.communicate()[1].strip()
        assert process.returncode == 1, message
        filler.unlink()
        complete(out)
        assert findings(out) == expected
    print(f"full disk: {message!r}; the rerun's results are the same")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--small-disk", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        seconds = complete(Path(scratch) / "whole")
        expected = findings(Path(scratch) / "whole")
        if options.small_disk:
            fill_disk(options.small_disk, expected)
        kill_repeatedly(Path(scratch), options.kills, seconds, expected)


if __name__ == "__main__":
    main()
