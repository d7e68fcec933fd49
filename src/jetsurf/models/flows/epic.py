"""EPiC: a permutation-equivariant velocity field in which particles meet through one global vector."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from jetsurf.models.flows.field import CONDITION_WIDTH, ConditionedField
from jetsurf.nets.kernels import Linear

SUM_SCALE = 0.01


@dataclass
class Activations:
    """The input of every SiLU in one pass, from which the divergence follows."""

    particle: list[Tensor]
    jet: list[Tensor]


class EpicLayer(nn.Module):
    def __init__(self, width: int, global_width: int) -> None:
        super().__init__()
        self.jet_in = Linear(2 * width + global_width + CONDITION_WIDTH, width)
        self.jet_out = Linear(width, global_width)
        self.broadcast = Linear(global_width + CONDITION_WIDTH, width)
        self.particle_in = Linear(width, width, bias=False)
        self.particle_out = Linear(width, width, bias=False)

    def forward(
        self, particles: Tensor, jet: Tensor, condition: Tensor, weights: Tensor, seen: Activations
    ) -> tuple[Tensor, Tensor]:
        pooled = (weights @ particles).flatten(1)
        seen.jet.append(self.jet_in(torch.cat([pooled, jet, condition], dim=1)))
        jet = jet + self.jet_out(silu(seen.jet[-1]))
        shift = self.broadcast(torch.cat([jet, condition], dim=1))
        seen.particle.append(self.particle_in(particles).add_(shift[:, None]))
        return self.particle_out(silu(seen.particle[-1])).add_(particles), jet


class Epic(ConditionedField):
    """v(x, t | class, N) for x of shape (jets, slots, 3). It is smooth in x and t, as quadrature needs."""

    def __init__(self, classes: int, cap: int, layers: int, width: int, global_width: int) -> None:
        super().__init__(classes, cap)
        self.jet_start = Linear(CONDITION_WIDTH, global_width)
        self.input_shift = Linear(CONDITION_WIDTH, width)
        self.input = Linear(3, width, bias=False)
        self.embed = Linear(width, width, bias=False)
        self.layers = nn.ModuleList(EpicLayer(width, global_width) for _ in range(layers))
        self.output = Linear(width, 3, bias=False)
        self.affine = Linear(CONDITION_WIDTH, 6)
        nn.init.normal_(self.input.weight)
        for start_at_rest in (self.output.weight, self.affine.weight, self.affine.bias):
            nn.init.zeros_(start_at_rest)

    def run(self, x: Tensor, t: Tensor, label: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Activations]:
        """The velocity, the gain of its direct term `gain * x`, and the activations."""
        present = mask.to(x.dtype)
        count = present.sum(dim=1)
        weights = torch.stack([present / count[:, None], present * SUM_SCALE], dim=1)
        condition = self.condition(t, label, count)
        seen = Activations([self.input(x).add_(self.input_shift(condition)[:, None])], [])
        particles, jet = self.embed(silu(seen.particle[0])), self.jet_start(condition)
        for layer in self.layers:
            particles, jet = layer(particles, jet, condition, weights, seen)
        gain, drift = self.affine(condition)[:, None].chunk(2, dim=2)
        return (self.output(particles) + gain * x + drift) * present[..., None], gain[:, 0], seen

    def forward(self, x: Tensor, t: Tensor, label: Tensor, mask: Tensor) -> Tensor:
        return self.run(x, t, label, mask)[0]
