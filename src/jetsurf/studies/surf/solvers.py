"""Figures 8 and 9: the optimum that the flow claims under each solver. All solvers start from the same noise."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from jetsurf.evaluation.curves import CurveSummary
from jetsurf.evaluation.results import Finding
from jetsurf.evaluation.serialising import INLINE, UNLESS_NONE
from jetsurf.evaluation.surrogate import exact_ratio
from jetsurf.models.flows.flow import Flow
from jetsurf.models.loading import adjusted
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.stages import Arrays
from jetsurf.stats.roc import Curve
from jetsurf.studies.definition import Conclusion
from jetsurf.studies.surf import models

REFINEMENTS = 5
_ROUND_TRIP_JETS = 8
_EDGES = np.linspace(-16, 2, 73)


@dataclass(frozen=True)
class SolverCurve:
    curve: CurveSummary = field(metadata=INLINE)
    ratio_rms_error: float | None = field(default=None, metadata=UNLESS_NONE)  # in nats, against the default solver


@dataclass(frozen=True)
class Solvers(Finding):
    euler_steps: tuple[int, int]
    curves: Mapping[str, SolverCurve]
    round_trip: Arrays


def declare(study: models.Surf) -> Conclusion:
    stages, (few, many) = study.stages, study.settings.euler_steps

    def with_solver(name: str, **changes: object) -> Lazy[Flow]:
        return models.reference(study).model.map(lambda flow: cast(Flow, adjusted(flow, **changes)), f"{name} solver")

    flows = {
        "default": with_solver("default", solver="gauss"),
        "naive": with_solver("naive", solver="euler", euler_steps=few, refinements=0),
        "refined": with_solver("refined", solver="euler", euler_steps=few, refinements=REFINEMENTS),
        "fine": with_solver("fine", solver="euler", euler_steps=many, refinements=0),
    }
    own, converged, default = {}, {}, flows["default"]
    for name, flow in flows.items():
        jets = stages.sample(f"jets of the {flow.name}", flow, study.settings.solver_jets, "ode", noise_of=default)
        own[name] = stages.score(flow, jets).map(exact_ratio).map(lambda ratio: Curve(ratio, ratio))
        if flow is not default:
            converged[name] = stages.score(default, jets)

    def round_trips() -> Arrays:
        histograms = {}
        for name in ("naive", "refined"):
            errors = (
                adjusted(flows[name].value).double().round_trip_errors(_ROUND_TRIP_JETS, stages.pair[0], stages.seed)
            )
            digits = np.log10(np.clip(np.abs(errors), 10 ** _EDGES[0], 10 ** _EDGES[-1]))
            histograms[name] = np.histogram(digits, _EDGES)[0] / len(digits)
            histograms[f"{name}_median"] = np.median(np.abs(errors))
        return histograms

    def key() -> object:
        return [flows["naive"].value.fingerprint, REFINEMENTS, stages.pair[0], stages.seed]

    errors = stages.compute("steps", "reference", "Step forward and back", key, round_trips, *flows.values())

    def summary(name: str) -> SolverCurve:
        if name not in converged:
            return SolverCurve(study.summary(own[name]))
        difference = np.subtract(own[name].value.scores, converged[name].value.scores.scores)
        return SolverCurve(
            study.summary(own[name], own["default"], paired=True), float(np.sqrt(np.mean(difference**2)))
        )

    return lambda: Solvers((few, many), {name: summary(name) for name in flows}, {"edges": _EDGES, **errors.value})
