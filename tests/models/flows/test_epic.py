import pytest
import torch
from support import randomise

from jetsurf.models.flows.epic import Epic
from jetsurf.models.flows.epic_divergence import divergence


def inputs():
    generator = torch.Generator().manual_seed(1)
    x, t = (torch.randn(3, 6, 3, dtype=float, generator=generator), torch.rand(3, dtype=float, generator=generator))
    return x, t, torch.tensor([0, 1, 1]), torch.arange(6) < torch.tensor([[6], [1], [4]])


@pytest.mark.parametrize("layers", [1, 2, 3, 4, 7])
def test_the_divergence_is_the_trace_of_the_full_jacobian(layers):
    net, (x, *rest) = randomise(Epic(2, 6, layers, 8, 3).double()), inputs()
    jacobian = torch.autograd.functional.jacobian(lambda x: net(x, *rest), x).reshape(54, 54)
    torch.testing.assert_close(
        divergence(net, x, *rest), jacobian.diagonal().view(3, 18).sum(1), rtol=1e-10, atol=1e-10
    )


def test_bfloat16_responses_change_the_divergence_a_little():
    net, (x, t, *rest) = randomise(Epic(2, 6, 7, 8, 3)), inputs()
    exact, rough = (divergence(net, x.float(), t.float(), *rest, rough=rough) for rough in (False, True))
    assert 0 < (rough - exact).norm() < 0.01 * exact.norm()


def test_the_field_is_equivariant_and_blind_to_padding():
    net, (x, t, label, mask) = randomise(Epic(2, 6, 3, 8, 3).double()), inputs()
    expected, order = net(x, t, label, mask), torch.tensor([3, 0, 5, 1, 4, 2])
    torch.testing.assert_close(net(x[:, order], t, label, mask[:, order]), expected[:, order])
    torch.testing.assert_close(net(x + 5 * ~mask[..., None], t, label, mask), expected)
