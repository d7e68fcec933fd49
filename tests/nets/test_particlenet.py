import pytest
import torch

from jetsurf.nets.particlenet import ParticleNet

pytestmark = pytest.mark.filterwarnings("ignore")  # weaver's


def copy_weights(theirs, ours):
    ours.input_norm.load_state_dict(theirs.bn_fts.state_dict())
    for block, source in zip(ours.blocks, theirs.edge_convs, strict=True):
        block.centre.weight.data, block.difference.weight.data = source.convs[0].weight.flatten(1).chunk(2, dim=1)
        for layer, conv in (
            (block.stages[2], source.convs[1]),
            (block.stages[5], source.convs[2]),
            (block.shortcut[0], source.sc),
        ):
            layer.weight.data = conv.weight.flatten(1)
        for norm, other in zip([*block.stages[::3], block.shortcut[1]], [*source.bns, source.sc_bn], strict=True):
            norm.load_state_dict(other.state_dict())
    ours.head[0].load_state_dict(theirs.fc[0][0].state_dict())
    ours.head[3].load_state_dict(theirs.fc[1].state_dict())


@torch.no_grad()
def test_outputs_match_weavers_at_the_papers_size():
    from weaver.nn.model.ParticleNet import ParticleNet as Weaver

    torch.manual_seed(0)
    blocks = [(16, (width,) * 3) for width in (64, 128, 256)]
    theirs = Weaver(7, 2, blocks, [(256, 0.1)], use_fusion=False, trim=False).double()
    angles, features = 0.2 * torch.randn(5, 40, 2, dtype=float), torch.randn(5, 40, 7, dtype=float)
    mask = torch.arange(40) < torch.tensor([40, 25, 17, 6, 1])[:, None]
    for _ in range(20):  # gives the batch norms their statistics
        theirs(angles.mT, features.mT.contiguous(), torch.ones_like(mask)[:, None])
    ours = ParticleNet(7, 2, [64, 128, 256], 16, 256, 0.1).double().eval()
    copy_weights(theirs.eval(), ours)
    expected = theirs(angles.mT, features.mT.contiguous(), mask[:, None])
    assert expected.std(dim=0).min() > 1e-3
    torch.testing.assert_close(ours(angles, features, mask), expected, atol=1e-8, rtol=0)
    torch.testing.assert_close(ours(angles[3:, :6], features[3:, :6], mask[3:, :6]), expected[3:], atol=1e-8, rtol=0)
