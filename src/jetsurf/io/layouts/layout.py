"""What a layout gives the reader."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from jetsurf.jets import kinematics

Arrays = dict[str, np.ndarray]


@dataclass
class Decoded:
    """Some jets as their file has them: unsorted and unchecked."""

    pt: np.ndarray
    deta: np.ndarray
    dphi: np.ndarray
    label: np.ndarray | str | None = None
    classes: Sequence[str] = ()
    cap: int | None = None


@dataclass
class Layout:
    name: str
    columns: Sequence[str]
    decode: Callable[[Arrays], Decoded]
    # Where no sum over a jet is needed: the constituents' columns, and those of the jet that each constituent needs.
    # `decode` then also takes them with one row per constituent.
    per_constituent: Sequence[str] = ()
    repeated: Sequence[str] = ()


def about_axis(
    pt: np.ndarray, eta: np.ndarray, phi: np.ndarray, axis: tuple[np.ndarray, np.ndarray] | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(pT, Δη, Δφ) about the stored `axis` (η, φ), or else about the constituents' sum."""
    if axis is None:
        real = pt > 0
        momentum = kinematics.total_momentum(*(np.where(real, values, 0) for values in (pt, eta, phi)))
        axis = kinematics.polar(*momentum[:3])[1:]
    return pt, eta - axis[0][:, None], phi - axis[1][:, None]


def from_momenta(
    px: np.ndarray, py: np.ndarray, pz: np.ndarray, axis: tuple[np.ndarray, np.ndarray] | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if axis is None:
        axis = kinematics.polar(*(values.sum(axis=1, dtype=np.float64) for values in (px, py, pz)))[1:]
    return about_axis(*kinematics.polar(px, py, pz), axis)
