import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, ndtr, ndtri, softmax
from scipy.stats import wasserstein_distance
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score, roc_curve

from jetsurf import JetsurfError, roc
from jetsurf.base.pairs import ScorePair, like
from jetsurf.evaluation.cross_fitting import OWN_MEAN, CrossFit, given_name
from jetsurf.evaluation.extrapolation import Extrapolation, by_densities
from jetsurf.evaluation.lower_bound import pt_alone
from jetsurf.stats.distances import frechet_distance, kernel_distance, squared_mmd, wasserstein
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.histograms import overlay, profile
from jetsurf.stats.roc import Curve
from jetsurf.stats.separation import cross_entropy
from jetsurf.stats.stacking import fit_logistic, joined, stacked


def tilted(rng, distance, jets, slope=0.5, negative=0.0):
    """Jets drawn too far apart, whose weights give back the exact log ratio of two Gaussians `distance` apart."""
    x = [rng.normal(sign * slope, size=jets) for sign in (1, -1)]
    signs = np.where(rng.random((2, jets)) < negative, -1, 1)
    weights = signs[0] * np.exp(-slope * x[0]), signs[1] * np.exp(slope * x[1])
    return ScorePair((distance * (x[0] + distance / 2), distance * (x[1] - distance / 2)), weights)


def flat(pair):
    return np.arange(sum(map(len, pair))) < len(pair[0]), np.concatenate(pair), np.concatenate(pair.event_weights)


@pytest.mark.parametrize("digits", [0, 12])
def test_curves_are_scikit_learns(digits):
    found = tilted(np.random.default_rng(0), 1.5, 3000)
    scores = like(found, tuple(np.round(side, digits) for side in found))
    curve, (labels, values, weights) = roc(*scores, event_weights=scores.event_weights), flat(scores)
    assert curve.auc == pytest.approx(roc_auc_score(labels, values, sample_weight=weights), abs=1e-12)
    false, true, _ = roc_curve(labels, values, sample_weight=weights, drop_intermediate=False)
    for each in curve.rejection([0.1, 0.3, 0.5, 0.8]):
        assert 1 / each.value == pytest.approx(np.interp(each.efficiency - 1e-12, true, false), abs=1e-9)
    assert not curve.weighted
    assert curve.effective_sizes[1] == pytest.approx(weights[~labels].sum() ** 2 / np.sum(weights[~labels] ** 2))


def jets_with(weights):
    scores = st.sampled_from([-np.inf, -2, 0, 0.5, 1, 3, np.inf]) | st.floats(-3, 3)
    sides = st.lists(st.tuples(scores, weights), min_size=1, max_size=25)
    return sides.filter(lambda side: sum(w for _, w in side) > 0).map(lambda side: np.array(side, float).T)


@given(jets_with(st.integers(0, 3)), jets_with(st.integers(0, 3)), st.sampled_from([0.13, 0.5, 0.777, 1]))
def test_a_weight_of_two_is_the_jet_twice(signal, background, efficiency):
    weighted = Curve(ScorePair((signal[0], background[0]), (0.1 * signal[1], 7 * background[1])))
    repeated = Curve(tuple(np.repeat(scores, times.astype(int)) for scores, times in (signal, background)))
    assert weighted.auc == pytest.approx(repeated.auc)
    first, second = weighted.rejection(efficiency), repeated.rejection(efficiency)
    assert first.threshold == second.threshold
    assert first.bound or first.value == pytest.approx(second.value)


@given(jets_with(st.sampled_from([-1, 0, 1, 1, 1, 50])), jets_with(st.integers(-2, 5)), st.floats(0.01, 1))
def test_negative_weights_give_ordered_finite_numbers(signal, background, efficiency):
    curve = Curve(ScorePair((signal[0], background[0]), (signal[1], background[1])))
    found, auc = curve.rejection(efficiency), curve.auc_estimate()
    assert 1 <= found.low <= found.value <= found.high
    assert 1 <= found.lower_limit <= found.value < math.inf
    assert 0 <= auc.low <= auc.value <= auc.high <= 1


def test_a_negative_weight_takes_a_jet_away():
    signal, background = np.random.default_rng(1).normal(size=(2, 500)) + np.array([[1], [0]])
    weights = np.repeat([1, -1], [500, 100])
    cancelled = roc(*(np.append(side, side[:100]) for side in (signal, background)), event_weights=(weights, weights))
    rest = roc(signal[100:], background[100:])
    assert cancelled.auc == pytest.approx(rest.auc)
    assert cancelled.rejection(0.5).value == pytest.approx(rest.rejection(0.5).value)
    assert cancelled.rejection(0.5).error > rest.rejection(0.5).error


