"""A head for each choice that follows a constituent's direction: its species, and then one column after another.

A choice falls into one of some slots, with the logits  o + ln(how often that slot followed the previous choice's).
So from the first step, a neutral particle has no impact parameters, and a dz error goes with its d0 error.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from jetsurf.models.continuous.feature_survey import ERROR_OF, ERRORS, species_index, species_values
from jetsurf.models.continuous.mixtures import Gaussians, choose
from jetsurf.nets.kernels import Linear, gelu

Columns = Mapping[str, Tensor]  # each (jets, positions)

UNIFORMS_PER_HEAD = 3
_PRIOR_COUNT = 0.1  # shared by all slots, so that none is impossible
_STARTING_GAIN = 0.1


@dataclass(frozen=True)
class Choice:
    """What was chosen, as the heads read it. Nothing here depends on the class."""

    slot: Tensor
    embedded: Tensor
    offset: Tensor  # what ln p has beyond the slot's probability and the mixture's density
    standard: Tensor | None = None  # t, at which the mixture is evaluated


class FeatureHead(nn.Module):
    log_prior: Tensor  # (slots of the previous choice, slots)

    def __init__(self, survey: Mapping[str, Any], before: int, slots: int, numbers: int, more: int, width: int) -> None:
        """It embeds its slot and some `numbers`, and has `more` outputs than slots."""
        super().__init__()
        self.names, self.slots = survey["names"], slots
        self.of_detector = self.names[0] in ERRORS
        counts = np.full((before, slots), _PRIOR_COUNT / slots)
        previous, own, found = survey["counts"]
        counts[previous, own] += found
        self.keep("log_prior", np.log(counts / counts.sum(axis=1, keepdims=True)))
        self.embed, self.inner = Linear(slots + numbers, width, bias=False), Linear(width, width)
        self.output = Linear(width, slots + more)
        for weights in self.output.parameters():
            weights.data *= _STARTING_GAIN

    def keep(self, name: str, values: Any, dtype: torch.dtype = torch.float32) -> None:
        self.register_buffer(name, torch.tensor(values, dtype=dtype), persistent=False)

    def _embedded(self, slot: Tensor, numbers: list[Tensor]) -> Tensor:
        one_hot = slot[..., None] == torch.arange(self.slots, device=slot.device)
        return self.embed(torch.cat([one_hot.to(numbers[0].dtype), torch.stack(numbers, dim=2)], dim=2))

    def distribution(self, state: Tensor, before: Tensor, pt: Tensor) -> tuple[Tensor, Tensor]:
        """The slots' logits, and the other outputs."""
        outputs = self.output(gelu(self.inner(gelu(state)))).to(pt.dtype)
        return outputs[..., : self.slots] + self.log_prior[before], outputs[..., self.slots :]

    def log_prob(self, logits: Tensor, outputs: Tensor, choice: Choice) -> Tensor:
        return logits.log_softmax(dim=2).gather(2, choice.slot[..., None])[..., 0] + choice.offset

    def read(self, columns: Columns) -> Choice:
        raise NotImplementedError

    def sample(self, logits: Tensor, outputs: Tensor, columns: Columns, uniform: Tensor) -> Columns:
        """Its own columns, given the earlier ones."""
        raise NotImplementedError


class SpeciesHead(FeatureHead):
    """Charge and type. Each combination that the training jets have is a slot, and all others share one evenly."""

    combinations: Tensor
    slot_of: Tensor  # of each combination
    log_share: Tensor  # of its slot's probability

    def __init__(self, survey: Mapping[str, Any], width: int) -> None:
        combinations = list(itertools.product(*map(species_values, survey["names"])))
        slot_of = np.full(len(combinations), len(survey["seen"]))
        slot_of[survey["seen"]] = range(len(survey["seen"]))
        super().__init__(survey, 1, int(slot_of.max()) + 1, len(survey["names"]), 0, width)
        self.keep("combinations", combinations)
        self.keep("slot_of", slot_of, torch.long)
        self.keep("log_share", -np.log(np.bincount(slot_of)[slot_of]))

    def read(self, columns: Columns) -> Choice:
        index = species_index(columns, self.names).long()
        slot = self.slot_of[index]
        return Choice(slot, self._embedded(slot, [columns[name] for name in self.names]), self.log_share[index])

    def sample(self, logits: Tensor, outputs: Tensor, columns: Columns, uniform: Tensor) -> Columns:
        index = choose(logits[..., self.slot_of] + self.log_share, uniform[..., 0])[..., 0]
        return dict(zip(self.names, self.combinations[index].unbind(2), strict=True))


