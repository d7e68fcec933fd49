"""What the limit study measures on request."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from jetsurf.jets import Jets, concatenate
from jetsurf.jets.identity import seeded_uniform
from jetsurf.pipeline.selection import Sample
from jetsurf.studies.limit.cast import Cast
from jetsurf.studies.observables import subjettiness_ratios
from jetsurf.studies.summaries import auc, optional
from jetsurf.studies.two_sample import classifier_test, of_class

_REGIONS = 6
_CAUGHT_PULL = 3


def _half(sample: Sample, second: bool, stretch: float = 0) -> Sample:
    def change(jets: Jets) -> Jets:
        jets = jets[(seeded_uniform(jets.ids, 0, "half") >= 0.5) == second]
        return Jets(jets.pt, jets.deta * (1 + stretch), jets.dphi * (1 + stretch), jets.label, jets.classes, jets.cap)

    return sample.changed(change, "half", second, stretch)


def power(cast: Cast) -> dict[str, Any]:
    """The classifier on two halves of the data, one of which has its angles stretched."""
    recipe, stretches, found = cast.settings.recipe("classifier"), sorted({0.0, *cast.settings.stretches}), {}
    for role, jet_class in cast.stages.roles.items():
        jets, aucs = of_class(cast.data, jet_class, 2 * cast.settings.classifier_jets), []
        for stretch in stretches:
            halves = jets.map(partial(_half, second=False)), jets.map(partial(_half, second=True, stretch=stretch))
            aucs.append(auc(classifier_test(cast.stages, f"a stretch of {stretch:g}, {role}", recipe, *halves)))
        caught = (
            x for x, each in zip(stretches, aucs, strict=True) if each["value"] - 0.5 > _CAUGHT_PULL * each["error"]
        )
        found[role] = {"auc": aucs, "smallest_caught": next(caught, None)}
    return {"stretches": stretches, **found}


def regions(cast: Cast) -> dict[str, Any]:
    """Where the background lies that the tagger passes at 50% signal efficiency, and the optimal cut does not."""
    curves = {"tagger": cast.surrogate_tagger(cast.training_jets), "optimum": cast.surrogate.optimum}
    passing = {name: np.concatenate(curve.passing_background(0.5)) for name, curve in curves.items()}
    pieces = (jets for name in cast.stages.pair for jets in cast.surrogate.test.only(name).jets)
    passes = (passing["tagger"] > 0) | (passing["optimum"] > 0)
    jets = concatenate(list(pieces))[passes]
    passing = {name: weights[passes] for name, weights in passing.items()}
    tau32 = np.nan_to_num(subjettiness_ratios(jets)[1])
    found = {}
    for quantity, values in (("jet_mass", jets.mass), ("multiplicity", jets.multiplicity), ("tau32", tau32)):
        low, high = np.quantile(values, [0.005, 0.995])
        if quantity == "multiplicity":
            step = (high - low) // _REGIONS + 1
            edges = np.ceil(high) + 0.5 - step * np.arange(_REGIONS, -1, -1)
        else:
            edges = np.linspace(low, max(high, low + 1e-6), _REGIONS + 1)
        region = np.searchsorted(edges[1:-1], values)  # the outer regions take the jets beyond them
        sums = {name: np.bincount(region, weights, _REGIONS) for name, weights in passing.items()}
        error = np.sqrt(np.bincount(region, (passing["tagger"] - passing["optimum"]) ** 2, _REGIONS))
        arrays = sums | {"edges": edges, "excess": sums["tagger"] - sums["optimum"], "error": error}
        found[quantity] = {name: values.tolist() for name, values in arrays.items()}
    return found


def sizes(cast: Cast) -> list[dict[str, Any]]:
    """The tagger's share of the optimum against its training jets, which the surrogate can supply without end."""
    curves = {count: cast.surrogate_tagger(count) for count in sorted({*cast.settings.tagger_jets, cast.training_jets})}
    return [
        {"jets": count, "auc": auc(curve), "share": optional(curve.ratio(cast.surrogate.optimum, 0.5, paired=True))}
        for count, curve in curves.items()
    ]


def caps(cast: Cast) -> list[dict[str, Any]]:
    """The bound and the estimate at other caps on constituents, each with models of its own."""
    rows = []
    for cap in sorted(set(cast.settings.caps)):
        stages = replace(cast.stages, suffix=f", cap {cap}")
        other = Cast(stages, cast.settings.model_copy(update={"cap": cap}), cast.source)
        best, own = other.bound.curves[other.bound.best], other.surrogate.optimum
        rows.append(
            {
                "cap": cap,
                "bound": best.rejection(0.5).to_json(),
                "estimate": own.rejection(0.5).to_json(),
                "over_held_out": optional(own.ratio(other.bound.curves["surrogate"], 0.5, paired=False)),
            }
        )
    return rows
