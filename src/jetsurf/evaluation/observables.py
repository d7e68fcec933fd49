"""What two samples of jets are compared in."""

from functools import cached_property

import numpy as np

from jetsurf.base.seeds import generator
from jetsurf.jets import Jets, kinematics, substructure
from jetsurf.jets.features import CHARGE, IMPACT_PARAMETERS, TYPES
from jetsurf.stats.distances import frechet_distance, kernel_distance, wasserstein
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.histograms import Overlay, overlay

PARTICLE_TYPE = "particle_type"  # its place in `TYPES`
_TYPE_EDGES = np.arange(len(TYPES) + 1) - 0.5
_IMPACT_SCALE = 0.01  # in mm, about a track's resolution


class Observables:
    def __init__(self, jets: Jets) -> None:
        self.jets = jets
        self.pt, self.mass = kinematics.transverse_momentum(*jets.columns), jets.mass

    @cached_property
    def polynomials(self) -> np.ndarray:
        return substructure.energy_flow(self.jets.columns)

    def for_histograms(self) -> dict[str, np.ndarray]:
        """NaN marks padding, and a ratio that a jet has too few constituents for."""
        pt, deta, dphi = (np.where(self.jets.mask, values, np.nan) for values in self.jets.columns)
        tau21, tau32 = substructure.subjettiness_ratios(self.jets.columns)
        return {
            "log_pt": np.log(pt),
            "deta": deta,
            "dphi": dphi,
            "multiplicity": self.jets.multiplicity,
            "jet_pt": self.pt,
            "jet_mass": self.mass,
            "tau21": tau21,
            "tau32": tau32,
            "d2": substructure.d2(self.polynomials),
        }

    def of_features(self) -> dict[str, np.ndarray]:
        """The standard ones that the jets have. NaN marks padding, and a neutral particle's impact parameters."""
        features, found = self.jets.features, {}
        if CHARGE in features:
            found[CHARGE] = features[CHARGE]
        if features.keys() >= set(TYPES):
            flags = np.stack([features[name] for name in TYPES])
            found[PARTICLE_TYPE] = np.where(flags.any(axis=0), flags.argmax(axis=0), np.nan)
        for name in (name for name in IMPACT_PARAMETERS if name in features):
            of_tracks = np.where(features[name] != 0, features[name], np.nan)
            found[name] = np.log10(np.abs(of_tracks)) if name.endswith("err") else np.arcsinh(of_tracks / _IMPACT_SCALE)
        return {name: np.where(self.jets.mask, values, np.nan) for name, values in found.items()}

    def for_wasserstein(self) -> dict[str, np.ndarray]:
        """Relative to the jet's pT, as in JetNet."""
        four_point = self.polynomials[:, substructure.FOUR_POINT].T
        return {
            "w1_mass": self.mass / self.pt,
            "w1_pt": (self.jets.pt / self.pt[:, None]).astype(np.float32),
            "w1_deta": self.jets.deta,
            "w1_dphi": self.jets.dphi,
            **{f"w1_efp_{k}": values for k, values in enumerate(four_point, 1)},
        }


def overlays(real: Observables, generated: Observables) -> dict[str, Overlay]:
    """Of the kinematic quantities, with each side's event weights."""
    theirs, weights = generated.for_histograms(), (real.jets.weight, generated.jets.weight)
    return {name: overlay(values, theirs[name], weights=weights) for name, values in real.for_histograms().items()}


def feature_overlays(real: Observables, generated: Observables) -> dict[str, Overlay]:
    """Of the standard features that both sides have."""
    theirs, weights = generated.of_features(), (real.jets.weight, generated.jets.weight)
    return {
        name: overlay(values, theirs[name], edges=_TYPE_EDGES if name == PARTICLE_TYPE else None, weights=weights)
        for name, values in real.of_features().items()
        if name in theirs
    }


def distances(real: Observables, generated: Observables, seed: int) -> dict[str, Estimate]:
    rng, masks = generator(seed, "distances"), (real.jets.mask, generated.jets.mask)
    theirs, weights = generated.for_wasserstein(), (real.jets.weight, generated.jets.weight)
    return {
        **{
            name: wasserstein(x, theirs[name], rng, masks if x.ndim == 2 else None, weights)
            for name, x in real.for_wasserstein().items()
        },
        "fpd": frechet_distance(real.polynomials, generated.polynomials, rng, weights),
        "kpd": kernel_distance(real.polynomials, generated.polynomials, rng, weights),
    }
