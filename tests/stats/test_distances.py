from types import SimpleNamespace

import numpy as np
import pytest
from scipy.linalg import sqrtm
from support import oracle, toy_jets

from jetsurf.evaluation.observables import Observables
from jetsurf.stats.distances import frechet_distance, kernel_distance, squared_mmd, wasserstein
from jetsurf.stats.histograms import overlay

pytestmark = pytest.mark.filterwarnings("ignore")  # jetnet's
JETS = toy_jets(3000, slots=8)
SIDES = Observables(JETS["qcd"]), Observables(JETS["top"])


@pytest.fixture
def metrics(monkeypatch):
    gen_metrics = oracle("jetnet.evaluation.gen_metrics")

    monkeypatch.setattr(gen_metrics, "rng", np.random.default_rng(1))
    # jetnet calls sqrtm in a form that SciPy has dropped.
    monkeypatch.setattr(gen_metrics, "linalg", SimpleNamespace(sqrtm=lambda x, disp: (sqrtm(x), None)))
    return gen_metrics


def as_jetnet(side):
    return np.stack([side.jets.deta, side.jets.dphi, side.jets.pt / side.pt[:, None]], axis=2)


@pytest.mark.parametrize("name", ["w1_mass", "w1_deta", "w1_pt"])
def test_w1_is_jetnets_on_the_same_resamples(metrics, name):
    values = [side.for_wasserstein()[name] for side in SIDES]
    masks = None if name == "w1_mass" else tuple(side.jets.mask for side in SIDES)
    found = wasserstein(*values, np.random.default_rng(1), masks)
    expected = (metrics.w1m if masks is None else metrics.w1p)(*map(as_jetnet, SIDES), num_eval_samples=1500)
    column = {"w1_deta": 0, "w1_pt": 2}.get(name)
    assert (found.value, found.error) == pytest.approx([x if column is None else x[column] for x in expected], rel=1e-4)


def test_fpd_and_kpd_are_jetnets(metrics):
    features = [side.polynomials for side in SIDES]
    theirs = metrics.get_fpd_kpd_jet_features(as_jetnet(SIDES[0])[:20], efp_jobs=1)
    np.testing.assert_allclose(np.sort(features[0][:20], axis=1), np.sort(theirs, axis=1), rtol=1e-5, atol=1e-12)
    found = frechet_distance(*features, np.random.default_rng(42))
    assert (found.value, found.error) == pytest.approx(
        metrics.fpd(*features, min_samples=600, max_samples=1500), rel=0.02
    )
    found, (expected, error) = (
        kernel_distance(*features, np.random.default_rng(0)),
        metrics.kpd(*features, batch_size=1500),
    )
    assert found.value == pytest.approx(expected, abs=1.5 * error)
    assert squared_mmd(features[0][:600], features[1][:700]) == pytest.approx(
        metrics._mmd_poly_quadratic_unbiased(features[0][:600], features[1][:700]), rel=1e-7
    )


def test_closed_forms_for_shifted_gaussians():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 20_000, 2)) + np.array([0, 0.5])[:, None, None]
    assert wasserstein(first[:, 0], second[:, 0], rng).value == pytest.approx(0.5, abs=0.03)
    assert frechet_distance(first, second, rng).value == pytest.approx(
        (0.25 / np.abs(first).max(axis=0) ** 2).sum(), rel=0.08
    )


def test_histogram_errors_count_jets_and_not_constituents():
    values = np.random.default_rng(0).normal(size=(2000, 1))
    single, copied = overlay(values, values), overlay(values, np.tile(values, 5))
    np.testing.assert_allclose(copied.generated_error, copied.real_error)
    share = np.array(single.real) * np.diff(single.edges)
    np.testing.assert_allclose(single.real_error * np.diff(single.edges), np.sqrt(share * (1 - share) / 2000))
