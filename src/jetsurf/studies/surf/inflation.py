"""Figures 3 and 6: the target's optimum and both taggers, against the reference's truth."""

from typing import Any

from jetsurf.models.model import Model
from jetsurf.studies.bound import lower_bound
from jetsurf.studies.summaries import optional, summarise_curve, summarise_target
from jetsurf.studies.surf.cast import Cast


def run(cast: Cast) -> dict[str, Any]:
    models: dict[str, Model] = {}
    curves = {}
    for role in ("reference", "target"):
        surrogate = getattr(cast, role)
        tagger = cast.stages.train(f"{role} tagger", cast.settings.recipe("tagger"), surrogate.train)
        models |= {role: surrogate.model, f"{role} tagger": tagger}
        curves[f"{role}_optimal"] = surrogate.optimum
        curves[f"{role}_tagger"] = surrogate.curve(f"{role} tagger", tagger)
    curves["target_on_reference"] = cast.reference.curve("target", cast.target.model)

    optimum = curves["reference_optimal"]
    return {
        "answer": {
            "reference_r50": optimum.rejection(0.5).to_json(),
            "tagger_share": optional(curves["reference_tagger"].ratio(optimum, 0.5, paired=True)),
            "tagger_auc_gap": optimum.auc_difference(curves["reference_tagger"]).to_json(),
            **summarise_target(curves["target_optimal"], curves["target_on_reference"], optimum),
        },
        "curves": {
            name: summarise_curve(curve, optimum, paired=name.startswith("reference") or name == "target_on_reference")
            for name, curve in curves.items()
        },
        "on_data": lower_bound(cast.stages, models, cast.validation, cast.data.test).summary(),
    }
