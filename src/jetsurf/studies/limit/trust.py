"""Whether the results support the surrogate's optimum as the data's. No check needs the data's truth."""

from typing import Any

from jetsurf.studies.summaries import rules_out_inflation

AGREEMENT = 1.25  # rejections within this factor count as the same
TWO_SAMPLE_AUC = 0.55


def _not_below(ratio: dict[str, Any] | None) -> bool:
    """False if the ratio is below 1 / AGREEMENT by more than its error, or unknown."""
    if ratio is None or ratio["bound"]:
        return ratio is not None and ratio["bound"] == "lower" and ratio["value"] >= 1 / AGREEMENT
    return ratio["high"] >= 1 / AGREEMENT


def _near_one(ratio: dict[str, Any] | None) -> bool:
    return ratio is not None and not ratio["bound"] and ratio["high"] >= 1 / AGREEMENT and ratio["low"] <= AGREEMENT


def _alike(auc: dict[str, Any] | None) -> bool:
    return auc is not None and auc["low"] <= TWO_SAMPLE_AUC


def _seeds_agree(seeds: list[dict[str, Any]]) -> bool:
    values = [seed["value"] for seed in seeds]
    return not any(seed["bound"] for seed in seeds) and max(values) <= AGREEMENT**2 * min(values)


def judge(results: dict[str, Any]) -> dict[str, Any]:
    """Each check is True, False, or None where its part was not run. The estimate needs all of them."""
    optimum, surf, tests = (results.get(part) for part in ("optimum", "surf", "tests"))
    checks = {
        "held_out": optimum and rules_out_inflation(optimum["over_held_out"]),
        "surf": surf and all(_near_one(target["inflation"]) for target in surf["targets"]),
        "seeds": _seeds_agree(optimum["seeds"]) if optimum and len(optimum["seeds"]) > 1 else None,
        "above_bound": optimum and _not_below(optimum["over_bound"]),
        "two_sample": tests and _alike(tests["signal"]) and _alike(tests["background"]),
        "tail": tests and _alike(tests["tail"]["auc"]) and _near_one(tests["tail"]["closure"]),
    }
    return {"checks": checks, "supported": all(checks.values())}
