import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import roc_auc_score, roc_curve
from support import SHARED, needs_shared

from jetsurf import JetsurfError, roc
from jetsurf.stats.calibration import calibration
from jetsurf.stats.checks import COUNTED_OVER_WEIGHTED, counted_over_weighted
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.roc import Curve


def log_ratios(distance, signal, background, rng):
    """The exact log ratio of two unit Gaussians `distance` apart, on draws from each."""
    return tuple(distance * rng.normal(side * distance / 2, 1, n) for side, n in ((1, signal), (-1, background)))


def true_rejection(distance, efficiency):
    return 1 / norm.sf(distance - norm.ppf(efficiency))


@needs_shared
def test_a_published_taggers_figures():
    with np.load(SHARED / "formats" / "tagger_scores.npz") as file:
        curve = roc(file["score"][file["is_top"] == 1], file["score"][file["is_top"] == 0])
    assert curve.auc == pytest.approx(0.984772, abs=1e-6)
    assert (round(curve.rejection(0.5).value, 1), curve.rejection(0.5).jets) == (329.4, 613)
    assert (round(curve.rejection(0.3).value, 1), curve.rejection(0.3).jets) == (1294.3, 156)
    rounded = (torch.tensor(side).bfloat16().double().numpy() for side in curve.scores)
    assert roc(*rounded).rejection(0.3).value == pytest.approx(1303, abs=1)


@pytest.mark.parametrize(("shift", "auc", "r50"), [(0.8, 0.9632, 175), (1, 0.9873, 1278), (1.2, 0.9964, 13_532)])
def test_closed_forms_in_ten_dimensions(shift, auc, r50):
    curve = roc(*log_ratios(shift * math.sqrt(10), 300_000, 300_000, np.random.default_rng(0)), exact=True)
    assert curve.auc == pytest.approx(auc, abs=3 * curve.auc_error + 5e-5)
    for found in (curve.rejection(0.5), curve.counted().rejection(0.5)):
        assert found.value == pytest.approx(r50, abs=3 * found.error)
    assert curve.rejection(0.5).error < 0.012 * r50


@pytest.mark.parametrize(
    ("distance", "signal", "background", "efficiency", "exact"),
    [
        (2.0, 2000, 2000, 0.5, False),
        (1.5, 200, 20_000, 0.5, False),  # the threshold's error dominates
        (2.5, 2000, 1500, 0.5, False),  # nine jets pass
        (2.0, 2000, 2000, 0.8, False),
        (3.8, 2000, 2000, 0.5, True),
        (4.75, 2000, 2000, 0.3, True),
        (2.0, 500, 3000, 0.5, True),
    ],
)
def test_intervals_cover_at_their_stated_rate(distance, signal, background, efficiency, exact):
    rng, truth = np.random.default_rng(1), true_rejection(distance, efficiency)
    covered = []
    for _ in range(700):
        curve = roc(*log_ratios(distance, signal, background, rng), exact=exact)
        narrow, wide = curve.rejection(efficiency), curve.rejection(efficiency, level=0.95)
        auc_pull = abs(curve.auc - norm.cdf(distance / math.sqrt(2))) / curve.auc_error if distance < 3 else math.nan
        covered.append(
            [narrow.low < truth < narrow.high, wide.low < truth < wide.high, narrow.lower_limit < truth, auc_pull < 1]
        )
    rates = np.mean(covered, axis=0)
    assert rates[0] == pytest.approx(0.683, abs=0.055)
    assert rates[1:3] == pytest.approx([0.95, 0.95], abs=0.03)
    assert distance > 3 or rates[3] == pytest.approx(0.683, abs=0.055)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_paired_error_of_a_taggers_share_covers(weighted):
    rng, distance, noise = np.random.default_rng(2), 2.2, 0.3
    truth = true_rejection(distance / math.hypot(1, noise), 0.5) / true_rejection(distance, 0.5)
    covered, shrinkage, auc_pulls = [], [], []
    for _ in range(400):
        exact = log_ratios(distance, 4000, 4000, rng)
        smeared = [side + distance * noise * rng.normal(size=4000) for side in exact]
        optimum, tagger = roc(*exact, exact=weighted), roc(*smeared, log_ratio=exact if weighted else None)
        share = tagger.ratio(optimum, 0.5, paired=True)
        covered.append(share.low < truth < share.high)
        shrinkage.append(share.error / tagger.ratio(optimum, 0.5, paired=False).error)
        auc_pulls.append(optimum.auc_difference(tagger))
    assert np.mean(covered) == pytest.approx(0.683, abs=0.07)
    assert np.mean(shrinkage) < 0.85
    assert np.std([gap.value for gap in auc_pulls]) == pytest.approx(np.mean([gap.error for gap in auc_pulls]), rel=0.1)


