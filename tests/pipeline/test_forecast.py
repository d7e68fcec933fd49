"""The plan, the forecast of the time, and progress."""

import re
import time
from types import SimpleNamespace

import hypothesis.strategies as st
import numpy as np
import pytest
from hypothesis import given
from support import TINY

from jetsurf import Tagger
from jetsurf.models.scorer import FunctionScorer
from jetsurf.pipeline import forecast, probes
from jetsurf.pipeline.forecast import Forecast, Running
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.selection import Sample
from jetsurf.pipeline.stages import Stages
from jetsurf.pipeline.store import Stage, open_store, read_store
from jetsurf.training.settings import Recipe
from jetsurf.training.steps import Steps


@pytest.fixture(scope="module")
def without_probes():
    """In place of conftest's, since these tests are about the probes."""


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only when a test says so."""
    fake = SimpleNamespace(now=0.0, monotonic=lambda: fake.now)
    for module in (probes, forecast):
        monkeypatch.setattr(module, "time", fake)
    return fake


def tagger_study(jets, seeds="a", **training):
    stages, sample = Stages(("top", "qcd"), 0, "cpu"), Lazy("jets", lambda: Sample.of(jets))
    recipe = Recipe.resolve("tagger", "small", TINY["tagger"] | training)
    for seed in seeds:
        stages.score(stages.train(f"tagger {seed}", recipe, sample, Tagger, seed), sample)
    return stages, sample


@pytest.mark.parametrize(
    ("training", "expected"),
    [
        # 1,800 training jets make 28 batches, and a validation sees 400 jets at a third of the cost.
        ({"steps": 100, "validate_every": 100}, "52 s"),
        ({"steps": 10**6, "epochs": 100}, "25 min"),
        ({"minutes": 7}, "7 min"),
    ],
)
def test_the_forecast_is_the_probed_step_times_the_steps(jets, tmp_path, clock, monkeypatch, training, expected):
    take = Steps.take
    monkeypatch.setattr(Steps, "take", lambda *given: (setattr(clock, "now", clock.now + 0.49), take(*given))[1])
    plan = tagger_study(jets, **training)[0].graph.plan(read_store(tmp_path / "study", "cpu"), len(jets))
    assert f"{expected}  Train the tagger a\n" in plan
    assert not (tmp_path / "study").exists()


@pytest.mark.parametrize("fixed", [0, 0.1, 1.5])
def test_scoring_is_probed_without_its_fixed_cost(jets, tmp_path, clock, fixed):
    def slow(batch):
        clock.now += fixed + 0.002 * len(batch)
        return batch.multiplicity

    stages, scorer = Stages(("top", "qcd"), 0, "cpu"), Lazy("function", lambda: FunctionScorer(slow, ("top", "qcd")))
    stages.score(scorer, Lazy("jets", lambda: Sample.of(jets)).sized(30_000))
    assert "This will take about 61 s here." in stages.graph.plan(read_store(tmp_path, "cpu"))


def test_a_fixed_cost_that_follows_the_longest_jet_is_not_taken_for_that_of_each_jet(clock):
    def sampler(count):
        clock.now += (0.3 if count < 10 else 1) + 0.002 * count

    assert probes._per_jet(sampler, probes._SIZES["cpu"], most=5000) == pytest.approx(0.002, rel=0.05)


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_rerun_plans_and_probes_only_what_is_missing(jets, tmp_path, capsys, monkeypatch, workers):
    def run(stages):
        with open_store(tmp_path, "cpu") as store:
            stages.graph.run(store, len(jets))
        return capsys.readouterr().err

    first = run(tagger_study(jets, "ab", steps=5)[0])
    assert re.findall(r"\(stage (\d) of 4, \d+ s left in all\)", first) == list("1234")
    monkeypatch.setenv("JETSURF_WORKERS", workers)
    monkeypatch.setattr(probes, "_time_training", lambda *_: (tmp_path / "probed").touch())
    assert run(tagger_study(jets, "ab", steps=5)[0]).endswith("\nEvery stage was done before.\n")
    stages, sample = tagger_study(jets, "ab", steps=5)
    stages.score(Lazy("count", lambda: FunctionScorer(lambda x: x.multiplicity, ("top", "qcd"))), sample)
    assert stages.graph.plan(read_store(tmp_path, "cpu")).count("done  ") == 4
    again = run(stages)
    assert "Plan: 5 stages, of which 4 were done before." in again
    assert re.findall(r"(.*) \.\.\. \((stage . of .)", again) == [("Score jets with the count", "stage 5 of 5")]
    assert not (tmp_path / "probed").exists()


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_sentence_is_announced_as_soon_as_it_is_known(tmp_path, capsys, monkeypatch, workers):
    def after_the_sentence():
        while not (tmp_path / "known").exists():
            time.sleep(0.01)
        return {}

    def sentence(arrays):
        (tmp_path / "known").touch()
        return f"The bound is {arrays['x']}."

    monkeypatch.setenv("JETSURF_WORKERS", workers)
    stages = Stages(("top", "qcd"), 0, "cpu")
    stages.graph.announce(stages.compute("a", "x", "Early", list, lambda: {"x": np.array(7)}).map(sentence, "bound"))
    stages.compute("b", "y", "Late", list, after_the_sentence)
    with open_store(tmp_path / "study", "cpu") as store:
        stages.graph.run(store)
    said = capsys.readouterr().err
    assert "The bound will be known after about" in said
    assert said.count("The bound is 7.\n") == 1


def test_the_time_left_learns_from_finished_and_running_stages(clock):
    stages = {name: Stage(name, name, ()) for name in ("a1", "a2", "a3", "b1", "b2")}
    times = Forecast(stages, dict.fromkeys(stages, 1000), {name: name[0] for name in stages}, workers=1)
    assert times.time_for(times.seconds_left()) == 5000
    times.running["a1"] = Running(clock.now)
    clock.now += 3000
    times.finish("a1", made=True)
    assert times.time_for(times.seconds_left()) == pytest.approx(4 * 3000, rel=0.01)
    times.running["b1"] = Running(clock.now)
    clock.now += 100
    times.running["b1"].update(0.7, 0.5, "")  # resumed halfway
    assert times.seconds_left() == pytest.approx({"a2": 3000, "a3": 3000, "b1": 150, "b2": 500}, rel=0.02)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 9))
def test_equal_chains_take_between_their_exact_time_and_half_as_long_again(chains, links, workers):
    stages = {
        f"{chain} {link}": Stage(f"{chain} {link}", "", (f"{chain} {link - 1}",)[:link])
        for chain in range(chains)
        for link in range(links)
    }
    seconds, shortest = dict.fromkeys(stages, 1), max(links, chains * links / workers)
    assert shortest - 1e-9 <= Forecast(stages, seconds, {}, workers).time_for(seconds) <= 1.5 * shortest
