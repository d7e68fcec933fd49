"""Coordinates of massless constituents. Arrays are (jets, slots), and a pT of zero is padding."""

import numpy as np

PI = np.float32(np.pi)


def wrap(phi: np.ndarray) -> np.ndarray:
    """Bring angles into [-π, π], and leave those inside it bit for bit as they are."""
    outside = np.abs(phi) > PI
    if not outside.any():
        return phi
    phi = phi.copy()
    phi[outside] = (phi[outside].astype(np.float64) + np.pi) % (2 * np.pi) - np.pi
    return phi


def cartesian(pt: np.ndarray, eta: np.ndarray, phi: np.ndarray) -> tuple[np.ndarray, ...]:
    """(px, py, pz, E)."""
    return pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), pt * np.cosh(eta)


def polar(px: np.ndarray, py: np.ndarray, pz: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(pT, η, φ)."""
    pt = np.hypot(px, py)
    return pt, np.arcsinh(pz / np.where(pt > 0, pt, 1)), np.arctan2(py, px)


def _sums(pt: np.ndarray, angle: np.ndarray, *functions: np.ufunc) -> list[np.ndarray]:
    """Σ pT f(angle) for each function, in float64. Most slots are padding, and are skipped."""
    real, angle = pt != 0, angle.astype(np.float64)
    return [(pt * f(angle, where=real, out=np.zeros(pt.shape))).sum(axis=1) for f in functions]


def total_momentum(pt: np.ndarray, eta: np.ndarray, phi: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each jet's (px, py, pz, E), in float64."""
    return *_sums(pt, phi, np.cos, np.sin), *_sums(pt, eta, np.sinh, np.cosh)


def mass(pt: np.ndarray, eta: np.ndarray, phi: np.ndarray) -> np.ndarray:
    px, py, pz, energy = total_momentum(pt, eta, phi)
    return np.sqrt(np.maximum(energy**2 - px**2 - py**2 - pz**2, 0))


def transverse_momentum(pt: np.ndarray, eta: np.ndarray, phi: np.ndarray) -> np.ndarray:
    return np.hypot(*_sums(pt, phi, np.cos, np.sin))
