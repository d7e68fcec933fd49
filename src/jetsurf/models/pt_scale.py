"""Whether jets are in the unit of those that a model was trained on."""

import numpy as np

from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError
from jetsurf.jets import Jets

# MeV and TeV are 1,000 times off, and jets of 20 GeV or 10 TeV are within 25 times of the usual 500 GeV.
_FAR = 50
# Fractions of a jet's pT add up to 1 at most, which gives them away even for a model of soft jets.
_FAR_FOR_FRACTIONS = 5
_FRACTIONS_SUM = 1.1
# Fewer jets than this, or a smaller share, may be outliers.
_LEAST_JETS = 10
_LEAST_SHARE = 0.25


def median_leading_pt(jets: Jets) -> float:
    return float(np.median(jets.pt[:, 0]))


def leading_pt_from_spread(mean: float, deviation: float) -> float:
    """From those of all constituents' ln pT. The hardest of some tens lies about two deviations above the mean."""
    return float(np.exp(mean + 2 * deviation))


def check_pt_scale(jets: Jets, trained_leading_pt: float) -> None:
    """Refuse jets whose leading constituents are, as a set, nowhere near those of the training jets."""
    leading = jets.pt.max(axis=1, initial=0)
    ratio, filled = leading / trained_leading_pt, leading > 0
    fractions = (ratio < 1 / _FAR_FOR_FRACTIONS) & (jets.pt.sum(axis=1) < _FRACTIONS_SUM)
    far = filled & ((ratio > _FAR) | (ratio < 1 / _FAR) | fractions)
    if far.sum() <= _LEAST_SHARE * filled.sum():
        return
    message = (
        f"{far.sum():,} of {filled.sum():,} jets have a leading pT near {np.median(leading[far]):.3g}, but the model "
        f"was trained near {trained_leading_pt:.3g}; give pT in the same unit (GeV, not MeV, TeV or fractions)"
    )
    if far.sum() >= _LEAST_JETS:
        raise JetsurfError(message)
    if far.sum() == filled.sum():
        warn(f"{message}.")
