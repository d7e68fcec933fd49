"""What the limit study finds."""

from jetsurf.evaluation.lower_bound import LowerBound
from jetsurf.evaluation.results import Results
from jetsurf.report.wording import Statements, state_lower_bound, state_verdict
from jetsurf.stats.estimate import format_estimate
from jetsurf.studies.limit.parts import Fidelity, Optimum, TaggerGap, Targets


def answer(results: Results) -> Statements:
    statements, point = [], results.point
    if bound := results.part(LowerBound):
        statements += state_lower_bound(bound, point)
    statements += state_verdict(results.trust, "the surrogate's estimate")
    if optimum := results.part(Optimum):
        seeds = f"The training seeds give {'; '.join(map(str, optimum.seeds))}."
        claim = (
            f"The surrogate's estimate is {optimum.curve.quoted}: the {point} of its ratio on its own generated jets."
        )
        statements.append((claim, seeds if len(optimum.seeds) > 1 else "That is one training seed."))
    if gap := results.part(TaggerGap):
        share = format_estimate(gap.curve.quoted_ratio, 100, " %")
        statements.append(
            (
                f"On generated jets, a tagger reaches {share} of that estimate.",
                f"Its AUC is {gap.auc_gap} below the ratio's. That is not its share of the limit on real jets.",
            )
        )
    if surf := results.part(Targets):
        inflation = "; ".join(format_estimate(target.inflation) for target in surf.targets)
        share = "; ".join(format_estimate(target.target_share) for target in surf.targets)
        statements.append(
            (
                f"Trained on {surf.jets:,} generated jets a class, a {results.models['target'].kind} model "
                f"claims {inflation} times their true {point}.",
                f"On the surrogate's jets, its ratio reaches {share} of the truth.",
            )
        )
    if tests := results.part(Fidelity):
        aucs = " and ".join(f"{auc} for {results.scope.roles[role]}" for role, auc in tests.aucs.items())
        claim = f"A classifier tells generated from real jets with an AUC of {aucs}."
        statements.append((claim, "Identical samples give 0.5, and a stronger classifier could only find more."))
    return statements
