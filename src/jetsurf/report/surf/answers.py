"""What each part of the SURF study finds: a claim, and what goes with it."""

from collections.abc import Callable
from typing import Any

from jetsurf.stats.estimate import spell

Findings = list[tuple[str, str]]
_MEMORY_PULL = 3  # ten comparisons are made


def _inflation_verdict(inflation: dict[str, Any] | None) -> str:
    if inflation is None:
        return "There are too few test jets to compare the two."
    value = inflation["value"]
    # Two standard deviations, on the logarithmic scale on which the interval is symmetric.
    if inflation["low"] ** 2 / value > 1:
        return "The target inflates the limit: its own optimum cannot be trusted."
    if inflation["bound"] != "lower" and inflation["high"] ** 2 / value < 1:
        return "The target understates the limit: it has not learned all that separates the classes."
    return "Within two standard errors, the target neither inflates nor understates the limit."


def _inflation(results: dict[str, Any]) -> Findings:
    found, curves, on_data = results["answer"], results["curves"], results["on_data"]
    optimum = spell(found["reference_r50"])
    contradicted = on_data["r50_lower_limit"] > (found["reference_r50"]["high"] or float("inf"))
    return [
        (
            f"The tagger reaches {spell(found['tagger_share'], 100, ' %')} of the best possible rejection.",
            f"On reference jets its R50 is {spell(curves['reference_tagger']['r50'])}, and the optimum is {optimum}. "
            f"Its AUC is {spell(found['tagger_auc_gap'])} below the optimum's.",
        ),
        (
            f"The target's own optimum is {spell(found['inflation'])} times the true one.",
            f"It claims an R50 of {spell(curves['target_optimal']['r50'])}, where the truth is {optimum}. "
            + _inflation_verdict(found["inflation"])
            + f" Without the truth, held-out jets would {'' if found['inflation_ruled_out'] else 'not '}rule out a "
            "twofold inflation.",
        ),
        (
            f"On the data, the best possible R50 is at least {on_data['r50_lower_limit']:,.1f}.",
            f"That is a lower bound at 95% confidence. The reference's {optimum} is an estimate of the same limit, "
            "and never an upper bound."
            + " Here it lies below the bound, so the reference misses some of what separates the classes."
            * contradicted,
        ),
    ]


def _per_class(results: dict[str, Any], cells: dict[str, Any], test: str) -> str:
    return " and ".join(f"{spell(cell[test])} for {results[role]}" for role, cell in cells.items())


def _baseline(results: dict[str, Any]) -> Findings:
    found = results["baseline"]
    r50 = {name: spell(curve["r50"]) for name, curve in found["curves"].items()}
    return [
        (
            f"Trained on the data, the two kinds of model claim an R50 of {r50['reference_optimal']} and "
            f"{r50['baseline_optimal']}.",
            f"A tagger reaches {r50['data_tagger']} there. It tells the reference from the data with an AUC of "
            f"{_per_class(results, found['two_sample']['reference'], 'tagger')}.",
        )
    ]


def _fidelity(results: dict[str, Any]) -> Findings:
    cells = results["fidelity"]["target"]
    return [
        (
            f"A tagger tells target from reference jets with an AUC of {_per_class(results, cells, 'tagger')}.",
            f"The best possible test reaches {_per_class(results, cells, 'optimal')}.",
        )
    ]


def _smearing(results: dict[str, Any]) -> Findings:
    kept = {
        name: spell(results["smearing"][f"smeared_{name}"]["over_baseline"]["r50"], 100, " %")
        for name in ("reference", "data")
    }
    return [
        (
            f"On data smeared over voxels, a tagger keeps {kept['data']} of its R50.",
            f"Smearing can only lower the optimum. The reference's ratio keeps {kept['reference']} on its smeared "
            "jets, which is a lower bound: it is not their exact ratio.",
        )
    ]


def _sizes(results: dict[str, Any]) -> Findings:
    few, *_, many = results["sizes"]["targets"] * 2
    steps = (
        f"{spell(target['optimal']['over_baseline']['r50'])} with {target['jets']:,}"
        for target in results["sizes"]["targets"]
    )
    return [
        (
            f"Targets trained on {few['jets']:,} to {many['jets']:,} jets a class:",
            f"Their inflation is {'; '.join(steps)}.",
        )
    ]


def _order(results: dict[str, Any]) -> Findings:
    found = results["order"]
    return [
        (
            f"The authors' GPT claims {spell(found['over_ours'])} times the optimum of ours.",
            f"The order of its tokens, which no tagger sees, raises its R50 by a factor of at least "
            f"{spell(found['least_from_order'])}. Without that order, its jets still separate with an AUC of at least "
            f"{spell(found['curves']['visible']['auc'])}, where the truth is {spell(found['curves']['truth']['auc'])}.",
        )
    ]


def _memory(results: dict[str, Any]) -> Findings:
    row = max(results["memory"], key=lambda row: row["excess"]["value"] / (row["excess"]["error"] or 1))
    remembers = row["excess"]["value"] > _MEMORY_PULL * row["excess"]["error"]
    return [
        (
            "The target's samples repeat its training jets more than other jets."
            if remembers
            else "The target's samples do not repeat its training jets significantly more than other jets.",
            f"The clearest case is runs of {row['length']} tokens in {results[row['role']]} jets: the samples hold "
            f"{spell(row['training'])} of each training jet's, and {spell(row['held_out'])} of each held-out jet's.",
        )
    ]


def _solvers(results: dict[str, Any]) -> Findings:
    curves, (few, many) = results["solvers"]["curves"], results["settings"]["euler_steps"]
    ratio = {name: spell(curves[name]["over_baseline"]["r50"]) for name in ("naive", "refined", "fine")}
    return [
        (
            f"With {few:,} Euler steps, the flow's R50 is {ratio['naive']} times the default solver's.",
            f"With refined backward steps it is {ratio['refined']} times, and with {many:,} steps {ratio['fine']}.",
        )
    ]


_PARTS: dict[str, Callable[[dict[str, Any]], Findings]] = {
    "inflation": _inflation,
    "baseline": _baseline,
    "fidelity": _fidelity,
    "smearing": _smearing,
    "sizes": _sizes,
    "order": _order,
    "memory": _memory,
    "solvers": _solvers,
}


def answer(results: dict[str, Any]) -> Findings:
    return [finding for part in results["parts"] for finding in _PARTS[part](results)]
