"""What two samples of jets are compared in."""

from functools import cached_property

import numpy as np

from jetsurf.base.seeds import generator
from jetsurf.jets import Jets, kinematics, substructure
from jetsurf.stats.distances import frechet_distance, kernel_distance, wasserstein
from jetsurf.stats.estimate import Estimate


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


def distances(real: Observables, generated: Observables, seed: int) -> dict[str, Estimate]:
    rng, masks = generator(seed, "distances"), (real.jets.mask, generated.jets.mask)
    theirs = generated.for_wasserstein()
    return {
        **{
            name: wasserstein(x, theirs[name], rng, masks if x.ndim == 2 else None)
            for name, x in real.for_wasserstein().items()
        },
        "fpd": frechet_distance(real.polynomials, generated.polynomials, rng),
        "kpd": kernel_distance(real.polynomials, generated.polynomials, rng),
    }
