"""Mixtures over the last axis, each with its density and its sampler side by side. Logits need not be normalised."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from jetsurf.nets.kernels import invert_cdf, log_sum_exp


def choose(logits: Tensor, uniform: Tensor) -> Tensor:
    """A component for each row, with a last axis of length 1."""
    weights = logits.softmax(dim=-1) if logits.stride(-1) == 1 else logits.movedim(-1, 0).softmax(dim=0).movedim(0, -1)
    return invert_cdf(weights.flatten(0, -2), uniform.flatten()).view(*logits.shape[:-1], 1)


def _of(values: Tensor, like: Tensor, chosen: Tensor) -> Tensor:
    return values.expand_as(like).flatten(2).gather(2, chosen)[..., 0].double()


@dataclass(frozen=True)
class Weibulls:
    """Of a positive number. With `shape` ≥ 1 the density is bounded at zero, and its tail is light."""

    logits: Tensor
    log_scale: Tensor
    shape: Tensor

    def log_prob(self, value: Tensor) -> Tensor:
        log_value = value.clamp_min(1e-9).log()
        power = self.shape * (log_value[..., None] - self.log_scale)
        terms = self.logits + self.shape.log() + power - power.clamp_max(30).exp()
        return log_sum_exp(terms) - log_sum_exp(self.logits) - log_value

    def sample(self, uniform: Tensor) -> Tensor:
        chosen = choose(self.logits, uniform[..., 0])
        log_scale, shape = (_of(x, self.logits, chosen) for x in (self.log_scale, self.shape))
        return log_scale.exp() * (-(-uniform[..., 1]).log1p()) ** (1 / shape)


@dataclass(frozen=True)
class Gaussians:
    logits: Tensor
    centre: Tensor
    width: Tensor

    def log_prob(self, value: Tensor) -> Tensor:
        terms = self.logits.log_softmax(dim=-1) - ((value[..., None] - self.centre) / self.width).square() / 2
        return log_sum_exp(terms - self.width.log()) - math.log(2 * math.pi) / 2

    def sample(self, uniform: Tensor) -> Tensor:
        chosen = choose(self.logits, uniform[..., 0])
        centre, width = (_of(x, self.logits, chosen) for x in (self.centre, self.width))
        return centre + width * torch.special.ndtri(uniform[..., 1].clamp_min(2.0**-54))


@dataclass(frozen=True)
class Students:
    """Kernels a / (π s²) (1 + r² / s²)^-(a + 1) in the plane, on two last axes. `aspect` stretches x against y."""

    logits: Tensor
    x: Tensor
    y: Tensor
    variance: Tensor  # s²
    tail: Tensor  # a
    aspect: Tensor | None = None

    def log_weighted(self, x: Tensor, y: Tensor) -> Tensor:
        """ln Σ exp(logit) × density."""
        dx, dy = x[..., None, None] - self.x, y[..., None, None] - self.y
        squared = (
            dx.square() + dy.square() if self.aspect is None else (dx / self.aspect) ** 2 + (dy * self.aspect) ** 2
        )
        terms = torch.addcmul(self.logits + (self.tail / math.pi).log(), self.tail, self.variance.log())
        return log_sum_exp(terms.addcmul(-1 - self.tail, (self.variance + squared).log()).flatten(2))

    def sample(self, uniform: Tensor) -> tuple[Tensor, Tensor]:
        chosen = choose(self.logits.flatten(2), uniform[..., 0])
        x, y, variance, tail = (_of(each, self.logits, chosen) for each in (self.x, self.y, self.variance, self.tail))
        aspect = 1 if self.aspect is None else _of(self.aspect, self.logits, chosen)
        radius = (variance * (-(-uniform[..., 1]).log1p() / tail).expm1()).sqrt()
        turn = 2 * math.pi * uniform[..., 2]
        return x + radius * turn.cos() * aspect, y + radius * turn.sin() / aspect


@dataclass(frozen=True)
class Ridges:
    """Gaussians that are wide in x and all lie on one narrow line in y."""

    logits: Tensor
    x: Tensor
    x_width: Tensor
    y: Tensor  # without the last axis
    y_width: float

    def log_weighted(self, x: Tensor, y: Tensor) -> Tensor:
        along = self.logits - ((x[..., None] - self.x) / self.x_width).square() / 2 - self.x_width.log()
        across = ((y - self.y) / self.y_width).square() / 2 + math.log(2 * math.pi * self.y_width)
        return log_sum_exp(along) - across

    def sample(self, uniform: Tensor) -> tuple[Tensor, Tensor]:
        chosen = choose(self.logits, uniform[..., 0])
        along, across = torch.special.ndtri(uniform[..., 1:].clamp_min(2.0**-54)).unbind(-1)
        x, width = (_of(each, self.logits, chosen) for each in (self.x, self.x_width))
        return x + width * along, self.y + self.y_width * across
