"""A causal transformer that gives the next constituent's distribution: its pT, its direction, and any features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from jetsurf.models.continuous.angle_space import RadialStretch, from_plane, to_plane
from jetsurf.models.continuous.heads import CentredHead, CentredKernels, FallHead, FreeHead, RidgeHead, tail_exponents
from jetsurf.models.continuous.history import FALL_FLOOR, FEATURES, History, View, eta_and_phi
from jetsurf.models.continuous.mixtures import Ridges, Students, Weibulls, choose
from jetsurf.models.continuous.next_features import NextFeatures, shifted
from jetsurf.nets.hardware import to_device
from jetsurf.nets.kernels import GELU, Linear, gelu, last_axis_outermost, log_sum_exp, product_dtype
from jetsurf.nets.transformer import CACHE_GROWTH, CausalTransformer, DistanceBias

_FALL_UNIFORMS, _DIRECTION_UNIFORMS = 2, 4
UNIFORMS = _FALL_UNIFORMS + _DIRECTION_UNIFORMS
_STARTING_GAIN = 0.1  # of the last layers' weights, so that training starts near the heads' own offsets
_STEEPEST_ATTENTION = -0.9  # the power of ΔR² by which the last attention head favours near constituents

# What the direction's heads are told once pT is chosen.
_BALANCES = ("balance", "clamped_balance", "log_balance", "balance_per_constituent")
_PT_FEATURES = ("log_pt", "log_fall", *(f"{name}_{axis}" for name in _BALANCES for axis in ("eta", "phi")))
_TYPICAL_LOG_FALL, _BALANCE_FLOOR, _BALANCE_GAIN = -2.5, 0.1, 4
# ln pT is standardised there with the mean and deviation of another feature, the logarithm of the number of
# constituents left. Any shift and scale would do, but stored models were trained with these.
_STANDARDISES_LOG_PT = FEATURES.index("log_left")


def _as_last_axis(values: list[Tensor]) -> Tensor:
    return torch.stack(values).movedim(0, -1)


def _log_mass(kernels: Students | Ridges) -> Tensor:
    return log_sum_exp(kernels.logits.flatten(2))


@dataclass(frozen=True)
class Direction:
    """Kernels that are free or centred on earlier constituents, and ridges on which Δφ balances the jet."""

    free: Students
    centred: CentredKernels
    ridges: Ridges
    stretch: RadialStretch

    def log_prob(self, eta: Tensor, phi: Tensor) -> Tensor:
        x, y, of_plane = to_plane(eta, phi)
        u, v, of_stretch = self.stretch(x, y)
        of_centred, centred_mass = self.centred.log_sums(u, v)
        weighted = [self.free.log_weighted(u, v) + of_stretch, of_centred + of_stretch, self.ridges.log_weighted(x, y)]
        masses = [_log_mass(self.free), centred_mass, _log_mass(self.ridges)]
        return log_sum_exp(_as_last_axis(weighted)) - log_sum_exp(_as_last_axis(masses)) + of_plane

    def sample(self, uniform: Tensor) -> tuple[Tensor, Tensor]:
        students = self.free, self.centred.students
        masses = _as_last_axis([*map(_log_mass, students), _log_mass(self.ridges)])
        group, within = choose(masses, uniform[..., 0]), uniform[..., 1:]
        points = [self.stretch(*kernels.sample(within), inverse=True)[:2] for kernels in students]
        by_axis = zip(*points, self.ridges.sample(within), strict=True)
        return from_plane(*(torch.stack(values, dim=2).gather(2, group)[..., 0] for values in by_axis))


@dataclass(frozen=True)
class GivenPt:
    """What the direction's heads need once pT is chosen, whatever the class."""

    embedded: Tensor
    balance: Tensor  # where a last constituent would lie
    sin_phi: Tensor  # of that place


