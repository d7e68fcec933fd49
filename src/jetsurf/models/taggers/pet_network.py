"""The Point-Edge Transformer of OmniLearn."""

import torch
from torch import Tensor, nn

from jetsurf.nets.kernels import GELU, Linear, gelu
from jetsurf.nets.neighbours import EdgeInput, nearest
from jetsurf.nets.transformer import Block


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(Linear(inputs, hidden), GELU(), Linear(hidden, outputs))


class EdgeBlock(nn.Module):
    """The mean over a particle's neighbours of an MLP of each edge."""

    def __init__(self, inputs: int, hidden: int, width: int, neighbours: int) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.edge = EdgeInput(inputs, hidden)
        self.output = Linear(hidden, width)

    def forward(self, points: Tensor, x: Tensor, mask: Tensor) -> Tensor:
        index, exists = nearest(points, mask, self.neighbours)
        edges = gelu(self.edge(x, index))
        weights = (exists / exists.sum(dim=2, keepdim=True).clamp_min(1)).to(edges.dtype)
        # The last linear commutes with the mean, so it too runs once per particle.
        return self.output((edges * weights[..., None]).sum(dim=2))


class Pet(nn.Module):
    def __init__(
        self,
        *,
        features: int,
        jet_features: int,
        classes: int,
        layers: int,
        class_layers: int,
        width: int,
        heads: int,
        feedforward: int,
        edge_width: int,
        neighbours: int,
        dropout: float,
        layer_scale: float,
    ) -> None:
        super().__init__()
        self.embed = mlp(features, 2 * width, width)
        self.near_in_angle = EdgeBlock(features, edge_width, width, neighbours)
        self.near_in_features = EdgeBlock(width, edge_width, width, neighbours)
        blocks = [Block(width, heads, feedforward, dropout, "gelu", layer_scale) for _ in range(layers + class_layers)]
        self.blocks, self.class_blocks = nn.ModuleList(blocks[:layers]), nn.ModuleList(blocks[layers:])
        self.class_token = mlp(jet_features, 2 * width, width)
        self.output = nn.Sequential(nn.LayerNorm(width), Linear(width, classes))

    def forward(self, angles: Tensor, features: Tensor, jet_features: Tensor, mask: Tensor) -> Tensor:
        """Class logits, (jets, classes)."""
        local = self.near_in_angle(angles, features, mask)
        x = self.embed(features) + local + self.near_in_features(local, local, mask)
        for block in self.blocks:
            x = block(x, mask[:, None, None])
        token = self.class_token(jet_features)[:, None]
        for block in self.class_blocks:
            assert isinstance(block, Block)
            token = block.summarise(token, x, mask)
        with torch.autocast(x.device.type, enabled=False):
            return self.output(token[:, 0].to(features.dtype))
