"""Particle types and impact parameters for a truth's constituents, once their kinematics are drawn.

p(features | kinematics) = Σ_flavour P(flavour | class) Π_constituents P(species | flavour) p(track | flavour, pT)

A jet's flavour is light or heavy, and is not seen, so its constituents are not independent. A neutral particle has
no track, and its four impact parameters are 0. For a charged one,

p(track) = p(errors | pT) [(1 - c) Π normal(value / error) + c Π Cauchy(value / error)] / Π errors,

where the products run over d0 and dz, and c is the chance that it is displaced.
"""

import math

import numpy as np

from jetsurf.jets import Jets
from jetsurf.jets.features import CHARGE, FEATURE_SETS, IMPACT_PARAMETERS, TYPES
from jetsurf.models.truths.factors import Normal

_HEAVY_CHANCE = {"qcd": 0.15, "top": 0.9}
_TYPE_CHANCES = np.array([[0.52, 0.12, 0.34, 0.01, 0.01], [0.52, 0.14, 0.28, 0.03, 0.03]])  # in light and heavy jets
_IS_CHARGED = np.array([True, False, False, True, True])  # of each type; both signs are equally likely
_DISPLACED, _DISPLACED_IF_HARD, _HARD_SHARE = 0.04, 0.5, 0.03
_CAUCHY_WIDTH = 10  # errors
_FINEST_D0_ERROR, _SCATTERING_PT = 0.01, 8  # mm, and the pT in GeV below which the error grows
_ERROR_SPREAD, _LOG_DZ_OVER_D0_ERROR = 0.15, Normal(math.log(2.5), 0.15)
_PROMPT = Normal(0, 1)


def _displaced_chance(pt: np.ndarray, heavy: np.ndarray | int) -> np.ndarray:
    """A heavy hadron takes much of its jet's pT, so its daughters are among the hard constituents."""
    share = pt / pt.sum(axis=1, keepdims=True)
    return _DISPLACED + heavy * _DISPLACED_IF_HARD * share / (share + _HARD_SHARE)


def _log_d0_error(pt: np.ndarray) -> Normal:
    return Normal(np.log(_FINEST_D0_ERROR * np.hypot(1, _SCATTERING_PT / np.where(pt > 0, pt, 1))), _ERROR_SPREAD)


def draw_features(jets: Jets, jet_class: str, rng: np.random.Generator) -> Jets:
    pt, shape = jets.pt.astype(np.float64), (len(jets), jets.pt.shape[1])
    heavy = (rng.random((len(jets), 1)) < _HEAVY_CHANCE[jet_class]).astype(int)
    kind = (rng.random((*shape, 1)) >= _TYPE_CHANCES.cumsum(axis=1)[heavy, :-1]).sum(axis=2)
    charged = _IS_CHARGED[kind] & jets.mask
    columns = {name: (kind == index) & jets.mask for index, name in enumerate(TYPES)}
    columns[CHARGE] = rng.choice([-1, 1], shape)
    d0_error = np.exp(_log_d0_error(pt).draw(rng, shape))
    displaced = rng.random(shape) < _displaced_chance(pt, heavy)
    for axis, error in (("d0", d0_error), ("dz", d0_error * np.exp(_LOG_DZ_OVER_D0_ERROR.draw(rng, shape)))):
        significance = np.where(displaced, _CAUCHY_WIDTH * rng.standard_cauchy(shape), _PROMPT.draw(rng, shape))
        columns |= {f"{axis}val": significance * error, f"{axis}err": error}
    columns |= {name: np.where(charged, columns[name], 0) for name in (CHARGE, *IMPACT_PARAMETERS)}
    return jets.replace(features={name: columns[name].astype(np.float32) for name in FEATURE_SETS["full"]})


def log_features(jets: Jets, jet_class: str) -> np.ndarray:
    """ln p(features | kinematics). It is -inf for a jet with a constituent that `draw_features` never makes."""
    pt, columns = jets.pt.astype(np.float64), {name: x.astype(np.float64) for name, x in jets.features.items()}
    types = np.stack([columns[name] for name in TYPES], axis=2)
    kind = types.argmax(axis=2)
    charged = _IS_CHARGED[kind] & jets.mask
    errors, values = (np.stack([columns[f"{axis}{part}"] for axis in ("d0", "dz")]) for part in ("err", "val"))
    possible = (types == np.eye(len(TYPES))[kind]).all(axis=2) & (np.abs(columns[CHARGE]) == charged)
    possible &= np.where(charged, errors > 0, (errors == 0) & (values == 0)).all(axis=0)

    log_errors = np.log(np.where(errors > 0, errors, 1))
    significance = values * np.exp(-log_errors)
    # Each error divides twice: from its logarithm to itself, and from the significance to the value.
    of_errors = _log_d0_error(pt).log_density(log_errors[0]) - 2 * log_errors.sum(axis=0)
    of_errors += _LOG_DZ_OVER_D0_ERROR.log_density(log_errors[1] - log_errors[0])
    prompt = _PROMPT.log_density(significance).sum(axis=0)
    cauchy = -np.log(math.pi * _CAUCHY_WIDTH * (1 + (significance / _CAUCHY_WIDTH) ** 2)).sum(axis=0)
    flavours = []
    for heavy, chance in enumerate((1 - _HEAVY_CHANCE[jet_class], _HEAVY_CHANCE[jet_class])):
        displaced = _displaced_chance(pt, heavy)
        track = of_errors + np.logaddexp(np.log1p(-displaced) + prompt, np.log(displaced) + cauchy) - math.log(2)
        terms = np.log(_TYPE_CHANCES[heavy, kind]) + np.where(charged, track, 0)
        flavours.append(math.log(chance) + terms.sum(axis=1, where=jets.mask))
    return np.where((possible | ~jets.mask).all(axis=1), np.logaddexp(*flavours), -np.inf)
