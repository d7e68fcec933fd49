"""Stages side by side in worker processes."""

import os
import signal
import sys
import time
from pathlib import Path

import hypothesis.strategies as st
import numpy as np
import pytest
import torch
from hypothesis import given
from own_densities import Reweighted
from support import TINY, TINY_STUDY, flags, start

import jetsurf
from jetsurf import Density, JetsurfError, JetsurfWarning
from jetsurf.base.cautions import recording, warn
from jetsurf.base.files import owning
from jetsurf.pipeline import machine
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.schedule import Schedule
from jetsurf.pipeline.stages import Stages
from jetsurf.pipeline.store import Stage, open_store

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has workers")


@pytest.fixture(autouse=True)
def two_workers(monkeypatch):
    monkeypatch.setenv("JETSURF_WORKERS", "2")


def run(folder, *works, keys=None):
    """A stage for each function, which gives a number or nothing."""
    stages = Stages(("top", "qcd"), 0, "cpu")
    outputs = [
        stages.compute("toy", str(k), f"Work {k}", lambda key=key: key, lambda work=work: {"x": np.array(work() or 0)})
        for k, (work, key) in enumerate(zip(works, keys or range(len(works)), strict=True))
    ]
    with open_store(folder, "cpu") as store:
        stages.graph.run(store)
    return [output.value["x"].item() for output in outputs]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_stages_run_at_the_same_time_on_one_thread_each(tmp_path):
    def meet(mine, other):
        (tmp_path / mine).touch()
        wait_for((tmp_path / other).exists)
        assert torch.get_num_threads() == 1
        return os.getpid() * int((torch.ones(400, 400) @ torch.ones(400, 400)).sqrt().isfinite().all())

    torch.set_num_threads(2)
    try:
        torch.ones(2**20).exp().sum()  # OpenMP's threads now exist
        pids = run(tmp_path / "study", lambda: meet("a", "b"), lambda: meet("b", "a"))
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)
    assert len({*pids, os.getpid()}) == 3
    assert not any(Path(f"/proc/{pid}").exists() for pid in pids)


def test_the_results_do_not_depend_on_the_workers(jets, tmp_path, monkeypatch):
    monkeypatch.setattr("jetsurf.workflow.running.publish", lambda *_: [])
    found = []
    for workers in ("1", "3"):
        monkeypatch.setenv("JETSURF_WORKERS", workers)
        results = jetsurf.study("surf", jets, out=tmp_path / workers, **TINY_STUDY)
        stages = results["run"]["stages"].values()
        found.append([{key: results[key] for key in results if key != "run"}, [stage["path"] for stage in stages]])
    assert found[0] == found[1]


def test_stages_with_one_key_are_made_once(tmp_path):
    def work():
        with (tmp_path / "calls").open("a") as calls:
            calls.write("x")
        time.sleep(0.3)
        return os.getpid()

    assert len(set(run(tmp_path / "study", work, work, work, keys="aaa"))) == 1
    assert (tmp_path / "calls").read_text() == "x"


def test_warnings_reach_the_caller_now_and_on_a_rerun(tmp_path):
    for _ in range(2):
        with pytest.warns(JetsurfWarning, match="inexact"), recording() as record:
            run(tmp_path, lambda: warn("It is inexact."), lambda: 1)
        assert record == ["It is inexact."]


def test_an_error_ends_the_other_stages_and_keeps_its_type(tmp_path):
    class OwnError(Exception):
        pass

    def fail(error):
        raise error

    with pytest.raises(JetsurfError, match=r"^too few jets$"):
        run(tmp_path, lambda: time.sleep(600), lambda: fail(JetsurfError("too few jets")))
    with pytest.raises(RuntimeError, match=r"(?s)OwnError: mine.*in fail"):
        run(tmp_path, lambda: fail(OwnError("mine")), lambda: time.sleep(600))


@pytest.mark.parametrize("fail", [lambda: os.kill(os.getpid(), signal.SIGKILL), lambda: np.empty(2**60, np.uint8)])
def test_a_stage_without_memory_starts_again_with_fewer_workers(tmp_path, fail):
    def once():
        if not (tmp_path / "failed").exists():
            (tmp_path / "failed").touch()
            fail()
        return 7

    assert run(tmp_path / "study", once, lambda: 8) == [7, 8]
    with pytest.raises((JetsurfError, MemoryError), match=r"SIGKILL|Unable to allocate"):
        run(tmp_path / "other", fail, lambda: 8)


