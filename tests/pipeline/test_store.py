import json
import shutil

import numpy as np
import pytest
from support import STORED, toy_jets

import jetsurf
from jetsurf.base.cautions import warn
from jetsurf.io.stream import JetStream
from jetsurf.models.tokens.voxels import Voxels
from jetsurf.pipeline import store
from jetsurf.pipeline.selection import Sample
from jetsurf.pipeline.stages import Stages
from jetsurf.studies.request import parse_request
from jetsurf.training.loop import Trainer
from jetsurf.training.settings import TrainingSettings
from jetsurf.training.spool import write_spool
from jetsurf.workflow.preparing import prepare_study
from jetsurf.workflow.running import run

RELEASED = STORED / "format-1"
RAISE = "a stage now makes something else of the same inputs: raise store.REVISION, and pin the new values here"


@pytest.fixture(autouse=True)
def without_a_report(monkeypatch):
    """Drawing takes longer than these studies do."""
    monkeypatch.setattr("jetsurf.workflow.running.publish", lambda *_: [])


def released_study(tmp_path):
    return shutil.copytree(RELEASED / "study", tmp_path / "study")


def resume(folder):
    return jetsurf.study(RELEASED / "study.toml", out=folder, parts="inflation")


def test_every_study_lists_its_stages_before_it_runs_any(jet_file, tmp_path, command, monkeypatch):
    monkeypatch.delattr(store.Store, "make")
    scans = {"scans": "power,regions,sizes,caps", "caps": [2, 4]}
    for name, data, settings in (("limit", jet_file, scans), ("surf", jet_file, {}), ("language", jet_file, {})):
        stages = jetsurf.plan(name, data, **settings)
        ids = [stage.id for stage in stages]
        assert all(set(stage.needs) <= set(ids[:index]) for index, stage in enumerate(stages))
        assert len({stage.title for stage in stages}) == len(stages)
    needs = {stage.id: stage.needs for stage in jetsurf.plan("limit", jet_file)}
    assert needs["train/tagger"] == needs["train/surrogate 2"] == ()
    assert needs["train/refiner of the surrogate"] == ("train/surrogate", "sample/surrogate training jets")
    assert "Train the refiner of the surrogate (after " in command(
        "study", "limit", "--data", jet_file, "--out", tmp_path / "x", "--dry-run"
    )
    assert not (tmp_path / "x").exists()


def test_stages_run_in_any_order_that_respects_their_needs(tmp_path):
    def last_first():
        study = prepare_study(parse_request(RELEASED / "study.toml", {"parts": "inflation,memory"}), None, "cpu")
        graph, ordered = study.stages.graph, {}

        def add(stage_id):
            for need in graph.stages[stage_id].needs[::-1]:
                add(need)
            ordered[stage_id] = graph.stages[stage_id]

        for stage_id in reversed(graph.stages):
            add(stage_id)
        assert list(ordered) != list(graph.stages)
        graph.stages = ordered
        return study

    folder = released_study(tmp_path)
    assert run(last_first, folder).stored()["answer"] == resume(folder)["answer"]


@pytest.mark.parametrize("checksums", [False, True])
def test_damaged_stages_are_made_again_and_nothing_is_lost(tmp_path, checksums):
    folder = tmp_path / "study" if checksums else released_study(tmp_path)
    whole = resume(folder)
    paths = {stage["id"]: folder / stage["path"] for stage in whole["run"]["stages"].values()}
    damaged = [
        paths["train/target tagger"] / "model.safetensors",
        paths["sample/reference jets"],
        paths["score/target jets/target"],
        paths["sampler/target"],
        paths["select/real test jets"].with_name("stage.json"),
    ]
    for path in damaged:
        path.write_bytes(path.read_bytes()[:-20])
    again = resume(folder)
    assert again["answer"]["inflation"]["value"] == pytest.approx(whole["answer"]["inflation"]["value"], rel=1e-3)
    assert len(list((folder / "damaged").iterdir())) == len(damaged)


@pytest.mark.parametrize("damaged", ["checkpoint.safetensors", "run.json", None])
def test_a_damaged_training_starts_afresh(tmp_path, damaged):
    folder = released_study(tmp_path)
    (stage,) = folder.glob("stages/pet-35c2*")
    (stage / "model" / "model.json").unlink()
    if damaged:
        (stage / "stage.json").unlink()
        (stage / "model" / damaged).write_bytes(b"cut short")
    resume(folder)
    assert jetsurf.load(stage / "model").kind == "pet"


def test_a_stages_warnings_come_back_with_it_and_quiet_does_not_drop_them(tmp_path, monkeypatch):
    monkeypatch.setenv("JETSURF_QUIET", "1")
    calls = []
    for _ in range(2):
        stages = Stages(("top", "qcd"), 0, "cpu")
        stages.compute("toy", "x", "Work", list, lambda: calls.append(warn("It is inexact.")) or {"x": np.zeros(1)})
        with pytest.warns(jetsurf.JetsurfWarning, match="inexact"), store.open_store(tmp_path, "cpu") as opened:
            stages.graph.run(opened)
    assert len(calls) == 1


def test_a_new_revision_renews_the_stages(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "REVISION", store.REVISION + 1)
    monkeypatch.setattr(Trainer, "run", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        resume(released_study(tmp_path))


def test_the_stages_make_what_their_revision_made(tmp_path):
    folder, before = released_study(tmp_path), json.loads((RELEASED / "study" / "results.json").read_text())
    for kind in ("split", "scores"):
        for stage in folder.glob(f"stages/{kind}-*"):
            shutil.rmtree(stage)
    after = resume(folder)
    for old, new in ((before, after), (before["on_data"], after["on_data"])):
        aucs = ([curve["auc"]["value"] for curve in each["curves"].values()] for each in (old, new))
        assert next(aucs) == pytest.approx(next(aucs), abs=2e-3), RAISE
    sample, voxels = Sample.of(toy_jets(50)), Voxels((0, 4), 4, 3)
    selections = sample.share(0.5), sample.at_centres(voxels), sample.smeared(voxels, 0)
    sums = [float(np.sum(each.jets.collect().columns, dtype=float)) for each in selections]
    assert sums == pytest.approx([997.987, 1948.542, 2051.588], rel=1e-5), RAISE


def test_a_damaged_spool_is_written_again(jets, tmp_path):
    def spool():
        write_spool(tmp_path, JetStream.of(jets), 6, TrainingSettings(steps=1), 0)
        return (tmp_path / "train.rows").read_bytes()

    whole = spool()
    for damaged in (whole[: len(whole) // 2], bytes(400) + whole[400:]):
        (tmp_path / "train.rows").write_bytes(damaged)
        assert spool() == whole
