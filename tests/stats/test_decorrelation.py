"""The background's mass falls and the signal's peaks. At each mass, the classes are two Gaussians."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.spatial.distance import jensenshannon
from scipy.special import expit, ndtr, ndtri
from scipy.stats import expon, norm

from jetsurf.base.pairs import ScorePair
from jetsurf.evaluation.cross_fitting import OWN_MEAN, CrossFit, given_name
from jetsurf.evaluation.extrapolation import Extrapolation, Method
from jetsurf.stats.decorrelation import decorrelated_curve
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.roc import Curve
from jetsurf.stats.sculpting import measure_sculpting
from jetsurf.stats.separation import exact_cross_entropy

PEAK, FALLING = norm(80, 10), expon(scale=70)


def distance(mass, middle):
    return middle * (1 + 0.15 * np.clip((mass - 80) / 10, -3, 3))


def truth(middle, efficiency=0.5, further=0):
    distances = np.hypot(distance(PEAK.ppf((np.arange(1000) + 0.5) / 1000), middle), further)
    return 1 / brentq(lambda passing: ndtr(distances + ndtri(passing)).mean() - efficiency, 1e-12, 1 - 1e-12)


def draw(rng, middle, jets, weighted=False):
    """The exact log ratio. Weighted background is drawn from another spectrum, and a tenth of it is negative."""
    drawn = expon(scale=110) if weighted else FALLING
    masses, scores = tuple(each.rvs(jets, random_state=rng) for each in (PEAK, drawn)), []
    for mass, sign in zip(masses, (1, -1), strict=True):
        apart = distance(mass, middle)
        scores.append(PEAK.logpdf(mass) - FALLING.logpdf(mass) + apart * rng.normal(sign * apart / 2))
    weights = FALLING.pdf(masses[1]) / drawn.pdf(masses[1]) * np.where(rng.random(jets) < 0.1, -1, 1)
    return ScorePair(tuple(scores), (np.ones(jets), weights) if weighted else None, masses)


def extrapolated(best, gap):
    return Extrapolation(best, [Method("known", [Estimate.linear(gap, 0)], 1, 1)])


@pytest.mark.parametrize(("middle", "weighted"), [(1.5, False), (1.5, True), (2.6, False)])
def test_the_bound_and_the_estimate_meet_the_closed_form(middle, weighted):
    rng = np.random.default_rng(0)
    folds = [draw(rng, middle, 20_000, weighted) for _ in range(2)]
    fit = CrossFit([{"ratio": x} for x in folds], {}, {}, masses=[x.masses for x in folds])
    estimate = extrapolated(fit.own_mean, 0)
    for efficiency in (0.5, 0.8):
        best, found = truth(middle, efficiency), fit.candidates[OWN_MEAN].rejection(efficiency)
        assert found.value == pytest.approx(best, abs=3 * found.error)
        assert 0.5 * best < fit.bound(efficiency)[1] < best < estimate.upper(efficiency)
        assert estimate.value(efficiency) == pytest.approx(best, rel=0.12)
    assert Curve(fit.own_mean).rejection(0.5).value > 4 * truth(middle)  # with the mass
    assert fit.own_sculpting(0.5, as_given=True).sculpts
    assert not fit.own_sculpting(0.5, as_given=False).sculpts


def test_the_gap_is_closed_within_each_slice():
    rng = np.random.default_rng(1)
    near = draw(rng, 1.5, 40_000)
    far = tuple(side + rng.normal(sign / 2, size=40_000) for side, sign in zip(near, (1, -1), strict=True))
    gap = exact_cross_entropy(near).value - exact_cross_entropy(far).value
    assert extrapolated(near, gap).value(0.5) == pytest.approx(truth(1.5, further=1), rel=0.08)


def test_the_bound_covers_with_few_jets_under_the_peak():
    rng = np.random.default_rng(2)
    limits = [decorrelated_curve(draw(rng, 1.5, 1500)).lower_limit(0.5) for _ in range(50)]
    assert np.mean(np.array(limits) < truth(1.5)) > 0.93


def test_a_users_tagger_joins_the_bound_only_decorrelated():
    test = draw(np.random.default_rng(3), 1.5, 10_000)
    window = tuple(1.0 * (np.abs(mass - 80) < 12) for mass in test.masses)
    taggers = {"best": tuple(map(expit, test)), "window": window}
    fit = CrossFit([{"ratio": test}], {"ratio": test}, taggers, masses=[test.masses] * 2)
    assert fit.bound(0.5)[1] < 1.1 * truth(1.5) < fit.test_curve(taggers["best"], as_given=True).lower_limit(0.5)
    assert fit.candidates[given_name("best")].rejection(0.5).value == pytest.approx(truth(1.5), rel=0.25)
    assert fit.candidates[given_name("window")].rejection(0.5).value == pytest.approx(2, rel=0.1)
    found = fit.sculpting(window, 0.5, as_given=True)
    assert found.sculpts
    assert found.divergence.value == pytest.approx(jensenshannon(found.before, found.after, 2) ** 2)


def test_classes_that_only_the_mass_separates_have_no_decorrelated_bound():
    masses = tuple(np.random.default_rng(4).normal(mean, 5, 5000) for mean in (170, 60))
    assert decorrelated_curve(ScorePair(tuple(x / 10 for x in masses), None, masses)).lower_limit(0.5) < 2.1


def test_sculpting_meets_its_closed_form():
    """The score is a unit Gaussian about a line in the mass, which is uniform."""
    rng = np.random.default_rng(5)
    mass = rng.random(50_000)
    curve = Curve((rng.normal(2, size=50_000), rng.normal(2 * mass)))
    found, centres = measure_sculpting(curve, mass, 0.5), (np.arange(20) + 0.5) / 20
    after = ndtr(2 * centres - 2) / ndtr(2 * centres - 2).sum()
    assert np.abs((found.after - after) / found.after_error).max() < 4
    assert found.divergence.value == pytest.approx(
        jensenshannon(np.ones(20), after, 2) ** 2, abs=3 * found.divergence.error
    )


@pytest.mark.parametrize("spread", [0, 0.7])
def test_statistics_alone_give_the_expected_divergence(spread):
    rng, found = np.random.default_rng(6), []
    for _ in range(150):
        scores = ScorePair(
            (rng.normal(1.3, size=300), rng.normal(size=3000)), (np.ones(300), rng.lognormal(0, spread, 3000))
        )
        each = measure_sculpting(Curve(scores), rng.exponential(70, 3000), 0.5)
        found.append([each.divergence.value, each.expected, each.chance < 0.1])
    divergence, expected, rate = np.mean(found, axis=0)
    assert divergence == pytest.approx(expected, rel=0.2)
    assert (0 if spread else 0.04) <= rate < 0.17


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.sampled_from([4, 40, 400]), st.sampled_from([0, 1, 1e4, np.inf]), st.booleans())
def test_any_scores_and_masses_give_finite_numbers(seed, jets, scale, one_mass):
    found = draw(np.random.default_rng(seed), 2, jets)
    masses = tuple(side * (not one_mass) for side in found.masses)
    fit = CrossFit([{"ratio": tuple(scale * side for side in found)}], {}, {}, masses=[masses])
    assert 1 <= fit.bound(0.5)[1] < np.inf
    assert 1 <= extrapolated(fit.own_mean, 0.01).value(0.5) < np.inf
    assert (each := fit.own_sculpting(0.5, as_given=True)) is None or 0 <= each.divergence.value <= 1
