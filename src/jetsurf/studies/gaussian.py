"""SURF's Gaussian toys: how little mismodelling inflates a ROC curve, and whether flow likelihoods find the optimum."""

import math
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from jetsurf.base.errors import JetsurfError
from jetsurf.base.seeds import generator
from jetsurf.jets import Jets
from jetsurf.models.flows.gaussian_toy import DIMENSIONS, ToyFlow, as_columns
from jetsurf.pipeline.selection import Source
from jetsurf.pipeline.stages import Stages
from jetsurf.stats import gaussians
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.roc import roc
from jetsurf.studies.definition import Study, TwoClassSettings
from jetsurf.studies.summaries import EFFICIENCIES, optional, summarise_checks, summarise_curve, weighted_curve

FLOW_MEANS = (0.4, -0.4)
SHIFT_MEANS = {
    "original": (1, 0),
    "shifted": (1.1, -0.1),
    "signal_two_sample": (1.1, 1),
    "background_two_sample": (0, -0.1),
}


class GaussianSettings(TwoClassSettings):
    """Numbers of points are per class."""

    train_points: int = Field(ge=20, le=10_000_000)
    test_points: int = Field(ge=20, le=10_000_000)
    shift_points: int = Field(ge=20, le=10_000_000)
    flow: dict[str, Any]

    @model_validator(mode="after")
    def _is_the_toy(self) -> Self:
        if (self.cap, self.signal, self.background, self.windows()) != (DIMENSIONS, None, None, {}):
            raise JetsurfError("the Gaussian study has no cap, classes or windows to choose")
        self.recipe("flow", ToyFlow)
        return self


_SMALL = {
    "cap": DIMENSIONS,
    "train_points": 500_000,
    "test_points": 4000,
    "shift_points": 200_000,
    "flow": {"kind": "toy-fm"},
}
PRESETS = {
    "small": _SMALL,
    "paper": _SMALL | {"train_points": 2_000_000, "test_points": 20_000, "shift_points": 2_000_000},
}


def _draw(settings: GaussianSettings, purpose: str, means: tuple[float, float], count: int) -> list[np.ndarray]:
    rng = generator(settings.seed, "gaussian", purpose)
    return [mean + rng.standard_normal((count, DIMENSIONS), dtype=np.float32) for mean in means]


def training_points(settings: GaussianSettings) -> Jets:
    points = np.concatenate(_draw(settings, "train", FLOW_MEANS, settings.train_points))
    pt, deta, dphi = as_columns(points)
    return Jets(pt, deta, dphi, np.repeat([0, 1], settings.train_points), ("signal", "background"))


def _closed_form(means: tuple[float, float]) -> dict[str, Any]:
    distance = (means[0] - means[1]) * math.sqrt(DIMENSIONS)
    values = [gaussians.rejection(distance, efficiency) for efficiency in EFFICIENCIES]
    return {
        "auc": Estimate.linear(gaussians.auc(distance), 0).to_json(),
        "r50": Estimate.linear(gaussians.rejection(distance, 0.5), 0).to_json(),
        "efficiency": EFFICIENCIES,
        "rejection": dict.fromkeys(("value", "low", "high"), values),
    }


def run(stages: Stages, settings: GaussianSettings, source: Source) -> dict[str, Any]:
    shifts = {}
    for name, means in SHIFT_MEANS.items():
        points = _draw(settings, name, means, settings.shift_points)
        shifts[name] = roc(*(gaussians.log_ratio(side.astype(float), *means) for side in points), exact=True)

    flow = stages.train("flow", settings.recipe("flow"), source.at(settings.cap))
    scores = stages.score(
        "Score their samples", flow, stages.sample("Sample the flows", flow, settings.test_points, "test")
    ).scores
    curve, exact = weighted_curve(scores, scores), _closed_form(FLOW_MEANS)
    summary, found = summarise_curve(curve), curve.rejection(0.5)
    truth = exact["rejection"]["value"]
    ratio = {
        part: [x and x / y for x, y in zip(band, truth, strict=True)] for part, band in summary["rejection"].items()
    }
    return {
        "answer": {
            "inflation": optional(shifts["shifted"].ratio(shifts["original"], 0.5, paired=False)),
            "flow_pull": None if found.bound else math.log(found.value / exact["r50"]["value"]) / found.log_error,
        },
        "shifts": {name: summarise_curve(each) for name, each in shifts.items()},
        "closed_forms": {name: _closed_form(means) for name, means in SHIFT_MEANS.items()} | {"flow": exact},
        "flow": summary | {"over_baseline": {"rejection": ratio}},
        "checks": {"flow": summarise_checks(curve)},
    }


STUDY = Study(GaussianSettings, PRESETS, run, training_points)
