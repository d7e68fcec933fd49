"""The mirror symmetries of jets, Δη → -Δη and Δφ → -Δφ, which give a model four jets for one."""

import numpy as np

from jetsurf.jets.container import Jets

MIRRORS = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
_LEADING = 3
_PULL = 5


def is_symmetric(jets: Jets) -> bool:
    """False for jets that were rotated or flipped into a standard position: their leading angles prefer a sign."""
    for name in jets.classes:
        own = jets[name].with_slots(_LEADING)
        eta, phi = np.sign(own.deta), np.sign(own.dphi)
        signs = np.concatenate([eta, phi, eta * phi], axis=1)
        if (np.abs(signs.sum(axis=0)) > _PULL * np.sqrt(np.count_nonzero(signs, axis=0))).any():
            return False
    return True


def reflected(jets: Jets, signs: np.ndarray) -> Jets:
    """`signs` of Δη and Δφ: one pair for all jets, or (2, jets, 1)."""
    eta, phi = signs.astype(np.float32)
    return jets.replace(deta=jets.deta * eta, dphi=jets.dphi * phi)


def randomly_reflected(jets: Jets, rng: np.random.Generator) -> Jets:
    return reflected(jets, rng.choice([-1, 1], (2, len(jets), 1)))
