"""The plane in which the kernels of the next constituent's direction live."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from jetsurf.base import maxima

_EDGE = 1 - 1e-7
_TAIL_SHARES = 0.5 * 0.75 ** np.arange(38)
_TAIL_POWER = 3.5
_CONSTITUENTS_BEYOND_A_KNOT = 20


def unbound(angle: Tensor, limit: float) -> tuple[Tensor, Tensor]:
    """limit × atanh(angle / limit), under which no sample leaves ±limit, and the logarithm of its slope."""
    share = (angle / limit).clamp(-_EDGE, _EDGE)
    return limit * share.atanh(), -(-share.square()).log1p()


def to_plane(eta: Tensor, phi: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The point, and ln |Jacobian|."""
    (x, of_x), (y, of_y) = unbound(eta, maxima.DELTA_ETA), unbound(phi, torch.pi)
    return x, y, of_x + of_y


def from_plane(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    return maxima.DELTA_ETA * (x / maxima.DELTA_ETA).tanh(), torch.pi * (y / torch.pi).tanh()


def fit_knots(radii: np.ndarray) -> list[list[float]]:
    """ln r and ln ρ, such that the share of constituents beyond ρ nowhere falls faster than the kernels' tails."""
    shares = _TAIL_SHARES[: max(1, np.count_nonzero(_TAIL_SHARES * len(radii) >= _CONSTITUENTS_BEYOND_A_KNOT))]
    inner = np.log(np.maximum(np.quantile(radii, 1 - shares), 0.01))
    inner += 2e-4 * np.arange(len(inner))  # binned jets have equal quantiles
    steps = np.maximum(np.diff(inner), -np.diff(np.log(shares)) / _TAIL_POWER)
    return [inner.tolist(), (inner[0] + np.cumulative_sum(steps, include_initial=True)).tolist()]


class RadialStretch(nn.Module):
    """Leaves the inside of a jet as it is and stretches its rim, so that heavy-tailed kernels end at the jet's edge.

    ln ρ is piecewise linear in ln r, with slope 1 before the first knot and 2 after the last.
    """

    knots: Tensor

    def __init__(self, knots: Sequence[Sequence[float]]) -> None:
        super().__init__()
        inner, outer = knots
        table = [[inner[0] - 1, *inner, inner[-1] + 1], [outer[0] - 1, *outer, outer[-1] + 2]]
        self.register_buffer("knots", torch.tensor(table), persistent=False)

    def forward(self, x: Tensor, y: Tensor, inverse: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        """The mapped point, and ln |Jacobian|."""
        source, image = (self.knots.flip(0) if inverse else self.knots).to(x.dtype)
        log_radius = torch.hypot(x, y).log().clamp_min(source[0])
        piece = torch.bucketize(log_radius, source[1:-1])
        slope = (image.diff() / source.diff())[piece]
        gain = image[piece] - source[piece] + (slope - 1) * (log_radius - source[piece])
        return x * gain.exp(), y * gain.exp(), 2 * gain + slope.log()
