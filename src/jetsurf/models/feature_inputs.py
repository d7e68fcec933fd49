"""What a tagger is told of the columns beyond pT, Δη and Δφ. Nothing here is learned."""

from collections.abc import Mapping

import torch
from torch import Tensor

from jetsurf.jets.features import CHARGE, IMPACT_PARAMETERS, TYPES
from jetsurf.nets.neighbours import squared_distances

Inputs = tuple[list[Tensor], list[Tensor]]  # per constituent, (jets, slots), and per jet, (jets,)

_CHARGE_POWERS = (0, 0.3, 0.6, 1)  # κ of the jet charge Σ q z^κ
_RESOLUTION = 0.03  # mm; it stands in for an impact parameter's error where that is not given
_FINEST_ERROR = 1e-4  # mm
_DISPLACED = (2.5, 8)  # significances
_FAR = 3  # mm; beyond it lie the daughters of strange hadrons, and few of bottom or charm ones
_PRONG_RADIUS, _OFFSET_FLOOR = 0.1, 0.01
_GAINS = (1, 1000)  # a column of the user's own may have any scale, and asinh(1000 x) is nearly its logarithm


def significance(columns: Mapping[str, Tensor], axis: str) -> Tensor:
    """The impact parameter "d0" or "dz" over its error. It is 0 where there is none."""
    value, error = columns[f"{axis}val"], columns.get(f"{axis}err")
    return value / _RESOLUTION if error is None else torch.where(error > 0, value / error.clamp_min(_FINEST_ERROR), 0)


def _of_charge(charge: Tensor, share: Tensor) -> Inputs:
    sums = [(charge * share**power).sum(dim=1) for power in _CHARGE_POWERS]
    return [charge, charge * share.sqrt(), charge * sums[1][:, None]], [*sums, *(each.abs() for each in sums)]


def _of_displacement(columns: Mapping[str, Tensor], points: Tensor) -> Inputs:
    """The tracks of a hadron that flies a length L have (dz, d0) ≈ L × their angle to it, up to fixed signs.

    The hadron points about where the pT around a track is centred. So the product of the two says whether the track
    comes from ahead of the collision, as a lifetime sign does.
    """
    share, angles = points[:, 0], points[:, 1:]
    near = (1 + squared_distances(points, points) / _PRONG_RADIUS**2).square().reciprocal()
    centre = (angles * share[:, None]) @ near / (share[:, None] @ near).clamp_min(torch.finfo(share.dtype).eps)
    offset = centre - angles
    towards = offset / (offset.norm(dim=1, keepdim=True) + _OFFSET_FLOOR)
    particle, jet, pulls, lengths = [], [], [], []
    for row, axis in enumerate(("dz", "d0")):
        if f"{axis}val" in columns:
            value, pull = columns[f"{axis}val"], significance(columns, axis)
            lifetime = pull.asinh() * towards[:, row]
            particle += [value.tanh(), pull.asinh(), pull.abs().log1p(), lifetime]
            jet.append(lifetime.sum(dim=1).asinh())
            pulls.append(pull)
            lengths.append(value)
    size, length = torch.stack(pulls).norm(dim=0), torch.stack(lengths).norm(dim=0)
    particle.append((length / _RESOLUTION).log1p())
    for least in _DISPLACED:
        displaced = (1 + (least / size.clamp_min(least / 100)) ** 4).reciprocal() / (1 + (length / _FAR) ** 2)
        around = torch.stack([displaced, displaced * share], dim=1) @ near
        particle += [displaced, around[:, 0].log1p(), (around[:, 1] + _OFFSET_FLOOR).log()]
        jet += [displaced.sum(dim=1).log1p(), (displaced * share.sqrt()).sum(dim=1)]
    return particle, jet


def feature_inputs(columns: Mapping[str, Tensor], points: Tensor) -> Inputs:
    """From `columns`, each (jets, slots) and 0 in the padding, and `points` of the pT's share, Δη and Δφ."""
    share, parts = points[:, 0], []
    for name, values in columns.items():
        if name == CHARGE:
            parts.append(_of_charge(values, share))
        elif name in TYPES:
            parts.append(([values], [values.sum(dim=1).asinh(), (values * share).sum(dim=1)]))
        elif name not in IMPACT_PARAMETERS:
            scaled = [(gain * values).asinh() for gain in _GAINS]
            parts.append((scaled, [(each * share).sum(dim=1) for each in scaled]))
        elif name.endswith("err"):
            parts.append(([(values / _RESOLUTION).asinh()], []))
    if "d0val" in columns or "dzval" in columns:
        parts.append(_of_displacement(columns, points))
    return [each for particle, _ in parts for each in particle], [each for _, jet in parts for each in jet]