class ColumnHead(FeatureHead):
    """A number x. Each of the column's atoms is a slot. In the last slot, x has a density: a mixture of Gaussians in

    t = (asinh((x - centre) / unit) - mean) / deviation,

    where the unit of an impact parameter is its error. So the tails may run to thousands. The Gaussians have

    centre = o + SPREAD offset
    width  = NARROWEST + STARTING_WIDTH softplus(o)
    """

    COMPONENTS = 8
    SPREAD, STARTING_WIDTH, NARROWEST = 1.5, 0.6, 0.01
    INPUT_LIMIT, STRETCH_LIMIT = 6, 40  # of t where it is an input, and of the asinh of a sampled value
    FINEST_ERROR = 1e-6  # mm

    atoms: Tensor
    pt_ranges: Tensor  # the lowest and the highest pT of each slot, and the penalty beyond them

    def __init__(self, survey: Mapping[str, Any], before: int, width: int) -> None:
        super().__init__(survey, before, len(survey["atoms"]) + 1, 3, 3 * self.COMPONENTS, width)
        (self.name,), self.scale = self.names, survey
        self.keep("atoms", [*survey["atoms"], math.inf])
        if self.of_detector:
            # A simulation looks the errors up by pT. A value seen n times leaves its range with a chance near 1 / n.
            ranges = zip(survey["atoms"], survey["pt_ranges"], strict=True)
            rows = [(low, high, math.log1p(count) if atom else 0) for atom, (low, high, count) in ranges]
            self.keep("pt_ranges", np.transpose([*rows, (0, 0, 0)]))

    def _unit(self, columns: Columns, like: Tensor) -> Tensor:
        error = columns.get(ERROR_OF.get(self.name, ""), torch.zeros_like(like))
        return torch.where(error > 0, error.clamp_min(self.FINEST_ERROR), self.scale["unit"]).to(like.dtype)

    def _mixture(self, outputs: Tensor) -> Gaussians:
        logits, centre, width = outputs.unflatten(2, (3, self.COMPONENTS)).unbind(2)
        offsets = torch.linspace(-self.SPREAD, self.SPREAD, self.COMPONENTS, device=outputs.device)
        return Gaussians(logits, centre + offsets, self.NARROWEST + self.STARTING_WIDTH * softplus(width))

    def distribution(self, state: Tensor, before: Tensor, pt: Tensor) -> tuple[Tensor, Tensor]:
        logits, outputs = super().distribution(state, before, pt)
        if self.of_detector:
            low, high, penalty = self.pt_ranges
            logits = logits - penalty * ((pt[..., None] < low) | (pt[..., None] > high))
        return logits, outputs

    def read(self, columns: Columns) -> Choice:
        value, last = columns[self.name], self.slots - 1
        place = torch.bucketize(value.contiguous(), self.atoms)
        slot = torch.where(self.atoms[place] == value, place, last)
        # In float64, since any finite value must have a finite density.
        shifted = value.double() - self.scale["centre"]
        unit = self._unit(columns, shifted)
        standard, without_error = (
            (((shifted / each).asinh() - self.scale["mean"]) / self.scale["deviation"]).to(value.dtype)
            for each in (unit, self.scale["unit"])
        )
        log_slope = -(self.scale["deviation"] * torch.hypot(shifted, unit)).log().to(value.dtype)
        numbers = [
            each.clamp(-self.INPUT_LIMIT, self.INPUT_LIMIT) for each in (standard, standard.abs(), without_error)
        ]
        return Choice(slot, self._embedded(slot, numbers), torch.where(slot == last, log_slope, 0), standard)

    def log_prob(self, logits: Tensor, outputs: Tensor, choice: Choice) -> Tensor:
        assert choice.standard is not None
        density = torch.where(choice.slot == self.slots - 1, self._mixture(outputs).log_prob(choice.standard), 0)
        return super().log_prob(logits, outputs, choice) + density

    def sample(self, logits: Tensor, outputs: Tensor, columns: Columns, uniform: Tensor) -> Columns:
        slot = choose(logits, uniform[..., 0])[..., 0]
        stretched = self.scale["mean"] + self.scale["deviation"] * self._mixture(outputs).sample(uniform[..., 1:])
        stretched = stretched.clamp(-self.STRETCH_LIMIT, self.STRETCH_LIMIT)
        value = self.scale["centre"] + self._unit(columns, stretched) * stretched.sinh()
        return {self.name: torch.where(slot == self.slots - 1, value.float().to(logits.dtype), self.atoms[slot])}
