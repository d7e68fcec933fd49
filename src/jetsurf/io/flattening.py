"""Weights that give several classes one spectrum in jet pT, so that pT alone cannot tell them apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.io.stream import JetStream, only_classes
from jetsurf.jets import Jets, kinematics
from jetsurf.jets.caps import lowest_cap
from jetsurf.jets.classes import UNLABELLED

_STEP = 0.001  # in ln pT, of the fine bins that the ranges are made of
_LOWEST_PT, _BINS = 0.01, 2**14  # in GeV; they reach 130 TeV
_FEWEST_JETS = 20  # effective ones of each class in a range


def _fine_bins(jets: Jets, cap: int | None) -> np.ndarray:
    pt = kinematics.transverse_momentum(*(jets.leading(cap) if cap else jets).columns)
    return np.minimum(np.log(np.maximum(pt / _LOWEST_PT, 1)) / _STEP, _BINS - 1).astype(np.int64)


def _histograms(jets: JetStream, classes: Sequence[str], cap: int | None) -> tuple[np.ndarray, set[int | None]]:
    """Σw and Σw², (2, classes, fine bins), and the caps that the jets came with."""
    sums, caps = np.zeros((2, len(classes) * _BINS)), set()
    for piece in jets:
        own = only_classes(piece[piece.multiplicity > 0], classes)
        weight = np.ones(len(own)) if own.weight is None else own.weight
        places = own.label.astype(np.int64) * _BINS + _fine_bins(own, cap)
        sums += [np.bincount(places, values, sums.shape[1]) for values in (weight, weight**2)]
        caps |= {own.cap} if len(own) else set()
    return sums.reshape(2, len(classes), _BINS), caps


def _effective(sums: np.ndarray) -> np.ndarray:
    """(Σw)² / Σw², or 0 where the weights do not add up to more than zero."""
    total, squares = sums
    return np.divide(total**2, squares, out=np.zeros_like(total), where=total > 0)


def _fewest_per_range(sums: np.ndarray) -> tuple[float, float]:
    """The effective jets n of the smallest class, and those that a range needs.

    With √n / 2 ranges, both the noise of the factors and the mismatch within a range vanish as n grows.
    """
    count = _effective(sums.sum(axis=2)).min()
    return count, max(_FEWEST_JETS, 2 * np.sqrt(count))


def _common_support(sums: np.ndarray, largest_share: float) -> np.ndarray:
    """The fine bins within every class's range, but for gaps in one class that hold much of another."""
    support = np.ones(_BINS, bool)
    size = np.sqrt(sums[1])
    below = np.cumsum(size, axis=1) / size.sum(axis=1, keepdims=True)
    for own in size:
        filled = np.flatnonzero(own)
        support[: filled[0]] = support[filled[-1] + 1 :] = False
        between = (below[:, filled[1:] - 1] - below[:, filled[:-1]]).max(axis=0, initial=0)
        for gap in np.flatnonzero(between > largest_share):
            support[filled[gap] + 1 : filled[gap + 1]] = False
    return support


def _edges(sums: np.ndarray, fewest: float) -> list[int]:
    """Of ranges of fine bins that each hold `fewest` effective jets of every class. The last takes what is left."""
    edges = [0]
    rest = np.cumulative_sum(sums[..., ::-1], axis=2, include_initial=True)[..., ::-1]
    leaves_enough = _effective(rest).min(axis=0) >= fewest
    while leaves_enough[start := edges[-1]]:
        is_enough = _effective(np.cumsum(sums[..., start:], axis=2)).min(axis=0) >= fewest
        ends = np.flatnonzero(is_enough & leaves_enough[start + 1 :])
        edges.append(start + 1 + int(ends[0]) if len(ends) else _BINS)
    return edges


@dataclass(frozen=True)
class PtFlattening:
    """Multiplies the event weights of its `classes` by a factor that depends on the class and the jet's pT alone.

    That pT is the sum of all constituents, before any study cuts them. Files that were cut to different caps are all
    taken at the lowest, `cap`.
    """

    classes: tuple[str, ...]
    factors: np.ndarray  # (classes, fine bins), and zero outside the range that all classes share
    cap: int | None

    @classmethod
    def fit(cls, jets: JetStream, classes: Sequence[str]) -> "PtFlattening":
        sums, caps = _histograms(jets, classes, None)
        cap = lowest_cap(*caps)
        if len(caps) > 1:
            sums, _ = _histograms(jets, classes, cap)
        count, fewest = _fewest_per_range(sums)
        support = _common_support(sums, fewest / count) if count >= fewest else np.zeros(_BINS, bool)
        _, fewest = _fewest_per_range(sums * support)
        if len(edges := _edges(sums * support, fewest)) < 2:
            raise JetsurfError(
                f"the pT spectra of {' and '.join(classes)} cannot be matched: "
                f"a class has fewer than {fewest:.0f} effective jets in the range of pT that they share"
            )
        ranges = np.add.reduceat(sums * support, edges[:-1], axis=2)
        # With n effective jets of each class in each range, the spectrum t ∝ 1 / Σ_classes (1 / n) leaves the least
        # Σ_classes Σ_ranges t² / n, which is the summed variance of the classes' means.
        spectrum = 1 / (1 / _effective(ranges)).sum(axis=0)
        return cls(tuple(classes), np.repeat(spectrum / ranges[0], np.diff(edges), axis=1) * support, cap)

    @property
    def pt_range(self) -> tuple[float, float]:
        """In GeV. Jets outside it get the weight 0."""
        first, last = np.flatnonzero(self.factors[0])[[0, -1]]
        return float(_LOWEST_PT * np.exp(_STEP * first)), float(_LOWEST_PT * np.exp(_STEP * (last + 1)))

    def __call__(self, jets: Jets) -> Jets:
        label = jets.labels_in(self.classes)
        factor = np.where(label == UNLABELLED, 1, self.factors[label, _fine_bins(jets, self.cap)])
        return jets.with_weight(factor if jets.weight is None else factor * jets.weight)
