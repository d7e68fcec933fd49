"""What a layout gives the reader."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.jets import kinematics
from jetsurf.jets.classes import UNLABELLED

Arrays = dict[str, np.ndarray]

EVENT_ID = "event_id"  # in `Jets.per_jet`: what the jets of one event share, and splits cut on

PROBED_JETS = 256  # enough to tell what a file's columns mean
_WIDEST_JET = 2  # ΔR
_STRAY_PT = 0.1  # the share of a jet's pT that may lie further out
_STRAY_ROWS = 0.25  # the share of the jets in which more may


@dataclass
class Decoded:
    """Some jets as their file has them: unsorted and unchecked."""

    pt: np.ndarray
    deta: np.ndarray
    dphi: np.ndarray
    label: np.ndarray | str | None = None
    classes: Sequence[str] = ()
    cap: int | None = None


@dataclass(frozen=True)
class Feature:
    """How a further value per constituent follows from some columns, entry by entry."""

    columns: Sequence[str]
    compute: Callable[[Arrays], np.ndarray]
    is_vouched: bool = False  # named by the user, or written by jetsurf, and so no placeholder


@dataclass
class Layout:
    name: str
    columns: Sequence[str]
    decode: Callable[[Arrays], Decoded]
    # Where no sum over a jet is needed: the constituents' columns, and those of the jet that each constituent needs.
    # `decode` then also takes them with one row per constituent.
    per_constituent: Sequence[str] = ()
    repeated: Sequence[str] = ()
    # What can become `Jets.features`, and the columns that become `Jets.per_jet`, by their names there.
    features: Mapping[str, Feature] = field(default_factory=dict)
    per_jet: Mapping[str, str] = field(default_factory=dict)
    of_jet: Sequence[str] = ()  # the columns that are not the constituents', even where they hold lists
    stored: Sequence[str] = ()  # the file's columns that `columns`, the features and the links are made of
    prefix: str | None = None  # that the constituents' columns start with, if they have names
    collection: str = ""
    unit: str | None = None
    weights: Sequence[str] | None = None  # the factors of the event weight, unless names are to tell
    event: str | None = None  # the column of a number that the jets of one event share

    @property
    def used(self) -> set[str]:
        """The file's columns that have a meaning, weights aside."""
        of_features = (column for feature in self.features.values() for column in feature.columns)
        return {*self.columns, *self.stored, *of_features, *self.per_jet.values(), *filter(None, [self.event])}


def one_hot_label(flags: Mapping[str, np.ndarray]) -> np.ndarray:
    """An index into `flags` per jet, or -1 where none is set."""
    stacked = np.stack(list(flags.values()))
    if not ((stacked == 0) | (stacked == 1)).all() or (stacked.sum(axis=0) > 1).any():
        raise JetsurfError(f"{', '.join(flags)} must each be 0 or 1, with at most one set per jet")
    return np.where(stacked.any(axis=0), stacked.argmax(axis=0), UNLABELLED)


def numbered_label(name: str, label: np.ndarray, classes: Sequence[str] = ()) -> tuple[np.ndarray, Sequence[str]]:
    """A label per jet and the `classes` that it numbers, also from one-hot rows of (jets, classes)."""
    if label.ndim != 2:
        return label, classes
    if label.shape[1] == 1:
        return label[:, 0], classes
    index = one_hot_label({f"{name}[{k}]": flag for k, flag in enumerate(label.T)})
    return index, classes or [str(k) for k in range(label.shape[1])]


def about_axis(
    pt: np.ndarray, eta: np.ndarray, phi: np.ndarray, axis: tuple[np.ndarray, np.ndarray] | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(pT, Δη, Δφ) about the stored `axis` (η, φ), or else about the constituents' sum."""
    if axis is None:
        real = pt > 0
        momentum = kinematics.total_momentum(*(np.where(real, values, 0) for values in (pt, eta, phi)))
        axis = kinematics.polar(*momentum[:3])[1:]
    deta, dphi = eta - axis[0][:, None], phi - axis[1][:, None]
    _check_collimated(pt[:PROBED_JETS], deta[:PROBED_JETS], dphi[:PROBED_JETS])
    return pt, deta, dphi


def _check_collimated(pt: np.ndarray, deta: np.ndarray, dphi: np.ndarray) -> None:
    """A list of an event's jets or particles has the shape of a jet, but it fills the detector."""
    pt = np.where(pt > 0, pt, 0)
    far = np.hypot(deta, kinematics.wrap(dphi)) > _WIDEST_JET
    spread_out = np.count_nonzero((pt * far).sum(axis=1) > _STRAY_PT * pt.sum(axis=1))
    if spread_out > max(_STRAY_ROWS * np.count_nonzero(np.count_nonzero(pt, axis=1) > 1), 2):
        raise JetsurfError(
            f"its rows have much of their pT beyond ΔR = {_WIDEST_JET} from their axis, so a row is an event, or the "
            "angles are not η and φ; name one jet's constituents, or their links to jets, in the `columns` option"
        )


def from_momenta(
    px: np.ndarray, py: np.ndarray, pz: np.ndarray, axis: tuple[np.ndarray, np.ndarray] | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if axis is None:
        axis = kinematics.polar(*(values.sum(axis=1, dtype=np.float64) for values in (px, py, pz)))[1:]
    return about_axis(*kinematics.polar(px, py, pz), axis)
