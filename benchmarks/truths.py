"""The optimum of each named truth, and the speed of its sampler and its likelihood, as docs/truths.md has them.

python benchmarks/truths.py [NAME ...] [--jets 100000]
"""

import argparse
import math
import time

import jetsurf
from jetsurf.models.truths.named import TRUTHS, named_truth
from jetsurf.stats.calibration import calibration

EFFICIENCIES = 0.3, 0.5, 0.8


def with_error(value, error):
    digits = max(1 - math.floor(math.log10(error)), 0)
    return f"{value:,.{digits}f} ± {error:,.{digits}f}"


def timed(work):
    started = time.process_time()
    return work(), time.process_time() - started


def row(name, count):
    truth = named_truth(name)
    samples, sampling = timed(lambda: [truth.sample(count, jet_class) for jet_class in ("top", "qcd")])
    scores, scoring = timed(lambda: [truth.score(jets, "top", "qcd") for jets in samples])
    curve, line = jetsurf.roc(*scores, exact=True), calibration(*scores)
    rejections = [*map(curve.rejection, EFFICIENCIES), curve.counted().rejection(0.5)]
    return [
        f"`{name}`",
        with_error(curve.auc, curve.auc_error),
        *(f"> {each.value:,.0f}" if each.bound else with_error(each.value, each.error) for each in rejections),
        *(with_error(each.value, each.error) for each in (line.slope, line.intercept)),
        *(f"{2 * count / seconds:,.0f}" for seconds in (sampling, scoring)),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(TRUTHS))
    parser.add_argument("--jets", type=int, default=100_000, help="per class")
    arguments = parser.parse_args()
    columns = ["truth", "AUC", "R30", "R50", "R80", "R50, counted", "slope", "intercept"]
    columns += ["sampled per CPU second", "scored per CPU second"]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    for name in arguments.names:
        print("|", " | ".join(row(name, arguments.jets)), "|", flush=True)
