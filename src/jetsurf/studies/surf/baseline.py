"""Table 1 and figure 2: both kinds of density trained on the data itself, where no truth is known."""

from typing import Any

from jetsurf.studies.summaries import auc, summarise_curve
from jetsurf.studies.surf.cast import Cast


def run(cast: Cast) -> dict[str, Any]:
    curves = {"data_tagger": cast.tagger_curve("data", cast.data)}
    for surrogate in (cast.reference, cast.baseline):
        name = f"tagger of {surrogate.name} jets"
        tagger = cast.stages.train(name, cast.settings.recipe("baseline_tagger"), surrogate.train)
        curves[f"{surrogate.name}_optimal"] = surrogate.optimum
        curves[f"{surrogate.name}_tagger"] = surrogate.curve(name, tagger)
    tests = cast.table("data", cast.data, cast.baseline)
    tests["reference"] = cast.classify("data against reference", cast.data, cast.reference.jets)
    return {
        "baseline": {
            "curves": {
                name: summarise_curve(curve, None if name == "data_tagger" else curves["data_tagger"])
                for name, curve in curves.items()
            },
            "two_sample": {
                row: {role: {"tagger": auc(curve)} for role, curve in cells.items()} for row, cells in tests.items()
            },
        }
    }
