import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import TINY, assert_same_jets, toy_jets

import jetsurf
from jetsurf import Jets
from jetsurf.jets.reflections import MIRRORS, is_symmetric, reflected
from jetsurf.models.continuous.angle_space import RadialStretch, fit_knots
from jetsurf.models.continuous.history import FEATURES, History
from jetsurf.models.continuous.mixtures import Students, Weibulls
from jetsurf.nets.kernels import log_sum_exp


def test_the_features_are_what_their_names_say():
    """After the axis and two of five constituents, with 30 and 10 GeV, 0.1 apart."""
    points = torch.tensor([[[0, 30, 10], [0, 0.02, 0.1], [0, -0.03, 0.03]]], dtype=torch.float64)
    view = History(points, torch.tensor([5]), cap=5, resolution=1e-4).extend(points)
    found = dict(zip(FEATURES, view.features[0, 2].tolist(), strict=True))
    expected = {
        "log_left": math.log(3),
        "next_is_last": 0,
        "jet_is_capped": 1,
        "log_pt": math.log(10),
        "log_last_fall": math.log(math.log(3) + 0.01),
        "root_pt_share": 0.5,
        "width": 0.1 * math.sqrt(0.75 * 0.25),
        "imbalance_phi": math.asinh(-2 * math.sin(0.03)),
        "log_nearest_squared_distance": math.log(0.01),
        "log_count_within_0.1": math.log(1 + 1 / 4),
        "log_pt_share_within_0.1": math.log(0.75 / 4),
        "position": 2,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=2e-3)


def test_no_factor_depends_on_a_later_constituent(trained, jets):
    model, full = trained("continuous").double(), jets[jets.multiplicity >= 5][:50].leading(5)
    batch = model.encode(full, None)
    changed = batch["points"].clone()
    changed[:, :, 3:] *= 0.7
    before, after = (model.network.log_prob(points, batch["label"], 5) for points in (batch["points"], changed))
    torch.testing.assert_close(before[:, :3], after[:, :3], rtol=0, atol=1e-12)
    assert (before[:, 3] != after[:, 3]).all()


def test_coinciding_constituents_leave_the_likelihood_bounded():
    """As in the top-tagging reference set. Without a floor, training would gain without end."""
    jets = toy_jets(slots=3)
    jets = jets[jets.multiplicity > 1].leading(2)
    twins = Jets(jets.pt, jets.deta[:, [0, 0]], jets.dphi[:, [0, 0]], jets.label, jets.classes, 2)
    gains = []
    for resolution in (1e-2, 1e-3):
        settings = TINY["continuous"] | {"steps": 250, "learning_rate": 0.03, "resolution": resolution}
        model = jetsurf.train("continuous", twins, **settings)
        gains.append(model.log_prob(twins, "top").mean())
    assert gains[1] - gains[0] == pytest.approx(2 * math.log(10), abs=0.7)
    # Nor can ever lighter tails make the kernels narrower.
    model.network.tails.data += 1e6
    assert model.log_prob(twins, "top").mean() < gains[1] + math.log(8 / 0.75)


def test_it_learns_that_the_last_constituent_balances_the_jet():
    jets = toy_jets(slots=4)
    jets = jets[jets.multiplicity > 1]
    axis = np.arctan2(*((jets.pt * part(jets.dphi)).sum(axis=1, keepdims=True) for part in (np.sin, np.cos)))
    centred = Jets(jets.pt, jets.deta, jets.dphi - axis, jets.label, jets.classes)
    model = jetsurf.train("continuous", centred, steps=100, learning_rate=0.02, cap=5, **TINY["continuous"])
    sample, gathered = model.sample_with_log_prob(500, "top")
    assert np.median(np.abs((sample.pt * np.sin(sample.dphi)).sum(axis=1))) < 0.02
    np.testing.assert_allclose(model.log_prob(sample, "top"), gathered, atol=5e-3)


def test_jets_in_a_standard_position_are_never_mirrored(jets):
    flipped = Jets(jets.pt, np.abs(jets.deta), jets.dphi, jets.label, jets.classes)
    assert is_symmetric(jets)
    assert not is_symmetric(flipped)
    model = jetsurf.train("continuous", flipped.leading(3), steps=100, learning_rate=0.02, **TINY["continuous"])
    assert (model.sample(500, "top").deta[:, 0] > 0).mean() > 0.85