def test_equal_weights_change_nothing_and_nearly_equal_ones_little():
    signal, background = np.random.default_rng(2).normal(size=(2, 2000)) + np.array([[2], [0]])
    plain = roc(signal, background).table()
    assert roc(signal, background, event_weights=(None, np.full(2000, 0.3))).table() == plain
    nearly = roc(signal, background, event_weights=(None, 1 + 1e-7 * np.arange(2000))).table()
    for first, second in zip(plain, nearly, strict=True):
        for key in ("rejection", "low", "high", "lower_limit", "jets"):
            assert second[key] == pytest.approx(first[key], rel=2e-3)


@pytest.mark.parametrize(("rejection", "negative"), [(10, 0), (10, 0.2), (300, 0)])
def test_intervals_cover(rejection, negative):
    """benchmarks/event_weights.py has more kinds of weights, and more trials."""
    rng, distance, covered = np.random.default_rng(3), -ndtri(1 / rejection), []
    for _ in range(200):
        curve = Curve(tilted(rng, distance, 1000, 0.6, negative))
        found, auc = curve.rejection(0.5), curve.auc_estimate()
        in_auc = auc.low < ndtr(distance / math.sqrt(2)) < auc.high
        covered.append([found.lower_limit < rejection, found.low < rejection < found.high, in_auc])
    limit, narrow, of_auc = np.mean(covered, axis=0)
    assert limit > 0.93
    assert 0.6 < narrow < (0.78 if rejection == 10 else 1)
    assert of_auc == pytest.approx(0.68, abs=0.11)


def test_the_limit_allows_for_a_heavy_jet_that_did_not_pass():
    """Ten jets hold half of the background, and one of them passes on average."""
    rng, weights, held = np.random.default_rng(4), np.repeat([100.0, 1.0], [10, 1000]), []
    for _ in range(200):
        curve = roc(rng.normal(-ndtri(0.1), size=1000), rng.normal(size=1010), event_weights=(None, weights))
        held.append(curve.rejection(0.5).lower_limit < 10)
    assert np.mean(held) > 0.95
    none = roc(np.arange(100.0) + 2000, np.arange(1010.0), event_weights=(None, weights)).rejection(0.5)
    assert none.bound == "lower"
    assert none.value == pytest.approx(1 / (1 - 0.05 ** (np.sum(weights**2) / weights.sum() ** 2)))


def test_many_jets_that_weigh_next_to_nothing_give_only_a_limit():
    rng = np.random.default_rng(4)
    signal, background = rng.normal(6, size=500), np.append(rng.normal(6, size=500), rng.normal(size=500))
    found = roc(signal, background, event_weights=(None, np.repeat([1e-6, 1], 500))).rejection(0.5)
    assert (found.bound, round(found.jets)) == ("lower", 0)
    assert found.value == pytest.approx(500 / 3, rel=0.02)


def test_bad_weights_are_refused():
    scores = [3.0, 2.0, 0.5], [1.0, 0.0]
    for weights, message in [
        (([1, 1], None), "one value for each score"),
        ((None, [1, -1]), "the background add up to 0"),
        (([1, np.inf, 1], None), "event weight 1 of the signal is inf"),
        (([1, np.nan, 1], None), "event weight 1 is NaN"),
        (np.ones(5), "must be a pair"),
    ]:
        with pytest.raises(JetsurfError, match=message):
            roc(*scores, event_weights=weights)
    with pytest.raises(JetsurfError, match="which have no event weights"):
        roc(*scores, event_weights=(None, [1, 2]), exact=True)
    with pytest.raises(JetsurfError, match="the same event weights"):
        roc(*scores, event_weights=(None, [1, 2])).ratio(roc(*scores), 0.5, paired=True)
    with pytest.raises(JetsurfError, match="the same event weights"):
        stacked([found := tilted(np.random.default_rng(0), 1, 50), tuple(found)])


def test_the_fit_and_the_cross_entropy_are_scikit_learns():
    found = tilted(np.random.default_rng(5), 1.5, 2000)
    scores = ScorePair(found, tuple(side / side.mean() for side in found.event_weights))
    labels, values, weights = flat(scores)
    features = like(scores, tuple(np.column_stack([np.ones(2000), side]) for side in scores))
    theirs = LogisticRegression(alpha=1, fit_intercept=False, tol=1e-10).fit(np.concatenate(features), labels, weights)
    np.testing.assert_allclose(fit_logistic(features, np.zeros(2))[0], theirs.coef_[0], atol=1e-4)
    assert cross_entropy(found).value == pytest.approx(log_loss(labels, expit(values), sample_weight=weights))


