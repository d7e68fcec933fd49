import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from support import randomise, toy_jets

from jetsurf import Jets, JetsurfError
from jetsurf.models.tokens.voxel_gpt import VoxelGpt
from jetsurf.models.tokens.voxels import Voxels
from jetsurf.nets.transformer import CausalTransformer


@pytest.mark.parametrize("top_k", [None, 3])
def test_all_token_sequences_sum_to_one_and_are_sampled_that_often(top_k):
    net = randomise(VoxelGpt((3, 2, 1), 3, CausalTransformer(2, 8, 2, 8, 0, "gelu"), False).double(), 0.6)
    sequences = [
        (*tokens, *[0] * (3 - length))
        for length in (1, 2, 3)
        for tokens in itertools.product(range(1, 7), repeat=length)
        if all((a - 1) // 2 >= (b - 1) // 2 for a, b in itertools.pairwise(tokens))
    ]
    with torch.no_grad():
        chances = net.log_prob(torch.tensor(sequences), top_k).exp().numpy()
        drawn, _ = net.sample(torch.tensor(np.random.default_rng(0).random((40_000, 3, 2))), top_k)
    assert chances.sum() == pytest.approx(1, abs=1e-12)
    counts = np.bincount([sequences.index(tuple(row)) for row in drawn.tolist()], minlength=len(sequences))
    assert (np.abs(counts - 40_000 * chances) <= 4.5 * np.sqrt(40_000 * chances) + 2 * (chances > 0)).all()


def test_top_k_samples_score_as_they_were_drawn(trained, jets):
    model = trained("gpt")
    sample, gathered = model.sample_with_log_prob(3000, "top", top_k=6)
    np.testing.assert_allclose(model.log_prob(sample, "top", top_k=6), gathered, atol=1e-3)
    assert (gathered > model.log_prob(sample, "top")).all()
    scores = model.score(sample, "top", "qcd", top_k=6)
    assert np.isposinf(scores).any()
    assert not np.isneginf(scores).any()
    with pytest.raises(JetsurfError, match="outside the support of both classes"):
        model.score(jets, "top", "qcd", top_k=2)
    with pytest.raises(JetsurfError, match="top_k needs a model of tokens"):
        trained("epic-fm").sample(3, "top", top_k=6)


def test_the_papers_binning_has_39401_voxels():
    assert Voxels((-0.7603, 6.9063), 39, 29).count == 39_401


@pytest.mark.parametrize("axis", range(3))
def test_every_bin_holds_unit_probability(axis):
    axis = Voxels((-0.7, 6.9), 3, 2).axes[axis]
    reach = min(axis.reach, 15)
    bounds = [axis.low - reach, *np.linspace(axis.low, axis.high, axis.bins + 1), axis.high + reach]

    def density(x):
        return np.exp(axis.log_density(np.array([np.exp(x) if axis.logarithmic else x])))[0]

    for low, high in itertools.pairwise(bounds):
        assert quad(density, low, high)[0] == pytest.approx(1, abs=1e-5)


@given(st.integers(0, 2**32), st.sampled_from([None, 0.5, 1 - 2**-53]))
def test_smearing_gives_back_its_tokens_even_at_the_edges(seed, constant):
    voxels, rng = Voxels((-0.7603, 6.9063), 39, 29), np.random.default_rng(seed)
    pt_bins = -np.sort(-rng.integers(0, 41, (20, 30)), axis=1)
    tokens = (1 + pt_bins * 961 + rng.integers(0, 961, (20, 30))) * (np.arange(30) < rng.integers(1, 31, (20, 1)))
    uniform = rng.random((20, 30, 3))
    uniform[::2, :, 1:] = 0
    if constant is not None:
        uniform[1::2] = constant
        uniform[1::2, :, 0] = np.where(pt_bins[1::2] % 40 == 0, 0.5, constant)
    jets = Jets(*voxels.smear(tokens, uniform)).with_slots(30)
    np.testing.assert_array_equal(voxels.tokens(jets), tokens)


def test_binned_learns_from_its_training_cap_alone_and_samples_beyond_it(trained, jets):
    model = trained("binned")
    whole, cut = (model.loss(model.encode(some, None)).item() for some in (jets[:50].leading(5), jets[:50].leading(4)))
    assert whole == cut
    assert model.sample(500, "top").multiplicity.max() == 5


@given(st.integers(0, 2**32))
def test_centred_and_smeared_jets_stay_in_their_voxels(seed):
    voxels, jets = Voxels((1, 3), 5, 4), toy_jets(50, seed=seed)
    tokens = voxels.tokens(jets)
    np.testing.assert_array_equal(voxels.tokens(voxels.smeared(jets, np.random.default_rng(seed))), tokens)
    np.testing.assert_array_equal(np.sort(voxels.tokens(voxels.centred(jets))), np.sort(tokens))
    assert set(np.round(voxels.centred(jets).deta[jets.mask] * 5, 5)) <= {-5, -3, -1, 1, 3, 5}
