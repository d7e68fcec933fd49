"""What a tagger is told about each constituent's place in its jet. Nothing here is learned."""

from dataclasses import dataclass

import torch
from torch import Tensor

from jetsurf.models.model import Batch
from jetsurf.models.tagger import JET_FEATURES
from jetsurf.nets.neighbours import CROWD_FEATURES, crowding, squared_distances

_SURROUNDINGS = CROWD_FEATURES + 5
_FLOOR = 1e-6  # of ΔR²
_ANGLES = 2  # Δη and Δφ lead the particle features, and their centroid ends the jet's kinematic ones


def _surroundings(points: Tensor, squared: Tensor) -> Tensor:
    """Of each constituent, (jets, slots, features), scaled to a spread of about one."""
    share, eta, phi = points.unbind(1)
    count, pt, offset = crowding(squared, points, points, torch.ones_like(share)).unflatten(2, (-1, 3)).unbind(3)
    crowds = torch.stack([(count - 1.3) / 0.8, (pt + 3) / 1.8, offset + 1], dim=3)
    # Coordinates along the jet's long and short axes, each pointing the way of the third moment.
    xx, yy, xy = ((share * moment).sum(dim=1, keepdim=True) for moment in (eta * eta, phi * phi, eta * phi))
    turn = torch.atan2(2 * xy, xx - yy) / 2
    aligned = [eta * turn.cos() + phi * turn.sin(), phi * turn.cos() - eta * turn.sin()]
    aligned = [4.5 * x * (1e6 * (share * x**3).sum(dim=1, keepdim=True)).tanh() for x in aligned]
    sums = share[:, None] @ squared
    reach = share[:, None] @ squared.sqrt()
    far = torch.where(share > 0, 0, 1)[:, None] + torch.eye(share.shape[1], device=share.device)
    closest = (squared + far).amin(dim=2)
    others = [sums[:, 0].log() + 2.5, reach[:, 0].log() * 2 + 3, closest.log() / 2 + 3]
    return torch.cat([crowds.flatten(2), torch.stack([*aligned, *others], dim=2)], dim=2)


@dataclass(frozen=True)
class Surrounded:
    """A batch of jets. If `invariant`, its kinematics do not change as a jet turns about its axis or is mirrored."""

    mask: Tensor
    points: Tensor  # (jets, 3, slots), of each constituent's share of the pT, Δη and Δφ
    jet_pt: Tensor  # (jets,), in GeV
    squared: Tensor  # ΔR², (jets, slots, slots)
    particle: Tensor
    jet: Tensor
    pool: Tensor  # (jets, 2, slots): two sums over the constituents, one even and one that favours the hard ones

    @staticmethod
    def sizes(particle_features: int, jet_features: int, invariant: bool) -> tuple[int, int]:
        """The numbers of features per constituent and per jet, from those of the batch."""
        return particle_features + _SURROUNDINGS - _ANGLES * invariant, jet_features - invariant

    @staticmethod
    def of(batch: Batch, invariant: bool) -> "Surrounded":
        points, mask, particle, jet = (batch[name] for name in ("points", "mask", "particle", "jet"))
        with torch.no_grad(), torch.autocast(points.device.type, enabled=False):
            if invariant:
                off_axis = (points[:, :1] * points[:, 1:]).sum(dim=2).norm(dim=1, keepdim=True)
                whole = [jet[:, : JET_FEATURES - _ANGLES], (100 * off_axis).asinh(), jet[:, JET_FEATURES:]]
                particle, jet = particle[..., _ANGLES:], torch.cat(whole, dim=1)
            squared = squared_distances(points, points).add_(_FLOOR)
            particle = torch.cat([particle, _surroundings(points, squared)], dim=2) * mask[..., None]
            pool = torch.stack([mask / 20, points[:, 0].sqrt() / 3], dim=1)
        return Surrounded(mask, points, batch["constituents"][:, 0].sum(dim=1), squared, particle, jet, pool)
