"""Finding the number of constituents that jets were cut to, from their multiplicities."""

from collections.abc import Iterable, Sequence

import numpy as np

from jetsurf.base import maxima

_NEIGHBOURS = (-2, -1, 1, 2)  # two a side, since multiplicities of tracks may prefer even or odd
_STEEPEST_RISE = 2
_SIGMAS = 3
_FEW_CONSTITUENTS = 10  # below this, a spike may be taus, photons, or jets that were typed in
_MANY_JETS = 50
_MOST_TIES = 4  # jets that may share the longest multiplicity by chance


def histograms(multiplicity: np.ndarray, label: np.ndarray, classes: Sequence[str]) -> dict[str, np.ndarray]:
    """Jets per multiplicity, for each class. Those without one go under the empty name."""
    sizes = maxima.CONSTITUENTS + 1
    counts = np.bincount((label + 1) * sizes + multiplicity, minlength=(len(classes) + 1) * sizes)
    return dict(zip(("", *classes), counts.reshape(-1, sizes), strict=True))


def piled_up_at(histograms: Iterable[np.ndarray]) -> int | None:
    """The lowest multiplicity at which the jets of any class pile up, as they do where longer ones were cut."""
    return lowest_cap(*map(_lowest_spike, histograms))


def _lowest_spike(histogram: np.ndarray) -> int | None:
    """A spike has n - r m > 3 √(n + r² m): n jets there, m at its most common neighbour, and r the steepest rise."""
    counts = np.concatenate([[0], histogram[1:]])  # empty jets say nothing about a cut
    reach = max(_NEIGHBOURS)
    padded = np.pad(counts, reach)
    beside = np.max([padded[reach + step :][: len(counts)] for step in _NEIGHBOURS], axis=0)
    spikes = counts - _STEEPEST_RISE * beside > _SIGMAS * np.sqrt(counts + _STEEPEST_RISE**2 * beside)
    for size in np.flatnonzero(spikes).tolist():
        is_longest = not counts[size + 1 :].any()
        if size >= _FEW_CONSTITUENTS or (size > 1 and is_longest and counts[size] >= _MANY_JETS):
            return size
    return None


def fills(histograms: Iterable[np.ndarray], width: int) -> bool:
    """Whether an array's width has cut jets. It has not where it leaves room, or just fits the longest jet."""
    return sum(int(histogram[width]) for histogram in histograms) > _MOST_TIES


def lowest_cap(*caps: int | None) -> int | None:
    return min(filter(None, caps), default=None)
