"""Slices of jet mass that resolve both classes' spectra, and hold enough background jets each."""

import numpy as np

from jetsurf.base.pairs import Pair, ScorePair, masses_of
from jetsurf.stats.event_weights import relative_weights_or_ones

_SLICES_PER_CUBE_ROOT = 2  # of the number of background jets
_MATCHING_JETS = 20  # at least, in a slice in which the spectra are matched


def known_masses(scores: Pair) -> Pair:
    masses = masses_of(scores)
    assert masses is not None, "the scores must carry their jets' masses"
    return masses


def fine_edges(masses: Pair) -> np.ndarray:
    """The inner edges, at quantiles of each class. They crowd towards its ends, where a spectrum is steepest."""
    count = round(_SLICES_PER_CUBE_ROOT * len(masses[1]) ** (1 / 3) / 2)
    shares = (1 - np.cos(np.pi * np.arange(1, count) / count)) / 2
    return np.unique(np.concatenate([np.quantile(side, shares) for side in masses]))


def merged_edges(edges: np.ndarray, mass: np.ndarray, weights: np.ndarray, jets: float) -> np.ndarray:
    """Those of the `edges` that leave so many effective jets, (Σw)² / Σw², in each slice."""
    slices = np.searchsorted(edges, mass)
    sums = np.cumsum([np.bincount(slices, x, len(edges) + 1) for x in (weights, weights**2)], axis=1).T

    def is_enough(total: float, squares: float) -> bool:
        return total > 0 and total**2 >= jets * squares

    kept, start = [], np.zeros(2)
    for edge, below in zip(edges, sums, strict=False):
        if is_enough(*below - start) and is_enough(*sums[-1] - below):
            kept.append(edge)
            start = below
    return np.array(kept)


def matching_slices(scores: Pair) -> tuple[Pair, np.ndarray]:
    """Each jet's slice, and each slice's share of the signal."""
    masses, weights = known_masses(scores), relative_weights_or_ones(scores)
    edges = merged_edges(fine_edges(masses), masses[1], weights[1], _MATCHING_JETS)
    slices = np.searchsorted(edges, masses[0]), np.searchsorted(edges, masses[1])
    signal = np.bincount(slices[0], weights[0], len(edges) + 1).clip(0)
    return slices, signal / signal.sum()


def with_signal_spectrum(scores: Pair) -> ScorePair:
    """The same scores, with event weights that give the background the signal's mass spectrum, and without masses."""
    (_, slices), signal = matching_slices(scores)
    weights = relative_weights_or_ones(scores)
    return ScorePair(scores, (weights[0], weights[1] * (signal / np.bincount(slices, weights[1]))[slices]))
