"""Where the background lies that a tagger passes, and the optimal cut does not."""

from dataclasses import dataclass

import numpy as np

from jetsurf.evaluation.observables import subjettiness_ratios
from jetsurf.jets import Jets
from jetsurf.stats.roc import Curve

_REGIONS = 6


@dataclass(frozen=True)
class Passing:
    """Shares of all background jets, in bins. The outer bins take the jets beyond them."""

    edges: np.ndarray
    tagger: np.ndarray
    optimum: np.ndarray
    excess: np.ndarray
    error: np.ndarray


def passing_background(jets: Jets, tagger: Curve, optimum: Curve, efficiency: float) -> dict[str, Passing]:
    """By mass, multiplicity and τ32. `jets` are those of both curves: the signal's, then the background's."""
    weights = np.stack([np.concatenate(curve.passing_background(efficiency)) for curve in (tagger, optimum)])
    jets, weights = jets[weights.any(axis=0)], weights[:, weights.any(axis=0)]
    if not len(jets):
        return {}
    tau32, found = np.nan_to_num(subjettiness_ratios(jets)[1]), {}
    for quantity, values in (("jet_mass", jets.mass), ("multiplicity", jets.multiplicity), ("tau32", tau32)):
        low, high = np.quantile(values, [0.005, 0.995])
        if quantity == "multiplicity":
            step = (high - low) // _REGIONS + 1
            edges = np.ceil(high) + 0.5 - step * np.arange(_REGIONS, -1, -1)
        else:
            edges = np.linspace(low, max(high, low + 1e-6), _REGIONS + 1)
        region = np.searchsorted(edges[1:-1], values)
        of_tagger, of_optimum = (np.bincount(region, each, _REGIONS) for each in weights)
        error = np.sqrt(np.bincount(region, (weights[0] - weights[1]) ** 2, _REGIONS))
        found[quantity] = Passing(edges, of_tagger, of_optimum, of_tagger - of_optimum, error)
    return found
