"""What the constituents so far say about the next: running sums, distances and crowding. Nothing here is learned."""

from dataclasses import dataclass

import torch
from torch import Tensor

from jetsurf.nets.neighbours import CROWD_FEATURES, crowding, squared_distances

FEATURES = 33 + CROWD_FEATURES
_SMALL = 1e-6


@dataclass(frozen=True)
class View:
    """From each of some new positions, (jets, new), and towards every position so far, (jets, new, all)."""

    features: Tensor
    pt: Tensor
    left: Tensor  # constituents still to come
    recoil: Tensor  # minus the sum of pT sinh Δη, and of pT sin Δφ, which the rest of the jet must make up
    log_distance: Tensor  # ln ΔR²
    future: Tensor  # (new, all): which positions come later


class History:
    """Position 0 is the jet's axis, with no pT. Training adds a whole jet at once, and sampling one constituent."""

    def __init__(self, like: Tensor, count: Tensor, cap: int, resolution: float) -> None:
        jets, self.count, self.cap, self.resolution = len(like), count.to(like.dtype)[:, None], cap, resolution
        self.points = like.new_empty(jets, 3, 0)
        self.sums = like.new_zeros(jets, 6, 1)

    def keep(self, rows: Tensor | slice) -> None:
        self.points, self.sums, self.count = self.points[rows], self.sums[rows], self.count[rows]

    @torch.no_grad()
    def extend(self, new: Tensor) -> View:
        """`new` is (jets, 3, positions), of pT, Δη and Δφ."""
        known, floor = self.points.shape[2], self.resolution
        self.points = points = torch.cat([self.points, new], dim=2)
        pt, eta, phi = new.unbind(1)
        position = torch.arange(known, points.shape[2], device=new.device)
        ahead = torch.arange(points.shape[2], device=new.device) - position[:, None]

        moments = [torch.ones_like(pt), eta.clamp(-3, 3).sinh(), phi.sin(), eta * eta, phi * phi, eta * phi]
        sums = self.sums + (pt[:, None] * torch.stack(moments, dim=1)).cumsum(dim=2)
        self.sums, total = sums[..., -1:], sums[:, 0] + _SMALL
        squared = squared_distances(new, points).add_(floor**2)
        # Out of reach: the axis, the position itself, and later ones.
        to_earlier = squared + torch.where((ahead < 0) & (ahead > -position[:, None]), 0, torch.inf).to(pt.dtype)
        own_pt = torch.where(pt > 0, pt, 1)
        log_pt, radius = own_pt.log(), torch.hypot(eta, phi)
        previous = torch.nn.functional.pad(points[:, 0], (1, 0))[:, known:-1]
        centroid, second = (sums[:, 1:3] / total[:, None]).unbind(1), (sums[:, 3:] / total[:, None]).unbind(1)
        spread = (second[0] + second[1] - centroid[0] ** 2 - centroid[1] ** 2).clamp_min(0).sqrt()
        imbalance = sums[:, 1:3] / own_pt[:, None]
        left = (self.count - position).clamp_min(1)
        capped = (self.count == self.cap).to(pt.dtype).expand_as(pt)
        # A massive jet's axis is off its centroid in Δη, by at most m² / 2pT.
        slack = total * spread**2 / 2
        features = [
            *(left.log(), 1 / left, (left == 1).to(pt.dtype), capped, self.count.log().expand_as(pt)),
            *((imbalance[:, 1] / left.sqrt()).abs().asinh(), (2 * sums[:, 1] / (slack + 0.1)).asinh()),
            *(((sums[:, 1] + side * slack) / own_pt).asinh() for side in (-1, 1)),
            *(log_pt, (3 * log_pt).sin(), (3 * log_pt).cos(), ((previous / own_pt).clamp_min(1).log() + 0.01).log()),
            *(eta.clamp(-2, 2), phi, radius.clamp_max(2), (radius + 0.01).log()),
            *((position + 1).to(pt.dtype).log().expand_as(pt), (position == 0).to(pt.dtype).expand_as(pt)),
            *((total + 1).log(), total.sqrt(), (pt / total).sqrt(), spread.clamp_max(2), (spread * total + 1).log()),
            *((20 * each).asinh() for each in (*centroid, second[0] - second[1], second[2])),
            *imbalance.asinh().unbind(1),
            (imbalance[:, 1].abs() + floor).log(),
            to_earlier.amin(dim=2).clamp_max(1).log(),
            *crowding(to_earlier, new, points, total).unbind(2),
            position.to(pt.dtype).expand_as(pt),
        ]
        return View(torch.stack(features, dim=2), pt, left, -sums[:, 1:3], squared.log_(), ahead > 0)
