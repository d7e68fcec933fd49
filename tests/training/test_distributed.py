from pathlib import Path

import pytest
from safetensors.torch import load_file
from support import TINY, assert_same_weights, finish, start

import jetsurf


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder, script = tmp_path_factory.mktemp("runs"), Path(__file__).with_name("record_gradients.py")
    for run in [start(script, folder / str(count), processes=count) for count in (1, 2)]:
        finish(run)
    return folder


def test_all_processes_leave_a_validation_for_the_signal_of_one_and_resume_alike(runs):
    whole, stopped = (jetsurf.load(runs / "2" / name) for name in ("whole", "stopped"))
    assert_same_weights(stopped, whole)
    first, second = ([entry | {"seconds": 0} for entry in model.record["history"]] for model in (whole, stopped))
    assert first == second


def test_two_processes_have_the_gradient_of_one(runs):
    # ParticleNet's batch norm sees one process's share of the batch, so it is only asked to train.
    assert jetsurf.load(runs / "2" / "particlenet").record["processes"] == 2
    for kind in TINY.keys() - {"particlenet"}:
        one, two = (load_file(runs / count / f"{kind}.safetensors")["gradient"] for count in "12")
        assert (one - two).norm() < 1e-4 * one.norm()
        alone, processes = (jetsurf.load(runs / count / kind).record for count in "12")
        assert (alone["processes"], processes["processes"]) == (1, 2)
        assert processes["history"][-1]["validation"] == pytest.approx(alone["history"][-1]["validation"], rel=1e-4)
