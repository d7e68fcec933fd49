"""The density contract, for the truths, and what makes their jets jets."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from support import assert_same_jets

import jetsurf
from jetsurf import Jets, JetsurfError
from jetsurf.models.truths import truth as truth_module
from jetsurf.models.truths.factors import Normal
from jetsurf.models.truths.named import TRUTHS, named_truth
from jetsurf.stats.calibration import calibration

KINDS = ["prongs", "shower"]
CLASSES = ["top", "qcd"]
each_kind = pytest.mark.parametrize("kind", KINDS)
each_class = pytest.mark.parametrize("jet_class", CLASSES)


def proposed(size, count):
    """Jets from a wide density that owes nothing to the truths, and its ln p.

    Each constituent lies beside an earlier one. Then all are shifted to a drawn total ln pT and centroid.
    """
    of_total, of_centroid = stats.norm(6.2, 0.12), stats.norm(0, 0.006)
    of_share, of_log_angle = stats.logistic(0, 0.9), stats.logistic(-1, 0.45)
    uniform = iter(stats.qmc.Sobol(4 * size - 1, seed=0).random(count).T)
    log_pt, direction, log_q = np.zeros((size, count)), np.zeros((size, count), complex), np.zeros(count)
    for k in range(1, size):
        log_pt[k] = log_pt[:k].mean(axis=0) + (step := of_share.ppf(next(uniform)))
        beside = direction[(k * next(uniform)).astype(int), np.arange(count)]
        direction[k] = beside + np.exp(of_log_angle.ppf(next(uniform)) + 2j * np.pi * next(uniform))
        angles = np.abs(direction[k] - direction[:k])
        log_q += of_share.logpdf(step) + np.log(np.mean(of_log_angle.pdf(np.log(angles)) / (2 * np.pi * angles**2), 0))
    total, centroid = of_total.ppf(next(uniform)), of_centroid.ppf([next(uniform), next(uniform)])
    pt = np.exp(log_pt + total) / np.exp(log_pt).sum(axis=0)
    direction += centroid[0] + 1j * centroid[1] - np.average(direction, 0, pt)
    log_q += of_total.logpdf(total) + of_centroid.logpdf(centroid).sum(axis=0)
    inside = np.abs(direction).max(axis=0) < np.pi
    return Jets(pt.T[inside], direction.real.T[inside], direction.imag.T[inside], cap=4), log_q[inside]


@pytest.mark.parametrize(("size", "tolerance"), [(1, 0.001), (2, 0.005), (3, 0.03), (4, 0.2)])
def test_the_density_of_each_multiplicity_integrates_to_its_chance(size, tolerance):
    count = 2 ** (10 + 2 * size)
    jets, log_q = proposed(size, count)
    for kind in KINDS:
        truth = named_truth(f"{kind}-10", cap=4)
        for jet_class in CLASSES:
            chance = stats.binom.pmf(size - 1, 3, truth.constituent_chance(jet_class))
            integral = np.exp(truth.log_prob(jets, jet_class) - log_q).sum() / count
            assert integral / chance == pytest.approx(1, abs=tolerance), (kind, jet_class)


def test_wide_angles_stay_inside_their_limits_and_keep_their_density(monkeypatch):
    """An axis that wanders widely takes jets of one constituent where real truths seldom go."""
    monkeypatch.setattr(truth_module, "CENTROID", Normal(0, 3))
    truth, at_500_gev = named_truth("prongs-10", cap=1), stats.norm.pdf(0, 0, 0.1)
    deta, dphi = np.linspace(-15, 15, 151), np.linspace(-np.pi, np.pi, 401)
    grid = [x.reshape(-1, 1) for x in np.meshgrid(deta, dphi)]
    density = np.exp(truth.log_prob(Jets(np.full_like(grid[0], 500), *grid), "top")).reshape(len(dphi), -1)
    below = integrate.cumulative_trapezoid(np.trapezoid(density, deta), dphi, initial=0) / at_500_gev
    assert below[-1] == pytest.approx(1, abs=1e-3)
    assert stats.kstest(truth.sample(4000, "top").dphi[:, 0], lambda x: np.interp(x, dphi, below)).pvalue > 1e-3


def assert_calibrated(first, second, slope_error):
    line = calibration(first, second)
    assert line.pull < 3.5
    assert line.slope.error < slope_error


@pytest.mark.parametrize("name", ["prongs-30", "shower-30"])
def test_the_ratio_is_calibrated_and_its_weights_agree_with_counting(name):
    truth = named_truth(name)
    scores = [truth.score(truth.sample(2000, jet_class), "top", "qcd") for jet_class in CLASSES]
    assert_calibrated(*scores, slope_error=0.04)
    curve = jetsurf.roc(*scores, exact=True)
    ratio = curve.counted().ratio(curve, 0.8, paired=True)
    assert abs(ratio.value - 1) < 3.5 * ratio.error < 0.3


@each_class
def test_the_ratio_across_kinds_is_calibrated(jet_class):
    """A wrong factorial or Jacobian cancels between the classes of one truth, but not here."""
    prongs, shower = (named_truth(f"{kind}-10", cap=5) for kind in KINDS)
    samples = [truth.sample(10_000, jet_class, seed=seed) for seed, truth in enumerate((prongs, shower))]
    scores = (prongs.log_prob(jets, jet_class) - shower.log_prob(jets, jet_class) for jets in samples)
    assert_calibrated(*scores, slope_error=0.03)


@each_kind
@each_class
def test_the_ratio_to_a_distorted_copy_is_calibrated(kind, jet_class):
    """The copy has each pT as 50 (pT / 50)^1.05 and wider angles, so that every factor of ln p is probed."""
    truth, power, stretch = named_truth(f"{kind}-100", cap=8), 1.05, 1.15

    def distorted(jets, way):
        return Jets(50 * (jets.pt / 50) ** power**way, jets.deta * stretch**way, jets.dphi * stretch**way, cap=8)

    def log_ratio(jets):
        of_copy = truth.log_prob(distorted(jets, -1), jet_class) - jets.multiplicity * np.log(power * stretch**2)
        return truth.log_prob(jets, jet_class) - of_copy

    own, others = (truth.sample(2500, jet_class, seed=seed) for seed in (0, 1))
    assert_calibrated(log_ratio(own), log_ratio(distorted(others, 1)), slope_error=0.05)


@pytest.mark.parametrize("name", TRUTHS)
def test_a_name_gives_the_optimal_r50(name):
    truth = named_truth(name)
    scores = [truth.score(truth.sample(500, jet_class), "top", "qcd") for jet_class in CLASSES]
    found = jetsurf.roc(*scores, exact=True).rejection(0.5)
    assert abs(np.log(found.value / int(name.split("-")[-1]))) < 3.5 * found.log_error < 0.6


@each_kind
def test_the_jets_look_like_jets(kind):
    truth = named_truth(f"{kind}-100")
    top, qcd = (truth.sample(4000, jet_class) for jet_class in CLASSES)
    assert np.median(top.mass) == pytest.approx(173, abs=10)
    assert np.median(qcd.mass) < 125
    for jets, jet_class in ((top, "top"), (qcd, "qcd")):
        assert jets.pt.sum(axis=1).mean() == pytest.approx(500, rel=0.02)
        assert np.mean(np.hypot(jets.deta, jets.dphi)[jets.mask] > 1) < 0.02
        assert np.average(jets.dphi, 1, jets.pt).std() == pytest.approx(0.005, rel=0.1)
        assert jets.multiplicity.mean() == pytest.approx(
            1 + (truth.cap - 1) * truth.constituent_chance(jet_class), 0.01
        )


@each_kind
def test_batch_padding_order_and_mirrors_change_nothing(kind):
    truth = named_truth(f"{kind}-100")
    jets = truth.sample(60, "qcd")
    expected = truth.log_prob(jets, "top")
    np.testing.assert_allclose([truth.log_prob(jets[k], "top")[0] for k in range(10)], expected[:10], atol=1e-9)
    order = np.random.default_rng(0).permuted(np.tile(np.arange(20), (60, 1)), axis=1)
    shuffled = Jets(*(np.take_along_axis(x, order, axis=1) for x in jets.with_slots(20).columns))
    np.testing.assert_array_equal(truth.log_prob(shuffled, "top"), expected)
    for mirrored in (Jets(jets.pt, -jets.deta, jets.dphi), Jets(jets.pt, jets.deta, -jets.dphi)):
        np.testing.assert_allclose(truth.log_prob(mirrored, "top"), expected, atol=1e-9)


@each_kind
@pytest.mark.parametrize("ending", ["parquet", "root", "h5"])
def test_writing_a_sample_keeps_its_log_prob_and_origin(kind, ending, tmp_path):
    truth = named_truth(f"{kind}-10")
    sample = truth.sample(200, "qcd")
    sample.write(tmp_path / f"sample.{ending}")
    back = jetsurf.read(tmp_path / f"sample.{ending}")
    np.testing.assert_array_equal(truth.log_prob(back, "qcd"), truth.log_prob(sample, "qcd"))
    assert (back.origins, back.cap) == (sample.origins, truth.cap)


@each_kind
def test_a_seed_repeats_and_the_sampler_claims_no_log_prob(kind):
    truth = named_truth(f"{kind}-10")
    sample, gathered = truth.sample_with_log_prob(100, "TOP", seed=7)
    assert gathered is None
    assert_same_jets(sample, truth.sample(100, "top", seed=7))
    assert not np.isin(sample.ids, truth.sample(100, "top", seed=8).ids).any()


constituents = st.tuples(
    st.sampled_from([1e-38, 1e-3, 5, 1e38]) | st.floats(0.1, 1000),
    st.sampled_from([0, 50, -50]) | st.floats(-2, 2),
    st.sampled_from([0, np.pi, -np.pi]) | st.floats(-np.pi, np.pi),
)


@each_kind
@given(st.lists(constituents, min_size=1, max_size=7))
def test_any_jet_has_a_finite_density(kind, jet):
    truth, jets = named_truth(f"{kind}-2000"), Jets(*np.array(jet, float).T[:, None], unit="GeV")
    assert all(np.isfinite(truth.log_prob_batch(jets, label)).all() for label in (0, 1))


def test_bad_requests_name_their_cause():
    with pytest.raises(JetsurfError, match="prongs-101 is no folder and no truth; the truths are prongs-10, "):
        named_truth("prongs-101")
    with pytest.raises(JetsurfError, match="cap = 40: input should be less than or equal to 12"):
        named_truth("shower-100", cap=40)
    truth = named_truth("shower-100")
    jets = truth.sample(50, "top")
    with pytest.raises(JetsurfError, match="give pT in the same unit"):
        truth.log_prob(Jets(jets.pt / 1000, jets.deta, jets.dphi), "top")