@pytest.mark.parametrize(("hidden", "least_weighted"), [(0.5, 0.9), (1.5, 0), (3, 0), (6, 0)])
def test_weights_do_not_flatter_a_tagger_that_misses_part_of_the_ratio(hidden, least_weighted):
    """As on an inflated model's jets: about one background jet passes the tagger, and the ratio may see through it."""
    rng, seen, found = np.random.default_rng(5), 3.3, []
    for _ in range(300):
        scores, missed = log_ratios(seen, 2000, 2000, rng), log_ratios(hidden, 2000, 2000, rng)
        found.append(roc(*scores, log_ratio=[a + b for a, b in zip(scores, missed, strict=True)]).rejection(0.5))
    assert np.mean([each.lower_limit < true_rejection(seen, 0.5) for each in found]) > 0.92
    assert np.mean([each.weighted for each in found]) >= least_weighted


def test_no_survivor_gives_a_bound():
    curve = roc(np.arange(100.0) + 2000, np.arange(1000.0))
    found = curve.rejection(0.5)
    assert (found.bound, found.jets, str(found)) == ("lower", 0, "> 334")
    assert (1 - 1 / found.value) ** 1000 == pytest.approx(0.05)
    assert curve.ratio(curve, 0.5, paired=True) is None
    assert roc([np.inf] * 5, [-np.inf] * 5, exact=True).rejection(0.5).bound == "lower"


scores = st.lists(st.sampled_from([-np.inf, -1e4, -2, 0, 0.5, 1, 3, 1e4, np.inf]), min_size=1, max_size=30)


@given(scores, scores, st.floats(0.01, 1), st.booleans())
def test_ties_and_infinities_follow_the_definition(signal, background, efficiency, exact):
    sides = np.array(signal, float), np.array(background, float)
    curve = Curve(sides, sides if exact else None)
    labels = [1] * len(signal) + [0] * len(background)
    assert curve.auc == pytest.approx(roc_auc_score(labels, np.clip(signal + background, -1e9, 1e9)))
    found = curve.rejection(efficiency)
    assert 1 <= found.low <= found.value <= found.high
    assert math.isfinite(found.value)
    assert np.mean(np.array(signal) > found.threshold) < efficiency <= found.efficiency + 1e-9
    if not exact and not found.bound:
        false, true, _ = roc_curve(labels, np.clip(signal + background, -1e9, 1e9), drop_intermediate=False)
        assert 1 / found.value == pytest.approx(np.interp(found.efficiency - 1e-12, true, false), abs=1e-9)
    if (signal + background).count(found.threshold) > 1:
        assert found.efficiency == pytest.approx(efficiency)
    if not found.bound:
        assert 1 / found.value == pytest.approx(
            min(sum(side.sum() for side in curve.passing_background(efficiency)), 1)
        )
    auc = curve.auc_estimate()
    assert 0 <= auc.low <= auc.value <= auc.high <= 1
    assert auc.error > 0


def test_a_score_of_few_values_that_knows_nothing_rejects_half():
    found = roc(*np.random.default_rng(0).integers(3, size=(2, 100_000))).rejection(0.5)
    assert found.value == pytest.approx(2, abs=3 * found.error)
    assert found.error < 0.01
    assert roc([1] * 50, [1] * 70).rejection(0.25).value == pytest.approx(4)


def tied_rejection(distance, edges, efficiency):
    """Of two unit Gaussians whose log ratio is known only by its bin."""
    signal, background = (norm.sf([np.inf, *edges[::-1], -np.inf], s * distance**2 / 2, distance) for s in (1, -1))
    return 1 / np.interp(efficiency, signal, background)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("distance", "edges", "efficiency"),
    [
        (0.3, [-0.15, 0.15], 0.5),
        (2, [0], 0.5),  # a cut's decision
        (2, [-2, 0, 1.85, 4], 0.5),  # near a corner of the curve
        (2.5, [-2, 0, 2, 4], 0.5),  # some ten background jets pass
        (2, np.arange(-8, 8, 0.3), 0.3),
    ],
)
def test_intervals_cover_with_heavy_ties(distance, edges, efficiency, weighted):
    rng, truth, covered = np.random.default_rng(6), tied_rejection(distance, edges, efficiency), []
    for _ in range(300):
        exact = log_ratios(distance, 1500, 1500, rng)
        tied = roc(*(np.digitize(side, edges) for side in exact), log_ratio=exact if weighted else None)
        optimum = roc(*exact, exact=weighted)
        found = [tied.rejection(efficiency), tied.rejection(efficiency, 0.95)]
        share = tied.ratio(optimum, efficiency, paired=True, level=0.95)
        in_share = share is None or share.low < truth / true_rejection(distance, efficiency) < share.high
        covered.append([*(each.low < truth < each.high for each in found), in_share])
    narrow, wide, of_share = np.mean(covered, axis=0)
    assert narrow == pytest.approx(0.683, abs=0.08)
    assert [wide, of_share] == pytest.approx([0.95, 0.95], abs=0.045)


