"""What the constituents so far say about the next: running sums, distances and crowding. Nothing here is learned."""

from dataclasses import dataclass, replace
from itertools import permutations

import torch
from torch import Tensor

from jetsurf.nets.neighbours import CROWD_NAMES, crowding, squared_distances

# Floors are added before a logarithm or a division. Limits keep a stray constituent from swamping the rest.
FALL_FLOOR = 0.01
_RADIUS_FLOOR = 0.01
_PT_SUM_FLOOR, _RECOIL_FLOOR = 1e-6, 0.1  # GeV
_ANGLE_LIMIT, _SINH_LIMIT = 2, 3
_RADIANS_PER_LOG_PT = 3  # a sine and a cosine resolve ln pT more finely than it does itself
_MOMENT_GAIN = 20  # brings the small moments of a jet to the bend of asinh
# The features that change their sign with Δη, and with Δφ. The two ends of the leeway also change places.
_LEEWAY_ENDS = ("lowest_eta_imbalance", "highest_eta_imbalance")
_ODD_IN_ETA = ("eta", "centroid_eta", "imbalance_eta", "eta_sum_over_leeway", "elongation_along_diagonal")
_ODD_IN_PHI = ("phi", "centroid_phi", "imbalance_phi", "elongation_along_diagonal")


@dataclass(frozen=True)
class View:
    """From each of some new positions, (jets, new), and towards every position so far, (jets, new, all)."""

    features: Tensor  # (jets, new, features)
    names: tuple[str, ...]  # of the features
    pt: Tensor
    count: Tensor  # (jets,): of all constituents
    left: Tensor  # constituents still to come
    recoil: Tensor  # minus the sum of pT sinh Δη, and of pT sin Δφ, which the rest of the jet must make up
    log_distance: Tensor  # ln ΔR²
    future: Tensor  # (new, all): which positions come later

    def mirrored(self, eta_sign: int, phi_sign: int) -> "View":
        """That of the jet's mirror image, whose distances and crowding are the same."""
        features, recoil = self.features.clone(), self.recoil.clone()
        for axis, (sign, names) in enumerate([(eta_sign, _ODD_IN_ETA), (phi_sign, _ODD_IN_PHI)]):
            if sign < 0:
                for values in (recoil[:, axis], *(features[..., self.names.index(name)] for name in names)):
                    values.neg_()
        if eta_sign < 0:
            for end, other in permutations(map(self.names.index, _LEEWAY_ENDS)):
                features[..., end] = -self.features[..., other]
        return replace(self, features=features, recoil=recoil)


def eta_and_phi(name: str, pair: Tensor) -> dict[str, Tensor]:
    """Two named features from one of shape (jets, 2, positions)."""
    return dict(zip((f"{name}_eta", f"{name}_phi"), pair.unbind(1), strict=True))


