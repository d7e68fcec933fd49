"""Learned subjets: weighted sums of the constituents' four-momenta, and the Lorentz invariants that they form."""

import torch
from torch import Tensor, nn

from jetsurf.models.taggers.pet_network import mlp
from jetsurf.nets.kernels import Linear

_SUBJET_WIDTH = 16
_SHARE_FLOOR, _ANGLE_FLOOR, _MASS_FLOOR, _MASS_UNIT = 1e-5, 1e-3, 10, 60  # the last two in GeV


def directions(points: Tensor) -> Tensor:
    """Four-momenta over pT, (jets, slots, 4), as (E - p∥, E + p∥, p_z, p⊥), with ∥ along the jet's axis.

    The first is cosh Δη - cos Δφ, in a form that keeps its digits at small angles.
    """
    _, eta, phi = points.unbind(1)
    minus = 2 * ((eta / 2).sinh().square() + (phi / 2).sin().square())
    return torch.stack([minus, eta.cosh() + phi.cos(), eta.sinh(), phi.sin()], dim=2)


def minkowski(some: Tensor, others: Tensor) -> Tensor:
    """2 p · q of each pair, (jets, some, others). For two directions it is about ΔR²."""
    minus, plus, along_beam, across = others.unbind(2)
    return (some @ torch.stack([plus, minus, -2 * along_beam, -2 * across], dim=1)).clamp_min(0)


def _log_angle(squared: Tensor) -> Tensor:
    return (squared + _ANGLE_FLOOR).log() / 1.5 + 1.5


class SubjetLayer(nn.Module):
    """Each constituent chooses how much it belongs to each subjet, and hears of their masses and its angles to them.

    A W inside a top jet is such a subjet. The work grows with the constituents, and not with their pairs.
    """

    def __init__(self, width: int, subjets: int) -> None:
        super().__init__()
        self.norm, self.sizes = nn.LayerNorm(width), [2 * width, subjets, _SUBJET_WIDTH]
        self.own, self.from_angles = Linear(width, sum(self.sizes)), Linear(2 * subjets, 2 * width, bias=False)
        self.whole = mlp(2 * width + subjets * (_SUBJET_WIDTH + 2 * subjets + 1), 2 * width, 2 * width)
        self.output = Linear(2 * width, width)

    def forward(
        self, x: Tensor, pool: Tensor, share: Tensor, direction: Tensor, jet_pt: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The constituents, and what they were told of the whole jet."""
        normed = self.norm(x)
        own, belonging, told = self.own(normed).split(self.sizes, dim=2)
        with torch.autocast(x.device.type, enabled=False):
            weights = ((2 * belonging.to(share.dtype)).sigmoid() * share[..., None]).mT
            subjet_share = weights.sum(dim=2, keepdim=True) + _SHARE_FLOOR
            weights = weights / subjet_share
            subjets = weights @ direction
            between, to_each = minkowski(subjets, subjets), minkowski(direction, subjets)
            # 2 p · P is the squared angle to the subjet's centre, plus its squared width.
            to_centre = (to_each - between.diagonal(dim1=1, dim2=2)[:, None] / 2).clamp_min(0)
            angles = _log_angle(torch.cat([to_each, to_centre], dim=2))
            subjet_pt = subjet_share * jet_pt[:, None, None]
            masses = (between * subjet_pt * subjet_pt.mT + _MASS_FLOOR**2).sqrt() / _MASS_UNIT - 1.5
            invariants = torch.cat([_log_angle(between), masses, subjet_share.log() + 1], dim=2)
        sums = [pool @ normed, weights @ told, invariants]
        whole = self.whole(torch.cat([each.flatten(1) for each in sums], dim=1))
        return x + self.output((self.from_angles(angles) + own).add_(whole[:, None]).relu_()), whole
