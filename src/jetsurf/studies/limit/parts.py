"""What the limit study measures unless told otherwise."""

from typing import Any

import numpy as np

from jetsurf.stats.roc import Curve, roc
from jetsurf.studies.limit.cast import Cast, numbered
from jetsurf.studies.summaries import auc, optional, summarise_curve, summarise_target
from jetsurf.studies.two_sample import classifier_test, of_class

TAIL_SHARE = 0.05


def bound(cast: Cast) -> dict[str, Any]:
    return cast.bound.summary()


def optimum(cast: Cast) -> dict[str, Any]:
    """The surrogate's own optimum, against held-out data and against other training seeds."""
    own = cast.surrogate.optimum
    seeds = [own, *(cast.trained_surrogate(number).optimum for number in range(2, cast.settings.seeds + 1))]
    values = [curve.rejection(0.5).value for curve in seeds]
    return {
        "curve": summarise_curve(own),
        "seeds": [curve.rejection(0.5).to_json() for curve in seeds],
        "mean": float(np.mean(values)),
        "spread": float(np.std(values, ddof=1)) if len(seeds) > 1 else None,
        "over_held_out": optional(own.ratio(cast.bound.curves["surrogate"], 0.5, paired=False)),
        "over_bound": optional(own.ratio(cast.bound.curves[cast.bound.best], 0.5, paired=False)),
    }


def gap(cast: Cast) -> dict[str, Any]:
    """How far a tagger is from the optimum where that is known: on surrogate jets, with as many as the data has."""
    curve, best = cast.surrogate_tagger(cast.training_jets), cast.surrogate.optimum
    return {"curve": summarise_curve(curve, best, paired=True), "auc_gap": best.auc_difference(curve).to_json()}


def surf(cast: Cast) -> dict[str, Any]:
    """The inflation of targets that learn the surrogate as it learned the data."""
    count, targets = cast.settings.target_jets or cast.training_jets, []
    for number in range(1, cast.settings.target_seeds + 1):
        (name, apart), recipe = numbered("target", number), cast.settings.recipe("target")
        target = cast.surrogate.target(name, recipe, cast.surrogate_jets(count), cast.settings.test_jets, *apart)
        transferred = cast.surrogate.curve(name, target.model)
        targets.append(summarise_target(target.optimum, transferred, cast.surrogate.optimum))
    return {"jets": count, "truth": cast.surrogate.optimum.rejection(0.5).to_json(), "targets": targets}


def _tail(cast: Cast, background: Curve) -> dict[str, Any]:
    """The classifier test among the background jets that the tagger finds most like signal."""
    on_data, on_surrogate = cast.bound.curves["tagger"], cast.surrogate.curve("tagger", cast.tagger)
    cut = np.quantile(on_data.scores[1], 1 - TAIL_SHARE)
    sides = [
        scores[tagged.scores[1] >= cut]
        for scores, tagged in zip(background.scores, (on_data, on_surrogate), strict=True)
    ]
    return {
        "share": TAIL_SHARE,
        "jets": [len(side) for side in sides],
        "auc": auc(roc(*sides)) if min(map(len, sides)) > 1 else None,
        "tagger_on_surrogate": on_surrogate.rejection(0.5).to_json(),
        "closure": optional(on_surrogate.ratio(on_data, 0.5, paired=False)),
    }


def tests(cast: Cast) -> dict[str, Any]:
    """Two-sample tests of the surrogate against the data."""
    recipe, count, curves = cast.settings.recipe("classifier"), cast.settings.classifier_jets, {}
    for role, jet_class in cast.stages.roles.items():
        real, generated = (of_class(jets, jet_class, count) for jets in (cast.data, cast.surrogate.jets))
        curves[role] = classifier_test(cast.stages, f"data against surrogate, {role}", recipe, real, generated)
    return {role: auc(curve) for role, curve in curves.items()} | {"tail": _tail(cast, curves["background"])}
