"""The truths as users meet them: by name, wherever a model's folder would do."""

from unittest import mock

import numpy as np
import pytest
from own_densities import Formula
from support import STORED, assert_same_jets, example

import jetsurf
from jetsurf import JetsurfError
from jetsurf.models import registry


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("kind", "cap"), [("prongs", 16), ("shower", 10)])
def test_a_name_means_what_it_meant_and_saves_like_any_model(kind, cap):
    assert jetsurf.load(f"{kind}-100").fingerprint == jetsurf.load(STORED / "format-1" / kind, cap=cap).fingerprint
    truth = jetsurf.load(f"{kind}-100", cap=6, contrast=0.2)
    truth.save("copy")
    copy = jetsurf.load("copy")
    assert copy.fingerprint == truth.fingerprint != jetsurf.load(f"{kind}-100").fingerprint
    assert_same_jets(copy.sample(50, "top"), truth.sample(50, "top"))


def test_a_folder_or_an_own_kind_of_that_name_wins():
    with mock.patch.dict(registry._OWN):
        own = jetsurf.register(type("OwnShower", (Formula,), {"kind": "shower"}))
        own(own.Settings(), ["qcd", "top"], {}).save("prongs-100")
        assert isinstance(jetsurf.load("prongs-100"), own)


def test_the_commands_sample_and_score(command):
    command("sample", "shower-100", "-n", 100, "--out", "jets.parquet")
    command("score", "shower-100", "jets.parquet", "--signal", "top", "--background", "qcd", "--out", "scores.npz")
    truth, jets = jetsurf.load("shower-100"), jetsurf.read("jets.parquet")
    assert_same_jets(jets["top"], truth.sample(100, "top"))
    np.testing.assert_allclose(np.load("scores.npz")["score"], truth.score(jets, "top", "qcd"), atol=1e-4)


def test_an_own_tagger_gets_its_gap():
    pytest.importorskip("sklearn")
    share = example("own_tagger").main("prongs-100", "export")["over_baseline"]["r50"]
    assert 0.05 < share["value"] < 0.25  # mass and multiplicity miss most of what separates the classes


@pytest.mark.parametrize("name", ["prongs", "shower-100"])
def test_training_one_is_refused(name, command, jet_file):
    assert "is a formula and needs no training" in command("train", name, jet_file, "--out", "model", code=1)


@pytest.mark.parametrize("name", ["prongs", "shower-50"])
def test_a_wrong_name_lists_the_right_ones(name):
    with pytest.raises(JetsurfError, match=r"the truths are prongs-10, .*, shower-2000"):
        jetsurf.load(name)
