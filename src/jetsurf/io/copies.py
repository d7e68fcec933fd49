"""Finding the jets that are stored more than once, so that no split parts them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from jetsurf.base.seeds import derive_seed
from jetsurf.jets import Jets
from jetsurf.jets.classes import class_key
from jetsurf.jets.identity import shape_ids, spectrum_ids

_KEPT = 2**20  # of more jets, a random share is searched, in which each jet has all of its copies
_SHAPES_PER_SPECTRUM = 2  # more than this means that pT is binned or fixed, and does not tell jets apart


@dataclass(frozen=True)
class Copies:
    """Shares of the different jets."""

    turned: float  # that are also stored reflected or rotated
    in_two_classes: float
    binned: bool

    @property
    def split_ids(self) -> Callable[[Jets], np.ndarray]:
        """What a split cuts on: a number per jet, which all of its copies have too."""
        if not self.turned:
            return lambda jets: jets.ids
        return self.distinct_ids if self.binned else lambda jets: spectrum_ids(jets.pt)

    def distinct_ids(self, jets: Jets) -> np.ndarray:
        """A number that copies share, and other jets do not."""
        return shape_ids(*jets.columns) if self.turned else jets.ids


def _share_with_several(shapes: np.ndarray, values: np.ndarray) -> float:
    """Of the different `shapes`, which are sorted, the share that comes with more than one of `values`."""
    differs = (shapes[1:] == shapes[:-1]) & (values[1:] != values[:-1])
    return len(np.unique(shapes[1:][differs])) / max(len(np.unique(shapes)), 1)


def find_copies(pieces: Iterable[Jets]) -> Copies:
    """One pass, in bounded memory."""
    kept, highest = [np.empty((4, 0), np.uint64)], np.uint64(2**64 - 1)
    for piece in pieces:
        jets = piece[piece.multiplicity > 0]
        classes = np.array([*(derive_seed(0, class_key(name)) for name in jets.classes), 0], np.uint64)
        rows = np.stack([shape_ids(*jets.columns), spectrum_ids(jets.pt), jets.ids, classes[jets.label]])
        kept.append(rows[:, rows[0] <= highest])
        if sum(part.shape[1] for part in kept) > _KEPT:
            highest //= np.uint64(2)
            kept = [part[:, part[0] <= highest] for part in kept]
    rows = np.concatenate(kept, axis=1)
    shapes, spectra, ids, classes = rows[:, np.argsort(rows[0])]
    binned = len(np.unique(shapes)) > _SHAPES_PER_SPECTRUM * len(np.unique(spectra))
    return Copies(_share_with_several(shapes, ids), _share_with_several(shapes, classes), binned)
