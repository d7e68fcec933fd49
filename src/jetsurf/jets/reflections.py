"""The mirror symmetries of jets, Δη → -Δη and Δφ → -Δφ, which give a model four jets for one.

The first turns the beam around, and so dz. The second turns d0 around, and the way in which tracks bend in the magnetic
field, so it is a symmetry only if the charges change their sign too.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from jetsurf.jets.container import Jets
from jetsurf.jets.features import CHARGE, STANDARD

MIRRORS = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
ODD = {"dzval": 0, "d0val": 1, CHARGE: 1}  # the features that change their sign: with Δη (0) or with Δφ (1)
_LEADING = 3
_PULL = 5
_DISPLACED = 0.1  # mm


def _average_to_zero(values: np.ndarray, jets: Jets) -> bool:
    """Whether each column of (jets, columns) does, within its statistical error."""
    if jets.weight is not None:
        values = values * jets.weight[:, None]
    return bool((np.abs(values.sum(axis=0)) <= _PULL * np.sqrt(np.square(values).sum(axis=0))).all())


def is_symmetric(jets: Jets) -> bool:
    """False for jets that were rotated or flipped into a standard position: their leading angles prefer a sign."""
    for name in jets.classes:
        own = jets[name].with_slots(_LEADING)
        eta, phi = np.sign(own.deta), np.sign(own.dphi)
        if not _average_to_zero(np.concatenate([eta, phi, eta * phi], axis=1), own):
            return False
    return True


def _odd_sums(jets: Jets, features: Sequence[str], axis: int) -> np.ndarray:
    """Per jet, sums that the mirror turns around: of each signed quantity, and of the products of two."""
    signed = [(np.sign(jets.deta), 0), (np.sign(jets.dphi), 1)]
    signed += [(np.tanh(jets.features[name] / _DISPLACED), ODD[name]) for name in features if name in ODD]
    terms = [values for values, own in signed if own == axis]
    terms += [a * b for (a, of_a), (b, of_b) in combinations(signed, 2) if axis in (of_a, of_b) and of_a != of_b]
    emphasis = np.sqrt(jets.pt / jets.pt.sum(axis=1, keepdims=True))
    return np.stack([(term * factor).sum(axis=1) for term in terms for factor in (1, emphasis)], axis=1)


def symmetries(jets: Jets, features: Sequence[str] = ()) -> np.ndarray:
    """The rows of `MIRRORS` under which every class stays as it is, with these features. The first changes nothing.

    More positive than negative jets rule out the mirror in Δφ, and so does a d0 with a lifetime sign. Nothing says
    what a mirror does to a column of the user's own, so such a column rules out both.
    """
    if not (set(features) <= set(STANDARD) and is_symmetric(jets)):
        return MIRRORS[:1]
    if not set(features) & set(ODD):
        return MIRRORS
    classes = [jets[name] for name in jets.classes]
    holds = [all(_average_to_zero(_odd_sums(own, features, axis), own) for own in classes) for axis in (0, 1)]
    return MIRRORS[((MIRRORS > 0) | holds).all(axis=1)]


def reflected(jets: Jets, signs: np.ndarray) -> Jets:
    """`signs` of Δη and Δφ: one pair for all jets, or (2, jets, 1)."""
    signs = signs.astype(np.float32)
    features = {name: values * signs[ODD[name]] if name in ODD else values for name, values in jets.features.items()}
    return jets.replace(deta=jets.deta * signs[0], dphi=jets.dphi * signs[1], features=features)


def randomly_reflected(jets: Jets, rng: np.random.Generator, mirrors: np.ndarray = MIRRORS) -> Jets:
    """Each jet in one of the `mirrors`, which `symmetries` gives."""
    return reflected(jets, np.maximum(rng.choice([-1, 1], (2, len(jets), 1)), mirrors.min(axis=0)[:, None, None]))
