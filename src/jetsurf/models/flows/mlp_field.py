"""A velocity field for plain vectors."""

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from jetsurf.nets.kernels import Linear, silu_slope

_TIME_FREQUENCIES = 4


class MlpField(nn.Module):
    """Two hidden layers, beside a direct term with a gain and a drift that depend on time."""

    def __init__(self, dimensions: int, width: int) -> None:
        super().__init__()
        self.first = Linear(dimensions + 2 * _TIME_FREQUENCIES, width)
        self.second = Linear(width, width)
        self.output = Linear(width, dimensions, bias=False)
        self.affine = Linear(2 * _TIME_FREQUENCIES, 1 + dimensions)
        for start_at_rest in (self.output.weight, self.affine.weight, self.affine.bias):
            nn.init.zeros_(start_at_rest)

    def _run(self, x: Tensor, t: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        phase = t * torch.arange(2, 2 * _TIME_FREQUENCIES + 1, 2, device=x.device)
        time = torch.cat([phase.sin(), phase.cos()], dim=1)
        first = self.first(torch.cat([x, time], dim=1))
        return first, self.second(silu(first)), self.affine(time)

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        _, second, affine = self._run(x, t)
        return self.output(silu(second)) + affine[:, :1] * x + affine[:, 1:]

    def velocity(self, x: Tensor, t: float) -> Tensor:
        return self(x, x.new_full((len(x), 1), t))

    def divergence(self, x: Tensor, t: float) -> Tensor:
        first, second, affine = self._run(x, x.new_full((len(x), 1), t))
        loops = self.second.weight.T * (self.first.weight[:, : x.shape[1]] @ self.output.weight)
        return ((silu_slope(first) @ loops) * silu_slope(second)).sum(dim=1) + x.shape[1] * affine[:, 0]

    def rows(self, rows: Tensor) -> "MlpField":
        return self