@pytest.mark.parametrize(("distance", "mislabelled"), [(1, 0), (4, 0), (9, 0), (9, 0.005)])
def test_the_aucs_interval_covers_up_to_perfect_separation(distance, mislabelled):
    rng, covered = np.random.default_rng(7), []
    truth = (1 - mislabelled) * norm.cdf(distance / math.sqrt(2)) + mislabelled / 2
    for _ in range(400):
        signal, background = log_ratios(distance, 200, 200, rng)
        found = roc(signal, np.where(rng.random(200) < mislabelled, -background, background)).auc_estimate(0.9)
        covered.append(found.low < truth <= found.high <= 1)
    assert 0.86 < np.mean(covered) <= (0.94 if distance == 1 else 1)


def test_perfect_separation_has_an_error():
    perfect = roc(np.arange(100.0) + 2000, np.arange(1000.0))
    found = perfect.auc_estimate(0.9)
    assert (found.value, found.high, found.low**100) == (1, 1, pytest.approx(0.05))
    assert perfect.auc_error == found.error > 0
    difference = perfect.auc_difference(perfect, 0.9)
    assert (difference.low, difference.high) == pytest.approx((found.low - 1, 1 - found.low))


def test_labels_and_scores_in_place_of_two_samples_are_refused():
    rng = np.random.default_rng(8)
    labels = rng.integers(2, size=400)
    scores = labels + rng.normal(size=400)
    for pair in ((labels, scores), (2 * labels - 1, scores), (labels == 1, scores > 0.5), ([0, 1], [0.1, 0.8])):
        for order in (pair, pair[::-1]):
            with pytest.raises(JetsurfError, match=r"roc\(scores\[labels == 1\], scores\[labels == 0\]\)"):
                roc(*order)


def test_honest_scores_of_two_values_are_not_taken_for_labels():
    rng = np.random.default_rng(9)
    signal, background = rng.random(400) < 0.8, rng.random(400) < 0.1
    expected = (1 + signal.mean() - background.mean()) / 2
    assert roc(signal, background).auc == roc(np.sort(signal), np.sort(background)).auc == pytest.approx(expected)
    assert roc(rng.integers(3, size=400), background).auc > 0.7
    assert roc(np.ones(400), rng.random(400)).auc == 1


@pytest.mark.parametrize(
    ("signal", "message"), [([1, np.nan], "signal score 1 is NaN"), ([], "one number per jet"), (["a"], "not numbers")]
)
def test_bad_scores_are_refused(signal, message):
    with pytest.raises(JetsurfError, match=message):
        roc(signal, [0.0])


def test_the_checks_pass_a_true_ratio_at_their_stated_errors():
    rng = np.random.default_rng(3)
    lines = [calibration(*log_ratios(2, 1000, 2500, rng)) for _ in range(300)]
    assert np.std([(line.slope.value - 1) / line.slope.error for line in lines]) == pytest.approx(1, abs=0.12)
    assert np.std([line.intercept.value / line.intercept.error for line in lines]) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize(("slope", "offset"), [(2, 0), (1, 0.7)])
def test_the_checks_catch_a_wrong_ratio(slope, offset):
    wrong = [slope * side + offset for side in log_ratios(2, 8000, 8000, np.random.default_rng(4))]
    assert calibration(*wrong).pull > 8
    assert COUNTED_OVER_WEIGHTED.outcome(counted_over_weighted(roc(*wrong, exact=True, checked=True))) == "failed"


def test_estimates_are_written_to_their_precision():
    assert str(Estimate.linear(0.984772, 0.00016)) == "0.98477 ± 0.00016"
    assert str(Estimate.linear(13_532.4, 1234)) == "13,500 ± 1,200"
    assert str(Estimate.linear(2.396e8, 2.27e7)) == "(2.40 ± 0.23) × 10⁸"
    assert str(Estimate(100, 45, 70, 160)) == "100 +60 −30"
