"""Surrogate jets for the user's own tagger, in JetClass's layout and with their exact ratio."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jetsurf.base import files
from jetsurf.base.errors import JetsurfError
from jetsurf.base.seeds import generator
from jetsurf.base.settings import check_names, whole_number
from jetsurf.io.score_reading import LabelledScores
from jetsurf.io.scores import EXPORT, EXPORT_FORMAT, EXPORTED_TRUTH, JET_ID, ROLES, score_checksums, write_scores
from jetsurf.io.stream import CHUNK, JetStream
from jetsurf.io.writing import write
from jetsurf.jets import Jets, concatenate
from jetsurf.jets.classes import choose_pair
from jetsurf.models.density import Density
from jetsurf.models.loading import load
from jetsurf.models.model import Model
from jetsurf.pipeline.selection import Sample
from jetsurf.pipeline.store import MARKER
from jetsurf.studies.execution import RESULTS, RESULTS_FORMAT, open_stages
from jetsurf.studies.surrogate import Surrogate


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


def _write_truth(truth: LabelledScores, out: Path) -> None:
    """A score file in the order of the test file, sealed like any exact one."""
    assert truth.ids is not None
    labels = [np.full(len(side), name) for side, name in zip(truth.scores, truth.names, strict=True)]
    rows = {"label": _mixed(labels), "score": _mixed(truth.scores), JET_ID: _mixed(truth.ids)}
    description = dict(zip(ROLES, truth.names, strict=True)) | {
        "exact": truth.exact,
        "seal": score_checksums(*truth.scores),
    }
    write_scores(out, lambda: [rows], description, overwrite=True)


def _write_export(surrogate: Surrogate, out: Path, ending: str) -> dict[str, Any]:
    stages = surrogate.stages
    description = {
        "format": EXPORT_FORMAT,
        "model": surrogate.model.fingerprint,
        **stages.roles,
        "seed": stages.seed,
        "train_jets": surrogate.train_jets,
        "test_jets": surrogate.test_jets,
        "train": f"train.{ending}",
        "test": f"test.{ending}",
    }
    paths = [out / name for name in (f"train.{ending}", f"test.{ending}", EXPORTED_TRUTH)]

    def claim() -> None:
        """Scores that the user already has must go on fitting the test file."""
        if not (out / EXPORT).exists():
            for path in paths:
                files.refuse_existing(path, overwrite=False)
            files.write_json(out / EXPORT, description)
        elif files.read_versioned(out / EXPORT, EXPORT_FORMAT) != description:
            raise JetsurfError(f"{out} holds another export; choose another folder")

    stages.cache.processes.on_rank_zero(claim)
    training = stages.score("Score the training jets", surrogate.model, surrogate.train).scores
    test, truth = surrogate.test, surrogate.truth

    def write_all() -> None:
        _write_jets(surrogate.train, training, paths[0])
        _write_jets(test, truth, paths[1])
        _write_truth(truth, paths[2])

    stages.cache.processes.on_rank_zero(write_all)
    return description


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
    studies = []
    if not isinstance(model, Model):
        folder = files.as_path(model)
        if (folder / MARKER).exists():
            studies, results = [folder], files.read_versioned(folder / RESULTS, RESULTS_FORMAT)
            made = results["run"]["stages"]
            if not (stage := made.get("Train the surrogate") or made.get("Train the reference")):
                raise JetsurfError(f"the study in {folder} has no surrogate; give a model's folder")
            if signal is None and background is None:
                signal, background = results["signal"], results["background"]
            folder /= stage["path"]
        model = load(folder, device=device)
    if not isinstance(model, Density):
        raise JetsurfError(f"{model.kind} is a tagger, and cannot sample")
    pair, out = choose_pair(model.classes, signal, background), files.as_path(out)
    with open_stages(out, pair, whole_number(seed, "seed", 0), device, False, studies) as stages:
        description = _write_export(Surrogate(stages, "surrogate", model, *counts), out, file_format)
    return {use: out / description[use] for use in ("train", "test")}
