"""What each part of the SURF study finds: a claim, and what goes with it."""

from collections.abc import Mapping
from functools import singledispatch

from jetsurf.evaluation.results import Finding, Results
from jetsurf.evaluation.verdict import NEAR_ONE
from jetsurf.report.wording import Answer, Statements, define_point, rule_on_optimum, shown_roles, state_lower_bound
from jetsurf.stats.estimate import Estimate, format_estimate
from jetsurf.studies.surf.baseline import Baseline
from jetsurf.studies.surf.fidelity import TargetFidelity
from jetsurf.studies.surf.inflation import SurfInflation
from jetsurf.studies.surf.memory import Memory
from jetsurf.studies.surf.order import TokenOrder
from jetsurf.studies.surf.sizes import TargetSizes
from jetsurf.studies.surf.smearing import Smearing
from jetsurf.studies.surf.solvers import Solvers

_TERMS = (
    "This is SURF, the surrogate reference method. One model, the reference, learns your real jets and generates "
    "others, whose best possible tagger, the optimum, is known. A second model, the target, learns those in turn."
)
_MEMORY_PULL = 3  # ten comparisons are made


@singledispatch
def state(found: Finding, results: Results) -> Statements:
    raise NotImplementedError(type(found))


def _inflation_verdict(inflation: Estimate | None) -> str:
    outcome, within = NEAR_ONE.outcome(inflation), f"within a factor {NEAR_ONE.allowed[1]:g} of the truth"
    if inflation is None or outcome == "inconclusive":
        return f"The test jets are too few to say whether that is {within}."
    if outcome == "passed":
        return f"That is {within}."
    return f"The target {'inflates' if inflation.value > 1 else 'understates'} the optimum of reference jets."


@state.register
def _inflation(found: SurfInflation, results: Results) -> Statements:
    answer, curves, point, target = found.answer, found.curves, results.point, found.answer.target
    optimum = curves["reference_optimal"].quoted
    return [
        (
            f"On reference jets, the tagger reaches {format_estimate(answer.tagger_share, 100, ' %')} of the best "
            "possible rejection.",
            f"The tagger's {point} is {curves['reference_tagger'].quoted}, and the "
            f"optimum is {optimum}. Its AUC is {answer.tagger_auc_gap} below the optimum's.",
        ),
        (
            f"The target's own optimum is {format_estimate(target.inflation)} times that of reference jets.",
            f"On its own jets it has an {point} of {curves['target_optimal'].quoted}, where the truth is {optimum}. "
            + _inflation_verdict(target.inflation)
            + f" Without the truth, held-out jets would {'' if target.inflation_ruled_out else 'not '}rule out a "
            "twofold inflation.",
        ),
        *state_lower_bound(found.on_data, point),
    ]


def _per_class(results: Results, aucs: Mapping[str, Estimate]) -> str:
    return " and ".join(f"{auc} for {shown_roles(results)[role]}" for role, auc in aucs.items())


@state.register
def _baseline(found: Baseline, results: Results) -> Statements:
    quoted = {name: curve.quoted for name, curve in found.curves.items()}
    told = _per_class(results, {role: cell.tagger for role, cell in found.two_sample["reference"].items()})
    return [
        (
            f"Trained on real jets, the two kinds of model claim an {results.point} of {quoted['reference_optimal']} "
            f"and {quoted['baseline_optimal']} on their own jets.",
            f"A tagger reaches {quoted['data_tagger']} on real jets. It tells reference jets from real ones "
            f"with an AUC of {told}.",
        )
    ]


@state.register
def _fidelity(found: TargetFidelity, results: Results) -> Statements:
    cells = found.rows["target"]
    tagger, optimal = {role: x.tagger for role, x in cells.items()}, {role: x.optimal for role, x in cells.items()}
    return [
        (
            f"A tagger tells target from reference jets with an AUC of {_per_class(results, tagger)}.",
            f"The best possible test reaches {_per_class(results, optimal)}.",
        )
    ]


@state.register
def _smearing(found: Smearing, results: Results) -> Statements:
    reference, real = (
        format_estimate(found.curves[f"smeared_{x}"].quoted_ratio, 100, " %") for x in ("reference", "data")
    )
    return [
        (
            f"On real jets smeared over voxels, a tagger keeps {real} of its {results.point}.",
            f"Smearing can only lower the optimum. The reference's ratio keeps {reference} on its smeared "
            "jets, which is a lower bound: it is not their exact ratio.",
        )
    ]


@state.register
def _sizes(found: TargetSizes, results: Results) -> Statements:
    steps = (f"{format_estimate(target.optimal.quoted_ratio)} with {target.jets:,}" for target in found.targets)
    return [
        (
            f"Targets trained on {found.targets[0].jets:,} to {found.targets[-1].jets:,} reference jets a class:",
            f"Their inflation is {'; '.join(steps)}.",
        )
    ]


@state.register
def _order(found: TokenOrder, results: Results) -> Statements:
    return [
        (
            f"On its own jets, the authors' GPT claims {format_estimate(found.over_ours)} times the optimum of ours.",
            f"The order of its tokens, which no tagger sees, raises its {results.point} by a factor of at least "
            f"{format_estimate(found.least_from_order)}. Without that order, its jets still separate with an AUC of at "
            f"least {found.curves['visible'].auc}, where the truth for reference jets is {found.curves['truth'].auc}.",
        )
    ]


@state.register
def _memory(found: Memory, results: Results) -> Statements:
    row = max(found.rows, key=lambda row: row.excess.value / (row.excess.error or 1))
    return [
        (
            "The target's samples repeat its training jets more than other jets."
            if row.excess.value > _MEMORY_PULL * row.excess.error
            else "The target's samples do not repeat its training jets significantly more than other jets.",
            f"The clearest case is runs of {row.length} tokens in {shown_roles(results)[row.role]} jets: the samples "
            f"hold {row.training} of each training jet's, and {row.held_out} of each held-out reference jet's.",
        )
    ]


@state.register
def _solvers(found: Solvers, results: Results) -> Statements:
    (few, many), ratio = (
        found.euler_steps,
        {x: format_estimate(each.curve.quoted_ratio) for x, each in found.curves.items()},
    )
    return [
        (
            f"With {few:,} Euler steps, the reference claims {ratio['naive']} times the default's {results.point}.",
            f"With refined backward steps it is {ratio['refined']} times, and with {many:,} steps {ratio['fine']}.",
        )
    ]


def answer(results: Results) -> Answer:
    statements = [each for found in results.parts.values() for each in state(found, results)]
    assert results.trust is not None
    ruling = rule_on_optimum(results.trust, "the reference's")
    return Answer(f"{_TERMS} {define_point(results.point)}", ruling, statements)
