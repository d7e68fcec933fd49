"""Any score's ROC on held-out jets is a lower bound on the true optimum. Validation jets choose the score."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jetsurf.models.density import Density
from jetsurf.models.model import Model
from jetsurf.pipeline.selection import Sample
from jetsurf.pipeline.stages import Stages
from jetsurf.stats.roc import Curve, Pair, roc
from jetsurf.studies.summaries import mean, summarise_curve

_BLEND_WEIGHTS = (0.25, 0.5, 0.75)


@dataclass(frozen=True)
class Bound:
    validation_auc: dict[str, float]
    curves: dict[str, Curve]  # on test jets
    mean_log_prob: dict[str, Any]

    @property
    def best(self) -> str:
        return max(self.validation_auc, key=self.validation_auc.__getitem__)

    def summary(self) -> dict[str, Any]:
        return {
            "bounding_score": self.best,
            "r50_lower_limit": self.curves[self.best].rejection(0.5).lower_limit,
            "validation_auc": self.validation_auc,
            "curves": {name: summarise_curve(curve) for name, curve in self.curves.items()},
            "mean_log_prob": self.mean_log_prob,
        }


def lower_bound(
    stages: Stages, models: Mapping[str, Model], validation: Sample, test: Sample, *, blend: bool = False
) -> Bound:
    """With `blend`, a weighted mean of the two models' scores competes too, since they make different mistakes."""
    scores, mean_log_prob = {}, {}
    for name, model in models.items():
        chosen_on = stages.score(f"Score validation data with the {name}", model, validation)
        tested = stages.score(f"Score test data with the {name}", model, test)
        scores[name] = chosen_on.scores.scores, tested.scores.scores
        if isinstance(model, Density):
            mean_log_prob[name] = {jet_class: mean(tested.log_prob(jet_class)) for jet_class in stages.pair}
    if blend:
        first, second = scores.values()
        blends = ([_blend(x, y, weight) for x, y in zip(first, second, strict=True)] for weight in _BLEND_WEIGHTS)
        on_validation, on_test = max(blends, key=lambda each: roc(*each[0]).auc)
        scores["mean of both scores"] = on_validation, on_test
    return Bound(
        {name: roc(*each[0]).auc for name, each in scores.items()},
        {name: roc(*each[1]) for name, each in scores.items()},
        mean_log_prob,
    )


def _blend(first: Pair, second: Pair, weight: float) -> Pair:
    return (1 - weight) * first[0] + weight * second[0], (1 - weight) * first[1] + weight * second[1]
