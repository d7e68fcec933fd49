"""What every density promises."""

import itertools

import numpy as np
import pytest
from scipy import stats
from support import DENSITIES, OWN_DENSITIES, VARIANTS, assert_same_jets

import jetsurf
from jetsurf import Jets, JetsurfError
from jetsurf.models.density import BLOCK, Density
from jetsurf.models.registry import KINDS, model_type
from jetsurf.stats.calibration import calibration
from jetsurf.stats.checks import counted_over_weighted

EVERY_DENSITY = [*DENSITIES, *VARIANTS, *OWN_DENSITIES]


@pytest.fixture(params=EVERY_DENSITY)
def density(request, trained):
    return trained(request.param)


@pytest.fixture
def coarse(model_folder):
    """For tests of many jets, whose statistical error hides that of a flow's solver with half the nodes."""
    return lambda kind, cap=5: jetsurf.load(model_folder(kind, cap), **{"nodes": 8} if kind.endswith("-fm") else {})


def test_every_density_is_under_contract():
    assert set(DENSITIES) == {kind for kind in KINDS if issubclass(model_type(kind), Density)}


def test_the_sampler_gathers_the_log_prob_of_its_jets(density):
    sample, gathered = density.sample_with_log_prob(300, "top", seed=3)
    assert set(sample.multiplicity) == {1, 2, 3, 4, 5}
    np.testing.assert_allclose(density.log_prob(sample, "top"), gathered, atol=2e-3)
    assert_same_jets(sample, density.sample(300, "top", seed=3))


@pytest.mark.parametrize("kind", EVERY_DENSITY)
def test_the_ratio_is_calibrated_and_its_weights_agree_with_counting(coarse, kind):
    density = coarse(kind)
    scores = [density.score(density.sample(4000, name), "top", "qcd") for name in ("top", "qcd")]
    line = calibration(*scores)
    assert line.pull < 3.5
    assert line.slope.error < 0.04
    low, high = counted_over_weighted(jetsurf.roc(*scores, exact=True)).interval(3.5, logarithmic=True)
    assert low < 1 < high


@pytest.mark.parametrize("kinds", list(itertools.pairwise([*DENSITIES, *OWN_DENSITIES, DENSITIES[0]])), ids="/".join)
def test_ratios_across_kinds_are_calibrated(coarse, kinds):
    """A wrong factorial or Jacobian cancels between the classes of one model, but not here."""
    first, second = (coarse(kind, 3) for kind in kinds)
    samples = [model.sample(5000, "top", seed=seed) for seed, model in enumerate((first, second))]
    line = calibration(*(first.log_prob(jets, "top") - second.log_prob(jets, "top") for jets in samples))
    assert line.pull < 3.5
    assert line.intercept.error < 0.03


@pytest.mark.parametrize("kind", EVERY_DENSITY)
def test_the_density_integrates_to_one(coarse, kind):
    """Over all jets of one and two constituents, with points that owe nothing to the model."""
    model, shares = coarse(kind, 2), []
    axes = [stats.logistic(2.3, 0.55), stats.logistic(0, 0.28), stats.truncnorm(-np.pi / 0.6, np.pi / 0.6, 0, 0.6)]
    for count in (1, 2):
        points = stats.qmc.Sobol(3 * count, seed=0).random(2**15).reshape(-1, 3, count)
        log_pt, deta, dphi = x = [axis.ppf(points[:, k]) for k, axis in enumerate(axes)]
        proposal = sum(axis.logpdf(values).sum(axis=1) for axis, values in zip(axes, x, strict=True))
        shares.append(np.exp(model.log_prob(Jets(np.exp(log_pt), deta, dphi), "qcd") - proposal).mean())
    assert sum(shares) == pytest.approx(1, abs=0.015)
    assert shares[0] == pytest.approx(np.mean(model.sample(8000, "qcd").multiplicity == 1), abs=0.012)