@pytest.mark.parametrize("negative", [0, 0.15])
def test_the_bound_and_the_estimate_are_of_the_weighted_jets(negative):
    rng, truth = np.random.default_rng(6), 1 / ndtr(-1.8)
    first, second, test = (tilted(rng, 1.8, 15_000, 0.3, negative) for _ in range(3))
    fit = CrossFit([{"ratio": first}, {"ratio": second}], {"ratio": test}, {"mine": tuple(map(expit, test))})
    assert 0.75 * truth < fit.bound(0.5)[1] < truth
    assert fit.candidates[given_name("mine")].auc == pytest.approx(Curve(test).auc)
    farther = tuple(2 * rng.normal(side, size=50_000) for side in (1, -1))
    estimate = Extrapolation(fit.own_mean, [by_densities(fit.own_mean, [farther])])
    assert truth < estimate.value(0.5) < 1 / ndtr(-2) < estimate.upper(0.5) < 1.3 / ndtr(-2)
    assert Curve(tuple(fit.own_mean)).rejection(0.5).value > 3 * truth  # without the weights


def test_scores_that_may_be_shuffled_join_no_weighted_bound():
    own = tilted(np.random.default_rng(7), 1.5, 200)
    assert list(CrossFit([{"a": own}], {"a": own}, {"mine": tuple(own)}, ["mine"]).candidates) == [OWN_MEAN]


def test_joined_parts_count_whatever_their_scale():
    first, second = (tilted(np.random.default_rng(seed), 1, 300) for seed in (0, 1))
    scaled = ScorePair(second, tuple(1e6 * side for side in second.event_weights))
    assert Curve(joined([first, scaled])).auc == pytest.approx(Curve(joined([first, second])).auc)


def test_means_histograms_and_pt_count_a_jet_twice():
    rng = np.random.default_rng(8)
    values, counts, times = rng.normal(size=(400, 3)), rng.integers(5, size=400), rng.integers(3, size=400)
    repeated, edges = np.repeat(values, times, axis=0), np.linspace(-2, 2, 9)
    assert Estimate.of_mean(values[:, 0], times).value == pytest.approx(repeated[:, 0].mean())
    found = overlay(values, repeated, edges=edges, weights=(times, None))
    np.testing.assert_allclose(found.ratio, 1)
    assert (found.real_error > found.generated_error).all()
    first, second = profile(counts, values[:, 0], times), profile(np.repeat(counts, times), repeated[:, 0])
    np.testing.assert_allclose([first.mean, first.spread], [second.mean, second.spread])
    flattened = [tilted(rng, 1e-9, 4000) for _ in range(2)]
    assert pt_alone(*flattened).auc == pytest.approx(0.5, abs=0.03)
    assert pt_alone(*map(tuple, flattened)).auc > 0.7


def test_distances_are_of_the_weighted_jets():
    rng = np.random.default_rng(9)
    shifted, plain = rng.normal([0.5, 0], size=(1500, 2)), rng.normal(size=(1500, 2))
    weights = np.exp(-0.5 * shifted[:, 0])
    found = wasserstein(shifted[:, 0], plain[:, 0] + 1, rng, event_weights=(weights, None))
    assert found.value == pytest.approx(wasserstein_distance(shifted[:, 0], plain[:, 0] + 1, weights), abs=0.06)
    for distance in (frechet_distance, kernel_distance):
        assert distance(shifted, plain, rng, (weights, None)).value < distance(shifted, plain, rng).value / 10
    x, y, u = shifted[:300], plain[:20], weights[:300]
    kernel, pairs = (lambda a, b: (a @ b.T / 2 + 1) ** 4), np.outer(u, u) - np.diag(u**2)
    within = np.average(kernel(x, x), weights=pairs) + np.average(kernel(y, y), weights=1 - np.eye(20))
    assert squared_mmd(x, y, (u, None)) == pytest.approx(within - 2 * np.average(kernel(x, y).mean(axis=1), weights=u))


def test_roc_takes_all_classes_at_once():
    rng, classes = np.random.default_rng(10), ["W", "qcd", "Z"]
    labels, weights = rng.integers(3, size=900), rng.exponential(size=900)
    logits = rng.normal(size=(900, 3)) + 1.5 * np.eye(3)[labels]
    curves = roc(softmax(logits, axis=1), labels=labels, classes=classes, event_weights=weights)
    assert list(curves) == ["W:qcd", "Z:qcd"]
    for key, signal in zip(curves, (0, 2), strict=True):
        rows = np.isin(labels, [signal, 1])
        expected = roc_auc_score(
            labels[rows] == signal, (logits[:, signal] - logits[:, 1])[rows], sample_weight=weights[rows]
        )
        assert curves[key].auc == pytest.approx(expected)
    by_name, names = dict(zip(classes, logits.T, strict=True)), np.array(classes)[labels]
    assert roc(by_name, labels=names, pairs=["w:z"])["W:Z"].auc == roc(by_name, "Z", labels=names)["W:Z"].auc > 0.8
    assert [row["pair"] for row in curves.table([0.5])] == list(curves)
    for outputs, options, message in [
        (logits, {}, "the names of those `classes`"),
        (logits + 20, {"classes": classes}, "no probabilities"),
        (by_name, {"pairs": ["W:top"]}, "no class 'top'"),
    ]:
        with pytest.raises(JetsurfError, match=message):
            roc(outputs, labels=names, **options)
