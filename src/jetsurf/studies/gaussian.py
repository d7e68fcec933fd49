"""SURF's Gaussian toys: how little mismodelling inflates a ROC curve, and whether flow likelihoods find the optimum."""

import math
from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from jetsurf.base.errors import JetsurfError
from jetsurf.base.files import digest
from jetsurf.base.seeds import generator
from jetsurf.evaluation.curves import EFFICIENCIES, Band, CurveSummary, Ratios, summarise_curve
from jetsurf.evaluation.results import Finding, GivenJets, Scope
from jetsurf.evaluation.serialising import WorkingPoint
from jetsurf.evaluation.surrogate import check_sampler, checked_ratio
from jetsurf.evaluation.verdict import NEAR_ONE
from jetsurf.models.flows.gaussian_toy import DIMENSIONS, ToyFlow
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.sampler_checks import gathered_and_evaluated
from jetsurf.pipeline.stages import Arrays
from jetsurf.stats import gaussians
from jetsurf.stats.conditions import Condition
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.given_scores import roc
from jetsurf.stats.roc import Curve, Rejection
from jetsurf.studies.definition import Declared, StagesFor, Study
from jetsurf.studies.settings import RawSettings, TwoClassSettings
from jetsurf.training.inputs import PointInput

_POINTS = "Gaussian points"
CLASSES = ("signal", "background")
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
    flow: RawSettings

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


def training_points(settings: GaussianSettings) -> PointInput:
    asked = "train", FLOW_MEANS, settings.train_points
    return PointInput(CLASSES, digest(_POINTS, settings.seed, asked), lambda: _draw(settings, *asked))


def _own_ratios(flow: ToyFlow, count: int, seed: int) -> Arrays:
    """The flows' log ratio, on each one's own points."""
    drawn = {name: flow.sample_points(count, name, generator(seed, "gaussian", "test", name))[0] for name in CLASSES}
    return {name: np.subtract(*(flow.point_log_prob(x, under) for under in CLASSES)) for name, x in drawn.items()}


def _sampler_pairs(model: ToyFlow, pair: tuple[str, str]) -> Arrays:
    return gathered_and_evaluated(model.sample_points, model.point_log_prob, pair)


@dataclass(frozen=True)
class Answer:
    inflation: Estimate | None
    flow_over_closed_form: Condition
    flow_pull: float | None


@dataclass(frozen=True)
class Toys(Finding):
    at_top_level = True
    answer: Answer
    shifts: Mapping[str, CurveSummary]
    closed_forms: Mapping[str, CurveSummary]
    flow: CurveSummary


def _closed_form(means: tuple[float, float], point: WorkingPoint) -> CurveSummary:
    distance = (means[0] - means[1]) * math.sqrt(DIMENSIONS)
    values = np.array([gaussians.rejection(distance, efficiency) for efficiency in EFFICIENCIES])
    quoted = gaussians.rejection(distance, point.efficiency)
    auc, at = Estimate.linear(gaussians.auc(distance), 0), {point: Rejection(quoted, 0, quoted, quoted)}
    return CurveSummary(_POINTS, "closed form", 0, 0, auc, point, at, {}, EFFICIENCIES, Band(values, values, values))


def _shifted(settings: GaussianSettings, name: str) -> Curve:
    means = SHIFT_MEANS[name]
    points = _draw(settings, name, means, settings.shift_points)
    return roc(
        *(gaussians.log_ratio(side.astype(float), *means) for side in points), exact=True, checked=True
    )  # a closed form


def declare(settings: GaussianSettings, stages_for: StagesFor) -> Declared:
    stages = stages_for(CLASSES)
    point, asked = WorkingPoint(settings.efficiency), (settings.test_points, settings.seed)
    model = stages.train("flow", settings.recipe("flow"), Lazy(_POINTS, lambda: training_points(settings)), ToyFlow)
    log_ratio = stages.compute(
        "points",
        model.name,
        "Sample and score its points",
        lambda: [model.value.fingerprint, asked],
        lambda: _own_ratios(model.value, *asked),
        model,
    ).map(lambda arrays: (arrays["signal"], arrays["background"]))
    checks = checked_ratio(model.name, log_ratio, check_sampler(stages, model, _sampler_pairs))

    def conclude() -> Toys:
        shifts, exact = {name: _shifted(settings, name) for name in SHIFT_MEANS}, _closed_form(FLOW_MEANS, point)
        flow = summarise_curve(
            checks.value.curve(log_ratio.value, log_ratio.value), "points generated by the flows", point
        )
        found, truth = flow.quoted, exact.quoted.value
        ratio = None if found.bound else Estimate.logarithmic(found.value / truth, found.log_error)
        band = Band(*(np.array(astuple(flow.rejection)) / exact.rejection.value))
        answer = Answer(
            shifts["shifted"].ratio(shifts["original"], point.efficiency, paired=False),
            NEAR_ONE.hold(f"the flows' {point} over the closed form", ratio),
            math.log(ratio.value) / found.log_error if ratio else None,
        )
        return Toys(
            answer,
            {name: summarise_curve(each, _POINTS, point) for name, each in shifts.items()},
            {name: _closed_form(means, point) for name, means in SHIFT_MEANS.items()} | {"flow": exact},
            replace(flow, over_baseline=Ratios({point: ratio}, False, band)),
        )

    points = GivenJets(dict.fromkeys(CLASSES, settings.train_points), training_points(settings).key)
    scope = Scope(*CLASSES, settings.cap, points, features=())
    return Declared(scope, stages, {"toys": conclude}, {checks.name: checks})


STUDY = Study(GaussianSettings, PRESETS, parts={}, without_jets=declare)
