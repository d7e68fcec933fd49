"""Every kind on a GPU, against float64 on the CPU.

To make all training steps eager, set `_CAPTURE = False` in jetsurf/training/steps.py. For one kind, set its
`static_shapes = False`.
"""

import os
import signal
import warnings
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from support import DENSITIES, TAGGERS, TINY, VARIANTS, toy_jets, with_tracks

import jetsurf
from jetsurf.base.errors import DivergenceError
from jetsurf.models.density import BLOCK
from jetsurf.models.registry import model_type
from jetsurf.training.loop import Trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
CAPTURED = [kind for kind in TINY if model_type(kind).static_shapes]


def train(name, jets, out=None, **changes):
    kind, variant = VARIANTS.get(name, (name, {}))
    settings = TINY[kind] | variant | {"steps": 20, "validate_every": 20, "learning_rate": 3e-3} | changes
    return jetsurf.train(kind, jets, out, device="cuda", **settings)


def validation_losses(model):
    return np.array([list(entry["validation"].values()) for entry in model.record["history"]])


def assert_alike(first, second):
    """Not bit for bit, since a GPU adds in any order, and Adam magnifies a gradient that is only rounding."""
    np.testing.assert_allclose(validation_losses(first), validation_losses(second), rtol=2e-3)
    weights = [torch.nn.utils.parameters_to_vector(model.parameters()) for model in (first, second)]
    assert (weights[0] - weights[1]).abs().median() < 1e-4


def before_step(monkeypatch, action):
    take_step = Trainer.take_step
    monkeypatch.setattr(Trainer, "take_step", lambda trainer, step: action(trainer, step) or take_step(trainer, step))


@contextmanager
def synchronisations():
    """Gives a function that counts them so far."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            yield lambda: sum("called a synchronizing" in str(each.message) for each in caught)
        finally:
            torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("kind", [*TAGGERS, *DENSITIES, *VARIANTS])
def test_a_kind_learns_in_bfloat16_and_then_agrees_with_the_cpu(kind, jets, tmp_path):
    model = train(kind, jets, tmp_path, steps=60, validate_every=60, precision="bfloat16", optimizer="muon")
    first, last = validation_losses(model).mean(axis=1)
    assert last < first
    exact = jetsurf.load(tmp_path, device="cpu").double()
    np.testing.assert_allclose(model.score(jets[:40], "top", "qcd"), exact.score(jets[:40], "top", "qcd"), atol=0.02)
    if kind not in TAGGERS:
        sample, log_prob = model.sample_with_log_prob(40, "top")
        np.testing.assert_allclose(log_prob, exact.log_prob(sample, "top"), atol=0.05)
        np.testing.assert_allclose(model.log_prob(sample, "top"), log_prob, atol=0.05)


@pytest.mark.parametrize("kind", ["continuous", "tagger"])
def test_a_kind_learns_from_features_and_weights_and_then_agrees_with_the_cpu(kind, jets, tmp_path):
    jets = with_tracks(jets).with_weight(np.resize([1, 2, 3, 3, 2, 1 if kind == "continuous" else -1, 1], len(jets)))
    model = train(kind, jets, tmp_path, features="full", steps=60, validate_every=60, precision="bfloat16")
    first, last = validation_losses(model).mean(axis=1)
    assert last < first
    exact = jetsurf.load(tmp_path, device="cpu").double()
    np.testing.assert_allclose(model.score(jets[:40], "top", "qcd"), exact.score(jets[:40], "top", "qcd"), atol=0.02)
    if kind == "continuous":
        sample, log_prob = model.sample_with_log_prob(40, "top")
        np.testing.assert_allclose(log_prob, exact.log_prob(sample, "top"), atol=0.05)


def test_a_refined_density_agrees_with_the_cpu(model_folder):
    model, exact = (jetsurf.load(model_folder("refined"), device=device) for device in ("cuda", "cpu"))
    sample, log_prob = model.sample_with_log_prob(40, "top")
    np.testing.assert_allclose(log_prob, exact.double().log_prob(sample, "top"), atol=0.05)
    np.testing.assert_allclose(model.score(sample, "top", "qcd"), exact.score(sample, "top", "qcd"), atol=0.02)


@pytest.mark.parametrize("kind", CAPTURED)
def test_captured_steps_equal_eager_steps(kind, jets, monkeypatch):
    settings = {"optimizer": "muon", "average": 0.1, "weight_decay": 0.1} | ({"dropout": 0.1} if kind == "pet" else {})
    graphs = []
    with monkeypatch.context() as patch:
        before_step(patch, lambda trainer, _: graphs.append(len(trainer.steps.graphs.captured)))
        captured = train(kind, jets, **settings)
    assert graphs[-1] >= 1
    monkeypatch.setattr("jetsurf.training.steps._CAPTURE", False)
    assert_alike(captured, train(kind, jets, **settings))


@pytest.mark.parametrize("kind", ["continuous", "tagger", "gpt"])
def test_a_stopped_run_resumes(kind, jets, tmp_path, monkeypatch):
    settings = {"steps": 40, "validate_every": 10, "optimizer": "muon", "average": 0.1}
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        before_step(patch, lambda _, step: os.kill(os.getpid(), signal.SIGTERM) if step == 15 else None)
        train(kind, jets, tmp_path, **settings)
    assert_alike(train(kind, jets, tmp_path, **settings), train(kind, jets, **settings))


@pytest.mark.parametrize("kind", CAPTURED)
def test_the_host_waits_once_in_32_steps(kind, jets, monkeypatch):
    counts = []
    with synchronisations() as so_far:
        before_step(monkeypatch, lambda *_: counts.append(so_far()))
        train(kind, jets, steps=100, validate_every=100, optimizer="muon", average=0.1)
    assert counts[99] - counts[35] == 2


def test_captured_pieces_of_several_shapes_equal_eager_ones(monkeypatch):
    monkeypatch.setattr("jetsurf.training.pieces._GPU_SLOTS", 2)
    monkeypatch.setattr("jetsurf.training.pieces._GPU_PASS", 100)
    jets = toy_jets(slots=30)
    captured = train("continuous", jets, steps=30)
    monkeypatch.setattr("jetsurf.training.steps._CAPTURE", False)
    assert_alike(captured, train("continuous", jets, steps=30))


def test_continuous_waits_for_no_position_and_no_batch(monkeypatch):
    jets = toy_jets(slots=40)
    model = train("continuous", jets)
    assert model.fingerprint  # which reads the weights, once
    with synchronisations() as so_far:
        sample = model.sample(2 * BLOCK + 1, "top")
        monkeypatch.setenv("JETSURF_BATCH", "200")
        model.score(jets, "top", "qcd")
        assert so_far() <= 4
    assert (sample.multiplicity[BLOCK : BLOCK + 50] == model.sample_block(1, 50, "top", 0)[0].multiplicity).all()


def test_a_diverged_step_reaches_no_checkpoint(jets, tmp_path, monkeypatch):
    def spoil(trainer, step):
        if step == 25:
            next(trainer.model.parameters()).data.fill_(np.nan)

    before_step(monkeypatch, spoil)
    with pytest.raises(DivergenceError, match="diverged to nan at step 25"):
        train("tagger", jets, tmp_path, steps=40, validate_every=10, checkpoint_minutes=0)
    assert np.isfinite(jetsurf.load(tmp_path / "checkpoint.safetensors").score(jets[:5], "top", "qcd")).all()


def test_a_budget_in_minutes_ends(jets):
    record = train("tagger", jets, steps=None, minutes=0.02, validate_every=1000).record
    assert record["steps_done"] == record["steps"] > 1