def test_a_mirrored_model_gives_mirror_images_the_same_density(trained, model_folder, jets):
    image = Jets(jets.pt[:50], -jets.deta[:50], jets.dphi[:50])
    for model, same in (
        (trained("continuous"), True),
        (jetsurf.load(model_folder("continuous"), mirrored=False), False),
    ):
        assert np.allclose(model.log_prob(image, "top"), model.log_prob(jets[:50], "top"), atol=1e-4) == same


@given(st.floats(-3, 1), st.floats(1, 8), st.floats(0.75, 5))
def test_the_kernels_are_scipys(log_scale, shape, tail):
    def one(value, axes=3):
        return torch.full([1] * axes, value, dtype=torch.float64)

    scale = math.exp(log_scale)
    found = Weibulls(one(0), one(log_scale), one(shape)).log_prob(one(0.8 * scale, 2))
    assert found.item() == pytest.approx(stats.weibull_min(shape, scale=scale).logpdf(0.8 * scale))
    kernel = Students(*(one(value, 4) for value in (0, 0.1, -0.2, scale, tail, 1.5)))
    expected = stats.multivariate_t([0.1, -0.2], np.diag([1.5**2, 1.5**-2]) * scale / (2 * tail), df=2 * tail)
    assert kernel.log_weighted(one(0.4, 2), one(0.3, 2)).item() == pytest.approx(expected.logpdf([0.4, 0.3]))


@given(st.floats(-3, 3), st.floats(0.001, 3))
def test_the_stretch_has_its_jacobian_and_its_inverse(x, y):
    stretch = RadialStretch(fit_knots(np.random.default_rng(0).random(100_000) ** 0.5)).double()
    point = torch.tensor([x, y], dtype=torch.float64)
    *image, log_jacobian = stretch(*point)
    jacobian = torch.autograd.functional.jacobian(lambda p: torch.stack(stretch(*p)[:2]), point)
    assert log_jacobian.item() == pytest.approx(jacobian.logdet().item(), abs=1e-6)
    torch.testing.assert_close(torch.stack(stretch(*image, inverse=True)[:2]), point)


def test_log_sum_exp_is_pytorchs():
    x = (30 * torch.randn(4, 7, dtype=torch.float64, generator=torch.Generator().manual_seed(0))).requires_grad_()
    torch.testing.assert_close(log_sum_exp(x), x.logsumexp(dim=1))
    assert torch.autograd.gradcheck(log_sum_exp, x)


@pytest.mark.parametrize("signs", MIRRORS.tolist())
def test_a_mirrored_view_is_the_view_of_the_mirror_image(jets, signs):
    def view(jets):
        points = torch.tensor(np.stack(jets.columns, axis=1))
        return History(points, torch.tensor(jets.multiplicity), cap=6, resolution=1e-3).extend(points)

    found, expected = view(jets[:50]).mirrored(*signs), view(reflected(jets[:50], np.array(signs)))
    for name in ("features", "recoil", "log_distance"):
        torch.testing.assert_close(getattr(found, name), getattr(expected, name))


def test_several_classes_at_once_give_the_mixture_of_each(trained, model_folder, jets):
    plain, some = jetsurf.load(model_folder("continuous"), mirrored=False), jets[:50]
    images = [[plain.log_prob(reflected(some, signs), name) for signs in MIRRORS] for name in ("top", "qcd")]
    expected = np.log(np.exp(images).mean(axis=1))
    np.testing.assert_allclose(trained("continuous").log_probs(some, ["top", "qcd"]), expected, atol=1e-4)


def test_blocks_that_are_drawn_together_are_those_drawn_alone(trained, monkeypatch):
    model, counts = trained("continuous").double(), {3: 20, 0: 5, 7: 9}
    monkeypatch.setattr(model, "_blocks_at_once", lambda: 2)
    for block, (jets, log_prob) in zip(counts, model.sample_blocks(counts, "top", 1, True), strict=True):
        alone, expected = model.sample_block(block, counts[block], "top", 1, True)
        assert_same_jets(jets, alone)
        np.testing.assert_allclose(log_prob, expected)
