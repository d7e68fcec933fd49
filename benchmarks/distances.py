"""Our W1, FPD and KPD beside jetnet's, on the same jets.

python benchmarks/distances.py JETS [--jets 50000] [--cap 30]
"""

import argparse
import sys
import time
import warnings
from unittest import mock

import numpy as np

import jetsurf
from jetsurf.evaluation.observables import Observables, distances


def jetnets(sides):
    sys.modules["wasserstein"] = mock.MagicMock()  # unused here, and broken with NumPy 2
    from jetnet import evaluation

    arrays = [np.stack([side.jets.deta, side.jets.dphi, side.jets.pt / side.pt[:, None]], axis=2) for side in sides]
    started = time.perf_counter()
    found = {"w1_mass": evaluation.w1m(*arrays)}
    found |= dict(zip(("w1_deta", "w1_dphi", "w1_pt"), zip(*evaluation.w1p(*arrays), strict=True), strict=True))
    found |= {f"w1_efp_{k}": pair for k, pair in enumerate(zip(*evaluation.w1efp(*arrays), strict=True), 1)}
    features = [evaluation.get_fpd_kpd_jet_features(array) for array in arrays]
    return found | {"fpd": evaluation.fpd(*features), "kpd": evaluation.kpd(*features)}, time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--jets", type=int, default=50_000)
    parser.add_argument("--cap", type=int, default=30)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    jets = jetsurf.read(options.data).leading(options.cap)
    started = time.perf_counter()
    sides = [Observables(jets[name][: options.jets]) for name in jets.classes[:2]]
    ours, seconds = distances(*sides, seed=0), time.perf_counter() - started
    theirs, their_seconds = jetnets(sides)
    for name, (value, error) in theirs.items():
        print(f"{name:9} ours {ours[name].value:.4e} ± {ours[name].error:.1e}   jetnet {value:.4e} ± {error:.1e}")
    print(f"ours {seconds:.1f} s, jetnet {their_seconds:.1f} s: {their_seconds / seconds:.1f}×")


if __name__ == "__main__":
    main()
