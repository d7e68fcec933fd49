import math

import false_passes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import jetsurf
from jetsurf.evaluation import verdict
from jetsurf.evaluation.inflation import measure_inflation
from jetsurf.evaluation.ratio import check_ratio
from jetsurf.stats.calibration import calibration
from jetsurf.stats.conditions import Check, Requirement
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.roc import Curve

POINT = false_passes.POINT


@pytest.mark.parametrize("jets", [100, 2000])
@pytest.mark.parametrize("name", false_passes.CHECKS)
def test_no_check_passes_a_model_at_its_edge_or_fails_a_right_one_more_than_by_chance(name, jets):
    false_pass, _, false_failure = false_passes.rates(name, jets, 100 if name == "above_bound" else 200)
    assert false_pass < 0.1
    assert false_failure < 0.13


@pytest.mark.parametrize("name", false_passes.CHECKS)
def test_every_check_passes_a_right_model_given_enough_jets(name):
    check, right, _ = false_passes.CHECKS[name]
    assert check(np.random.default_rng(0), 100_000, right).outcome == "passed"


def test_few_jets_do_not_let_an_auc_of_062_pass():
    rng = np.random.default_rng(0)
    outcomes = [verdict.check_two_sample({"top": false_passes.auc(rng, 100, 0.62)}).outcome for _ in range(500)]
    assert outcomes.count("passed") <= 1


@given(st.floats(-3, 3), st.floats(0.01, 2), st.floats(1, 10))
def test_a_wider_interval_never_decides_more(value, error, widening):
    narrow, wide = (Requirement((-1, 1)).outcome(Estimate.linear(value, e)) for e in (error, error * widening))
    assert wide in (narrow, "inconclusive")


@pytest.mark.parametrize(
    ("found", "outcome"),
    [
        (Estimate.logarithmic(1.2, 0.1), "passed"),
        (Estimate.logarithmic(1.9, 0.1), "inconclusive"),
        (Estimate.logarithmic(2.5, 0.1), "failed"),
        (Estimate.limit(1.2, "lower"), "inconclusive"),
        (Estimate.limit(1.2, "upper"), "passed"),
        (Estimate.limit(2.1, "lower"), "failed"),
        (None, "inconclusive"),
    ],
)
def test_an_interval_is_inside_outside_or_neither(found, outcome):
    assert verdict.NOT_TWOFOLD.outcome(found) == outcome


def test_a_tagger_that_beats_the_optimum_only_at_high_efficiency_contradicts_it():
    rng = np.random.default_rng(0)
    optimum = false_passes.optimum(rng, 50_000)
    tagger = Curve((rng.normal(2.2, 0.7, 50_000), rng.normal(size=50_000)))
    assert tagger.rejection(0.5).value < optimum.rejection(0.5).value
    check = verdict.check_above_bound(optimum, {"tagger": tagger}, POINT)
    assert [condition.outcome for condition in check.conditions] == ["failed", "failed"]
    assert "R95" in check.conditions[0].quantity


@pytest.mark.parametrize("name", verdict.CHECKS)
def test_each_check_decides_the_verdict_and_only_measurements_are_reasons(name):
    def with_auc(value):
        return verdict.check_two_sample({"top": Estimate.linear(value, 0.01)})

    passing = dict.fromkeys(verdict.CHECKS, with_auc(0.5))
    assert (verdict.judge(passing).verdict, verdict.judge(passing).reasons) == ("supported", [])
    failed, unsure = (verdict.judge(passing | {name: with_auc(value)}) for value in (0.6, 0.55))
    assert (failed.verdict, failed.supported, failed.checks[name]) == ("contradicted", False, False)
    assert failed.reasons == ["the AUC of real against generated top jets is 0.600 ± 0.010, and must be at most 0.55"]
    assert (unsure.verdict, unsure.supported, unsure.checks[name]) == ("inconclusive", False, None)
    assert verdict.judge({x: check for x, check in passing.items() if x != name}).verdict == "inconclusive"
    assert verdict.judge(passing | {name: Check.all_of([])}).verdict == "inconclusive"


def test_a_ratio_that_nothing_could_check_gives_no_weighted_rejection():
    tripled = tuple(3 * side for side in false_passes.log_ratios(np.random.default_rng(0), 5000, 7))
    with pytest.warns(jetsurf.JetsurfWarning, match="could not be checked"):
        checks = check_ratio("model", tripled, "inconclusive", {})
    found = checks.curve(tripled, tripled).rejection(0.5)
    assert (checks.outcome, found.bound) == ("inconclusive", "lower")
    assert found.value < 8e11


@pytest.mark.parametrize(("distance", "message"), [(7, "too few jets overlap"), (2, "is not exact")])
def test_the_library_does_not_weight_with_a_tripled_ratio(distance, message):
    tripled = [3 * side for side in false_passes.log_ratios(np.random.default_rng(0), 2000, distance)]
    for options in ({"exact": True}, {"log_ratio": tripled}):
        with pytest.warns(jetsurf.JetsurfWarning, match=message):
            assert not jetsurf.roc(*tripled, **options).rejection(0.5).weighted
    assert jetsurf.roc(*tripled, exact=True, checked=True).rejection(0.5).weighted


@given(st.integers(0, 2**32), st.floats(0, 9), st.sampled_from([3, 50, 2000]), st.booleans())
def test_a_right_optimum_is_not_contradicted_at_any_separation(seed, distance, jets, weighted):
    rng = np.random.default_rng(seed)
    own, real = (false_passes.log_ratios(rng, jets, distance) for _ in range(2))
    check = verdict.check_above_bound(Curve(own, own if weighted else None), {"ratio": Curve(real)}, POINT)
    assert check.outcome != "failed" or jets < 2000
    assert all(map(str, check.conditions))


def test_the_calibration_is_scikit_learns_logistic_fit():
    signal, background = (0.7 * x + 0.3 for x in false_passes.log_ratios(np.random.default_rng(0), 2000, 2))
    line, scores = calibration(signal, background), np.concatenate([signal, background])
    fit = LogisticRegression(alpha=1e-12, tol=1e-10).fit(scores[:, None], np.arange(4000) < 2000)
    assert (line.slope.value, line.intercept.value) == pytest.approx((fit.coef_[0, 0], fit.intercept_[0]), abs=1e-4)
    assert calibration(np.zeros(50), np.zeros(50)) is None
    assert calibration(np.full(50, math.inf), background) is None


@pytest.mark.parametrize(("shift", "ruled_out"), [(0.1, True), (0.5, False), (1.0, False)])
def test_the_held_out_check_flags_twofold_inflation_and_passes_a_good_target(shift, ruled_out):
    """Gaussians whose target has learned a separation that is not there, along an axis of its own."""
    for seed in range(10):
        rng, true, learned = np.random.default_rng(seed), np.array([1.2, 0]), np.array([1.2, shift])
        reference, own = ([side * mean + rng.normal(size=(9000, 2)) for side in (1, -1)] for mean in (true, learned))
        truth = [2 * x @ true for x in reference]
        found = measure_inflation(
            jetsurf.roc(*(2 * x @ learned for x in own), exact=True),
            jetsurf.roc(*(2 * x @ learned for x in reference), log_ratio=truth),
            jetsurf.roc(*truth, exact=True),
            POINT,
        )
        assert found.inflation_ruled_out == ruled_out
        assert found.inflation.value < 1.2 if ruled_out else found.inflation.value > 1.5
