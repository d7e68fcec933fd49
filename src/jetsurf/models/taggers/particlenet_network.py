"""ParticleNet, on the real particles of a batch laid end to end, so that no work goes to padding."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from jetsurf.nets.kernels import Linear, linear
from jetsurf.nets.neighbours import nearest


def _padded(packed: Tensor, mask: Tensor) -> Tensor:
    return packed.new_zeros(*mask.shape, packed.shape[1]).index_put((mask,), packed)


def _neighbour_rows(points: Tensor, mask: Tensor, count: int) -> Tensor:
    """Rows of the packed particles, (particles, count). The row after the last stands for a missing neighbour."""
    index, exists = nearest(points, mask, count)
    sizes = mask.sum(dim=1)
    missing = int(sizes.sum())
    rows = torch.where(exists, index + (sizes.cumsum(dim=0) - sizes)[:, None, None], missing)[mask]
    return pad(rows, (0, count - rows.shape[1]), value=missing)


def _edges(own: Tensor, other: Tensor, rows: Tensor) -> Tensor:
    """own[i] + other[j] for each neighbour j of i, one row per edge."""
    edges = pad(other, (0, 0, 0, 1)).index_select(0, rows.flatten()).view(*rows.shape, -1)
    return (edges + own[:, None] if edges.requires_grad else edges.add_(own[:, None])).flatten(0, 1)


def _affine(norm: Any, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    return scale.to(dtype), (norm.bias - scale * norm.running_mean).to(dtype)


class EdgeConv(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        # The first linear of (x_i, x_j - x_i) is applied per particle, and only its result per edge.
        self.centre = Linear(inputs, width, bias=False)
        self.difference = Linear(inputs, width, bias=False)
        self.stages = nn.Sequential(
            *(nn.BatchNorm1d(width), nn.ReLU(inplace=True), Linear(width, width, bias=False)),
            *(nn.BatchNorm1d(width), nn.ReLU(inplace=True), Linear(width, width, bias=False)),
            *(nn.BatchNorm1d(width), nn.ReLU(inplace=True)),
        )
        shortcut = [] if inputs == width else [Linear(inputs, width, bias=False), nn.BatchNorm1d(width)]
        self.shortcut = nn.Sequential(*shortcut)

    def forward(self, x: Tensor, rows: Tensor) -> Tensor:
        """A missing neighbour has zero features, as padding has in weaver."""
        centre, difference = self.centre(x), self.difference(x)
        if self.training:
            edges = self.stages(_edges(centre - difference, difference, rows))
        else:  # each batch norm is then affine, and joins the linear before it
            stages: list[Any] = list(self.stages)
            scale, shift = _affine(stages[0], centre.dtype)
            edges = _edges(shift.addcmul(centre - difference, scale), difference * scale, rows).relu_()
            for layer, norm in zip(stages[2::3], stages[3::3], strict=True):
                scale, shift = _affine(norm, layer.weight.dtype)
                edges = linear(edges, (layer.weight * scale[:, None]).to(edges.dtype), shift.to(edges.dtype), relu=True)
        return (edges.view(*rows.shape, -1).mean(dim=1) + self.shortcut(x)).relu()


class ParticleNet(nn.Module):
    def __init__(
        self, features: int, classes: int, widths: Sequence[int], neighbours: int, head_width: int, dropout: float
    ) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.input_norm = nn.BatchNorm1d(features)
        self.blocks = nn.ModuleList(EdgeConv(*sizes) for sizes in pairwise([features, *widths]))
        self.head = nn.Sequential(
            Linear(widths[-1], head_width), nn.ReLU(), nn.Dropout(dropout), Linear(head_width, classes)
        )

    def forward(self, angles: Tensor, features: Tensor, mask: Tensor) -> Tensor:
        """Class logits. Each jet's particles come before its padding."""
        points, x = angles, self.input_norm(features[mask])
        for block in self.blocks:
            x = block(x, _neighbour_rows(points, mask, self.neighbours))
            points = _padded(x, mask)
        with torch.autocast(x.device.type, enabled=False):
            return self.head(points.sum(dim=1, dtype=features.dtype) / mask.sum(dim=1, keepdim=True))
