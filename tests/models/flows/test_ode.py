import math
from dataclasses import dataclass

import pytest
import torch

from jetsurf import JetsurfError, JetsurfWarning
from jetsurf.models.flows.ode import Solver


@dataclass
class Widening:
    """The straight-path flow from N(0, 1) to N(1, σ²), per row. At time t it is N(t, (1 - t)² + t²σ²)."""

    sigma: torch.Tensor

    def rate(self, t):
        return ((t * self.sigma**2 - (1 - t)) / ((1 - t) ** 2 + (t * self.sigma) ** 2))[:, None]

    def velocity(self, x, t):
        return 1 + self.rate(t) * (x - t)

    def divergence(self, x, t):
        return self.rate(t)[:, 0] * x.shape[1]

    def rows(self, rows):
        return Widening(self.sigma[rows])


def log_density_error(solver, sigma):
    field = Widening(torch.tensor(sigma, dtype=float))
    noise = torch.randn(len(sigma), 10, dtype=float, generator=torch.Generator().manual_seed(0))
    x = 1 + field.sigma[:, None] * noise
    start, integral = solver.integrate(field, x, backward=True)
    found = torch.distributions.Normal(0, 1).log_prob(start).sum(1) - integral
    return (found - torch.distributions.Normal(1, field.sigma[:, None]).log_prob(x).sum(1)).abs()


def test_the_default_reproduces_an_analytic_flow():
    assert log_density_error(Solver(), [0.5, 1.0, 2.0]).max() < 2e-3
    noise = torch.linspace(-2, 2, 10, dtype=float)[None]
    pushed = Solver().push(Widening(torch.tensor([0.5], dtype=float)), noise)
    torch.testing.assert_close(pushed, 1 + 0.5 * noise, atol=1e-4, rtol=0)


def test_only_stiff_points_are_refined():
    fixed, refined = (log_density_error(Solver(tolerance=tolerance), [0.8, 0.01]) for tolerance in (1e9, 0.05))
    assert fixed[1] > 0.2
    assert refined[1] < 0.05
    assert refined[0] == fixed[0]


def test_sampling_refines_stiff_points_alone():
    field, noise = (
        Widening(torch.tensor([0.8, 0.003], dtype=float)),
        torch.linspace(-2, 2, 10, dtype=float).expand(2, -1),
    )
    exact = 1 + field.sigma[:, None] * noise
    fixed, refined = ((Solver(tolerance=each).push(field, noise) - exact).abs().amax(1) for each in (1e9, 0.05))
    assert refined[0] == fixed[0] < 1e-4
    assert refined[1] < 1e-3 < fixed[1]


class Erratic(Widening):
    def divergence(self, x, t):
        return self.sigma * math.sin(1e7 * t * t)

    def velocity(self, x, t):
        return 0 * x

    def rows(self, rows):
        return Erratic(self.sigma[rows])


def test_an_outlier_is_reported_and_only_a_useless_result_is_an_error():
    x = torch.ones(2, 3, dtype=float)
    with pytest.warns(JetsurfWarning, match="1 outlying jets"):
        integral = Solver(nodes=4).integrate(Erratic(torch.tensor([0.0, 30.0])), x, backward=True)[1]
    assert integral[0] == 0
    with pytest.raises(JetsurfError, match="has not converged"):
        Solver(nodes=4).integrate(Erratic(torch.tensor([0.0, 3000.0])), x, backward=True)


def test_euler_has_first_order_error():
    coarse, fine = (log_density_error(Solver("euler", euler_steps=steps), [0.5]) for steps in (100, 1000))
    assert (coarse / fine).item() == pytest.approx(10, rel=0.1)


def test_fixed_point_refinement_inverts_the_forward_euler_step():
    field, noise = Widening(torch.tensor([0.3], dtype=float)), torch.ones(1, 4, dtype=float)
    x = Solver("euler", euler_steps=50).push(field, noise)
    naive, refined = (
        Solver("euler", euler_steps=50, refinements=k).integrate(field, x, backward=True)[0] for k in (0, 5)
    )
    assert (refined - noise).abs().max() < 1e-6 < 1e-2 < (naive - noise).abs().max()
