from pathlib import Path

import pytest
from safetensors.torch import load_file
from support import TINY, finish, start

import jetsurf


def test_two_processes_have_the_gradient_of_one(tmp_path):
    script = Path(__file__).with_name("record_gradients.py")
    for run in [start(script, tmp_path / str(count), processes=count) for count in (1, 2)]:
        finish(run)
    # ParticleNet's batch norm sees one process's share of the batch, so it is only asked to train.
    assert jetsurf.load(tmp_path / "2" / "particlenet").record["processes"] == 2
    for kind in TINY.keys() - {"particlenet"}:
        one, two = (load_file(tmp_path / count / f"{kind}.safetensors")["gradient"] for count in "12")
        assert (one - two).norm() < 1e-4 * one.norm()
        alone, processes = (jetsurf.load(tmp_path / count / kind).record for count in "12")
        assert (alone["processes"], processes["processes"]) == (1, 2)
        assert processes["history"][-1]["validation"] == pytest.approx(alone["history"][-1]["validation"], rel=1e-4)
