"""Transport along dx/dt = v(x, t), and ∫ div v dt on the way.

The trajectory is cheap and the divergence dear. So the default, `gauss`, follows the trajectory with
Runge-Kutta steps and takes the exact divergence at a few Gauss-Legendre nodes alone. Sampling takes Adams steps,
which need one velocity each. `euler` is SURF's scheme.
"""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Literal, Protocol

import numpy as np
import torch
from numpy.polynomial import legendre
from torch import Tensor

from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError
from jetsurf.nets.hardware import to_device

_MOST_DOUBLINGS = 5
_OUTLIER_NATS, _OUTLIER_SHARE = 1.0, 0.01  # the error that an outlier may keep: in nats, or as a share of its -ln p
# The integral's error over the size of the last Legendre coefficients, as measured on trained flows.
_ERROR_PER_TAIL = 0.01
_ADAMS_ORDER = 5
_LAST_STEP_WEIGHT = 10
_DRIFT_PER_NAT = 0.3  # what the corrections may move a sample, for each nat of `tolerance`


class Field(Protocol):
    """A velocity field for a batch of points."""

    def velocity(self, x: Tensor, t: float) -> Tensor: ...

    def divergence(self, x: Tensor, t: float) -> Tensor: ...

    def rows(self, rows: Tensor) -> "Field":
        """The field for some of the batch."""


