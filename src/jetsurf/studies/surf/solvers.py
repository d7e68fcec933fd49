"""Figures 8 and 9: how the flow's optimum depends on its solver. All solvers start from the same noise."""

from typing import Any

import numpy as np

from jetsurf.models.flows.flow import Flow
from jetsurf.models.loading import adjusted
from jetsurf.pipeline.stages import Arrays
from jetsurf.studies.summaries import summarise_curve, weighted_curve
from jetsurf.studies.surf.cast import Cast

REFINEMENTS = 5
_ROUND_TRIP_JETS = 8
_EDGES = np.linspace(-16, 2, 73)


def run(cast: Cast) -> dict[str, Any]:
    stages, (few, many) = cast.stages, cast.settings.euler_steps
    default = adjusted(cast.reference.model, solver="gauss")
    flows = {
        "default": default,
        "naive": adjusted(default, solver="euler", euler_steps=few, refinements=0),
        "refined": adjusted(default, solver="euler", euler_steps=few, refinements=REFINEMENTS),
        "fine": adjusted(default, solver="euler", euler_steps=many, refinements=0),
    }
    curves, summaries = {}, {}
    for name, flow in flows.items():
        jets = stages.sample(f"Sample with the {name} solver", flow, cast.settings.solver_jets, "ode", noise_of=default)
        own = stages.score(f"Score with the {name} solver", flow, jets).scores
        curves[name] = weighted_curve(own, own)
        if name == "default":
            summaries[name] = summarise_curve(curves[name])
            continue
        converged = stages.score(f"Score the {name} solver's jets with the default", default, jets).scores
        error = float(np.sqrt(np.mean(np.square(np.subtract(own.scores, converged.scores)))))
        summaries[name] = summarise_curve(curves[name], curves["default"], paired=True) | {"ratio_rms_error": error}

    def round_trips() -> Arrays:
        histograms = {}
        for name in ("naive", "refined"):
            flow = adjusted(flows[name]).double()
            assert isinstance(flow, Flow)
            errors = flow.round_trip_errors(_ROUND_TRIP_JETS, stages.pair[0], stages.seed)
            digits = np.log10(np.clip(np.abs(errors), 10 ** _EDGES[0], 10 ** _EDGES[-1]))
            histograms[name] = np.histogram(digits, _EDGES)[0] / len(digits)
            histograms[f"{name}_median"] = np.median(np.abs(errors))
        return histograms

    inputs = [flows["naive"].fingerprint, REFINEMENTS, stages.pair[0], stages.seed]
    errors = stages.compute("Step forward and back", "steps", inputs, round_trips)
    round_trip = {"edges": _EDGES.tolist()} | {name: values.tolist() for name, values in errors.items()}
    return {"solvers": {"curves": summaries, "round_trip": round_trip}}
