"""Test and time every model on a GPU, on jets that it makes.

    python benchmarks/gpu.py OUT.json [--only tests,continuous,paper-gpt]

OUT.json is written after each part. A part that fails is recorded, and the others go on.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

KINDS = ["continuous", "tagger", "pairwise", "pet", "particlenet", "gpt", "binned", "epic-fm", "transformer-fm"]
PARTS = ["tests", *KINDS, "paper-gpt", "paper-flow"]


def run_tests():
    command = [sys.executable, "-m", "pytest", "-q", "-n", "4", "--tb=short", "tests/gpu"]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, text=True)
    print(done.stdout, flush=True)
    return {"error" if done.returncode else "output": done.stdout}


def run_part(part, scratch):
    """In a worker, which alone starts CUDA."""
    warnings.simplefilter("ignore")
    import gpu_rows
    import measuring

    measuring.ROWS.clear()
    try:
        gpu_rows.run(part, scratch)
    except Exception:
        traceback.print_exc()
        return {"device": measuring.machine(), "rows": measuring.ROWS, "error": traceback.format_exc()}
    return {"device": measuring.machine(), "rows": measuring.ROWS}


def new_worker():
    return ProcessPoolExecutor(1, multiprocessing.get_context("fork"))


def main():
    arguments = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    arguments.add_argument("out", type=Path)
    arguments.add_argument("--only", type=lambda text: text.split(","), default=PARTS, help=",".join(PARTS))
    options = arguments.parse_args()
    if unknown := set(options.only) - set(PARTS):
        arguments.error(f"there is no part {unknown.pop()}; choose from {', '.join(PARTS)}")
    os.environ["JETSURF_QUIET"] = "1"
    results, worker = {}, new_worker()
    with tempfile.TemporaryDirectory() as scratch:
        for part in options.only:
            started = time.monotonic()
            try:
                result = run_tests() if part == "tests" else worker.submit(run_part, part, Path(scratch)).result()
            except Exception as error:  # the worker has died, or could not start
                traceback.print_exc()
                result = {"error": repr(error)}
            if "error" in result:  # a CUDA error spoils its whole process
                worker.shutdown()
                worker = new_worker()
            results[part] = result | {"seconds": round(time.monotonic() - started, 1)}
            options.out.write_text(json.dumps(results, indent=1))
        worker.shutdown()
    if failed := [part for part, result in results.items() if "error" in result]:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
