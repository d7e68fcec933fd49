"""The further columns of the next constituent, once its pT and direction are chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from jetsurf.jets.reflections import ODD
from jetsurf.models.continuous.feature_heads import (
    UNIFORMS_PER_HEAD,
    Choice,
    ColumnHead,
    Columns,
    FeatureHead,
    SpeciesHead,
)
from jetsurf.models.continuous.feature_survey import ERRORS
from jetsurf.nets.kernels import Linear

_MESSAGE = 8  # numbers that each constituent passes on, once for the physics and once for the detector
_KERNELS, _ETA_KERNELS, _OWN_NUMBERS = 5, 3, 6
_NARROW, _WIDE = 0.04, 0.15  # radii in angle
_ETA_FLOOR = 0.02
_TYPICAL_LOG_PT, _ANGLE_LIMIT, _ANGLE_GAIN, _SUM_GAIN = 1.5, 2, 4, 0.3


@dataclass(frozen=True)
class Place:
    """What the heads are told of the new constituent and of those around it. Nothing here depends on the class."""

    pt: Tensor
    physics: Tensor
    detector: Tensor
    first_tracks: Tensor  # (jets, new, 1): 1 for the first track, and falling to 0 after it


class NextFeatures(nn.Module):
    """p(species) p(d0 error) p(dz error) p(d0) p(dz) p(each other column), each given all before it.

    The errors describe the detector, and tell of the class only through the jet's η, which the first tracks give away.
    So their heads see the class with those tracks alone, and never the transformer. Otherwise their errors would differ
    between the classes at every track, and be noise in the ratio.
    """

    def __init__(self, features: Sequence[str], survey: Sequence[Mapping[str, Any]], classes: int, width: int) -> None:
        super().__init__()
        self.names, self.heads = features, list[FeatureHead]()
        for choice in survey:
            before = self.heads[-1].slots if self.heads else 1
            self.heads.append(SpeciesHead(choice, width) if "seen" in choice else ColumnHead(choice, before, width))
        self.layers = nn.ModuleList(self.heads)
        self.error = next((name for name in features if name in ERRORS), None)
        self.uniforms, self.message_width = UNIFORMS_PER_HEAD * len(self.heads), 2 * _MESSAGE
        self.to_trunk, self.message = Linear(width, 2 * width, bias=False), Linear(width, self.message_width)
        self.from_trunk, self.physics = Linear(width, width), Linear(_OWN_NUMBERS + _KERNELS * _MESSAGE, width)
        if self.error:
            self.detector = Linear(_OWN_NUMBERS + _ETA_KERNELS * (_MESSAGE + 1), width)
            self.class_embedding = nn.Embedding.from_pretrained(torch.zeros(classes, width), freeze=False)

    def columns(self, values: Tensor, signs: Sequence[int] = (1, 1)) -> Columns:
        """Of (jets, features, slots), in the mirror with these `signs` of Δη and Δφ."""
        named = zip(self.names, values.unbind(1), strict=True)
        return {name: column * signs[ODD[name]] if name in ODD else column for name, column in named}

    def read(self, columns: Columns) -> list[Choice]:
        return [head.read(columns) for head in self.heads]

    def told(self, choices: Sequence[Choice]) -> Tensor:
        """What the transformer's embedding is told of a constituent's columns."""
        return self.to_trunk(sum((choice.embedded for choice in choices[1:]), choices[0].embedded))

    def place(self, new: Tensor, earlier: Tensor, values: Tensor, messages: Tensor, future: Tensor) -> Place:
        """`new` and `earlier` are (jets, 3, positions) of pT, Δη and Δφ, and the latter have `values` and `messages`.

        Tracks from one decay lie close together, so the heads get sums of the messages around the new direction.
        """
        with torch.no_grad(), torch.autocast(new.device.type, enabled=False):
            pt = torch.where(new[:, 0] > 0, new[:, 0], 1)
            eta, phi = (_ANGLE_GAIN * new[:, 1:].clamp(-_ANGLE_LIMIT, _ANGLE_LIMIT)).unbind(1)
            log_pt = pt.log() - _TYPICAL_LOG_PT
            own = torch.stack([log_pt, log_pt.abs(), eta, phi, eta.abs(), torch.hypot(eta, phi)], dim=2)
            seen = ((earlier[:, :1] > 0) & ~future).to(pt.dtype)
            to_eta, to_phi = ((earlier[:, row, None] - new[:, row, :, None]) / _WIDE for row in (1, 2))
            squared = to_eta.square() + to_phi.square()
            wide, narrow = (seen / (1 + squared * (_WIDE / radius) ** 2).square() for radius in (_WIDE, _NARROW))
            kernels = torch.stack([_SUM_GAIN * seen, narrow, wide, wide * to_eta, wide * to_phi], dim=2)
        for_physics, for_detector = messages.split(_MESSAGE, dim=2)
        physics = self.physics(torch.cat([own, _pooled(kernels, for_physics).to(pt.dtype).asinh()], dim=2))
        if not self.error:
            return Place(pt, physics, physics, pt)
        with torch.no_grad(), torch.autocast(new.device.type, enabled=False):
            # The errors follow |η|: the mean over all tracks, and those over the nearest ones above and below.
            tracks = seen * (self.columns(values)[self.error] > 0)[:, None]
            near = tracks / (1 + to_eta.abs() * (_WIDE / _ETA_FLOOR)).square()
            kernels = torch.stack([tracks, near * (to_eta > 0), near * (to_eta <= 0)], dim=2)
            sums = kernels.sum(dim=3) + _ETA_FLOOR**2
            first_tracks = (1 + sums[..., :1]).square().reciprocal()
        means = _pooled(kernels / sums[..., None], for_detector).to(pt.dtype)
        return Place(pt, physics, self.detector(torch.cat([own, means, _SUM_GAIN * sums.log()], dim=2)), first_tracks)

    def choose(
        self, hidden: Tensor, label: Tensor, place: Place, given: Sequence[Choice] | Tensor
    ) -> tuple[Tensor, list[Choice], Columns]:
        """ln p of the choices that are `given`, or that uniform numbers make; those choices; and any new columns."""
        physics, detector = place.physics + self.from_trunk(hidden), place.detector
        if self.error:
            detector = detector + (place.first_tracks * self.class_embedding(label)[:, None]).to(detector.dtype)
        log_prob, before = torch.zeros_like(place.pt), torch.zeros_like(place.pt, dtype=torch.long)
        so_far = physics.new_zeros(())
        choices: list[Choice] = []
        columns: dict[str, Tensor] = {}
        for index, head in enumerate(self.heads):
            logits, outputs = head.distribution((detector if head.of_detector else physics) + so_far, before, place.pt)
            if isinstance(given, Tensor):
                columns |= head.sample(logits, outputs, columns, given.split(UNIFORMS_PER_HEAD, dim=2)[index])
            choices.append(choice := head.read(columns) if isinstance(given, Tensor) else given[index])
            log_prob = log_prob + head.log_prob(logits, outputs, choice)
            before, so_far = choice.slot, so_far + choice.embedded
        return log_prob, choices, columns


def _pooled(kernels: Tensor, messages: Tensor) -> Tensor:
    """(jets, new, kernels, earlier) and (jets, earlier, width) give (jets, new, kernels × width)."""
    return (kernels.flatten(1, 2).to(messages.dtype) @ messages).unflatten(1, kernels.shape[1:3]).flatten(2)


def shifted(told: Tensor) -> Tensor:
    """(jets, slots, width), moved on by one position, since the jet's axis comes first."""
    return pad(told[:, :-1], (0, 0, 1, 0))
