import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import TINY, toy_jets

import jetsurf
from jetsurf import Jets, JetsurfError
from jetsurf.jets import concatenate
from jetsurf.training.event_weights import Drawing
from jetsurf.training.inputs import JetInput
from jetsurf.training.processes import Processes
from jetsurf.training.settings import Recipe

JETS = toy_jets(4000)


def training_set(kind, jets, folder, **changes):
    recipe = Recipe.resolve(kind, "small", TINY[kind] | changes)
    examples = JetInput(jetsurf.stream(jets), Processes()).split(folder, recipe, 0, Processes())
    return recipe.kind(examples.settings, jets.classes, examples.statistics).double(), examples


@given(st.lists(st.floats(0, 1e3), min_size=1, max_size=60), st.integers(0, 99))
def test_each_jet_is_drawn_as_often_as_its_weight_says(weights, seed):
    weight = np.array([1.0, *weights])
    jets = JETS["top"][: len(weight)].with_weight(weight)
    rows = Drawing(np.ones(1), signed=False).order(jets, np.random.default_rng(seed))
    copies = np.bincount(rows, minlength=len(jets))
    assert np.abs(copies - weight / weight.mean()).max() < 1 + 1e-9
    assert not copies[weight == 0].any()


@pytest.mark.parametrize("kind", ["tagger", "continuous", "gpt"])
def test_a_weight_of_two_is_the_jet_twice(kind, tmp_path):
    """Where weights of 0 make room for them, an epoch has exactly the loss and the gradient of the copies."""
    jets = JETS[:200]
    _, plain = training_set(kind, jets, tmp_path / "plain")
    trained_on, weight = np.isin(jets.ids, plain.batches.sample().ids), np.ones(len(jets))
    for label in (0, 1):
        rows = np.flatnonzero(trained_on & (jets.label == label))
        weight[rows[:30]], weight[rows[30:60]] = 2, 0
    model, examples = training_set(
        kind, jets.with_weight(weight * (1 + 9 * jets.label)), tmp_path / "weighted", batch=60
    )
    copies = jets[np.repeat(np.arange(len(jets)), (weight * trained_on).astype(int))]
    epoch = concatenate([examples.batches[step] for step in range(3)])
    losses = [model.loss(model.encode(each, None)) for each in (epoch, copies)]
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, model.parameters()) for loss in losses))
    if kind == "continuous":
        expected = [np.bincount(copies[name].multiplicity, minlength=41)[1:] for name in jets.classes]
        np.testing.assert_allclose(examples.statistics["multiplicities"], expected)


def test_validation_and_the_survey_follow_the_weights(tmp_path):
    weight = np.where(JETS.deta[:, 0] > 0, 3.0, 1.0)
    _, examples = training_set(
        "continuous", JETS.with_weight(weight), tmp_path, validation_jets=900, validation_fraction=0.5
    )
    drawn = concatenate(list(examples.validation.in_order(64)))
    assert np.mean(drawn.deta[:, 0] > 0) == pytest.approx(0.75, abs=0.03)
    assert drawn.weight is None
    assert (examples.statistics["symmetric"], examples.reflect) == (False, None)
    assert examples.record["effective_jets"] == pytest.approx(0.8 * 2200, rel=0.03)
    uneven = JETS.with_weight(np.random.default_rng(0).lognormal(0, 2, len(JETS)))
    assert training_set("continuous", uneven, tmp_path / "uneven")[1].statistics["symmetric"]


def test_constant_weights_change_nothing():
    jets = JETS[:400]
    both = jets, jets.with_weight(np.where(jets.label, 0.01, 7.0))
    assert len({jetsurf.train("tagger", each, steps=3, **TINY["tagger"]).fingerprint for each in both}) == 1


@pytest.mark.parametrize("negative", [False, True])
def test_a_tagger_learns_the_weighted_ratio(negative):
    """Both classes have the same kind of jets, and only the weights make the ratio 1.6 or 0.4."""
    rng, count = np.random.default_rng(0), 40_000
    hard, label = rng.random(count) < 0.5, (rng.random(count) < 0.3).astype(int)
    pt = np.where(hard, 100, 10) * rng.lognormal(0, 0.3, count)
    mean = np.where(label == 1, np.where(hard, 1.6, 0.4), 1)
    weight = np.where(rng.random(count) < 0.5 + 0.3 * mean, 1, -1) if negative else mean
    jets = Jets(pt[:, None], *rng.normal(0, 0.1, (2, count, 1)), label, ("a", "b"), weight=weight * 50.0**label)
    model = jetsurf.train(
        "tagger", jets, steps=60, cap=1, edge_layers=0, learning_rate=0.02, **TINY["tagger"] | {"batch": 1024}
    )
    scores = model.score(jets[:1000], "b", "a")
    assert [scores[hard[:1000] == side].mean() for side in (True, False)] == pytest.approx(np.log([1.6, 0.4]), abs=0.2)


def test_weights_that_describe_no_density_are_refused():
    jets = JETS[:400]
    with pytest.raises(JetsurfError, match="1 qcd jets have negative event weights, which continuous cannot take"):
        jetsurf.train("continuous", jets.with_weight([-1] + [1] * 399), steps=1)
    with pytest.raises(JetsurfError, match=r"weights of the top jets .* add up to zero or less"):
        jetsurf.train("tagger", jets.with_weight(1 - 2 * jets.label), steps=1)


def test_refinement_weighs_the_real_jets(trained, monkeypatch):
    monkeypatch.setattr("jetsurf.pipeline.refining.NORMALISING_DRAWS", 1000)
    weighted = JETS.with_weight(np.where(JETS.multiplicity > 3, 4.0, 1.0))
    refined = jetsurf.refine(trained("formula"), weighted, steps=500, learning_rate=0.01, **TINY["tagger"])
    wanted = np.average(weighted["qcd"].multiplicity > 3, weights=weighted["qcd"].weight)
    assert np.mean(refined.sample(2000, "qcd").multiplicity > 3) == pytest.approx(wanted, abs=0.08)
