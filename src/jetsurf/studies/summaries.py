"""Curves, checks and models as the JSON values that go into `results.json`."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.io.score_reading import LabelledScores
from jetsurf.stats.checks import FAILING_PULL, agreement, calibration
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.roc import Curve, roc

if TYPE_CHECKING:  # `jetsurf roc` must not wait for torch
    from jetsurf.models.model import Model

EFFICIENCIES = [step / 100 for step in range(10, 100)]
_INFLATED = 2


def optional(estimate: Estimate | None) -> dict[str, Any] | None:
    return None if estimate is None else estimate.to_json()


def same_jets(first: LabelledScores, second: LabelledScores) -> bool:
    if first.ids is None or second.ids is None:
        return False
    return all(np.array_equal(mine, theirs) for mine, theirs in zip(first.ids, second.ids, strict=True))


def weighted_curve(scores: LabelledScores, truth: LabelledScores) -> Curve:
    """Weights are taken from the record of where the jets came from, never on trust."""
    if not (truth.exact and same_jets(scores, truth)):
        raise JetsurfError("stored scores do not fit their jets' recorded origin; delete the damaged stage")
    return roc(*scores.scores, log_ratio=truth.scores)


def _band(estimates: Sequence[Estimate | None]) -> dict[str, list[float | None]]:
    usable = [None if each is None or each.bound else each for each in estimates]
    return {part: [getattr(each, part, None) for each in usable] for part in ("value", "low", "high")}


def summarise_curve(
    curve: Curve, baseline: Curve | None = None, *, paired: bool = False, working_points: Sequence[float] = (0.3, 0.5)
) -> dict[str, Any]:
    """A curve's figures and, if there is a `baseline`, its ratios to that."""
    points = {f"r{100 * efficiency:g}": efficiency for efficiency in working_points}
    counted = curve.counted()
    summary: dict[str, Any] = {
        "method": "weighted" if curve.weighted else "counted",
        "signal_jets": curve.sizes[0],
        "background_jets": curve.sizes[1],
        "auc": auc(curve),
        **{name: curve.rejection(efficiency).to_json() for name, efficiency in points.items()},
        "counted": {name: counted.rejection(efficiency).to_json() for name, efficiency in points.items()},
        "efficiency": EFFICIENCIES,
        "rejection": _band([curve.rejection(efficiency) for efficiency in EFFICIENCIES]),
    }
    if baseline is not None:
        ratios = {name: optional(curve.ratio(baseline, at, paired=paired)) for name, at in points.items()}
        summary["over_baseline"] = ratios | {
            "paired": paired,
            "rejection": _band([curve.ratio(baseline, efficiency, paired=paired) for efficiency in EFFICIENCIES]),
        }
    return summary


def rules_out_inflation(over_held_out: dict[str, Any] | None) -> bool:
    """From a model's own R50 over that of its ratio on held-out jets, which needs no truth.

    No score beats the true optimum, so this ratio is at least the inflation. Its interval must end below 2.
    """
    return over_held_out is not None and (over_held_out["high"] or math.inf) < _INFLATED


def summarise_target(own: Curve, on_reference: Curve, truth: Curve) -> dict[str, Any]:
    """A target against the reference's truth, and what one who had only the reference's jets would conclude."""
    over_held_out = optional(own.ratio(on_reference.counted(), 0.5, paired=False))
    return {
        "inflation": optional(own.ratio(truth, 0.5, paired=False)),
        "target_share": optional(on_reference.ratio(truth, 0.5, paired=True)),
        "over_held_out": over_held_out,
        "inflation_ruled_out": rules_out_inflation(over_held_out),
    }


def summarise_checks(optimal: Curve) -> dict[str, Any]:
    """Whether a density's ratio and its samples agree. A check is None where too few jets overlap to tell."""
    line, counts = calibration(*optimal.scores), agreement(optimal)
    return {
        "calibration": line
        and {"slope": line.slope.to_json(), "intercept": line.intercept.to_json(), "passed": line.pull < FAILING_PULL},
        "agreement": counts
        and {"efficiency": counts.efficiency, "ratio": counts.ratio.to_json(), "passed": counts.pull < FAILING_PULL},
    }


def passed(checks: dict[str, Any]) -> bool:
    return all(check["passed"] for check in checks.values() if check)


def mean(values: np.ndarray) -> dict[str, Any]:
    return Estimate.linear(values.mean(), values.std(ddof=1) / math.sqrt(len(values))).to_json() | {"jets": len(values)}


def auc(curve: Curve) -> dict[str, Any]:
    return curve.auc_estimate().to_json()


def summarise_model(model: "Model") -> dict[str, Any]:
    """All but the timings, which differ from run to run."""
    record = {name: value for name, value in model.record.items() if name != "seconds"}
    history = [{name: value for name, value in entry.items() if name != "seconds"} for entry in record["history"]]
    return record | {
        "kind": model.kind,
        "fingerprint": model.fingerprint,
        "parameters": sum(weights.numel() for weights in model.parameters()),
        "settings": model.settings.model_dump(mode="json") | record["settings"],
        "history": history,
    }
