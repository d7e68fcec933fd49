import pytest
import torch
from rivals import as_gpt2
from support import randomise

from jetsurf.models.tokens.next_token import _ALIGNMENT, Head
from jetsurf.models.tokens.voxel_gpt import VoxelGpt
from jetsurf.nets.transformer import CausalTransformer


@pytest.fixture(autouse=True, params=["cpu", "cuda"])
def aligned_as_on(request, monkeypatch):
    monkeypatch.setitem(_ALIGNMENT, "cpu", _ALIGNMENT[request.param])


@pytest.mark.parametrize("top_k", [None, 5, 38])
def test_draws_follow_the_allowed_softmax(top_k):
    generator = torch.Generator().manual_seed(0)
    hidden, weight = (torch.randn(rows, 3, generator=generator, dtype=float) for rows in (200, 1 + 4 * 9))
    ceiling, pt_bin = torch.arange(200)[:, None] % 5, (torch.arange(37) - 1) // 9
    logits = (hidden @ weight.T).masked_fill(~torch.where(ceiling == 4, pt_bin >= 0, pt_bin <= ceiling), -torch.inf)
    logits[logits < logits.topk(min(top_k or 37, 37)).values[:, -1:]] = -torch.inf
    uniform = torch.rand(200, 2, generator=generator, dtype=float)
    token, log_prob = Head(weight, 9).sample(hidden, ceiling[:, 0], uniform, top_k)
    torch.testing.assert_close(log_prob, logits.log_softmax(dim=1).gather(1, token[:, None])[:, 0])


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
