"""A particle's charge and type, from its number in the Particle Data Group's scheme."""

import numpy as np

from jetsurf.jets.features import TYPES

ELECTRON, MUON, TAU, PHOTON, NEUTRAL_HADRON, PION = 11, 13, 15, 22, 130, 211
_FORWARD_PHOTON = 2  # CMS numbers its forward calorimeter's hadrons 1, and its photons 2
_FIRST_HADRON, _FIRST_NUCLEUS = 100, 10**9
_THIRDS = np.array([0, -1, 2, -1, 2, -1, 2, 0, 0, 0])  # the charges of the quarks d, u, s, c, b, t, by their digits


def _is_particle(ids: np.ndarray) -> np.ndarray:
    """Quarks are no constituents, so a column of small numbers is some other code. 0 is an unknown neutral."""
    return np.asarray((ids == np.round(ids)) & ((np.abs(ids) >= ELECTRON) | (ids == 0)))


def charge_of(ids: np.ndarray) -> np.ndarray:
    """NaN for a number that is no particle's.

    >>> charge_of(np.array([211, -321, 130, 2112, -2212, 3112, 11, -13, 22])).tolist()
    [1.0, -1.0, 0.0, 0.0, -1.0, -1.0, -1.0, 1.0, 0.0]
    """
    known = _is_particle(ids)
    number = np.abs(np.where(known, ids, 0)).astype(np.int64)
    first, second, third = (_THIRDS[number // place % 10] for place in (1000, 100, 10))
    # A meson with a positive number holds the antiquark of a down-type heavier quark, and else of the lighter one.
    meson = np.where(second < 0, third - second, second - third)
    hadron = np.where(first == 0, meson, first + second + third) / 3
    lepton = -1.0 * np.isin(number, (ELECTRON, MUON, TAU))
    charge = np.select([number >= _FIRST_NUCLEUS, number >= _FIRST_HADRON], [number // 10**4 % 1000, hadron], lepton)
    return np.where(known, np.sign(ids) * charge + 0.0, np.nan)  # adding zero turns -0.0 into 0.0


def type_flag(name: str, ids: np.ndarray, charge: np.ndarray) -> np.ndarray:
    """One of `TYPES`, by JetClass's rule: whatever is no photon, electron or muon is a hadron."""
    number, is_neutral = np.abs(ids), charge == 0
    photon, electron, muon = np.isin(number, (PHOTON, _FORWARD_PHOTON)), number == ELECTRON, number == MUON
    hadron = ~(photon | electron | muon)
    flags = dict(zip(TYPES, (hadron & ~is_neutral, hadron & is_neutral, photon, electron, muon), strict=True))
    known = _is_particle(ids) | (is_neutral & np.isin(number, (1, _FORWARD_PHOTON)))
    return np.where(known, flags[name], np.float32(np.nan))