def test_a_process_whose_forks_are_useless_runs_the_stages_itself(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "init", lambda: 1 / 0)
    assert run(tmp_path, os.getpid, os.getpid) == [os.getpid()] * 2
    assert "one at a time" in capsys.readouterr().err


def test_a_built_model_is_stored_and_scored(trained, tmp_path):
    stages, expected = Stages(("top", "qcd"), 0, "cpu"), Reweighted.of(trained("gpt"), trained("pet"))
    model = stages.build("refined", "Refine", list, lambda: expected, Density, Lazy("nothing", list))
    sample = stages.sample("jets", model, 50, "test")
    scored = stages.score(model, sample)
    with open_store(tmp_path, "cpu") as store:
        stages.graph.run(store)
    assert model.value.fingerprint == expected.fingerprint
    direct = expected.score(sample.value.only("top").jets.collect(), "top", "qcd")
    np.testing.assert_allclose(scored.value.scores.scores[0], direct, atol=1e-4)


@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, 143), (signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_signal_leaves_checkpoints_and_no_worker(jet_file, tmp_path, number, code):
    endless = {"reference": {"kind": "epic-fm", "steps": 10**6, "validate_every": 10**5} | TINY["epic-fm"]}
    job = "-m", "jetsurf", "study", "surf", "--data", jet_file, "--out", tmp_path, *flags(TINY_STUDY | endless)
    with start(*job, start_new_session=True) as process:
        wait_for(lambda: list(tmp_path.glob("stages/epic-fm-*/model/checkpoint.safetensors")))
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        output = process.communicate(timeout=120)[0]  # ends when the last worker has closed its output
    assert (process.returncode, "Traceback" in output) == (code, False), output
    assert ("Train the reference: Stopped at step" in output) == (number != signal.SIGKILL)
    with owning(tmp_path):
        pass


@pytest.mark.parametrize(
    ("environment", "room", "expected"),
    [
        ({}, {}, [None] * 8),
        ({"OMP_NUM_THREADS": "3"}, {}, [None] * 3),
        ({"SLURM_CPUS_PER_TASK": "6", "SLURM_MEM_PER_CPU": "700"}, {}, [None] * 4),
        ({}, {0: 26}, [0] * 16),
        ({}, {0: 2, 1: 2}, [0, 1, 0, 1]),
        ({"SLURM_CPUS_PER_TASK": "3"}, {0: 26, 1: 26}, [0, 1, 0]),
        ({"SLURM_MEM_PER_NODE": "8000"}, {1: 26}, [1, 1]),
    ],
)
def test_workers_fit_the_cores_and_the_memory(monkeypatch, environment, room, expected):
    """On 8 cores with two hardware threads each, and 128 GB."""
    monkeypatch.setattr(os, "environ", environment)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 2**25, "SC_PAGE_SIZE": 2**12}.get)
    monkeypatch.setattr(machine, "_container_limit", lambda _: [])
    assert machine._spread(room, None, threads=8) == expected


def test_a_bad_number_of_workers_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("JETSURF_WORKERS", "all")
    with pytest.raises(JetsurfError, match="JETSURF_WORKERS must be a whole number"):
        run(tmp_path, lambda: 1)


def simulate(needs, seconds, workers):
    """When each stage would start and end."""
    schedule = Schedule({stage: Stage(stage, stage, tuple(own)) for stage, own in needs.items()}, needs)
    now, times, left = 0, {}, dict(seconds)
    while left:
        while len(times.keys() & left) < workers and (stage := schedule.take(left, workers)):
            times[stage] = now, now + seconds[stage]
        now, first = min((times[stage][1], stage) for stage in times.keys() & left)
        schedule.finish(first)
        del left[first]
    return times


def test_early_stages_go_first_but_a_long_chain_is_not_left_to_the_end():
    needs = {f"short {k}": [] for k in range(40)} | {f"link {k}": [f"link {k - 1}"][:k] for k in range(10)}
    times = simulate(needs, dict.fromkeys(needs, 1), 2)
    assert times["short 9"][0] < times["link 0"][0]
    assert max(end for _, end in times.values()) == 25


@given(st.lists(st.tuples(st.integers(1, 20), st.sets(st.integers(0, 30), max_size=3)), min_size=1), st.integers(1, 5))
def test_every_stage_runs_after_its_needs(stages, workers):
    needs = {str(k): [str(need) for need in own if need < k] for k, (_, own) in enumerate(stages)}
    times = simulate(needs, {str(k): seconds for k, (seconds, _) in enumerate(stages)}, workers)
    assert all(times[need][1] <= times[stage][0] for stage in needs for need in needs[stage])
    assert times.keys() == needs.keys()
