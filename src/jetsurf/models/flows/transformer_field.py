"""A permutation-equivariant transformer as a velocity field."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from jetsurf.models.flows.field import CONDITION_WIDTH, ConditionedField
from jetsurf.nets.kernels import Linear
from jetsurf.nets.transformer import Block


class TransformerField(ConditionedField):
    """v(x, t | class, N) for x of shape (jets, slots, 3). It is smooth in x and t, as quadrature needs."""

    def __init__(self, classes: int, cap: int, width: int, blocks: Iterable[Block]) -> None:
        super().__init__(classes, cap)
        self.blocks = nn.ModuleList(blocks)
        self.shifts = nn.Sequential(
            Linear(CONDITION_WIDTH, width), nn.SiLU(), Linear(width, (1 + len(self.blocks)) * width)
        )
        self.input, self.embed = Linear(3, width, bias=False), Linear(width, width, bias=False)
        self.output, self.affine = Linear(width, 3, bias=False), Linear(CONDITION_WIDTH, 6)
        nn.init.normal_(self.input.weight)
        for start_at_rest in (self.output.weight, self.affine.weight, self.affine.bias):
            nn.init.zeros_(start_at_rest)

    def forward(self, x: Tensor, t: Tensor, label: Tensor, mask: Tensor) -> Tensor:
        condition = self.condition(t, label, mask.sum(dim=1).to(x.dtype))
        first, *shifts = self.shifts(condition)[:, None].chunk(1 + len(self.blocks), dim=2)
        hidden = self.embed(silu(self.input(x) + first))
        for block, shift in zip(self.blocks, shifts, strict=True):
            hidden = block(hidden + shift, mask[:, None, None])
        gain, drift = self.affine(condition)[:, None].chunk(2, dim=2)
        return (self.output(hidden) + gain * x + drift) * mask[..., None]

    def divergence(self, x: Tensor, t: Tensor, label: Tensor, mask: Tensor) -> Tensor:
        """Exact. Attention joins every pair, so it takes a backward pass per coordinate, for all jets at once."""
        with torch.inference_mode(False), torch.enable_grad():
            x, t, label, mask = (values.clone() for values in (x, t, label, mask))
            coordinates = self(x.requires_grad_(), t, label, mask).flatten(1).sum(dim=0)
            total = x.new_zeros(len(x))
            for k, velocity in enumerate(coordinates):
                total += torch.autograd.grad(velocity, x, retain_graph=True)[0].flatten(1)[:, k]
            return total
