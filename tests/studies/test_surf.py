import json
import os
import random
import shutil
import subprocess
import time

import numpy as np
import pytest
from support import STORED, TINY_STUDY, as_toml, finish, flags, start, toy_jets
from unrendered import unrendered

import jetsurf
from jetsurf import Jets, JetsurfError
from jetsurf.base.files import owning
from jetsurf.training.loop import Trainer

SETTINGS = TINY_STUDY | {"device": "cpu"}


def findings(results):
    return json.loads(json.dumps({name: value for name, value in results.items() if name != "run"}))


def stored_findings(folder):
    return findings(json.loads((folder / "results.json").read_text()))


@pytest.fixture(scope="module")
def finished(jet_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    return out, jetsurf.study("surf", jet_file, out=out, **SETTINGS)


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")


def test_the_report_holds_the_answer_and_the_figures(finished):
    out, results = finished
    assert stored_findings(out) == findings(results)
    curves, answer = results["curves"], results["answer"]
    truth = curves["reference_optimal"]["r50"]["value"]
    assert answer["inflation"]["value"] == pytest.approx(curves["target_optimal"]["r50"]["value"] / truth)
    assert answer["tagger_share"]["value"] == pytest.approx(curves["reference_tagger"]["r50"]["value"] / truth)
    assert results["trust"]["checks"]["ratio"]
    with np.load(out / "roc.npz") as arrays:
        assert arrays["reference_optimal_rejection"][arrays["efficiency"] == 0.5] == truth
    assert (out / "roc.pdf").read_bytes().startswith(b"%PDF")
    page = (out / "report.html").read_text(encoding="utf-8")
    assert page.index("of the best possible rejection") < page.index("<h2>")
    assert "http" not in page


def test_no_jet_is_in_two_splits(finished, jets):
    out, results = finished
    stages = results["run"]["stages"].values()
    ids = np.concatenate([jetsurf.read(out / stage["path"]).ids for stage in stages if "jets.parquet" in stage["path"]])
    assert len(np.unique(ids)) == len(ids)
    reference = results["models"]["reference"]
    held_out = np.isin(jets.leading(4).ids, ids).sum()
    assert 150 < held_out <= 2000 - reference["training_jets"] - reference["validation_jets"]


@pytest.mark.parametrize(
    ("changes", "trained_again"),
    [
        ({}, []),
        ({"reference_test_jets": 200}, []),
        ({"tagger": TINY_STUDY["tagger"] | {"steps": 5}}, ["pet", "pet"]),
        ({"target": TINY_STUDY["target"] | {"steps": 5}}, ["gpt", "pet"]),
    ],
)
def test_a_rerun_redoes_just_what_changed(copy, finished, jet_file, monkeypatch, changes, trained_again):
    kinds, run = [], Trainer.run
    monkeypatch.setattr(Trainer, "run", lambda trainer: kinds.append(trainer.model.kind) or run(trainer))
    results = jetsurf.study("surf", jet_file, out=copy, **SETTINGS | changes)
    assert kinds == trained_again
    assert (results == finished[1]) == (not changes)
    assert stored_findings(copy / "earlier" / "1" if changes else copy) == findings(finished[1])
    assert (copy / "earlier").exists() == bool(changes)


@unrendered()
def test_another_study_reuses_the_stages_that_it_shares(finished, jet_file, tmp_path, monkeypatch):
    kinds, run = [], Trainer.run
    monkeypatch.setattr(Trainer, "run", lambda trainer: kinds.append(trainer.model.kind) or run(trainer))
    changes = {"parts": "sizes", "shares": [0.5, 1], "share_test_jets": 100}
    results = jetsurf.study("surf", jet_file, out=tmp_path, reuse=finished[0], **SETTINGS | changes)
    assert kinds == ["gpt"]
    assert results["sizes"]["targets"][1]["optimal"]["r50"] == finished[1]["curves"]["target_optimal"]["r50"]
    assert all((tmp_path / stage["path"]).exists() for stage in results["run"]["stages"].values())


@unrendered()
def test_figures_of_a_part_that_is_no_longer_run_move_aside(copy, jet_file):
    (copy / "mine.pdf").write_text("mine")
    jetsurf.study("surf", jet_file, out=copy, **SETTINGS | {"parts": "memory"})
    assert {path.stem for path in copy.glob("*.pdf")} == {"losses", "mine"}
    assert (copy / "earlier" / "1" / "roc.npz").exists()


@unrendered()
def test_changed_data_is_never_answered_from_the_cache(copy, finished, jets):
    pt = jets.pt.copy()
    pt[1234, 0] *= 1.001
    results = jetsurf.study("surf", Jets(pt, jets.deta, jets.dphi, jets.label, jets.classes), out=copy, **SETTINGS)
    assert not {stage["path"] for stage in results["run"]["stages"].values() if "split" in stage["path"]} & {
        stage["path"] for stage in finished[1]["run"]["stages"].values()
    }
    assert results["models"]["reference"]["fingerprint"] != finished[1]["models"]["reference"]["fingerprint"]


@unrendered()
def test_a_stored_study_opens_without_any_training(tmp_path, monkeypatch):
    folder = shutil.copytree(STORED / "format-1" / "study", tmp_path / "study")
    expected = stored_findings(folder)
    monkeypatch.delattr(Trainer, "run")
    results = jetsurf.study(STORED / "format-1" / "study.toml", out=folder, parts="inflation")
    assert results["answer"]["inflation"]["value"] == pytest.approx(expected["answer"]["inflation"]["value"])


def test_a_toml_file_with_any_roles_and_class_names_that_stay_text(tmp_path):
    name = "<script>$\\frac{"
    Jets(*toy_jets().columns, toy_jets().label, ("qcd", name)).write(tmp_path / "my jets.parquet")
    swapped = TINY_STUDY | {"reference": TINY_STUDY["target"], "target": TINY_STUDY["reference"]}
    text = "\ufeff" + as_toml({"data": "my jets.parquet"} | swapped).replace("\n", "\r\n")
    (tmp_path / "mine.toml").write_bytes(text.encode())
    results = jetsurf.study(tmp_path / "mine.toml", out=tmp_path / "out")
    assert (results["signal"], results["models"]["reference"]["kind"]) == (name, "gpt")
    assert "<script" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"signal": "higgs"}, "no class 'higgs'"),
        ({"train_jet": 5}, "did you mean 'train_jets'"),
        ({"tagger": {"widht": 5}}, r"\[tagger\] unknown pet setting 'widht'"),
        ({"target": {"kind": "pet"}}, r"\[target\] pet is not a density"),
        ({"target": {"cap": 3}}, "set `cap` for the whole study"),
        ({"tagger": {"width": 16384, "heads": 1, "layers": 200}}, r"\[tagger\] .*parameters is past the limit"),
        ({"classes": 5}, "setting classes"),
        ({"parts": "inflation, size"}, "did you mean 'sizes'"),
        ({"parts": ["order"], "target": {"kind": "epic-fm"}}, "order needs a model of tokens as the target"),
        ({"shares": "0.5,2"}, "setting shares.1"),
        ({"reuse": "nowhere"}, "not a study's folder"),
        ({"preset": "large"}, "unknown preset"),
    ],
)
def test_faults_show_before_any_work(jet_file, tmp_path, changes, message):
    with pytest.raises(JetsurfError, match=message):
        jetsurf.study("surf", jet_file, out=tmp_path / "out", **changes)
    assert not (tmp_path / "out").exists()


