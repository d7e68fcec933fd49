"""Finding the jets that are stored more than once, reflected or rotated, so that no split parts them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from jetsurf.base.errors import JetsurfError
from jetsurf.base.seeds import derive_seed
from jetsurf.io.layouts.layout import EVENT_ID
from jetsurf.jets import Jets, kinematics
from jetsurf.jets.classes import class_key
from jetsurf.jets.identity import content_ids, spectrum_ids

_KEPT = 2**18  # of more jets, a random share is searched, in which each jet has its copies
_KEPT_FOR_ROTATIONS = 2**14  # enough to find the share `_BY_CHANCE`
_LEADING = 4
_NEAR = 2e-3  # in each entry of a signature: more than float16 and three decimals round by
_TELLING_CONSTITUENTS = 3  # jets with fewer are near each other by chance
_BINNED_SHARE = 0.01
_INNER_BY_CHANCE = 0.25  # well above 1/26, the inner third's volume over the rest in three dimensions
_BY_CHANCE = 1e-3  # a share of copies that changes no result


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
    by_event: bool = False  # all jets know their event

    def split_ids(self, jets: Jets) -> np.ndarray:
        """What a split cuts on: a number per jet that its copies have too, unless rounding has changed their pT."""
        if self.by_event:  # an event's jets are not independent, and stay together too
            return jets.per_jet[EVENT_ID].astype(np.uint64)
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


def _search_among(
    pieces: Iterable[Jets],
    cells: Callable[[Jets], np.ndarray],
    describe: Callable[[Jets], Sequence[np.ndarray]],
    most: int,
) -> list[np.ndarray]:
    """What `describe` gives for up to `most` jets: those whose `cells`, which copies share, have the lowest ids."""
    kept: list[Sequence[np.ndarray]] = []
    highest = np.uint64(2**64 - 1)
    for piece in pieces:
        ids = cells(piece)
        if (chosen := (ids <= highest) & (piece.multiplicity > 0)).any():
            kept.append([ids[chosen], *describe(piece[chosen])])
        if sum(len(part[0]) for part in kept) > most:
            highest //= np.uint64(2)
            kept = [[values[part[0] <= highest] for values in part] for part in kept]
    return [np.concatenate(values) for values in zip(*kept, strict=True)][1:]


def find_copies(pieces: Iterable[Jets]) -> Copies:
    """One pass, in bounded memory."""

    def describe(jets: Jets) -> Sequence[np.ndarray]:
        classes = np.array([*(derive_seed(0, class_key(name)) for name in jets.classes), 0], np.uint64)
        has_event = np.full(len(jets), EVENT_ID in jets.per_jet)
        return jets.ids, content_ids(jets.pt), classes[jets.label], signatures(jets), has_event

    found = _search_among(pieces, lambda jets: spectrum_ids(jets.pt), describe, _KEPT)
    if not (found and len(found[0])):
        return Copies(0, 0, False)
    ids, pt_ids, classes, points, has_event = found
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
    return Copies(
        float(turned), in_two_classes, bool(unlike.sum() > _BINNED_SHARE * len(points)), bool(has_event.all())
    )


def telling_signatures(jets: Jets) -> np.ndarray:
    """The signatures, with NaN for jets of so few constituents that others have theirs by chance."""
    return np.where(jets.multiplicity[:, None] >= _TELLING_CONSTITUENTS, signatures(jets), np.nan)


def is_first(points: np.ndarray) -> np.ndarray:
    """Whether no earlier row is the same. One with a NaN is like no other."""
    order = np.lexsort(points.T)
    first = np.ones(len(points), bool)
    first[order[1:]] = (np.diff(points[order], axis=0) != 0).any(axis=1)
    return first


def are_copies(ids: np.ndarray, points: np.ndarray, others: Iterable[Jets]) -> np.ndarray:
    """Which jets, given by their ids and `telling_signatures`, are among `others`, or are turned copies of them.

    Among many jets, some are near each other by chance. Far more are then within three times that distance.
    """
    distinct, which = np.unique(ids, return_inverse=True)
    telling = np.flatnonzero(~np.isnan(points[:, 0]))
    tree, same, distance = KDTree(points[telling]), np.zeros(len(distinct), bool), np.full(len(ids), np.inf)
    for piece in others:
        same |= np.isin(distinct, piece.ids)
        if len(piece := piece[piece.multiplicity >= _TELLING_CONSTITUENTS]):
            gaps, nearest = tree.query(signatures(piece), p=np.inf, distance_upper_bound=3 * _NEAR)
            np.minimum.at(distance, telling[nearest[gaps < np.inf]], gaps[gaps < np.inf])
    near = distance <= _NEAR
    beyond_chance = np.count_nonzero(near) > _INNER_BY_CHANCE * np.count_nonzero(np.isfinite(distance) & ~near)
    return same[which] | (near & beyond_chance)


def _rest_frame_signatures(jets: Jets) -> np.ndarray:
    """What rotations about the jet's axis leave: the multiplicity, ln pT, ln m², and the highest ln pᵢ·P."""
    px, py, pz, energy = kinematics.cartesian(*(values.astype(np.float64) for values in jets.columns))
    total = [part.sum(axis=1, keepdims=True) for part in (px, py, pz, energy)]
    products = energy * total[3] - px * total[0] - py * total[1] - pz * total[2]
    highest = np.sort(np.pad(products, ((0, 0), (0, _LEADING))), axis=1)[:, -_LEADING:]
    sizes = np.column_stack([np.hypot(total[0], total[1]), products.sum(axis=1), highest])
    return np.column_stack([jets.multiplicity, np.log(np.maximum(sizes, 1e-9))])


def refuse_rotations_in_space(pieces: Iterable[Jets]) -> None:
    """Such a rotation changes each pT, and with that the leading constituents, so no split can follow it."""

    def cells(jets: Jets) -> np.ndarray:
        pt = np.hypot(*((jets.pt * part(jets.dphi)).sum(axis=1) for part in (np.cos, np.sin)))
        return content_ids(np.column_stack([np.rint(np.log1p(pt) / _NEAR), jets.multiplicity]).astype(np.float32))

    def describe(jets: Jets) -> Sequence[np.ndarray]:
        return content_ids(jets.pt), signatures(jets), _rest_frame_signatures(jets)

    long_enough = (jets[jets.multiplicity > _LEADING] for jets in pieces)
    if not (found := _search_among(long_enough, cells, describe, _KEPT_FOR_ROTATIONS)):
        return
    rows = np.unique(found[0], return_index=True)[1]
    flat, points = found[1][rows], found[2][rows]
    distance, nearest = (x[:, 0] for x in KDTree(points).query(points, [2], p=np.inf, distance_upper_bound=_NEAR / 4))
    paired = distance < np.inf
    missed = np.count_nonzero(np.abs(flat[paired] - flat[nearest[paired]]).max(axis=1, initial=0) > _NEAR)
    if missed > max(_BY_CHANCE * len(rows), 2):
        raise JetsurfError(
            f"{missed / len(rows):.1%} of the jets are copies of others, rotated in three dimensions, which would "
            "leak from training into testing; give each jet once"
        )
