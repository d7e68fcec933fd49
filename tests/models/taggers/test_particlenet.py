import pytest
import torch
from rivals import as_weaver

from jetsurf.models.taggers.particlenet_network import ParticleNet

pytestmark = pytest.mark.filterwarnings("ignore")  # weaver's


@torch.no_grad()
def test_outputs_match_weavers_at_the_papers_size():
    torch.manual_seed(0)
    ours = ParticleNet(7, 2, [64, 128, 256], 16, 256, 0.1).double()
    angles, features = 0.2 * torch.randn(5, 40, 2, dtype=float), torch.randn(5, 40, 7, dtype=float)
    mask = torch.arange(40) < torch.tensor([40, 25, 17, 6, 1])[:, None]
    for _ in range(20):  # gives the batch norms their statistics
        ours(angles, features, torch.ones_like(mask))
    expected = as_weaver(ours.eval())(angles.mT, features.mT.contiguous(), mask[:, None])
    assert expected.std(dim=0).min() > 1e-3
    torch.testing.assert_close(ours(angles, features, mask), expected, atol=1e-8, rtol=0)
    torch.testing.assert_close(ours(angles[3:, :6], features[3:, :6], mask[3:, :6]), expected[3:], atol=1e-8, rtol=0)
