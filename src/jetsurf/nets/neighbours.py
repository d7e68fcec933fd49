"""Nearest neighbours within a jet, and the edge features between them."""

import torch
from torch import Tensor, nn

from jetsurf.nets import compiled
from jetsurf.nets.kernels import Linear

_CROWD_RADII = (0.03, 0.1, 0.3)
CROWD_NAMES = [f"{name}_within_{r}" for r in _CROWD_RADII for name in ("log_count", "log_pt_share", "log_offset")]
CROWD_FEATURES = len(CROWD_NAMES)
_PT_SHARE_FLOOR, _OFFSET_FLOOR = 1e-4, 0.02
_SLOT_BITS = 1023


def squared_distances(some: Tensor, others: Tensor) -> Tensor:
    """ΔR², (jets, some, others), of points (jets, rows, slots) whose last two rows are Δη and Δφ."""
    eta, phi = (some[:, row, :, None] - others[:, row, None] for row in (-2, -1))
    return eta.square_().addcmul_(phi, phi)


def _crowd_sums(squared: Tensor, others: Tensor, radius: float) -> Tensor:
    """Σ (1, pT, pT Δη, pT Δφ), (jets, 4, some). Within a radius r, each of the `others` counts as (1 + ΔR² / r²)⁻²."""
    if compiled.pays(squared):
        from jetsurf.nets.compiled.neighbours import crowd_sums

        return crowd_sums(squared, others, radius)
    pt = others[:, :1]
    sources = torch.cat([pt.sign(), pt, pt * others[:, 1:]], dim=1)
    return sources @ (squared + radius**2).square_().reciprocal_().mT * radius**4


def crowding(squared: Tensor, some: Tensor, others: Tensor, total_pt: Tensor) -> Tensor:
    """Around each of `some` points, at three radii: how many `others` there are, their pT, and how far off-centre.

    Points are (jets, 3, slots) of pT, Δη and Δφ. These few numbers spare a network several layers.
    """
    features = []
    for radius in _CROWD_RADII:
        sums = _crowd_sums(squared, others, radius)
        near_pt = sums[:, 1] + _PT_SHARE_FLOOR * total_pt
        eta, phi = ((sums[:, 2:] - sums[:, 1:2] * some[:, 1:]) / (radius * near_pt[:, None])).unbind(1)
        features += [sums[:, 0].log1p(), (near_pt / total_pt).log(), (torch.hypot(eta, phi) + _OFFSET_FLOOR).log()]
    return torch.stack(features, dim=2)


@torch.no_grad()
def nearest(points: Tensor, mask: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each particle's `count` nearest others, (jets, slots, count), and which of them exist."""
    count = min(count, points.shape[1])
    exists = torch.arange(count, device=mask.device) < mask.sum(dim=1)[:, None, None] - 1
    return _nearest_slots(points, mask, count), exists & mask[..., None]


def _nearest_slots(points: Tensor, mask: Tensor, count: int) -> Tensor:
    if points.shape[2] == 2 and compiled.pays(points[..., :1].expand(-1, -1, points.shape[1])):
        from jetsurf.nets.compiled.neighbours import nearest_in_angle

        return nearest_in_angle(points, mask, count, _SLOT_BITS)
    with torch.autocast(points.device.type, enabled=False):
        points = points.to(torch.promote_types(points.dtype, torch.float32))
        if points.shape[2] == 2:
            # Differences, since the Gram matrix would round away the smallest angles.
            distance = squared_distances(*[points.mT.contiguous()] * 2)
        else:
            distance = torch.baddbmm(points.square().sum(dim=2)[:, None], points, points.mT, alpha=-2)
            distance -= distance.diagonal(dim1=1, dim2=2).clone()[..., None]
    distance.masked_fill_(~mask[:, None], torch.inf).diagonal(dim1=1, dim2=2).fill_(torch.inf)
    return _smallest(distance.float().clamp_min_(0), count)


def _smallest(distance: Tensor, count: int) -> Tensor:
    """Columns by rising distance. The slot number replaces the lowest bits, so ties go to the harder particle."""
    keys = distance.view(torch.int32).bitwise_and_(~_SLOT_BITS)
    keys |= torch.arange(keys.shape[2], dtype=torch.int32, device=keys.device)
    if keys.is_cuda:
        return (keys.topk(count, largest=False).values & _SLOT_BITS).long()
    keys.numpy().sort(axis=2)  # vectorised, and several times faster than topk
    return (keys[..., :count] & _SLOT_BITS).long()


class EdgeInput(nn.Module):
    """A linear map of (x_i, x_j) for each neighbour j of i, applied per particle and not per edge."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.centre = Linear(inputs, outputs)
        self.difference = Linear(inputs, outputs, bias=False)

    def forward(self, x: Tensor, index: Tensor) -> Tensor:
        jets, slots, count = index.shape
        projected = self.difference(x)
        if jets * slots * slots * count < 2**27 and slots <= 64:
            pick = projected.new_zeros(jets, slots * count, slots).scatter_(2, index.view(jets, -1, 1), 1)
            gathered = pick @ projected
        else:
            rows = index + slots * torch.arange(jets, device=x.device)[:, None, None]
            gathered = projected.flatten(0, 1).index_select(0, rows.flatten())
        return gathered.view(jets, slots, count, -1) + (self.centre(x) - projected)[:, :, None]
