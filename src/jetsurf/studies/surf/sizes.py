"""Figure 7: inflation against the number of training jets."""

from typing import Any

from jetsurf.studies.summaries import summarise_curve
from jetsurf.studies.surf.cast import Cast


def run(cast: Cast) -> dict[str, Any]:
    truth, targets = cast.reference.optimum, []
    for share in sorted(set(cast.settings.shares)):
        target = cast.smaller_target(share)
        own = summarise_curve(target.optimum, truth)
        targets.append({"jets": round(share * cast.settings.train_jets), "model": target.name, "optimal": own})
    return {"sizes": {"truth": summarise_curve(truth), "targets": targets}}