def test_a_second_run_and_a_foreign_folder_are_refused(copy, jet_file, tmp_path):
    with owning(copy), pytest.raises(JetsurfError, match="another run is working"):
        jetsurf.study("surf", jet_file, out=copy, **SETTINGS)
    with pytest.raises(JetsurfError, match="other files than a study's"):
        jetsurf.study("surf", jet_file, out=tmp_path, **SETTINGS)


def test_a_study_that_is_killed_again_and_again_ends_the_same(finished, jet_file, tmp_path):
    """benchmarks/survival.py does this fifty times, and fills the disk too."""
    job = "-m", "jetsurf", "study", "surf", "--data", jet_file, "--out", tmp_path, *flags(TINY_STUDY)
    rng = random.Random(0)
    for stage in ("Train the reference", "Score reference jets with the reference", "Train the target"):
        with start(*job) as process:
            next(line for line in process.stdout if line.startswith(stage))
            time.sleep(rng.uniform(0, 0.3))
            process.kill()
    finish(start(*job))
    assert stored_findings(tmp_path) == findings(finished[1])
    assert not list(tmp_path.rglob(".*.unfinished"))


def test_a_study_runs_under_torchrun(finished, jet_file, tmp_path):
    output = finish(
        start("-m", "jetsurf", "study", "surf", "--data", jet_file, "--out", tmp_path, *flags(TINY_STUDY), processes=2)
    )
    assert output.count("Report:") == output.count("Train the target ...") == 1
    results, alone = stored_findings(tmp_path), finished[1]
    assert {model["processes"] for model in results["models"].values()} == {2}
    losses = [each["models"]["reference"]["history"][-1]["validation"] for each in (results, alone)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)
    assert results["trust"]["checks"]["ratio"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_shows_its_figures_in_a_browser(finished, tmp_path):
    probe = "<script>onload = () => document.title = [...document.images].map(i => i.naturalWidth > 300)</script>"
    (tmp_path / "page.html").write_text(
        (finished[0] / "report.html").read_text(encoding="utf-8") + probe, encoding="utf-8"
    )
    options = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    options += " --disable-component-update --disable-sync"
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    browser = ["chromium", *options.split(), *as_root, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    page = subprocess.run(
        [*browser, (tmp_path / "page.html").as_uri()], capture_output=True, text=True, timeout=120, check=True
    )
    assert "<title>true,true</title>" in page.stdout
