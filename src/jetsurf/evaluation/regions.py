"""Where the background lies that a tagger passes, and the best score does not."""

from dataclasses import dataclass

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.jets import Jets, kinematics
from jetsurf.stats.roc import Curve

_FEWEST_BINS, _MOST_BINS = 2, 6
_JETS_PER_BIN = 8  # at least, on average
_OUTSIDE = 0.02  # the share of the jets beyond each outer edge


@dataclass(frozen=True)
class Passing:
    """Shares of all background jets, in bins. The outer bins take the jets beyond them."""

    edges: np.ndarray
    tagger: np.ndarray
    optimum: np.ndarray  # of the best score
    excess: np.ndarray
    error: np.ndarray  # of the excess, paired


def _edges(values: np.ndarray, bins: int) -> np.ndarray:
    """Of equal width. A bin of multiplicities holds whole numbers."""
    low, high = np.quantile(values, [_OUTSIDE, 1 - _OUTSIDE])
    if values.dtype.kind == "f":
        return np.linspace(low, max(high, low + 1e-6), bins + 1)
    low, count = np.floor(low), np.ceil(high) - np.floor(low) + 1
    width = np.ceil(count / bins)
    return low - 0.5 + width * np.arange(np.ceil(count / width) + 1)


def passing_background(jets: Jets, tagger: Curve, best: Curve, efficiency: float) -> dict[str, Passing]:
    """By mass, pT, multiplicity and τ32. `jets` are those of both curves: the signal's, then the background's.

    With w the share that a jet adds to a curve's background efficiency, a bin's excess is Σ (w - w_best). Its variance
    is Σ (w - w_best)², plus that of one more jet, so that no bin seems certain, plus that of the two thresholds.
    """
    signal = tagger.sizes[0]
    if len(jets) != sum(tagger.sizes) or np.flatnonzero(np.diff(jets.label)).tolist() != [signal - 1]:
        raise JetsurfError("the jets must be those of the curves: the signal's, and then the background's")
    weights = np.stack([np.concatenate(curve.passing_background(efficiency)) for curve in (tagger, best)])
    jets, weights = jets[weights.any(axis=0)], weights[:, weights.any(axis=0)]
    if not len(jets):
        return {}
    either = np.abs(weights).max(axis=0)
    one_jet = (either @ either) / either.sum()
    bins = int(np.clip(round(either.sum() / one_jet) // _JETS_PER_BIN, _FEWEST_BINS, _MOST_BINS))
    shifts = np.stack([tagger.threshold_shifts(efficiency), -best.threshold_shifts(efficiency)])
    quantities = {
        "jet_mass": jets.mass,
        "jet_pt": kinematics.transverse_momentum(*jets.columns),
        "multiplicity": jets.multiplicity,
        "tau32": np.nan_to_num(jets.tau32),
    }
    found = {}
    for quantity, values in quantities.items():
        edges = _edges(values, bins)
        region, size = np.searchsorted(edges[1:-1], values), len(edges) - 1
        shares = np.stack([np.bincount(region, each, size) for each in weights])
        of_jets = np.bincount(region, (weights[0] - weights[1]) ** 2, size) + one_jet**2
        of_thresholds = ((shares.T @ shifts) ** 2).sum(axis=1)
        found[quantity] = Passing(edges, shares[0], shares[1], shares[0] - shares[1], np.sqrt(of_jets + of_thresholds))
    return found
