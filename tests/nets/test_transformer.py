import pytest
import torch
from support import randomise

from jetsurf.nets.kernels import attend, attend_cached, attend_heads_as_queries, linear
from jetsurf.nets.transformer import CausalTransformer


@torch.no_grad()
def test_cached_steps_match_a_whole_pass_while_jets_drop_out():
    trunk = randomise(CausalTransformer(2, 8, 2, 8, 0, "gelu").double())
    x, lengths = torch.randn(7, 5, 8, dtype=float), torch.tensor([2, 5, 1, 3, 5, 1, 4])
    expected, cache, rows = trunk(x), trunk.new_cache(7, 2), torch.arange(7)
    for position in range(5):
        torch.testing.assert_close(trunk.step(x[rows, position], cache), expected[rows, position])
        rows = rows[cache.keep(lengths[rows] > position + 1)]
    assert not len(rows)


@pytest.mark.parametrize("biased", [False, True])
@pytest.mark.parametrize("route", [attend_cached, attend_heads_as_queries])
def test_attention_of_one_query_matches_the_fused_kernel(route, biased):
    query, (key, value) = torch.randn(300, 4, 1, 8, dtype=float), torch.randn(2, 300, 4, 7, 8, dtype=float)
    bias = torch.randn(300, 4, 1, 7, dtype=float) if biased else None
    expected = torch.nn.functional.scaled_dot_product_attention(query, key, value, bias)
    torch.testing.assert_close(route(query, key, value, bias), expected)


def test_fast_kernels_match_plain_ones(monkeypatch):
    monkeypatch.setattr("jetsurf.nets.kernels._HAS_ONEDNN", torch.backends.cpu.get_cpu_capability().startswith("AVX"))
    monkeypatch.setattr("jetsurf.nets.kernels._LEAST_ONEDNN_PRODUCTS", 0)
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
