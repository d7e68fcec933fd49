"""The compiled loops against plain PyTorch in float64."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import TINY, toy_jets

import jetsurf
from jetsurf.models.taggers import pairwise
from jetsurf.nets import compiled, kernels, neighbours

# Widths on both sides of the 16 lanes, and the loops that each model must reach.
MODELS = {
    "continuous": ({"width": 24, "heads": 2}, {"_Attention", "_LogSums", "_Gelu"}),
    "pairwise": ({"width": 32, "heads": 2}, {"_Attention", "_Gelu"}),
    "tagger": ({"width": 21, "neighbours": 5}, {"_EdgeMeans", "_Gelu"}),
}
seeds = st.integers(0, 2**31)


@pytest.fixture(autouse=True, scope="module")
def at_any_size():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compiled, "_LEAST_NUMBERS", 0)
        yield


@pytest.fixture(scope="module")
def long_jets():
    """Of 1 to 50 constituents."""
    jets = toy_jets(600, slots=80)
    kept = np.arange(jets.pt.shape[1]) <= np.arange(len(jets))[:, None] // 2 % 50
    return jetsurf.Jets(jets.pt * kept, jets.deta, jets.dphi, jets.label, jets.classes, cap=80)


@pytest.fixture(scope="module", params=MODELS)
def model(request, long_jets):
    settings = TINY[request.param] | MODELS[request.param][0] | {"steps": 15, "learning_rate": 1e-2, "cap": 50}
    return jetsurf.train(request.param, long_jets, device="cpu", **settings)


def assert_close(found, exact, tolerance=2e-5):
    for ours, theirs in zip(found, exact, strict=True):
        torch.testing.assert_close(ours.double(), theirs, rtol=0, atol=tolerance * (0.1 + theirs.abs().max().item()))


def random(seed, *shapes):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(shape, generator=generator) for shape in shapes]


def test_a_models_loss_and_gradients_are_those_of_float64(model, long_jets):
    def loss_and_gradients(each):
        loss = each.loss(each.encode(long_jets[:100].with_slots(50), None))
        return loss, *torch.autograd.grad(loss, list(each.parameters()))

    found = loss_and_gradients(model)
    assert_close(found, loss_and_gradients(copy.deepcopy(model).double()), 5e-4)
    steps, waiting = set(), [found[0].grad_fn]
    while waiting:
        steps.add(step := waiting.pop())
        waiting += [earlier for earlier, _ in step.next_functions if earlier and earlier not in steps]
    assert MODELS[model.kind][1] <= {type(step).__name__.removesuffix("Backward") for step in steps}


def test_a_models_scores_are_those_of_float64(model, long_jets):
    exact = copy.deepcopy(model).double().score(long_jets[:100], "top", "qcd")
    np.testing.assert_allclose(model.score(long_jets[:100], "top", "qcd"), exact, atol=2e-4)


@pytest.mark.parametrize("model", ["continuous"], indirect=True)
def test_the_sampler_gathers_the_log_prob_of_float64(model):
    sample, gathered = model.sample_with_log_prob(70, "top")
    np.testing.assert_allclose(gathered, copy.deepcopy(model).double().log_prob(sample, "top"), atol=2e-3)


def test_a_model_trains_under_bfloat16(model, long_jets):
    batch = model.encode(long_jets[:100].with_slots(50), None)
    with torch.autocast("cpu", torch.bfloat16):
        loss = model.loss(batch)
    rounded, exact = (
        torch.cat([x.flatten() for x in torch.autograd.grad(each, list(model.parameters()))])
        for each in (loss, model.loss(batch))
    )
    assert torch.cosine_similarity(rounded, exact, dim=0) > 0.99


def test_a_weight_that_is_nan_is_not_hidden(model, long_jets):
    for name, _ in model.named_parameters():
        spoiled = copy.deepcopy(model)
        spoiled.get_parameter(name).data.fill_(np.nan)
        assert spoiled.loss(spoiled.encode(long_jets[:10], None)).isnan(), name


@given(seeds, st.integers(1, 40), st.integers(1, 3), st.integers(1, 16))
def test_attention_with_pairs(seed, slots, heads, width):
    qkv, for_pairs, pairs, *factors = random(
        seed, (3, slots, 3, heads, width), (3, slots, heads, 4), (3, slots, 4, slots), *[(3, slots, heads, 1)] * 2
    )
    mask = torch.arange(slots) < torch.tensor([1, 1 + seed % slots, slots])[:, None]

    def results(dtype):
        inputs = [x.to(dtype).requires_grad_() for x in (qkv.clone(), for_pairs.clone())]
        heard = pairwise._attend(*inputs, (pairs + pairs.transpose(1, 3)).to(dtype), mask)
        loss = sum((x * factor)[mask].sum() for x, factor in zip(heard, factors, strict=True))
        return *(x[mask] for x in heard), *torch.autograd.grad(loss, inputs)

    assert_close(results(torch.float32), results(torch.float64), 1e-4)


@given(seeds, st.integers(1, 70), st.integers(1, 20), st.integers(1, 40))
def test_cached_attention(seed, jets, positions, width):
    query, bias, *cache = random(seed, (jets, 2, 1, width), (jets, 2, 1, positions), *[(positions, jets, 2, width)] * 2)
    inputs = query, *(each.movedim(0, 2) for each in cache), bias
    assert_close([kernels.attend_cached(*inputs)], [kernels.attend_cached(*(x.double() for x in inputs))])


@given(seeds, st.integers(1, 40), st.integers(1, 8))
def test_nearest_neighbours_and_crowding(seed, slots, count):
    """The angles lie on a grid, so that distances are exact and many tie."""
    mask = torch.arange(slots) < torch.tensor([1, 1 + seed % slots, slots])[:, None]
    points = (4 * random(seed, (3, 3, slots))[0]).round() / 32
    points[:, 0] = points[:, 0].exp() * mask

    def results(each):
        index, exists = neighbours.nearest(each[:, 1:].mT, mask, count)
        assert index.max() < slots
        squared = neighbours.squared_distances(each, each)
        return index[exists], neighbours.crowding(squared, each, each, each[:, 0].sum(dim=1, keepdim=True))

    (index, crowds), (exact_index, exact_crowds) = results(points), results(points.double())
    assert torch.equal(index, exact_index)
    assert_close([crowds], [exact_crowds], 1e-4)


def test_gelu_and_its_slope():
    x = torch.cat([torch.linspace(-8, 8, 10_001), torch.tensor([-1e6, -50, 50, 1e6])])

    def results(each):
        found = kernels.gelu(each.requires_grad_())
        return found, *torch.autograd.grad(found.sum(), each)

    for found, exact in zip(results(x.clone()), results(x.double()), strict=True):
        torch.testing.assert_close(found.double(), exact, atol=5e-7, rtol=5e-7)


def test_a_transform_of_pytorch_gets_the_plain_route():
    x = torch.linspace(-2, 2, 5)
    torch.testing.assert_close(torch.func.jacrev(kernels.gelu)(x), torch.func.jacrev(torch.nn.functional.gelu)(x))


def test_a_loop_runs_where_no_folder_takes_its_cache():
    from jetsurf.nets.compiled.lanes import kernel

    names = {}
    exec("def double(x):\n    x[0] *= 2", names)  # numba finds no folder for code without a file
    kernel("void(f4[:])")(names["double"])(x := np.ones(1, np.float32))
    assert x[0] == 2