@cache
def _quadrature(nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Times in (0, 1), and the matrix from values at them to Legendre coefficients, of which the first is ∫."""
    points, weights = legendre.leggauss(nodes)
    return (points + 1) / 2, legendre.legvander(points, nodes - 1) * weights[:, None] * (np.arange(nodes) + 0.5)


def _runge_kutta(field: Field, x: Tensor, start: float, end: float) -> Tensor:
    step = end - start
    first = field.velocity(x, start)
    second = field.velocity(x.add(first, alpha=step / 2), start + step / 2)
    third = field.velocity(x.add(second, alpha=step / 2), start + step / 2)
    fourth = field.velocity(x.add(third, alpha=step), end)
    return x.add(first + fourth + 2 * (second + third), alpha=step / 6)


@cache
def _adams_steps(steps: int) -> list[tuple[float, list[float], list[float]]]:
    """Each step's end, and the weights of the latest velocities in its prediction and in its correction."""
    even = np.linspace(0, 1, steps + 1)
    times = (even + np.sin(np.pi * even / 2) ** 2) / 2  # shorter steps at both ends

    def weights(step: int, last: int) -> list[float]:
        length = times[step + 1] - times[step]
        known = (times[max(0, step + 1 - _ADAMS_ORDER) : last + 1] - times[step]) / length
        integrals = length / np.arange(1, len(known) + 1)  # of 1, t, t², ... over the step
        return np.linalg.solve(np.vander(known, increasing=True).T, integrals).tolist()

    return [(float(times[step + 1]), weights(step, step), weights(step, step + 1)) for step in range(steps)]


def _weighted(weights: list[float], velocities: Tensor) -> Tensor:
    return torch.tensordot(to_device(torch.tensor(weights, dtype=velocities.dtype), velocities.device), velocities, 1)


def _adams(field: Field, x: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """The end point, and how far the corrections moved it (rms), which is some twenty times its error."""
    velocities, drift = field.velocity(x, 0)[None], torch.zeros_like(x)
    for end, predictor, corrector in _adams_steps(steps):
        velocities = velocities[-_ADAMS_ORDER:]
        predicted = x + _weighted(predictor, velocities)
        velocities = torch.cat([velocities, field.velocity(predicted, end)[None]])
        x = x + _weighted(corrector, velocities)
        # A field that sharpens as t reaches 1 shows only in the last step, and there only in part.
        drift += ((x - predicted) * (_LAST_STEP_WEIGHT if end == 1 else 1)).square()
    moving = (drift > 0).flatten(1).sum(dim=1).clamp_min(1)  # padding does not
    return x, (drift.flatten(1).sum(dim=1) / moving).sqrt()


@dataclass(frozen=True)
class Solver:
    method: Literal["gauss", "euler"] = "gauss"
    nodes: int = 16
    tolerance: float = 0.05  # nats; a point whose estimated error is larger gets twice the nodes
    euler_steps: int = 300
    refinements: int = 0  # fixed-point iterations that make a backward Euler step the forward step's inverse

    def push(self, field: Field, x: Tensor) -> Tensor:
        """From t = 0 to t = 1."""
        if self.method == "euler":
            return self._euler(field, x, backward=False, integrate=False)[0]
        steps, rows = 3 * self.nodes // 2, torch.arange(len(x), device=x.device)
        end, drift = _adams(field, x, steps)
        for doubling in range(1, _MOST_DOUBLINGS + 1):
            rows = rows[~(drift <= _DRIFT_PER_NAT * self.tolerance)]
            if not len(rows):
                break
            end[rows], drift = _adams(field.rows(rows), x[rows], steps << doubling)
        return end

    def integrate(self, field: Field, x: Tensor, *, backward: bool) -> tuple[Tensor, Tensor]:
        """The other end of each trajectory, and ∫₀¹ div v dt along it in float64."""
        if self.method == "euler":
            return self._euler(field, x, backward=backward, integrate=True)
        end, integral, error = _gauss(field, x, self.nodes, backward)
        rows = torch.arange(len(x), device=x.device)
        for doubling in range(1, _MOST_DOUBLINGS + 1):
            rows = rows[~(error <= self.tolerance)]
            if not len(rows):
                return end, integral
            end[rows], integral[rows], error = _gauss(field.rows(rows), x[rows], self.nodes << doubling, backward)
        self._judge_leftovers(error, end[rows])
        return end, integral

    def _judge_leftovers(self, error: Tensor, end: Tensor) -> None:
        """Far from its training data a field is erratic. One such point must not end a job of millions."""
        nodes = self.nodes << _MOST_DOUBLINGS
        allowed = (_OUTLIER_SHARE * end.flatten(1).double().square().sum(dim=1) / 2).clamp_min(_OUTLIER_NATS)
        if not (error <= allowed.clamp_min(self.tolerance)).all():
            raise JetsurfError(f"the flow's likelihood has not converged with {nodes} nodes; raise the setting `nodes`")
        if count := int((error > self.tolerance).sum()):
            warn(f"{count} outlying jets have a likelihood that is good to about {error.max():.2g} nats only.")

    def _euler(self, field: Field, x: Tensor, *, backward: bool, integrate: bool) -> tuple[Tensor, Tensor]:
        """Equations 5 to 7 of SURF: in both directions, a step takes the field at its earlier time."""
        step = 1 / self.euler_steps
        integral = x.new_zeros(len(x), dtype=torch.float64)
        for index in reversed(range(self.euler_steps)) if backward else range(self.euler_steps):
            t = index * step
            point = self._origin(field, x, t) if backward else x
            if integrate:
                integral += step * field.divergence(point, t)
            x = x + (-step if backward else step) * field.velocity(point, t)
        return x, integral

    def _origin(self, field: Field, x: Tensor, t: float) -> Tensor:
        """Where a backward Euler step from `x` takes the field."""
        point = x
        for _ in range(self.refinements):
            point = x - field.velocity(point, t) / self.euler_steps
        return point

    def round_trip_errors(self, field: Field, x: Tensor) -> Tensor:
        """(x' - x) / x at each Euler step, where x' is x after a step forward and one back."""
        errors = []
        for t in (index / self.euler_steps for index in range(self.euler_steps)):
            ahead = x + field.velocity(x, t) / self.euler_steps
            back = ahead - field.velocity(self._origin(field, ahead, t), t) / self.euler_steps
            errors.append((back - x) / x)
            x = ahead
        return torch.stack(errors)


def _gauss(field: Field, x: Tensor, nodes: int, backward: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The end point, the integral, and an estimate of its error."""
    times, to_coefficients = _quadrature(nodes)
    path = [0, *times.tolist(), 1][:: -1 if backward else 1]
    divergences = []
    for start, end in pairwise(path):
        x = _runge_kutta(field, x, start, end)
        if end != path[-1]:
            divergences.append(field.divergence(x, end))
    values = torch.stack(divergences[:: -1 if backward else 1], dim=1).double()
    coefficients = values @ torch.tensor(to_coefficients, device=x.device)
    return x, coefficients[:, 0], _ERROR_PER_TAIL * coefficients[:, -3:].square().mean(dim=1).sqrt()
