"""Surrogate jets for the user's own tagger, in JetClass's layout and with their exact ratio."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from jetsurf.base import files
from jetsurf.base.errors import JetsurfError
from jetsurf.base.seeds import generator
from jetsurf.base.settings import check_names, whole_number
from jetsurf.evaluation.results import read_results
from jetsurf.evaluation.serialising import to_json
from jetsurf.evaluation.surrogate import Surrogate
from jetsurf.evaluation.verdict import StoredVerdict
from jetsurf.io.score_reading import LabelledScores
from jetsurf.io.scores import EXPORT, EXPORT_FORMAT, EXPORTED_TRUTH, JET_ID, write_scores
from jetsurf.io.stream import CHUNK, JetStream
from jetsurf.io.writing import write
from jetsurf.jets import Jets, concatenate
from jetsurf.jets.classes import choose_pair
from jetsurf.models.density import Density
from jetsurf.models.loading import load
from jetsurf.models.model import Model
from jetsurf.models.truths.truth import Truth
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.sampler_checks import sampler_outcome
from jetsurf.pipeline.selection import Sample
from jetsurf.pipeline.stages import Stages, training_id
from jetsurf.pipeline.store import MARKER, Store, open_store

_SURROGATES = "build/refined surrogate", training_id("surrogate"), training_id("reference")  # the best comes first


def _blocks(count: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Rows of each class, and the order that mixes them: loaders that read a file in pieces would not."""
    for start in range(0, count, CHUNK):
        rows = slice(start, min(start + CHUNK, count))
        yield rows, generator(0, "export", start).permutation(2 * (rows.stop - start))


def _mixed(sides: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.concatenate([x[rows] for x in sides])[order] for rows, order in _blocks(len(sides[0]))])


def _write_jets(sample: Sample, truth: LabelledScores, out: Path) -> None:
    def pieces() -> Iterator[Jets]:
        sides = (sample.only(name).jets.in_blocks(CHUNK) for name in truth.names)
        for (rows, order), *both in zip(_blocks(len(truth.scores[0])), *sides, strict=True):
            jets, log_ratio = concatenate(both), np.concatenate([side[rows] for side in truth.scores])
            yield jets.replace(per_jet={"log_ratio": log_ratio, "id": jets.ids})[order]

    write(JetStream(pieces), out, overwrite=True)


def _write_truth(truth: LabelledScores, notes: Mapping[str, object], out: Path) -> None:
    """A score file in the order of the test file, with checksums like any exact one."""
    assert truth.ids is not None
    labels = [np.full(len(side), name) for side, name in zip(truth.scores, truth.names, strict=True)]
    rows = {"label": _mixed(labels), "score": _mixed(truth.scores), JET_ID: _mixed(truth.ids)}
    write_scores(out, lambda: [rows], {**truth.description, **notes}, overwrite=True)


def _write_export(surrogate: Surrogate, trust: StoredVerdict | None, store: Store, ending: str) -> dict[str, Path]:
    stages, out = surrogate.stages, store.folder
    paths = {use: out / f"{use}.{ending}" for use in ("train", "test")}
    identity = {
        "format": EXPORT_FORMAT,
        "model": surrogate.model.value.fingerprint,
        **stages.roles,
        "seed": stages.seed,
        "train_jets": surrogate.train_jets,
        "test_jets": surrogate.test_jets,
        **{use: path.name for use, path in paths.items()},
    }

    def claim() -> None:
        """Scores that the user already has must go on fitting the test file."""
        if not (out / EXPORT).exists():
            for path in (*paths.values(), out / EXPORTED_TRUTH):
                files.refuse_existing(path, overwrite=False)
        elif not identity.items() <= files.read_versioned(out / EXPORT, EXPORT_FORMAT).items():
            raise JetsurfError(f"{out} holds another export; choose another folder")
        files.write_json(out / EXPORT, identity | {"trust": to_json(trust)})

    store.processes.on_rank_zero(claim)
    training, sampler = stages.score(surrogate.model, surrogate.train), surrogate.sampler_checks
    tested = surrogate.scored
    stages.graph.run(store)

    def write_all() -> None:
        _write_jets(surrogate.train.value, training.value.scores, paths["train"])
        _write_jets(surrogate.test.value, tested.value.scores, paths["test"])
        _write_truth(tested.value.scores, {"sampler": sampler_outcome(sampler.value)}, out / EXPORTED_TRUTH)

    store.processes.on_rank_zero(write_all)
    return paths


def export(
    model: Model | files.PathLike,
    out: files.PathLike,
    *,
    train_jets: int = 100_000,
    test_jets: int = 10_000,
    signal: str | None = None,
    background: str | None = None,
    file_format: str = "root",
    seed: int = 0,
    device: str = "auto",
) -> dict[str, Path]:
    """Write jets to train and test your own tagger on, and give the paths of both files.

    Args:
        model: a density, its folder, or the folder of a `limit` or `surf` study, whose surrogate is meant.
        train_jets, test_jets: per class.
    """
    check_names([file_format], ("root", "parquet"), "format")
    counts = whole_number(train_jets, "train_jets", 1), whole_number(test_jets, "test_jets", 100)
    studies, trust = [], StoredVerdict()
    if isinstance(model, str | os.PathLike):
        folder = files.as_path(model)
        if (folder / MARKER).exists():
            studies, results = [folder], read_results(folder)
            if not (path := next(filter(None, map(results.path, _SURROGATES)), None)):
                raise JetsurfError(f"the study in {folder} has no surrogate; give a model's folder")
            if signal is None and background is None:
                signal, background = results.signal, results.background
            folder, trust = folder / path, results.trust_in(signal, background)
        model = load(folder, device=device)
    if not isinstance(density := model, Density):
        raise JetsurfError(f"{model.kind} is a {model.noun}, and cannot sample")
    stages = Stages(choose_pair(density.classes, signal, background), whole_number(seed, "seed", 0), device)
    with open_store(files.as_path(out), device, studies, side_by_side=False) as store:
        return _write_export(
            Surrogate(stages, Lazy("surrogate", lambda: density), *counts),
            None if isinstance(density, Truth) else trust,
            store,
            file_format,
        )
