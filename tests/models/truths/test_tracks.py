import numpy as np
import pytest
from scipy import stats

import jetsurf
from jetsurf import Jets, JetsurfError
from jetsurf.jets.features import FEATURE_SETS, TYPES
from jetsurf.models.truths.tracks import draw_features
from jetsurf.stats.calibration import calibration

FULL, KIN = (jetsurf.load("prongs-full-100", cap=3, features=features) for features in ("full", "kin"))


def of_features(jets, jet_class):
    return FULL.log_prob(jets, jet_class) - KIN.log_prob(jets, jet_class)


def proposed(jets, uniform):
    """Features from points in the unit cube, (jets, slots, 5), which owe nothing to the truth; and their ln q."""
    species = np.array([(1, 0), (-1, 0), (0, 1), (0, 2), (1, 3), (-1, 3), (1, 4), (-1, 4)])
    chances = np.array([10, 10, 2, 6, 1, 1, 1, 1]) / 32
    chosen = np.searchsorted(chances.cumsum(), uniform[..., 0])
    charge, kind = species[chosen].transpose(2, 0, 1)
    columns = {"charge": charge} | {name: kind == index for index, name in enumerate(TYPES)}
    log_q = np.log(chances[chosen])
    for axis, unit, k in (("d0", 0.01, 1), ("dz", 0.025, 3)):
        of_error, of_value = stats.lognorm(0.25, scale=unit), stats.t(0.7, scale=2 * unit)
        error, value = of_error.ppf(uniform[..., k]), of_value.ppf(uniform[..., k + 1])
        columns |= {f"{axis}err": error * (charge != 0), f"{axis}val": value * (charge != 0)}
        log_q += (of_error.logpdf(error) + of_value.logpdf(value)) * (charge != 0)
    return Jets(*jets.columns, cap=3, features=columns), log_q.sum(axis=1)


@pytest.mark.parametrize("jet_class", ["qcd", "top"])
def test_the_features_integrate_to_one_and_to_the_samplers_means(jet_class):
    count = 2**17
    same = Jets(*(np.tile(row, (count, 1)) for row in ([400.0, 100.0], [0.05, -0.2], [0.0, 0.0])), cap=3)
    jets, log_q = proposed(same, stats.qmc.Sobol(10, seed=0).random(count).reshape(count, 2, 5))
    weights = np.exp(of_features(jets, jet_class) - log_q)
    assert weights.mean() == pytest.approx(1, abs=0.03)

    def observables(jets):
        x = jets.features
        displaced = np.abs(x["d0val"]) > 3 * x["d0err"]
        return [
            displaced[:, 0],
            displaced.all(axis=1),
            x["isMuon"][:, 1],
            x["dzerr"][:, 1] > 0.03,
            x["charge"][:, 0] > 0,
        ]

    drawn = draw_features(same, jet_class, np.random.default_rng(0))
    np.testing.assert_allclose(
        np.average(observables(jets), 1, weights), np.mean(observables(drawn), axis=1), atol=0.01
    )


def test_the_features_ratio_is_calibrated_and_adds_to_the_kinematic_one():
    samples = [FULL.sample(6000, name) for name in ("top", "qcd")]
    full, kin = ([truth.score(jets, "top", "qcd") for jets in samples] for truth in (FULL, KIN))
    for scores in (full, kin):  # the kinematic truth is the other's marginal
        line = calibration(*scores)
        assert line.pull < 3.5
        assert line.slope.error < 0.03
    assert jetsurf.roc(*full).auc > jetsurf.roc(*kin).auc + 0.01


def test_a_stored_sample_keeps_its_log_prob(tmp_path):
    sample = FULL.sample(200, "top")
    sample.write(tmp_path / "sample.root")
    back = jetsurf.read(tmp_path / "sample.root")
    assert set(back.features) == set(FEATURE_SETS["full"])
    np.testing.assert_array_equal(FULL.log_prob(back, "top"), FULL.log_prob(sample, "top"))


def test_what_it_has_no_formula_for():
    photon = Jets([[500.0]], [[0.0]], [[0.0]], features={name: [[name == "isPhoton"]] for name in FULL.features})
    assert np.isfinite(FULL.log_prob(photon, "top"))
    for name in ("d0val", "dzerr", "charge", "isMuon"):
        assert FULL.log_prob(photon.replace(features=photon.features | {name: np.ones((1, 1))}), "top") == -np.inf
    with pytest.raises(JetsurfError, match="for kin and for full"):
        jetsurf.load("prongs-100", features="kinpid")
    with pytest.raises(JetsurfError, match="shower describes pT, Δη and Δφ alone"):
        jetsurf.load("shower-100", features="full")
