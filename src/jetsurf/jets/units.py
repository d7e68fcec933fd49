"""The unit of pT, which is GeV, and how jets in another one show."""

from collections.abc import Mapping, Sequence

import numpy as np

from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError
from jetsurf.base.settings import check_names

_PER_GEV = {"GeV": 1, "MeV": 1000}
_COLLIDER_ENERGY = 14_000
_MOST_OUTLIERS = 0.1  # the share of impossible jets that a poor generator may still make

_SCALES = np.logspace(-6, 12, 18 * 50 + 1)  # 50 bins to a factor of ten
_PERCENTILES = np.arange(2, 100, 2)
_GAP = 10  # no spectrum leaves out a factor of ten
_WIDEST_RATIO = 300  # from the softest jets at the LHC to the hardest
_SOFTEST_JETS = 3  # GeV; jets in TeV and fractions of a jet's pT lie below


def check_unit(unit: str | None) -> None:
    if unit is not None:
        check_names([unit], _PER_GEV, "unit")


def in_gev(pt: np.ndarray, unit: str | None) -> np.ndarray:
    return pt if unit in (None, "GeV") else pt / np.float32(_PER_GEV[str(unit)])


def check_is_gev(pt: np.ndarray) -> None:
    """Refuse jets, (jets, slots), whose scalar pT lies beyond the collider's energy."""
    scalar_pt = np.einsum("js->j", pt)
    beyond = scalar_pt[scalar_pt > _COLLIDER_ENERGY]
    if len(beyond) > _MOST_OUTLIERS * np.count_nonzero(scalar_pt):
        raise JetsurfError(
            f"a scalar jet pT of {np.median(beyond):.3g} is beyond the LHC's energy in GeV, so it seems to be in MeV; "
            "set the `unit` option to MeV, or to GeV if that is meant"
        )
    if len(beyond):
        warn(f"Some jets have a scalar pT above {_COLLIDER_ENERGY:,} GeV, the energy of the LHC.")


def scale_histogram(scalar_pt: np.ndarray) -> np.ndarray:
    """Jets per logarithmic bin of scalar pT, without the empty ones."""
    return np.bincount(np.searchsorted(_SCALES[:-1], scalar_pt[scalar_pt > 0]), minlength=len(_SCALES))


def typical_scales(histogram: np.ndarray) -> tuple[float, ...]:
    """The median scalar pT, to 5%. Where gaps part the spectrum, as they do files in two units, that of each part."""
    if not histogram.any():
        return ()
    percentiles = _SCALES[np.searchsorted(histogram.cumsum(), _PERCENTILES / 100 * histogram.sum())]
    parts = np.split(percentiles, 1 + np.flatnonzero(percentiles[1:] > _GAP * percentiles[:-1]))
    return tuple(float(np.median(part)) for part in parts)


def check_same_unit(scales: Mapping[str, Sequence[float]]) -> None:
    """Refuse groups of jets, such as classes, whose `typical_scales` differ as only a unit can make them."""
    named = sorted((scale, name) for name, own in scales.items() for scale in own)
    if not named:
        return
    (low, softest), (high, hardest) = named[0], named[-1]
    if high / low > (_GAP if low < _SOFTEST_JETS else _WIDEST_RATIO):
        raise JetsurfError(
            f"{softest} jets have a scalar pT near {low:.2g} and {hardest} jets near {high:.2g}, so their units "
            "differ; give all in GeV, as `jetsurf convert --unit MeV` does for a file in MeV"
        )
