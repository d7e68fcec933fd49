import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from jetsurf.evaluation.cross_fitting import OWN_MEAN, CrossFit
from jetsurf.stats.roc import Curve
from jetsurf.stats.separation import BetterScore, CalibratedScore, cross_entropy, exact_cross_entropy
from jetsurf.stats.stacking import fit_logistic, stacked


def gaussians(rng, distance, jets=(20_000, 20_000)):
    """The exact log ratio of two unit Gaussians, whose rejection at an efficiency e is 1 / Φ(Φ⁻¹(e) - distance)."""
    return tuple(distance * rng.normal(side * distance / 2, 1, n) for side, n in zip((1, -1), jets, strict=True))


def rejection(distance, efficiency=0.5):
    return 1 / stats.norm.cdf(stats.norm.ppf(efficiency) - distance)


def test_the_fit_is_scikit_learns():
    rng = np.random.default_rng(0)
    sides = [np.column_stack([np.ones(n), rng.normal(mean, 1, (n, 2))]) for n, mean in ((3000, 0.5), (3000, -0.2))]
    theirs = LogisticRegression(alpha=1, fit_intercept=False, tol=1e-10).fit(
        np.concatenate(sides), np.arange(6000) < 3000
    )
    np.testing.assert_allclose(fit_logistic(sides, np.zeros(3))[0], theirs.coef_[0], atol=1e-4)


def test_independent_scores_add_up_whatever_their_scale_and_noise_counts_for_nothing():
    rng, jets = np.random.default_rng(0), (20_000, 60_000)
    first, second, noise = (gaussians(rng, distance, jets) for distance in (1.5, 1.5, 1e-9))
    mean = stacked([first, tuple(map(expit, second)), noise])
    exact = first[0] + second[0], first[1] + second[1]
    assert cross_entropy(mean).value == pytest.approx(cross_entropy(exact).value, abs=1e-3)
    assert Curve(mean).rejection(0.5).value == pytest.approx(rejection(1.5 * 2**0.5), rel=0.1)


def test_many_useless_scores_gain_nothing_from_their_weights():
    rng = np.random.default_rng(0)
    aucs = [Curve(stacked([tuple(rng.normal(size=(2, 60))) for _ in range(10)])).auc for _ in range(60)]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.025)  # weights that are fitted to the same jets give 0.66


@given(st.integers(0, 2**32), st.floats(0, 12), st.sampled_from([2, 30, 500]), st.sampled_from([1, 1e4, np.inf, 0]))
def test_any_scores_give_finite_numbers(seed, distance, jets, scale):
    scores = tuple(
        np.nan_to_num(x, posinf=np.inf, neginf=-np.inf)
        for x in gaussians(np.random.default_rng(seed), distance + 1e-9, (jets, jets))
    )
    mean = stacked([(scores[0] * scale, scores[1] * scale), scores])
    better = BetterScore(CalibratedScore.fit(mean).log_ratio)
    assert 1 <= better.rejection(0.5, 0) <= better.rejection(0.5, better.width_for(0.05)) * 1.001 < np.inf


def test_the_cross_entropy_is_scikit_learns_and_an_exact_ratio_gives_it_without_labels():
    scores = gaussians(np.random.default_rng(0), 2)
    counted, exact = cross_entropy(scores), exact_cross_entropy(scores)
    assert counted.value == pytest.approx(log_loss(np.arange(40_000) < 20_000, expit(np.concatenate(scores))))
    assert exact.value == pytest.approx(counted.value, abs=3 * counted.error)
    assert exact.error < counted.error / 2


@pytest.mark.parametrize("efficiency", [0.3, 0.5, 0.8])
def test_closing_the_gap_to_a_farther_gaussian_gives_its_curve(efficiency):
    rng = np.random.default_rng(0)
    near, far = (gaussians(rng, distance, (200_000, 100_000)) for distance in (2.5, 3))
    better = BetterScore(near)
    width = better.width_for(exact_cross_entropy(near).value - exact_cross_entropy(far).value)
    assert width == pytest.approx((3**2 - 2.5**2) ** 0.5, rel=0.02)
    assert better.rejection(efficiency, width) == pytest.approx(rejection(3, efficiency), rel=0.04)


def test_a_calibrated_score_measures_a_rejection_that_counting_cannot_and_knows_its_error():
    rng, pulls = np.random.default_rng(0), []
    for _ in range(60):
        fitted = CalibratedScore.fit(tuple(0.7 * side + 1 for side in gaussians(rng, 3.3, (3000, 3000))))
        pulls.append(np.log(BetterScore(fitted.log_ratio).rejection(0.5, 0) / rejection(3.3)) / fitted.log_error(0.5))
    assert abs(np.mean(pulls)) < 0.5
    assert 0.5 < np.std(pulls) < 1.2


def test_the_bound_allows_for_choosing_among_many_optimal_taggers():
    """Each tagger is optimal but for its own luck, so the best of their plain 95% limits would often be too high."""
    rng, allowed, plain = np.random.default_rng(0), [], []
    for _ in range(150):
        own, *others = (gaussians(rng, 1.5, (600, 600)) for _ in range(9))
        scores = CrossFit([{"tagger": own}], {}, {})
        vars(scores)["candidates"] = {OWN_MEAN: Curve(own)} | {str(k): Curve(x) for k, x in enumerate(others)}
        allowed.append(scores.bound(0.5)[1] > rejection(1.5))
        plain.append(max(x.rejection(0.5).lower_limit for x in scores.candidates.values()) > rejection(1.5))
    assert np.mean(allowed) < 0.1 < 0.2 < np.mean(plain)


def test_scores_that_may_be_shuffled_are_averaged_with_no_others():
    own = gaussians(np.random.default_rng(0), 1.5)
    given = [{"tagger": own}], {"tagger": own}, {"mine": (own[0][::-1], own[1][::-1])}
    assert CrossFit(*given, unordered=["mine"]).bound(0.5)[1] < rejection(1.5) < CrossFit(*given).bound(0.5)[1] / 2
