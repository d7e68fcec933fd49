"""The four heads, each of which turns the network's outputs into one mixture.

In the formulas, each o is an output of its own, σ is the logistic function, and R is the radius within which nearly
all training constituents lie. `balance` is where a last constituent would lie: the recoil over its pT.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import softplus

from jetsurf.models.continuous.angle_space import unbound
from jetsurf.models.continuous.history import View
from jetsurf.models.continuous.mixtures import Ridges, Students, Weibulls
from jetsurf.nets import compiled
from jetsurf.nets.kernels import log_sum_exp

LIGHTEST_TAIL = 8  # a lighter tail makes a kernel narrower, so this and the resolution bound its density
_HEAVIEST_TAIL, _TAIL_GAIN, _TAIL_SHIFT = 0.75, 2, 0.5
_UNITS_PER_RADIUS = 3  # u = R / 3 is about the spread of the constituents
_NEVER = -1e4  # the logit of what cannot happen; -inf would give NaN gradients


def tail_exponents(weights: Tensor) -> Tensor:
    """The a of each Student kernel, which is learned once for all jets."""
    return (_HEAVIEST_TAIL + _TAIL_GAIN * softplus(weights - _TAIL_SHIFT)).clamp_max(LIGHTEST_TAIL)


def _offsets(count: int, like: Tensor) -> Tensor:
    """From -1 to 1, so that the components of a mixture start apart."""
    return torch.linspace(-1, 1, count, device=like.device)


@dataclass(frozen=True)
class FallHead:
    """Weibulls of the fall f = ln(previous pT / pT). For the first constituent, f = pT / `pt_unit`.

    ln scale = ln FINEST + ln(WIDEST / FINEST) σ(o + offset)
    shape    = 1 + SHAPE_RANGE σ(o - SHAPE_SHIFT)

    The first has shape 1, an exponential, so that a tie in pT has a finite density.
    """

    pt_unit: float

    COMPONENTS = 6
    OUTPUTS = 3 * COMPONENTS
    FINEST, WIDEST = 0.01, 4
    SHAPE_RANGE, SHAPE_SHIFT = 30, 3.5
    SOFTEST_PT = 1e-30  # a pT of zero would mark an empty slot

    def __call__(self, outputs: Tensor) -> Weibulls:
        logits, raw_scale, raw_shape = outputs.unflatten(2, (-1, self.COMPONENTS)).unbind(2)
        lowest, highest, offsets = math.log(self.FINEST), math.log(self.WIDEST), _offsets(self.COMPONENTS, outputs)
        shape = 1 + self.SHAPE_RANGE * (raw_shape - self.SHAPE_SHIFT).sigmoid() * (offsets > -1)
        return Weibulls(logits, lowest + (highest - lowest) * (raw_scale + offsets).sigmoid(), shape)

    def to_fall(self, previous_pt: Tensor, pt: Tensor) -> tuple[Tensor, Tensor]:
        """f, and ln |df / d ln pT|."""
        first = previous_pt == 0
        fall = torch.where(first, pt / self.pt_unit, (previous_pt / pt).log().clamp_min(0))
        return fall, torch.where(first, fall.log(), 0)

    def to_pt(self, previous_pt: Tensor, fall: Tensor, first: bool) -> Tensor:
        """Rounded as it will be stored, and strictly falling, so that the order survives."""
        pt = (fall * self.pt_unit if first else previous_pt * (-fall).exp()).clamp_min(self.SOFTEST_PT).float()
        if not first:
            pt = pt.minimum(previous_pt.float().nextafter(pt.new_zeros(())))
        return pt.to(previous_pt.dtype)


@dataclass(frozen=True)
class FreeHead:
    """Student kernels anywhere in the stretched plane, which the jet's imbalance may pull its way.

    logit  = o + LOGIT_SHIFT
    centre = u o + o tanh(balance / (PULL_RANGE √left))
    s²     = resolution² + u² exp(2 o)
    aspect = exp(tanh o)
    """

    radius: float
    resolution: float

    KERNELS = 6
    OUTPUTS = 7 * KERNELS
    LOGIT_SHIFT, PULL_RANGE, HIGHEST_LOG_VARIANCE = 1, 3, 8

    def start_apart(self, bias: Tensor) -> None:
        """Random centres."""
        bias.view(-1, self.KERNELS)[1:3].normal_()

    def __call__(self, outputs: Tensor, view: View, balance: Tensor, tails: Tensor) -> Students:
        logits, raw_x, raw_y, log_scale, raw_aspect, pull_x, pull_y = outputs.unflatten(
            2, (-1, 1, self.KERNELS)
        ).unbind(2)
        unit = self.radius / _UNITS_PER_RADIUS
        pull = (balance / (self.PULL_RANGE * view.left[:, None].sqrt())).tanh()[..., None, None]
        x, y = unit * raw_x + pull_x * pull[:, 0], unit * raw_y + pull_y * pull[:, 1]
        variance = self.resolution**2 + unit**2 * (2 * log_scale).clamp_max(self.HIGHEST_LOG_VARIANCE).exp()
        return Students(logits + self.LOGIT_SHIFT, x, y, variance, tails, raw_aspect.tanh().exp())


@dataclass(frozen=True)
class CentredHead:
    """Student kernels on the axis and on each harder constituent, for collinear splittings.

    Each of those has a key k, and each kernel two queries q:

    logit = q · k
    s²    = resolution² + exp(q · k)
    """

    resolution: float

    KERNELS = 2  # on each centre
    KEY_WIDTH = 16  # the first component is 1, so that a query has an offset of its own
    QUERY_OUTPUTS = KERNELS * KEY_WIDTH
    STARTING_LOG_VARIANCES, HIGHEST_LOG_VARIANCE = (-6, -3.5), 4

    def start_apart(self, variance_query_bias: Tensor) -> None:
        """One narrow and one wide."""
        variance_query_bias[:: self.KEY_WIDTH] = torch.linspace(*self.STARTING_LOG_VARIANCES, self.KERNELS)

    def __call__(self, outputs: Tensor, keys: Tensor, view: View, centres: Tensor, tails: Tensor) -> "CentredKernels":
        queries = outputs.unflatten(2, (2, self.KERNELS, self.KEY_WIDTH))
        return CentredKernels(queries, keys, centres, tails, view, self.resolution)


@dataclass(frozen=True)
class CentredKernels:
    queries: Tensor  # (jets, new positions, 2, kernels, key width): for the logits, and then for the variances
    keys: Tensor  # (jets, centres, key width)
    centres: Tensor  # (jets, 2, centres), in the stretched plane
    tails: Tensor
    view: View
    resolution: float

    @cached_property
    def students(self) -> Students:
        products = (self.queries.flatten(1, 3) @ self.keys.mT).unflatten(1, self.queries.shape[1:4])
        (logits, log_variance), dtype = products.unbind(2), self.centres.dtype
        causal = (logits + torch.where(self.view.future, _NEVER, 0).to(logits.dtype)[:, None]).to(dtype)
        variance = self.resolution**2 + log_variance.clamp_max(CentredHead.HIGHEST_LOG_VARIANCE).to(dtype).exp()
        x, y = self.centres[:, :, None, None].unbind(1)
        return Students(causal, x, y, variance, self.tails[:, None])

    def log_sums(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """ln Σ exp(logit) × density, and ln Σ exp(logit)."""
        if x.shape[1] < self.keys.shape[1] or not compiled.pays(self.queries):
            return self.students.log_weighted(x, y), log_sum_exp(self.students.logits.flatten(2))
        from jetsurf.models.continuous.compiled_centred import log_sums

        places = torch.stack([x, y, *self.centres.unbind(1)], dim=1)
        limits = self.resolution**2, CentredHead.HIGHEST_LOG_VARIANCE
        weighted, mass = log_sums(self.queries, self.keys, self.tails, places, self.view.count, limits).logsumexp(dim=1)
        return weighted, mass


@dataclass(frozen=True)
class RidgeHead:
    """For the last constituent, Gaussians on the line Δφ = asin(balance in φ), where the jet has Σ pT sin Δφ = 0.

    Across the line, their width is the resolution. Along it, with c = √max(R² - Δφ², u²), half its chord of the jet:

    logit  = LOGIT_GAIN o + LOGIT_SHIFT, if |Δφ| < REACH R
    centre = c tanh(o + offset)
    width  = c (NARROWEST + softplus(o) / RIDGES)
    """

    radius: float
    resolution: float

    RIDGES = 4
    OUTPUTS = 3 * RIDGES
    LOGIT_GAIN, LOGIT_SHIFT, REACH, NARROWEST = 2, 3, 1.2, 0.01

    def __call__(self, outputs: Tensor, view: View, sin_phi: Tensor) -> Ridges:
        raw_logits, raw_x, raw_width = outputs.unflatten(2, (-1, self.RIDGES)).unbind(2)
        line = sin_phi.asin()
        applies = (view.left == 1) & (line.abs() < self.REACH * self.radius)
        logits = torch.where(applies[..., None], self.LOGIT_GAIN * raw_logits + self.LOGIT_SHIFT, _NEVER)
        half_chord = (self.radius**2 - line**2).clamp_min((self.radius / _UNITS_PER_RADIUS) ** 2).sqrt()[..., None]
        x = half_chord * (raw_x + _offsets(self.RIDGES, outputs)).tanh()
        width = half_chord * (self.NARROWEST + softplus(raw_width) / self.RIDGES)
        return Ridges(logits, x, width, unbound(line, math.pi)[0], self.resolution)