class History:
    """Position 0 is the jet's axis, with no pT. Training adds a whole jet at once, and sampling one constituent."""

    def __init__(self, like: Tensor, count: Tensor, cap: int, resolution: float) -> None:
        jets, self.count, self.cap, self.resolution = len(like), count.to(like.dtype)[:, None], cap, resolution
        self.points = like.new_empty(jets, 3, 0)
        self.sums = like.new_zeros(jets, 6, 1)  # Σ pT × (1, sinh Δη, sin Δφ, Δη², Δφ², Δη Δφ)

    def keep(self, rows: Tensor | slice) -> None:
        self.points, self.sums, self.count = self.points[rows], self.sums[rows], self.count[rows]

    @torch.no_grad()
    def extend(self, new: Tensor) -> View:
        """`new` is (jets, 3, positions), of pT, Δη and Δφ. Sums run up to each position, and include it."""
        known = self.points.shape[2]
        self.points = points = torch.cat([self.points, new], dim=2)
        pt, eta, phi = new.unbind(1)
        position = torch.arange(known, points.shape[2], device=new.device)
        ahead = torch.arange(points.shape[2], device=new.device) - position[:, None]
        left = (self.count - position).clamp_min(1)

        sinh_eta = eta.clamp(-_SINH_LIMIT, _SINH_LIMIT).sinh()
        moments = [torch.ones_like(pt), sinh_eta, phi.sin(), eta * eta, phi * phi, eta * phi]
        sums = self.sums + (pt[:, None] * torch.stack(moments, dim=1)).cumsum(dim=2)
        self.sums, pt_sum, transverse = sums[..., -1:], sums[:, 0] + _PT_SUM_FLOOR, sums[:, 1:3]
        mean_eta, mean_phi = (transverse / pt_sum[:, None]).unbind(1)
        mean_eta2, mean_phi2, mean_eta_phi = (sums[:, 3:] / pt_sum[:, None]).unbind(1)
        # The jet so far has width² = <Δη² + Δφ²> - <Δη>² - <Δφ>², and mass m ≈ width Σ pT.
        width = (mean_eta2 + mean_phi2 - mean_eta**2 - mean_phi**2).clamp_min(0).sqrt()
        # A whole jet has Σ pT sin Δφ = 0. Its mass lets Σ pT sinh Δη miss zero, by at most m² / 2 Σ pT.
        eta_sum, eta_leeway = transverse[:, 0], pt_sum * width**2 / 2

        own_pt = torch.where(pt > 0, pt, 1)
        log_pt, radius, imbalance = own_pt.log(), torch.hypot(eta, phi), transverse / own_pt[:, None]
        previous_pt = torch.nn.functional.pad(points[:, 0], (1, 0))[:, known:-1]
        squared = squared_distances(new, points).add_(self.resolution**2)
        # Out of reach: the axis, the position itself, and later ones.
        to_earlier = squared + torch.where((ahead < 0) & (ahead > -position[:, None]), 0, torch.inf).to(pt.dtype)

        # Stored models depend on this order.
        features = {
            "log_left": left.log(),
            "inverse_left": 1 / left,
            "next_is_last": (left == 1).to(pt.dtype),
            "jet_is_capped": (self.count == self.cap).to(pt.dtype).expand_as(pt),
            "log_multiplicity": self.count.log().expand_as(pt),
            "phi_imbalance_per_root_left": (imbalance[:, 1] / left.sqrt()).abs().asinh(),
            "eta_sum_over_leeway": (2 * eta_sum / (eta_leeway + _RECOIL_FLOOR)).asinh(),
            "lowest_eta_imbalance": ((eta_sum - eta_leeway) / own_pt).asinh(),
            "highest_eta_imbalance": ((eta_sum + eta_leeway) / own_pt).asinh(),
            "log_pt": log_pt,
            "sin_log_pt": (_RADIANS_PER_LOG_PT * log_pt).sin(),
            "cos_log_pt": (_RADIANS_PER_LOG_PT * log_pt).cos(),
            "log_last_fall": ((previous_pt / own_pt).clamp_min(1).log() + FALL_FLOOR).log(),
            "eta": eta.clamp(-_ANGLE_LIMIT, _ANGLE_LIMIT),
            "phi": phi,
            "radius": radius.clamp_max(_ANGLE_LIMIT),
            "log_radius": (radius + _RADIUS_FLOOR).log(),
            "log_position": (position + 1).to(pt.dtype).log().expand_as(pt),
            "is_axis": (position == 0).to(pt.dtype).expand_as(pt),
            "log_pt_sum": (pt_sum + 1).log(),
            "root_pt_sum": pt_sum.sqrt(),
            "root_pt_share": (pt / pt_sum).sqrt(),
            "width": width.clamp_max(_ANGLE_LIMIT),
            "log_mass": (width * pt_sum + 1).log(),
            "centroid_eta": (_MOMENT_GAIN * mean_eta).asinh(),
            "centroid_phi": (_MOMENT_GAIN * mean_phi).asinh(),
            "elongation_along_eta": (_MOMENT_GAIN * (mean_eta2 - mean_phi2)).asinh(),
            "elongation_along_diagonal": (_MOMENT_GAIN * mean_eta_phi).asinh(),
            **eta_and_phi("imbalance", imbalance.asinh()),
            "log_phi_imbalance": (imbalance[:, 1].abs() + self.resolution).log(),
            "log_nearest_squared_distance": to_earlier.amin(dim=2).clamp_max(1).log(),
            **dict(zip(CROWD_NAMES, crowding(to_earlier, new, points, pt_sum).unbind(2), strict=True)),
            "position": position.to(pt.dtype).expand_as(pt),
        }
        stacked = torch.stack(list(features.values()), dim=2)
        return View(stacked, tuple(features), pt, self.count[:, 0].long(), left, -transverse, squared.log_(), ahead > 0)


# The names, as a jet that has only its axis so far gives them.
FEATURES = History(torch.zeros(1), torch.ones(1), cap=1, resolution=1).extend(torch.zeros(1, 3, 1)).names
