"""Running a prepared study, and publishing what it finds."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import cast

from jetsurf.base import cautions
from jetsurf.evaluation.ratio import check_all_ratios
from jetsurf.evaluation.results import ModelSummary, PairResults, Results, Run
from jetsurf.evaluation.verdict import judge
from jetsurf.jets.class_pairs import ClassPair, pair_key
from jetsurf.models.loading import load
from jetsurf.models.trainable import Trainable
from jetsurf.pipeline.stages import Stages, training_id
from jetsurf.pipeline.store import Store, open_store, read_store
from jetsurf.report.publish import publish
from jetsurf.studies.definition import DeclaredPair
from jetsurf.training.curves import check_tensorboard
from jetsurf.workflow.preparing import Prepared


def _with_its_stages(warning: str, store: Store) -> str:
    titles = [title for title, stage in store.records.items() if warning in stage.warnings]
    return f"{warning} (From: {'; '.join(titles)}.)" if titles else warning


def _summaries(stages: Stages, store: Store) -> dict[str, ModelSummary]:
    """Read on the CPU, since a process that has started CUDA can run no further study side by side."""
    paths = {record.id: store.folder / record.path for record in store.records.values()}
    models = ((name, cast(Trainable, load(paths[training_id(name)], device="cpu"))) for name in stages.models)
    return {name: ModelSummary.of(model, name in stages.classifiers) for name, model in models}


def _findings(pair: ClassPair, declared: DeclaredPair, has_verdict: bool) -> PairResults:
    parts = {name: conclude() for name, conclude in declared.parts.items()}
    ratios = {name: checks.value for name, checks in declared.checked.items()}
    checks = {name: check for found in parts.values() for name, check in found.checks.items()}
    if ratios:
        checks["ratio"] = check_all_ratios(list(ratios.values()))
    return PairResults(*pair, parts, judge(checks) if has_verdict else None, ratios)


def _conclude(study: Prepared, store: Store, warnings: Sequence[str], early: int) -> Results:
    """The `early` warnings came before any stage. The order of the others would depend on the workers."""
    pairs = {pair_key(pair): _findings(pair, own, study.has_verdict) for pair, own in study.pairs.items()}
    found = _findings(study.scope.pair, DeclaredPair(study.parts, study.checked), study.has_verdict and not pairs)
    return Results(
        study.name,
        study.scope,
        study.point,
        found.parts,
        found.trust,
        found.checks,
        [_with_its_stages(message, store) for message in (*warnings[:early], *sorted(warnings[early:]))],
        _summaries(study.stages, store),
        study.settings.record(),
        Run(store.machine.versions, store.machine.hardware, store.records),
        pairs,
    )


def _given_jets(study: Prepared) -> int:
    return sum(study.scope.data.jets.values())


def dry_run(prepare: Callable[[], Prepared], out: Path, reuse: Sequence[Path] = ()) -> str:
    """Every stage with its time, and the plan that `run` would start with. Nothing is written."""
    with cautions.recording():
        study = prepare()
        return study.stages.graph.plan(read_store(out, study.stages.device, reuse), _given_jets(study))


def run(prepare: Callable[[], Prepared], out: Path, reuse: Sequence[Path] = ()) -> Results:
    """Run the stages that are missing, and publish the results while the folder is still held."""
    with cautions.recording() as warnings:
        study = prepare()
        early = len(warnings)
        if study.stages.tensorboard:
            check_tensorboard()
        with open_store(out, study.stages.device, reuse) as store:
            study.stages.graph.run(store, _given_jets(study))
            results = _conclude(study, store, warnings, early)
            figures = store.processes.on_rank_zero(lambda: publish(results, out))
            return results.with_figures(figures)
