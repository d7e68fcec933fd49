import math

import numpy as np
import pytest
import torch
import torchdiffeq
from support import randomise

import jetsurf
from jetsurf import JetsurfError


def plain_log_prob(model, jet, label):
    """A full Jacobian by autograd under an adaptive solver, in float64, for one unpadded jet."""
    count = int(jet.multiplicity[0])
    physical = torch.tensor(
        np.stack([np.log(jet.pt[0, :count].astype(float)), jet.deta[0, :count], jet.dphi[0, :count]], 1)
    )

    def standardise(point):
        log_pt, deta, dphi = point.T
        stretch = torch.exp(model.settings.collimation * log_pt)
        x = torch.stack([log_pt, deta * stretch, math.pi * torch.atanh(dphi / math.pi) * stretch], 1)
        return (x - torch.tensor(model.statistics["mean"], dtype=float)) / torch.tensor(
            model.statistics["deviation"], dtype=float
        )

    def dynamics(t, state):
        def velocity(x):
            return model.network(x[None], t[None], torch.tensor([label]), torch.ones(1, count, dtype=bool))[0]

        return velocity(state[0]), torch.func.jacrev(velocity)(state[0]).reshape(3 * count, -1).trace()

    start, times = ((standardise(physical), torch.zeros((), dtype=float)), torch.tensor([1.0, 0.0], dtype=float))
    noise, integral = (path[-1] for path in torchdiffeq.odeint(dynamics, start, times, rtol=1e-7, atol=1e-7))
    volume = torch.func.jacrev(standardise)(physical).reshape(3 * count, -1).slogdet()[1]
    histogram = np.array(model.statistics["multiplicities"][label]) + 0.5
    base = -noise.square().sum() / 2 - 1.5 * count * math.log(2 * math.pi)
    return (base + integral + volume).item() + math.log(histogram[count - 1] / histogram.sum())


def test_log_prob_matches_a_full_jacobian_under_torchdiffeq(trained, jets):
    some = jets.leading(5)[:3]
    exact = trained("epic-fm").cpu().double().requires_grad_(False)
    expected = [plain_log_prob(exact, some[k], 1) for k in range(3)]
    np.testing.assert_allclose(trained("epic-fm").log_prob(some, "top"), expected, atol=2e-3)


def test_euler_is_a_choice_that_converges_to_the_default(model_folder, trained, jets):
    default = trained("epic-fm")
    expected = default.log_prob(jets[:20], "top")
    models = [jetsurf.load(model_folder("epic-fm"), solver="euler", euler_steps=steps) for steps in (30, 300)]
    coarse, fine = (np.abs(model.log_prob(jets[:20], "top") - expected).mean() for model in models)
    assert fine == pytest.approx(coarse / 10, rel=0.3)
    assert len({model.fingerprint for model in (default, *models)}) == 3
    with pytest.raises(JetsurfError, match="unknown setting of a trained model 'width'"):
        jetsurf.load(model_folder("epic-fm"), width=3)


def test_sampled_angles_never_wrap(trained):
    """A wrapped Δφ would be a jet that the density does not describe."""
    model = trained("epic-fm")
    model.space.deviation[2] *= 6
    sample, gathered = model.sample_with_log_prob(200, "top")
    assert 2.5 < np.abs(sample.dphi).max() < np.pi
    np.testing.assert_allclose(model.log_prob(sample, "top"), gathered, atol=0.02)


def test_a_field_too_stiff_to_integrate_is_an_error(trained, jets):
    model = trained("epic-fm")
    randomise(model, spread=3)
    with pytest.raises(JetsurfError):
        model.log_prob(jets[:4], "top")
