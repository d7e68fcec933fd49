import json

import numpy as np
import pytest
from support import TINY, TINY_STUDY, finish, flags, start, tiny
from unrendered import unrendered

import jetsurf


def test_train_sample_score_and_roc(command, jet_file, tmp_path):
    for kind in ("gpt", "pet"):
        command("train", kind, jet_file, "--out", tmp_path / kind, "--steps", 30, *flags(TINY[kind] | {"cap": 4}))
    command("sample", tmp_path / "gpt", "-n", 500, "--out", tmp_path / "jets.parquet")
    for kind in ("gpt", "pet"):
        command("score", tmp_path / kind, tmp_path / "jets.parquet", "--out", tmp_path / f"{kind}.npz")
    printed = command("roc", tmp_path / "gpt.npz", tmp_path / "pet.npz", "--out", tmp_path / "roc.pdf")
    model = jetsurf.load(tmp_path / "gpt")
    curve = jetsurf.roc(*(model.score(model.sample(500, name), "top", "qcd") for name in ("top", "qcd")), exact=True)
    assert f"R50 {curve.rejection(0.5)} weighted by the exact ratio" in printed
    assert "of the first file's, paired" in printed
    assert (tmp_path / "roc.pdf").read_bytes().startswith(b"%PDF")
    assert "is a tagger" in command("sample", tmp_path / "pet", "--out", tmp_path / "no.parquet", code=1)


def test_roc_of_a_signal_file_and_a_background_file(command, tmp_path):
    np.save(tmp_path / "signal.npy", [3, 2, 1, 0])
    (tmp_path / "background.txt").write_text("2.5\n-1\n-1\n-2\n")
    (curve,) = json.loads(command("roc", tmp_path / "signal.npy", tmp_path / "background.txt", "--json")).values()
    assert (curve["r50"]["value"], curve["auc"]["value"]) == (4, 13 / 16)
    assert "give two files" in command("roc", tmp_path / "signal.npy", code=1)


def test_inspect_and_convert(command, tmp_path):
    columns = {"a": [[5, 4, 1], [2, 0, 0], [0, 0, 0]], "b": [[0.1, 0.3, 0.1], [0, 0, 0], [0, 0, 0]]}
    np.savez(tmp_path / "own.npz", **columns)
    source = f"mine={tmp_path / 'own.npz'}", "--columns", "pt=a,deta=b,dphi=b"
    found = json.loads(command("inspect", *source, "--cap", 2, "--json"))
    assert (found["classes"], found["empty"], found["ranges"]["pt"]) == ({"mine": 3}, 1, [1, 5])
    assert [found["cap"][key] for key in ("jets_cut", "constituents_cut", "pt_cut")] == [1 / 3, 1 / 4, 1 / 12]
    assert found["jets_with_coinciding"] == 1 / 3
    command("convert", *source, "--classes", "top=mine", "--leading", 2, "--out", tmp_path / "out.h5")
    assert jetsurf.read(tmp_path / "out.h5")["top"].pt.tolist() == [[5, 4], [2, 0], [0, 0]]
    assert "OmniLearned, HDF5" in command("inspect", tmp_path / "out.h5")


@unrendered()
def test_the_demo_uses_its_bundled_jets_and_says_that_it_is_a_miniature(command, tmp_path):
    printed = command("demo", "--study", "surf", "--out", tmp_path, *flags(TINY_STUDY))
    assert "miniature" in printed
    assert "miniature" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert json.loads((tmp_path / "results.json").read_text())["data"]["jets"] == {"top": 12_000, "qcd": 12_000}


@unrendered()
def test_the_demo_is_the_limit_study_unless_surf_is_asked_for(tmp_path):
    taggers = {"tagger": tiny("tagger", 10), "second_tagger": tiny("pairwise", 10)}
    result = jetsurf.demo(tmp_path, seeds=0, cap=4, **taggers)
    assert (result["study"], result["settings"]["preset"], result["data"]["jets"]["top"]) == ("limit", "demo", 12_000)
    with pytest.raises(jetsurf.JetsurfError, match="choose from limit, surf"):
        jetsurf.demo(tmp_path, study="language")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("study surf --data missing.root other.root --out out", "missing.root: no such file"),
        ("study surf --out out", "needs jets"),
        ("study serf --out out", "did you mean 'surf'"),
        ("study missing.toml --out out", "missing.toml: No such file"),
        ("study surf --out out --set steps", "NAME=VALUE"),
        ("sample nowhere --out a.parquet", "no such folder"),
        ("roc missing.csv", "missing.csv: No such file"),
    ],
)
def test_errors_are_one_line(command, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (line,) = command(*arguments.split(), code=1).splitlines()
    assert line.startswith("error: ")
    assert message in line
    assert not list(tmp_path.iterdir())


def test_light_commands_never_import_torch(jet_file, tmp_path):
    np.save(tmp_path / "s.npy", [1, 2])
    script = f"""
import sys
from jetsurf.cli import app
app(["--help"], standalone_mode=False)
assert "numpy" not in sys.modules
app(["inspect", {str(jet_file)!r}], standalone_mode=False)
app(["roc", *[{str(tmp_path / "s.npy")!r}] * 2], standalone_mode=False)
print("torch" in sys.modules)
"""
    assert finish(start("-c", script)).splitlines()[-1] == "False"
