import numpy as np
import pytest
import torch
from scipy.stats import norm
from support import assert_same_weights, randomise, toy_jets

import jetsurf
from jetsurf import JetsurfError
from jetsurf.models.flows.gaussian_toy import ToyFlow, ToySettings
from jetsurf.models.flows.mlp_field import MlpField
from jetsurf.training.inputs import PointInput
from jetsurf.training.loop import Trainer
from jetsurf.training.run import train_recipe
from jetsurf.training.settings import Recipe

TINY_FLOW = {"steps": 6, "validate_every": 3, "batch": 64, "width": 8, "learning_rate": 0.01, "warmup": 2}


def test_the_toys_reproduce_their_closed_forms(tmp_path, monkeypatch):
    monkeypatch.delattr("jetsurf.jets.container.Jets._set_constituents")  # no jets are built
    flow = {"steps": 400, "batch": 1024, "width": 16, "learning_rate": 0.01, "validation_jets": 2000}
    results = jetsurf.study(
        "gaussian", out=tmp_path, train_points=50_000, test_points=500, shift_points=5000, flow=flow
    )
    assert [round(form["r50"]["value"]) for form in results["closed_forms"].values()] == [1278, 13_532, 3, 3, 175]
    assert results["closed_forms"]["signal_two_sample"]["auc"]["value"] == pytest.approx(0.5885, abs=5e-5)
    assert abs(results["answer"]["flow_pull"]) < 3
    assert results["checks"]["flow"]["sampler"]["outcome"] == "passed"
    inflation = results["answer"]["inflation"]
    assert inflation["value"] == pytest.approx(13_532 / 1278, abs=3 * inflation["error"])
    with pytest.raises(JetsurfError, match="makes its own data"):
        jetsurf.study("gaussian", "jets.root", out=tmp_path)


def test_a_sampler_that_misses_its_log_prob_weights_no_curve(tmp_path, monkeypatch):
    log_prob = ToyFlow.point_log_prob
    monkeypatch.setattr(ToyFlow, "point_log_prob", lambda *arguments: log_prob(*arguments) + 1)
    monkeypatch.setattr("jetsurf.workflow.running.publish", lambda *_: [])
    with pytest.warns(jetsurf.JetsurfWarning, match="ratio of the flow does not fit"):
        results = jetsurf.study(
            "gaussian", out=tmp_path, train_points=500, test_points=100, shift_points=100, flow=TINY_FLOW
        )
    assert not results["flow"]["r50"]["weighted"]


def test_a_flow_at_rest_is_the_unit_gaussian_and_takes_no_jets():
    flow = ToyFlow(ToySettings(width=4), ["a"], {})
    points, gathered = flow.sample_points(5, "a", np.random.default_rng(0))
    for log_prob in (gathered, flow.point_log_prob(points, "a")):
        np.testing.assert_allclose(log_prob, norm.logpdf(points).sum(axis=1), rtol=1e-6)
    assert not isinstance(flow, jetsurf.Density)
    with pytest.raises(JetsurfError, match="points, not jets"):
        jetsurf.train("toy-fm", toy_jets(400))


def test_training_on_points_resumes(tmp_path, monkeypatch):
    points = PointInput(("a", "b"), "key", lambda: np.random.default_rng(0).normal(1, size=(2, 200, 10)))
    recipe, take_step, steps = Recipe.resolve(ToyFlow.kind, "small", TINY_FLOW), Trainer.take_step, []
    whole = train_recipe(recipe, points, tmp_path / "whole", seed=0)
    assert (whole.record["training_jets"], whole.record["validation_jets"]) == (360, 40)
    monkeypatch.setattr(Trainer, "take_step", lambda trainer, step: take_step(trainer, step) * (1 / (step != 4)))
    with pytest.raises(ZeroDivisionError):
        train_recipe(recipe, points, tmp_path / "stopped", seed=0)
    monkeypatch.setattr(Trainer, "take_step", lambda trainer, step: steps.append(step) or take_step(trainer, step))
    assert_same_weights(train_recipe(recipe, points, tmp_path / "stopped", seed=0), whole)
    assert steps == [3, 4, 5]


def test_the_mlp_divergence_is_its_jacobians_trace():
    field, x = randomise(MlpField(10, 7).double()), torch.randn(3, 10, dtype=float)
    jacobian = torch.autograd.functional.jacobian(lambda x: field.velocity(x, 0.3), x).reshape(30, 30)
    torch.testing.assert_close(field.divergence(x, 0.3), jacobian.diagonal().view(3, 10).sum(1))
