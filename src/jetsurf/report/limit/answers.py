"""What the limit study finds, and what each of its checks saw."""

from typing import Any, NamedTuple

from jetsurf.stats.estimate import spell
from jetsurf.studies.limit.trust import AGREEMENT, TWO_SAMPLE_AUC


class Check(NamedTuple):
    question: str
    found: str
    needed: str
    failure: str  # what it means if the check fails


def checks(results: dict[str, Any]) -> dict[str, Check]:
    """Those that were run."""
    found, near_one = {}, f"within a factor {AGREEMENT} of 1"
    if optimum := results.get("optimum"):
        found["held_out"] = Check(
            "The surrogate's own R50 over its ratio's R50 on held-out data, which is at least its inflation",
            spell(optimum["over_held_out"]),
            "an interval that ends below 2",
            "held-out data cannot rule out that it is inflated twofold",
        )
        found["above_bound"] = Check(
            "The surrogate's own R50 over the best R50 on held-out data",
            spell(optimum["over_bound"]),
            f"not below {1 / AGREEMENT:g}",
            "a score does better on the data, so the surrogate misses some of what separates the classes",
        )
        found["seeds"] = Check(
            "The own R50 of each training seed",
            "; ".join(map(spell, optimum["seeds"])),
            f"all within a factor {AGREEMENT**2:.2f}",
            "other training seeds give other limits",
        )
    if surf := results.get("surf"):
        found["surf"] = Check(
            "The inflation that SURF measures",
            "; ".join(spell(target["inflation"]) for target in surf["targets"]),
            near_one,
            "such a model misses a known truth",
        )
    if tests := results.get("tests"):
        found["two_sample"] = Check(
            "The two-sample AUC of the surrogate against the data",
            "; ".join(f"{results[role]} {spell(tests[role])}" for role in ("signal", "background")),
            f"at most {TWO_SAMPLE_AUC}",
            "a classifier tells the surrogate from the data",
        )
        found["tail"] = Check(
            f"That AUC among the {tests['tail']['share']:.0%} of background jets most like signal, and the tagger's "
            "R50 on surrogate jets over that on the data",
            f"{spell(tests['tail']['auc'])}; {spell(tests['tail']['closure'])}",
            f"at most {TWO_SAMPLE_AUC}; {near_one}",
            "the surrogate differs from the data in the background's signal-like tail",
        )
    return {name: found[name] for name, passed in results["trust"]["checks"].items() if passed is not None}


def _verdict(results: dict[str, Any]) -> tuple[str, str]:
    trust = results["trust"]
    if trust["supported"]:
        return (
            "The checks support that estimate.",
            "No test found a fault in it. It is still no upper bound: a surrogate can miss what no classifier sees.",
        )
    failures = [check.failure for name, check in checks(results).items() if not trust["checks"][name]]
    reasons = failures + ["not all checks were run"] * (None in trust["checks"].values())
    reason = "; ".join(reasons)
    return (
        "The checks do not support quoting that estimate as the data's limit.",
        f"{reason[0].upper()}{reason[1:]}. The lower bound holds regardless.",
    )


def answer(results: dict[str, Any]) -> list[tuple[str, str]]:
    findings = []
    if bound := results.get("bound"):
        best = bound["curves"][bound["bounding_score"]]
        findings.append(
            (
                f"On the data, the best possible R50 is at least {bound['r50_lower_limit']:,.1f}.",
                f"That is a lower bound at 95% confidence. The {bound['bounding_score']} reaches {spell(best['r50'])} "
                f"on held-out jets, with an AUC of {spell(best['auc'])}.",
            )
        )
    if optimum := results.get("optimum"):
        seeds = optimum["spread"] is not None and (
            f"Over {len(optimum['seeds'])} training seeds it is {optimum['mean']:,.1f}, with a spread of "
            f"{optimum['spread']:,.1f}."
        )
        estimate = f"The surrogate estimates it as {spell(optimum['curve']['r50'])}."
        findings += [(estimate, seeds or "That is one training seed."), _verdict(results)]
    if gap := results.get("gap"):
        findings.append(
            (
                f"On surrogate jets, the tagger reaches {spell(gap['curve']['over_baseline']['r50'], 100, ' %')} of "
                "the best possible rejection.",
                f"Its AUC is {spell(gap['auc_gap'])} below the optimum's.",
            )
        )
    if surf := results.get("surf"):
        inflation, share = ("; ".join(spell(x[key]) for x in surf["targets"]) for key in ("inflation", "target_share"))
        findings.append(
            (
                f"Trained on {surf['jets']:,} surrogate jets a class, a {results['settings']['target']['kind']} model "
                f"claims {inflation} times the true R50.",
                f"On the surrogate's jets, its ratio reaches {share} of the truth.",
            )
        )
    if "tests" in results:
        aucs = " and ".join(f"{spell(results['tests'][role])} for {results[role]}" for role in ("signal", "background"))
        claim = f"A classifier tells the surrogate from the data with an AUC of {aucs}."
        findings.append((claim, "Identical samples give 0.5, and a stronger classifier could only find more."))
    return findings