def test_batch_padding_and_order_change_nothing(density, jets):
    some = jets[:40]
    expected = density.log_prob(some, "qcd")
    assert expected.dtype == np.float64
    alone = [density.log_prob(some[k], "qcd")[0] for k in range(10)]
    np.testing.assert_allclose(alone, expected[:10], atol=1e-4)
    order = np.random.default_rng(0).permuted(np.tile(np.arange(11), (40, 1)), axis=1)
    shuffled = Jets(*(np.take_along_axis(x, order, axis=1) for x in some.with_slots(11).columns))
    np.testing.assert_array_equal(density.log_prob(shuffled, "qcd"), expected)


def test_the_fast_path_matches_float64(density, jets):
    fast = density.log_prob(jets[:200], "top")
    np.testing.assert_allclose(fast, density.double().log_prob(jets[:200], "top"), atol=1e-3)


def test_saving_and_loading_change_nothing(density, jets, tmp_path):
    density.save(tmp_path / "copy")
    copy = jetsurf.load(tmp_path / "copy")
    assert copy.fingerprint == density.fingerprint
    np.testing.assert_array_equal(copy.log_prob(jets[:50], "top"), density.log_prob(jets[:50], "top"))
    assert_same_jets(copy.sample(50, "top"), density.sample(50, "top"))


@pytest.mark.parametrize("ending", ["parquet", "root", "h5"])
def test_writing_a_sample_keeps_its_log_prob_and_origin(density, tmp_path, ending):
    sample = density.sample(500, "qcd")
    sample.write(tmp_path / f"sample.{ending}")
    back = jetsurf.read(tmp_path / f"sample.{ending}")
    np.testing.assert_array_equal(density.log_prob(back, "qcd"), density.log_prob(sample, "qcd"))
    assert (back.origins, back.cap) == (sample.origins, 5)


def test_a_seed_repeats_and_no_jet_comes_twice(density):
    sample = density.sample(BLOCK + 100, "TOP", seed=7)
    assert_same_jets(sample, density.sample(BLOCK + 100, "top", seed=7))
    ids = np.concatenate([sample.ids, density.sample(100, "top", seed=8).ids])
    assert len(np.unique(ids)) == len(ids)
    leading_deta = [density.sample(2000, name, seed=7).deta[:, 0] for name in ("top", "qcd")]
    assert abs(np.corrcoef(*leading_deta)[0, 1]) < 0.08


def test_far_out_jets_have_a_finite_density(density):
    odd = Jets([[7000.0, 1e-3], [5.0, 5.0]], [[4.0, -3.0], [0.1, 0.1]], [[np.pi, -np.pi], [0.2, 0.2]])
    assert np.isfinite(density.log_prob(odd, "top")).all()


def test_an_empty_jet_keeps_its_row(density, jets):
    pt = jets.pt[:5].copy()
    pt[2] = 0
    scores = density.score(Jets(pt, jets.deta[:5], jets.dphi[:5]), "top", "qcd")
    assert np.isnan(scores[2])
    np.testing.assert_allclose(np.delete(scores, 2), np.delete(density.score(jets[:5], "top", "qcd"), 2), atol=1e-4)


def test_longer_jets_are_cut_and_shorter_caps_refused(density, jets):
    np.testing.assert_array_equal(density.log_prob(jets[:50], "top"), density.log_prob(jets[:50].leading(5), "top"))
    with pytest.raises(JetsurfError, match="cut to 3 constituents, but the model describes 5"):
        density.log_prob(jets.leading(3), "top")


def test_bad_requests_name_their_cause(density, jets):
    with pytest.raises(JetsurfError, match="no class 'higgs'; the classes are qcd, top"):
        density.sample(5, "higgs")
    with pytest.raises(JetsurfError, match="number of jets must be a whole number"):
        density.sample(0, "top")
    with pytest.raises(JetsurfError, match="do not fit"):
        density.sample(2_000_000_000, "top")
    with pytest.raises(JetsurfError, match="both 'top'"):
        density.score(jets, "top", "Tbqq")
