"""Finding the jets that are stored more than once, reflected or rotated, so that no split parts them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from jetsurf.base.seeds import derive_seed
from jetsurf.jets import Jets
from jetsurf.jets.classes import class_key
from jetsurf.jets.identity import content_ids, spectrum_ids

_KEPT = 2**18  # of more jets, a random share is searched, in which each jet has its copies
_LEADING = 4
_NEAR = 2e-3  # in each entry of a signature: more than float16 and three decimals round by
_TELLING_CONSTITUENTS = 3  # jets with fewer are near each other by chance
_BINNED_SHARE = 0.01


def signatures(jets: Jets) -> np.ndarray:
    """What reflections and rotations in (η, φ) leave as it is, (jets, 9), for jets that are not empty.

    These are the multiplicity, the leading and the mean ln pT, and three means of the distance from the centroid.
    """
    count, share = jets.multiplicity, jets.pt / jets.pt.sum(axis=1, keepdims=True)
    log_pt = np.log(np.where(jets.mask, jets.pt, 1))
    radius = np.hypot(*(x - (share * x).sum(axis=1, keepdims=True) for x in (jets.deta, jets.dphi))) * jets.mask
    means = log_pt.sum(axis=1) / count, (share * radius).sum(axis=1), radius.sum(axis=1) / count, radius.max(axis=1)
    return np.column_stack([count, np.pad(log_pt[:, :_LEADING], ((0, 0), (0, _LEADING)))[:, :_LEADING], *means])


@dataclass(frozen=True)
class Copies:
    """Shares of the different jets."""

    turned: float  # that are also stored reflected or rotated
    in_two_classes: float
    binned: bool  # pT takes few values, so that jets which are no copies have the same

    def split_ids(self, jets: Jets) -> np.ndarray:
        """What a split cuts on: a number per jet that its copies have too, unless rounding has changed their pT."""
        if not self.turned:
            return jets.ids
        return content_ids(jets.pt) if self.binned else spectrum_ids(jets.pt)

    def firsts(self, jets: Jets) -> np.ndarray:
        """The rows that are no copies of earlier rows."""
        rows = np.sort(np.unique(jets.ids, return_index=True)[1])
        if not (self.turned and len(rows)):
            return rows
        pairs = KDTree(signatures(jets[rows])).query_pairs(_NEAR, p=np.inf, output_type="ndarray")
        return np.delete(rows, pairs[:, 1])

    def unseen(self, jets: Jets, others: Iterable[Jets]) -> Jets:
        """The `jets` of which rounding has left no copy among `others`."""
        if not (self.turned and len(jets)) or self.binned:
            return jets
        tree, seen = KDTree(signatures(jets)), np.zeros(len(jets), bool)
        for piece in others:
            if len(filled := piece[piece.multiplicity > 0]):
                seen[tree.sparse_distance_matrix(KDTree(signatures(filled)), _NEAR, np.inf, "ndarray")["i"]] = True
        return jets[~seen]


def _search_among(pieces: Iterable[Jets]) -> tuple[np.ndarray, np.ndarray]:
    """Of at most `_KEPT` jets: their spectrum's id, own id, id of their pT and class; and their signatures."""
    kept, highest = [(np.empty((0, 4), np.uint64), np.empty((0, 5 + _LEADING)))], np.uint64(2**64 - 1)
    for piece in pieces:
        spectra = spectrum_ids(piece.pt)
        if len(jets := piece[(chosen := (spectra <= highest) & (piece.multiplicity > 0))]):
            classes = np.array([*(derive_seed(0, class_key(name)) for name in jets.classes), 0], np.uint64)
            keys = np.column_stack([spectra[chosen], jets.ids, content_ids(jets.pt), classes[jets.label]])
            kept.append((keys, signatures(jets)))
        if sum(len(keys) for keys, _ in kept) > _KEPT:
            highest //= np.uint64(2)
            kept = [(keys[keys[:, 0] <= highest], points[keys[:, 0] <= highest]) for keys, points in kept]
    return np.concatenate([keys for keys, _ in kept]), np.concatenate([points for _, points in kept])


def find_copies(pieces: Iterable[Jets]) -> Copies:
    """One pass, in bounded memory."""
    keys, points = _search_among(pieces)
    if not len(keys):
        return Copies(0, 0, False)
    _, ids, pt_ids, classes = keys.T
    _, rows, which = np.unique(ids, return_index=True, return_inverse=True)
    in_two_classes = len(np.unique(which[classes != classes[rows][which]])) / len(rows)

    rows = rows[points[rows, 0] >= min(_TELLING_CONSTITUENTS, points[:, 0].max())]
    rows = rows[np.argsort(pt_ids[rows])]
    points, pt_ids = points[rows], pt_ids[rows]
    # Equal signatures come first, since a tree is slow on them.
    different = np.unique(points, axis=0)
    near = KDTree(different).query(different, [2], p=np.inf, distance_upper_bound=_NEAR)[0] < np.inf
    unlike = (pt_ids[1:] == pt_ids[:-1]) & (np.abs(np.diff(points, axis=0)).max(axis=1, initial=0) > _NEAR)
    turned = (len(points) - len(different) + near.sum()) / len(points)
    return Copies(float(turned), in_two_classes, bool(unlike.sum() > _BINNED_SHARE * len(points)))
