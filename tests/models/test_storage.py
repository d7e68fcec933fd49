"""`tests/stored` holds what released versions wrote. Its files are never rewritten; new formats add to it."""

import json
import runpy
import shutil
import sys
from unittest import mock

import numpy as np
import pytest
from support import STORED, WITH_FEATURES, assert_same_jets, toy_jets

import jetsurf
from jetsurf import JetsurfError
from jetsurf.models import registry
from jetsurf.models.registry import KINDS

STORED_BYTECODE = sys.version_info[:2] == (3, 11)  # a user's class has another hash under another Python


@pytest.fixture
def released_blob():
    """The example of release 0.1.0, whose `kind` is known for one test."""
    with mock.patch.dict(registry._OWN):
        yield jetsurf.register(runpy.run_path(str(STORED / "format-1" / "own_generator.py"))["Blob"])


@pytest.mark.parametrize("kind", [*KINDS, "refined", "prongs", "shower", "blob", *WITH_FEATURES])
def test_a_stored_model_of_each_kind_gives_its_recorded_numbers(kind, released_blob):
    folder = STORED / "format-1"
    model = jetsurf.load(folder / kind)
    jets = jetsurf.read(folder / ("full.parquet" if model.features else "jets.parquet"))
    expected = json.loads((folder / kind / "expected.json").read_text())
    if kind != "blob" or STORED_BYTECODE:
        assert model.fingerprint == expected["fingerprint"]
    np.testing.assert_allclose(model.score(jets, "top", "qcd"), expected["score"], atol=1e-3)
    if "log_prob" in expected:
        np.testing.assert_allclose(model.log_prob(jets, "top"), expected["log_prob"], atol=1e-3)
        np.testing.assert_allclose(model.sample(3, "top", seed=1).pt, expected["sampled_pt"], rtol=1e-3)
    if "sampled_d0" in expected:
        np.testing.assert_allclose(model.sample(3, "top", seed=1).features["d0val"], expected["sampled_d0"], atol=1e-3)


@pytest.fixture
def stored(model_folder, tmp_path):
    return shutil.copytree(model_folder("gpt"), tmp_path / "model")


def edit(folder, change):
    description = json.loads((folder / "model.json").read_text())
    change(description)
    (folder / "model.json").write_text(json.dumps(description))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(format=2), "format 2, from a newer jetsurf.*Upgrade"),
        (lambda d: d.update(kind="os.system"), "unknown model 'os.system'"),
        (lambda d: d.pop("statistics"), "damaged"),
        (lambda d: d["settings"].update(width=32), "damaged"),
        (lambda d: d["settings"].update(angle_bins=5000), "voxels is past the limit"),
        (lambda d: d["settings"].update(width=16384, layers=200), "parameters is past the limit"),
    ],
)
def test_a_bad_description_is_refused(stored, change, message):
    edit(stored, change)
    with pytest.raises(JetsurfError, match=message):
        jetsurf.load(stored)


def test_one_flipped_bit_in_the_weights_is_noticed(stored):
    weights = bytearray((stored / "model.safetensors").read_bytes())
    weights[-5] ^= 1
    (stored / "model.safetensors").write_bytes(weights)
    with pytest.raises(JetsurfError, match="damaged"):
        jetsurf.load(stored)


def test_paths_without_a_model_and_saving_over_one(stored, tmp_path):
    with pytest.raises(JetsurfError, match="no such folder"):
        jetsurf.load(tmp_path / "nowhere")
    with pytest.raises(JetsurfError, match="not a model"):
        jetsurf.load(tmp_path)
    with pytest.raises(JetsurfError, match="already holds a model"):
        jetsurf.load(stored).save(stored)


def test_a_stored_checkpoint_resumes_to_the_recorded_end(tmp_path, capsys):
    folder = STORED / "format-1"
    expected, out = (
        json.loads((folder / "stopped.json").read_text()),
        shutil.copytree(folder / "stopped", tmp_path / "run"),
    )
    model = jetsurf.train("epic-fm", folder / "training.parquet", out, **expected["settings"])
    assert "Going on from step 10." in capsys.readouterr().err
    assert model.record["history"][-1]["validation"] == pytest.approx(expected["validation"], rel=1e-3)


@pytest.mark.parametrize("ending", ["parquet", "root", "h5"])
def test_stored_jets_open(ending):
    assert_same_jets(jetsurf.read(STORED / "format-1" / f"jets.{ending}"), toy_jets(6))