class NextConstituent(nn.Module):
    """p(constituent | the harder ones) = p(fall in ln pT) p(direction | pT) p(features | both)."""

    spread: Tensor  # the mean and the standard deviation of each feature

    def __init__(
        self,
        classes: int,
        trunk: CausalTransformer,
        stretch: RadialStretch,
        spread: Tensor,
        leading_pt: float,
        radius: float,
        resolution: float,
        further: NextFeatures | None,
    ) -> None:
        super().__init__()
        width = len(trunk.norm.weight)
        self.trunk, self.stretch, self.resolution = trunk, stretch, resolution
        self.fall_head, self.free_head = FallHead(pt_unit=2 * leading_pt), FreeHead(radius, resolution)
        self.centred_head, self.ridge_head = CentredHead(resolution), RidgeHead(radius, resolution)
        self.register_buffer("spread", spread, persistent=False)
        self.embed = nn.Sequential(Linear(len(FEATURES), 2 * width), GELU(), Linear(2 * width, width))
        self.class_embedding = nn.Embedding(classes, width)
        # The layers of the fall in pT, under the names that stored models and their fingerprints have for them.
        self.gap_in, self.gap_out = Linear(width, width), Linear(width, FallHead.OUTPUTS)
        self.direction_in, self.from_pt = Linear(width, 2 * width), Linear(len(_PT_FEATURES), 2 * width, bias=False)
        self.sizes = [FreeHead.OUTPUTS, RidgeHead.OUTPUTS, 2 * CentredHead.QUERY_OUTPUTS]
        self.direction_out = Linear(2 * width, sum(self.sizes))
        self.keys = Linear(width, CentredHead.KEY_WIDTH - 1)
        self.tails = nn.Parameter(torch.zeros(CentredHead.KERNELS + FreeHead.KERNELS))
        for layer in (self.class_embedding, self.gap_out, self.direction_out):
            layer.weight.data *= _STARTING_GAIN
        free_bias, _, query_bias = self.direction_out.bias.data.split(self.sizes)
        self.free_head.start_apart(free_bias)
        self.centred_head.start_apart(query_bias[CentredHead.QUERY_OUTPUTS :])
        self.further = further
        self.uniforms = UNIFORMS + (further.uniforms if further else 0)

    def _embedded(self, view: View, told: Tensor | None) -> Tensor:
        """`told` is of the features of the constituent at each position."""
        mean, deviation = self.spread
        first, activation, second = self.embed
        inner = first((view.features - mean) / deviation)
        return second(activation(inner if told is None else inner + told))

    def _of_class(self, embedded: Tensor, label: Tensor) -> Tensor:
        return embedded + self.class_embedding(label)[:, None].to(embedded.dtype)

    def _attention_bias(self, view: View) -> DistanceBias:
        """Each head favours near constituents to its own degree."""
        like = self.spread
        slopes = torch.linspace(0, _STEEPEST_ATTENTION, self.trunk.heads, device=like.device, dtype=product_dtype(like))
        return DistanceBias(slopes, view.log_distance, view.future, view.count)

    def _falls(self, hidden: Tensor, view: View) -> Weibulls:
        return self.fall_head(last_axis_outermost(self.gap_out(gelu(self.gap_in(hidden))).to(view.pt.dtype)))

    def _pt_features(self, view: View, pt: Tensor, balance: Tensor) -> dict[str, Tensor]:
        mean, deviation = self.spread[:, _STANDARDISES_LOG_PT]
        return {
            "log_pt": (pt.log() - mean) / deviation,
            "log_fall": (self.fall_head.to_fall(view.pt, pt)[0] + FALL_FLOOR).log() - _TYPICAL_LOG_FALL,
            **eta_and_phi("balance", balance.asinh()),
            **eta_and_phi("clamped_balance", balance.clamp(-1, 1)),
            **eta_and_phi("log_balance", (balance.abs() + _BALANCE_FLOOR).log()),
            **eta_and_phi("balance_per_constituent", (_BALANCE_GAIN * (balance / view.left[:, None])).asinh()),
        }

    def _given(self, view: View, pt: Tensor) -> GivenPt:
        balance = view.recoil / pt[:, None]
        features = self._pt_features(view, pt, balance)
        embedded = self.from_pt(torch.stack([features[name] for name in _PT_FEATURES], dim=2))
        return GivenPt(embedded, balance, features["clamped_balance_phi"])

    def _centres(self, points: Tensor) -> Tensor:
        """Constituents in the stretched plane, (jets, 2, positions)."""
        return torch.stack(self.stretch(*to_plane(points[:, 1], points[:, 2])[:2])[:2], dim=1)

    def _direction(self, hidden: Tensor, view: View, given: GivenPt, keys: Tensor, centres: Tensor) -> Direction:
        outputs = self.direction_out(gelu(self.direction_in(hidden) + given.embedded))
        *for_mixtures, for_centred = outputs.split(self.sizes, dim=2)
        for_free, for_ridges = (last_axis_outermost(each.to(view.pt.dtype)) for each in for_mixtures)
        centred_tails, free_tails = tail_exponents(self.tails).split([CentredHead.KERNELS, FreeHead.KERNELS])
        return Direction(
            free=self.free_head(for_free, view, given.balance, free_tails),
            ridges=self.ridge_head(for_ridges, view, given.sin_phi),
            centred=self.centred_head(for_centred, keys, view, centres, centred_tails),
            stretch=self.stretch,
        )

    def _keys(self, hidden: Tensor) -> Tensor:
        """Those of the centred kernels, (jets, positions, key width)."""
        return pad(self.keys(hidden), (1, 0), value=1)

    def _terms(self, view: View, falls: Weibulls, direction: Direction, chosen: Tensor) -> Tensor:
        """ln p of the constituent that each position has `chosen`."""
        pt, eta, phi = chosen.unbind(1)
        fall, jacobian = self.fall_head.to_fall(view.pt, torch.where(pt > 0, pt, 1))
        return torch.where(pt > 0, falls.log_prob(fall) + jacobian + direction.log_prob(eta, phi), 0)

    def log_prob(self, points: Tensor, label: Tensor, cap: int) -> Tensor:
        """Per constituent of jets in pT order, (jets, 3 + features, slots), given their number."""
        return next(self.log_probs(points, [label], cap, [(1, 1)]))

    def log_probs(
        self, points: Tensor, labels: Sequence[Tensor], cap: int, mirrors: Sequence[Sequence[int]]
    ) -> Iterator[Tensor]:
        """`log_prob` of each mirror image, and within that under each of the `labels`. What they share is done once."""
        points, values, further, told = points[:, :3], points[:, 3:], self.further, None
        pt, eta, phi = points.unbind(1)
        with torch.autocast(points.device.type, enabled=False):
            seen = History(points, (pt > 0).sum(dim=1), cap, self.resolution).extend(_previous(points))
        bias = self._attention_bias(seen)
        for eta_sign, phi_sign in mirrors:
            view, image = seen.mirrored(eta_sign, phi_sign), torch.stack([pt, eta_sign * eta, phi_sign * phi], dim=1)
            if further:
                choices = further.read(further.columns(values, (eta_sign, phi_sign)))
                told = shifted(further.told(choices))
            embedded = self._embedded(view, told)
            given, centres = self._given(view, torch.where(pt > 0, pt, 1)), self._centres(_previous(image))
            if further:
                messages = further.message(embedded)
                place = further.place(image, _previous(image), _previous(values), messages, view.future)
            for label in labels:
                hidden = self.trunk(self._of_class(embedded, label), bias)
                direction = self._direction(hidden, view, given, self._keys(hidden), centres)
                terms = self._terms(view, self._falls(hidden, view), direction, image)
                if further:
                    terms = terms + torch.where(pt > 0, further.choose(hidden, label, place, choices)[0], 0)
                yield terms

    def sample(
        self, uniform: Tensor, label: Tensor, count: np.ndarray, cap: int, with_log_prob: bool
    ) -> tuple[Tensor, Tensor]:
        """Jets, (jets, 3 + features, cap), and the sum of `log_prob` if asked. `uniform` is (jets, slots, uniforms).

        `count` must not rise, so that the jets which go on are always the first. The host knows how many they are,
        and never waits for a GPU.
        """
        jets = len(uniform)
        points, log_prob = self.spread.new_zeros(jets, 3, cap), uniform.new_zeros(jets)
        history = History(points, to_device(torch.tensor(count), points.device), cap, self.resolution)
        cache = self.trunk.new_cache(jets, CACHE_GROWTH)
        keys, centres = points.new_empty(jets, cap, CentredHead.KEY_WIDTH), points.new_empty(jets, 2, cap)
        latest = points.new_zeros(jets, 3, 1)
        further, told = self.further, None
        # As in the history, position 0 is the axis.
        values = points.new_zeros(jets, len(further.names) if further else 0, 1 + cap)
        messages = points.new_empty(jets, cap, further.message_width if further else 0)
        for position in range(count[0]):
            rows, here = slice(int(np.count_nonzero(count > position))), slice(position, position + 1)
            known = slice(here.stop)
            history.keep(rows)
            cache.keep_first(rows.stop)
            view = history.extend(latest[rows])
            for_fall, for_direction, for_features = uniform[rows, here].tensor_split([_FALL_UNIFORMS, UNIFORMS], dim=2)
            embedded = self._embedded(view, None if told is None else told[rows])
            x = self._of_class(embedded, label[rows])
            hidden = self.trunk.step(x[:, 0], cache, self._attention_bias(view))[:, None]
            keys[rows, here], centres[rows, :, here] = self._keys(hidden), self._centres(latest[rows])
            falls = self._falls(hidden, view)
            pt = self.fall_head.to_pt(view.pt, falls.sample(for_fall), first=position == 0)
            direction = self._direction(hidden, view, self._given(view, pt), keys[rows, known], centres[rows, :, known])
            eta, phi = (angle.float().to(points.dtype) for angle in direction.sample(for_direction))
            points[rows, :, here] = latest = torch.stack([pt, eta, phi], dim=1)
            if with_log_prob:
                log_prob[rows] += self._terms(view, falls, direction, latest)[:, 0]
            if further:
                messages[rows, here] = further.message(embedded)
                place = further.place(
                    latest, history.points, values[rows, :, known], messages[rows, known], view.future
                )
                terms, choices, columns = further.choose(hidden, label[rows], place, for_features)
                values[rows, :, here.stop] = torch.cat([columns[name] for name in further.names], dim=1)
                log_prob[rows] += terms[:, 0]
                told = further.told(choices)
        return torch.cat([points, values[..., 1:]], dim=1), log_prob


def _previous(points: Tensor) -> Tensor:
    """The axis, and then all but the last constituent."""
    return pad(points[..., :-1], (1, 0))
