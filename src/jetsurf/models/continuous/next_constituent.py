"""A causal transformer that gives the next constituent's distribution: its pT, and then its direction."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, pad, softplus

from jetsurf.models.continuous.angle_space import RadialStretch, from_plane, to_plane, unbound
from jetsurf.models.continuous.history import FEATURES, History, View
from jetsurf.models.continuous.mixtures import Ridges, Students, Weibulls, choose
from jetsurf.nets.kernels import Linear, log_sum_exp
from jetsurf.nets.transformer import CausalTransformer

UNIFORMS = 6
LIGHTEST_TAIL = 8  # a lighter tail makes a kernel narrower, so this and the resolution bound its density
_GAPS, _FREE, _CENTRED, _RIDGES = 6, 6, 2, 4
_KEY_WIDTH = 16
_PT_FEATURES = 10
_FINEST_GAP = 0.01
_NEVER = -1e4  # the logit of what cannot happen; -inf would give NaN gradients


@dataclass(frozen=True)
class Direction:
    """Kernels that are free or centred on earlier constituents, and ridges on which Δφ balances the jet."""

    free: Students
    centred: Students
    ridges: Ridges
    stretch: RadialStretch

    def _masses(self) -> Tensor:
        groups = self.free, self.centred, self.ridges
        return torch.stack([log_sum_exp(group.logits.flatten(2)) for group in groups], dim=2)

    def log_prob(self, eta: Tensor, phi: Tensor) -> Tensor:
        x, y, of_plane = to_plane(eta, phi)
        u, v, of_stretch = self.stretch(x, y)
        terms = [group.log_weighted(u, v) + of_stretch for group in (self.free, self.centred)]
        weighted = torch.stack([*terms, self.ridges.log_weighted(x, y)], dim=2)
        return log_sum_exp(weighted) - log_sum_exp(self._masses()) + of_plane

    def sample(self, uniform: Tensor) -> tuple[Tensor, Tensor]:
        group, within = choose(self._masses(), uniform[..., 0]), uniform[..., 1:]
        points = [self.stretch(*kernels.sample(within), inverse=True)[:2] for kernels in (self.free, self.centred)]
        by_axis = zip(*points, self.ridges.sample(within), strict=True)
        return from_plane(*(torch.stack(values, dim=2).gather(2, group)[..., 0] for values in by_axis))


class NextConstituent(nn.Module):
    spread: Tensor

    def __init__(
        self,
        classes: int,
        trunk: CausalTransformer,
        stretch: RadialStretch,
        spread: Tensor,
        leading_pt: float,
        radius: float,
        resolution: float,
    ) -> None:
        super().__init__()
        width = len(trunk.norm.weight)
        self.trunk, self.stretch, self.resolution = trunk, stretch, resolution
        self.pt_unit, self.radius = 2 * leading_pt, radius
        self.register_buffer("spread", spread, persistent=False)
        self.embed = nn.Sequential(Linear(FEATURES, 2 * width), nn.GELU(), Linear(2 * width, width))
        self.class_embedding = nn.Embedding(classes, width)
        self.gap_in, self.gap_out = Linear(width, width), Linear(width, 3 * _GAPS)
        self.direction_in, self.from_pt = Linear(width, 2 * width), Linear(_PT_FEATURES, 2 * width, bias=False)
        self.sizes = [7 * _FREE, 3 * _RIDGES, _CENTRED * _KEY_WIDTH, _CENTRED * _KEY_WIDTH]
        self.direction_out = Linear(2 * width, sum(self.sizes))
        self.keys = Linear(width, _KEY_WIDTH - 1)
        self.tails = nn.Parameter(torch.zeros(_CENTRED + _FREE))
        for start_at_rest in (self.class_embedding, self.gap_out, self.direction_out):
            start_at_rest.weight.data *= 0.1
        # The kernels of a group start apart.
        self.direction_out.bias.data[_FREE : 3 * _FREE].normal_()
        self.direction_out.bias.data[-self.sizes[-1] :: _KEY_WIDTH] = torch.linspace(-6, -3.5, _CENTRED)

    def _inputs(self, view: View, label: Tensor) -> tuple[Tensor, Tensor]:
        """The trunk's input, and its attention bias: each head favours near constituents to its own degree."""
        x = self.embed((view.features - self.spread[0]) / self.spread[1])
        x = x + self.class_embedding(label)[:, None].to(x.dtype)
        slopes = torch.linspace(0, -0.9, self.trunk.heads, device=x.device, dtype=x.dtype)[:, None, None]
        bias = slopes * view.log_distance[:, None].to(x.dtype)
        return x, bias.masked_fill_(view.future, -torch.inf)

    def _gaps(self, hidden: Tensor, view: View) -> Weibulls:
        out = self.gap_out(gelu(self.gap_in(hidden))).to(view.pt.dtype)
        logits, scale, shape = out.unflatten(2, (3, _GAPS)).unbind(2)
        lowest, highest = math.log(_FINEST_GAP), math.log(4)
        start = torch.linspace(-1, 1, _GAPS, device=out.device)
        # The first component is exponential, so that a tie in pT has a finite density.
        shape = 1 + 30 * (shape - 3.5).sigmoid() * (start > -1)
        return Weibulls(logits, lowest + (highest - lowest) * (scale + start).sigmoid(), shape)

    def _gap(self, view: View, pt: Tensor) -> tuple[Tensor, Tensor]:
        """The fall in ln pT or, for the first constituent, its pT; and ln |d gap / d ln pT|."""
        first = view.pt == 0
        gap = torch.where(first, pt / self.pt_unit, (view.pt / pt).log().clamp_min(0))
        return gap, torch.where(first, gap.log(), 0)

    def _direction(self, hidden: Tensor, view: View, pt: Tensor, keys: Tensor, points: Tensor) -> Direction:
        balance = view.recoil / pt[:, None]  # where a last constituent would lie
        near = balance.clamp(-1, 1)
        log_pt = (pt.log() - self.spread[0, 0]) / self.spread[1, 0]
        given = [log_pt, (self._gap(view, pt)[0] + 0.01).log() + 2.5, *balance.asinh().unbind(1), *near.unbind(1)]
        share = balance / view.left[:, None]
        given += [*(balance.abs() + 0.1).log().unbind(1), *(4 * share).asinh().unbind(1)]
        out = self.direction_out(gelu(self.direction_in(hidden) + self.from_pt(torch.stack(given, dim=2))))
        free, ridge, *queries = out.split(self.sizes, dim=2)
        tails = (0.75 + 2 * softplus(self.tails - 0.5)).clamp_max(LIGHTEST_TAIL)
        floor, unit = self.resolution**2, self.radius / 3

        logits, x, y, scale, aspect, pull_x, pull_y = free.to(pt.dtype).unflatten(2, (7, 1, _FREE)).unbind(2)
        pull = (balance / (3 * view.left[:, None].sqrt())).tanh()[..., None, None]
        x, y = unit * x + pull_x * pull[:, 0], unit * y + pull_y * pull[:, 1]
        variance = floor + unit**2 * (2 * scale).clamp_max(8).exp()
        free_kernels = Students(logits + 1, x, y, variance, tails[_CENTRED:], aspect.tanh().exp())

        logits, x, scale = ridge.to(pt.dtype).unflatten(2, (3, _RIDGES)).unbind(2)
        line = near[:, 1].asin()
        logits = torch.where(((view.left == 1) & (line.abs() < 1.2 * self.radius))[..., None], 2 * logits + 3, _NEVER)
        chord = (self.radius**2 - line**2).clamp_min(unit**2).sqrt()[..., None]
        x = chord * (x + torch.linspace(-1, 1, _RIDGES, device=pt.device)).tanh()
        ridges = Ridges(logits, x, chord * (0.01 + softplus(scale) / 4), unbound(line, math.pi)[0], self.resolution)

        logits, scale = (
            (query.reshape(len(pt), -1, _KEY_WIDTH) @ keys).unflatten(1, (-1, _CENTRED)) for query in queries
        )
        logits = (logits + torch.where(view.future, _NEVER, 0).to(logits.dtype)[:, None]).to(pt.dtype)
        x, y, _ = self.stretch(*to_plane(points[:, 1], points[:, 2])[:2])
        variance = floor + scale.clamp_max(4).to(pt.dtype).exp()
        centred = Students(logits, x[:, None, None], y[:, None, None], variance, tails[:_CENTRED, None])
        return Direction(free_kernels, centred, ridges, self.stretch)

    def _keys(self, hidden: Tensor) -> Tensor:
        """(jets, key width, positions). One component is constant, so that a query has an offset of its own."""
        return pad(self.keys(hidden), (1, 0), value=1).mT

    def _terms(self, view: View, gaps: Weibulls, direction: Direction, chosen: Tensor) -> Tensor:
        """ln p of the constituent that each position has `chosen`."""
        pt, eta, phi = chosen.unbind(1)
        gap, jacobian = self._gap(view, torch.where(pt > 0, pt, 1))
        return torch.where(pt > 0, gaps.log_prob(gap) + jacobian + direction.log_prob(eta, phi), 0)

    def log_prob(self, points: Tensor, label: Tensor, cap: int) -> Tensor:
        """Per constituent of jets in pT order, (jets, 3, slots), given their number."""
        previous, present = pad(points[..., :-1], (1, 0)), points[:, 0] > 0
        with torch.autocast(points.device.type, enabled=False):
            view = History(points, present.sum(dim=1), cap, self.resolution).extend(previous)
        hidden = self.trunk(*self._inputs(view, label))
        direction = self._direction(hidden, view, torch.where(present, points[:, 0], 1), self._keys(hidden), previous)
        return self._terms(view, self._gaps(hidden, view), direction, points)

    def sample(self, uniform: Tensor, label: Tensor, count: Tensor, with_log_prob: bool) -> tuple[Tensor, Tensor]:
        """Jets, (jets, 3, cap), and the sum of `log_prob` if asked. `uniform` is (jets, cap, UNIFORMS).

        `count` must not rise, so that the jets which go on are always the first.
        """
        jets, cap, _ = uniform.shape
        points, log_prob = self.spread.new_zeros(jets, 3, cap), uniform.new_zeros(jets)
        history, cache = History(points, count, cap, self.resolution), self.trunk.new_cache(jets, cap)
        keys, latest = points.new_empty(jets, _KEY_WIDTH, cap), points.new_zeros(jets, 3, 1)
        for position in range(int(count[0])):
            rows, here = slice(int((count > position).sum())), slice(position, position + 1)
            history.keep(rows)
            cache.keep_first(rows.stop)
            view, chance = history.extend(latest[rows]), uniform[rows, here]
            x, bias = self._inputs(view, label[rows])
            hidden = self.trunk.step(x[:, 0], cache, bias)[:, None]
            keys[rows, :, here] = self._keys(hidden)
            gaps = self._gaps(hidden, view)
            gap = gaps.sample(chance[..., :2])
            # Rounded as it will be stored, and strictly falling, so that the order survives.
            pt = (view.pt * (-gap).exp() if position else gap * self.pt_unit).clamp_min(1e-30).float()
            if position:
                pt = pt.minimum(view.pt.float().nextafter(pt.new_zeros(())))
            pt = pt.to(points.dtype)
            direction = self._direction(hidden, view, pt, keys[rows, :, : here.stop], history.points)
            eta, phi = (angle.float().to(points.dtype) for angle in direction.sample(chance[..., 2:]))
            points[rows, :, here] = latest = torch.stack([pt, eta, phi], dim=1)
            if with_log_prob:
                log_prob[rows] += self._terms(view, gaps, direction, latest)[:, 0]
        return points, log_prob
