import pytest
import torch
from rivals import as_gpt2
from support import randomise

from jetsurf.models.tokens.next_token import Head
from jetsurf.models.tokens.voxel_gpt import VoxelGpt
from jetsurf.nets.kernels import attend, attend_cached, linear
from jetsurf.nets.transformer import CausalTransformer
from jetsurf.training.settings import Recipe


@torch.no_grad()
def test_logits_and_log_prob_match_gpt2():
    net = randomise(VoxelGpt((4, 2, 2), 6, CausalTransformer(2, 16, 4, 24, 0.1, "gelu"), False).double().eval())
    tokens = torch.tensor([[16, 13, 15, 7, 2, 1], [9, 10, 3, 0, 0, 0]])
    previous = torch.nn.functional.pad(tokens, (1, 0))[:, :6]
    logits = as_gpt2(net)(previous).logits
    chooses, (hidden, _, _) = net.predictions(tokens)
    torch.testing.assert_close(hidden @ net.embedding.T, logits[chooses])

    pt_bin = (torch.arange(17) - 1) // 4
    allowed = torch.where(previous[..., None] == 0, pt_bin >= 0, pt_bin <= pt_bin[previous][..., None])
    terms = logits.masked_fill(~allowed, -torch.inf).log_softmax(2).gather(2, tokens[..., None])[..., 0]
    torch.testing.assert_close(net.log_prob(tokens, None), torch.stack([terms[0].sum(), terms[1, :4].sum()]))


@pytest.mark.parametrize(("kind", "parameters"), [("gpt", 19.6e6), ("binned", 13.3e6)])
def test_the_paper_presets_have_the_papers_sizes(kind, parameters):
    recipe = Recipe.resolve(kind, "paper", {})
    model = recipe.kind(recipe.model, ["top"], {"log_pt_range": [0, 7]})
    assert sum(weights.numel() for weights in model.parameters()) == pytest.approx(parameters, abs=0.05e6)


@torch.no_grad()
def test_cached_steps_match_a_whole_pass_while_jets_drop_out():
    trunk = randomise(CausalTransformer(2, 8, 2, 8, 0, "gelu").double())
    x, lengths = torch.randn(7, 5, 8, dtype=float), torch.tensor([2, 5, 1, 3, 5, 1, 4])
    expected, cache, rows = trunk(x), trunk.new_cache(7, 5), torch.arange(7)
    for position in range(5):
        torch.testing.assert_close(trunk.step(x[rows, position], cache), expected[rows, position])
        rows = rows[cache.keep(lengths[rows] > position + 1)]
    assert not len(rows)


@pytest.mark.parametrize("biased", [False, True])
def test_attention_by_position_matches_the_fused_kernel(biased):
    query, (key, value) = torch.randn(300, 4, 1, 8, dtype=float), torch.randn(2, 300, 4, 7, 8, dtype=float)
    bias = torch.randn(300, 4, 1, 7, dtype=float) if biased else None
    expected = torch.nn.functional.scaled_dot_product_attention(query, key, value, bias)
    torch.testing.assert_close(attend_cached(query, key, value, bias), expected)


@pytest.mark.parametrize(("mixed", "tolerance"), [(False, 1e-5), (True, 0.02)])
def test_the_fused_loss_has_the_plain_gradient(mixed, tolerance):
    generator = torch.Generator().manual_seed(0)
    hidden, weight = (torch.randn(rows, 8, generator=generator).requires_grad_() for rows in (300, 1 + 4 * 5000))
    ceiling = torch.randint(5, (300,), generator=generator)
    target = 1 + torch.randint(5000, (300,), generator=generator)
    target[(ceiling < 4) & (torch.arange(300) % 7 == 0)] = 0
    with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
        fused = Head(weight, 5000).loss(hidden, ceiling, target)
    pt_bin = (torch.arange(len(weight)) - 1) // 5000
    allowed = torch.where(ceiling[:, None] == 4, pt_bin >= 0, pt_bin <= ceiling[:, None])
    logits = (hidden.double() @ weight.double().T).masked_fill(~allowed, -torch.inf)
    plain = torch.nn.functional.cross_entropy(logits, target, reduction="sum")
    assert fused.item() == pytest.approx(plain.item(), rel=tolerance / 10)
    for found, expected in zip(
        *(torch.autograd.grad(2 * loss, (hidden, weight)) for loss in (fused, plain)), strict=True
    ):
        assert (found - expected).norm() < tolerance * expected.norm()


def test_fast_kernels_match_plain_ones():
    generator = torch.Generator().manual_seed(0)
    x, weight, bias = (torch.randn(*shape, generator=generator) for shape in ((4, 50, 9, 64), (64, 80), (80,)))
    with torch.no_grad():
        found = linear(x.transpose(1, 2), weight.T, bias)
    torch.testing.assert_close(found.double(), x.transpose(1, 2).double() @ weight.double() + bias, atol=1e-4, rtol=0)
    query, key, value = torch.randn(3, 2, 2, 5, 4, dtype=float, generator=generator)
    for mask, causal in ((None, True), (torch.arange(5) < 3, False), (torch.randn(5, 5, dtype=float), False)):
        mask = None if mask is None else mask.expand(5, 5)
        trained = attend(query.clone().requires_grad_(), key, value, mask, causal, 0)
        torch.testing.assert_close(trained, attend(query, key, value, mask, causal, 0))
