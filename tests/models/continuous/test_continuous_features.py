"""`continuous` with features. The contract tests hold its kinematics, and these all that the features add."""

import itertools
from functools import cache

import numpy as np
import pytest
from scipy import stats
from support import TINY, randomise, toy_jets, with_tracks

import jetsurf
from jetsurf import Jets, JetsurfError
from jetsurf.jets.features import FEATURE_SETS, IMPACT_PARAMETERS, TYPES
from jetsurf.jets.reflections import MIRRORS, reflected
from jetsurf.models.loading import adjusted
from jetsurf.stats.calibration import calibration

BARE = toy_jets(3000).leading(3)
_rng = np.random.default_rng(0)
JETS = with_tracks(BARE)
JETS.features["layers"] = np.float32(_rng.integers(3, 7, BARE.pt.shape) * BARE.mask)
JETS.features["puppi"] = np.float32(np.minimum(_rng.normal(0.8, 0.3, BARE.pt.shape), 1) * BARE.mask)
SMOOTH_ERRORS = with_tracks(BARE, errors=_rng.lognormal(-4, 0.4, BARE.pt.shape))


def model_of(features, steps=1, smooth=False):
    return _trained(features, steps, smooth)


@cache
def _trained(features, steps, smooth):
    jets = SMOOTH_ERRORS if smooth else JETS
    return jetsurf.train(
        "continuous",
        jets,
        features=features,
        steps=steps,
        validate_every=steps,
        learning_rate=1e-2,
        **TINY["continuous"],
    )


@pytest.fixture(params=[False, True], ids=["discrete errors", "continuous errors"])
def full(request):
    return model_of("full", 100, request.param)


def grid(model, name, points):
    """A column's atoms, and points between them, each with its measure."""
    if name == "charge" or name in TYPES:
        return [(value, 1) for value in (range(-3, 4) if name == "charge" else range(2))]
    edges = np.float32(np.sinh(np.linspace(-24, 24, points + 1) + 0.01) * 1e-4)
    middles = np.sinh((np.arcsinh(1e4 * edges[1:]) + np.arcsinh(1e4 * edges[:-1])) / 2) * 1e-4
    widths = np.hypot(middles, 1e-4) * 48 / points
    return [*((atom, 1) for atom in model.atoms()[name]), *zip(middles, widths, strict=True)]


@pytest.mark.parametrize(
    ("features", "points"),
    [("kinpid", 0), ("charge,d0val", 500), ("puppi", 30_000), ("isMuon,layers", 4000), ("dzerr,dzval", 260)],
)
def test_the_features_of_the_last_constituent_sum_to_one(features, points):
    """By brute force, with random weights: what is left is the density with no term for them."""
    model = adjusted(model_of(features, smooth="dzerr" in features), mirrored=False).double()
    randomise(model, spread=0.15)
    cells = list(itertools.product(*(grid(model, name, points) for name in model.features)))
    values, measures = np.array(cells).T
    jet = JETS[(JETS.multiplicity == 2) & (JETS.features["charge"][:, 0] != 0)][0].with_slots(2)
    many = jet[np.zeros(len(cells), int)]
    for name, column in zip(model.features, values, strict=True):
        many.features[name][:, 1] = column
    found = np.exp(model.log_prob(many, "top")) @ measures.prod(axis=0)

    choose = model.network.further.choose

    def first_alone(*arguments):
        terms, *others = choose(*arguments)
        return terms * terms.new_tensor([1, 0]), *others

    model.network.further.choose = first_alone
    assert found == pytest.approx(np.exp(model.log_prob(jet, "top")[0]), rel=2e-3)


def test_the_sampler_gathers_the_log_prob_of_its_jets(full):
    sample, gathered = full.sample_with_log_prob(500, "top")
    assert tuple(sample.features) == FEATURE_SETS["full"]
    np.testing.assert_allclose(full.log_prob(sample, "top"), gathered, atol=2e-3)


def test_the_sampler_draws_from_the_log_prob(full):
    """Against the other class, and against a model that has hardly been trained, with which no error cancels."""
    rough = model_of("full", 5, len(full.atoms()["d0err"]) == 1)
    full.check_comparable(rough)
    for sides in ([(full, "top"), (full, "qcd")], [(full, "top"), (rough, "top")]):
        samples = [model.sample(1200, name, seed=seed) for seed, (model, name) in enumerate(sides)]
        ratios = [np.subtract(*(model.log_prob(jets, name) for model, name in sides)) for jets in samples]
        line = calibration(*ratios)
        assert line.pull < 3.5
        assert line.slope.error < 0.08


def test_its_constituents_are_like_the_real_ones(full):
    real = JETS if len(full.atoms()["d0err"]) > 1 else SMOOTH_ERRORS
    sample = full.sample(1000, "top")
    found, expected = ({name: x[jets.mask] for name, x in jets.features.items()} for jets in (sample, real["top"]))
    for name in IMPACT_PARAMETERS:
        assert ((found[name] != 0) == (found["charge"] != 0)).mean() > 0.999
        assert stats.ks_2samp(found[name], expected[name]).statistic < 0.07
    assert (sum(found[name] for name in TYPES) == 1).all()
    if real is JETS:
        usual = np.where(sample.pt[sample.mask] > 10, 0.01, 0.04) * (found["charge"] != 0)
        assert np.isclose(found["dzerr"], 2 * usual).mean() > 0.995


def test_the_features_add_to_the_ratio():
    test = with_tracks(toy_jets(1500, seed=1).leading(3), 1)
    unrelated = with_tracks(test.replace(label=np.zeros_like(test.label)), 2)
    scores = [model_of("full", 100).score(jets, "top", "qcd") for jets in (test, unrelated)]
    aucs = [jetsurf.roc(each[test.label == 1], each[test.label == 0]).auc for each in scores]
    assert aucs[0] > aucs[1] + 0.04


def test_mirror_images_are_equally_likely(full):
    assert len(full.mirrors) == 4
    images = [full.log_prob(reflected(JETS[:50], signs), "top") for signs in MIRRORS]
    np.testing.assert_allclose(images, [images[0]] * 4, atol=1e-4)


def test_unseen_values_have_a_finite_density_and_impossible_ones_are_refused(full):
    def jet(**values):
        features = {name: [[values.get(name, 0)]] for name in full.features}
        return Jets([[9.0]], [[0.1]], [[0.1]], features=features)

    for odd in (jet(), jet(charge=2, isPhoton=1, isMuon=1), jet(d0val=3e38, d0err=1e-40, dzval=-1e-40, dzerr=-1)):
        assert np.isfinite(full.log_prob(odd, "top")).all()
    with pytest.raises(JetsurfError, match=r"isMuon must be a whole number from 0 to 1, not 0\.5"):
        full.log_prob(jet(isMuon=0.5), "top")
    with pytest.raises(JetsurfError, match="needs charge"):
        full.log_prob(BARE, "top")


def test_a_column_is_discrete_continuous_or_both():
    assert model_of("isMuon,layers").atoms() == {"layers": [3, 4, 5, 6]}
    assert model_of("puppi").atoms() == {"puppi": [1]}
    assert model_of("dzerr,dzval", smooth=True).atoms() == {"dzerr": [0], "dzval": [0]}


def test_densities_in_other_measures_are_not_compared():
    with pytest.raises(JetsurfError, match="differ in features"):
        model_of("kinpid").check_comparable(model_of("puppi"))
    with pytest.raises(JetsurfError, match="differ in discrete values"):
        model_of("full", 100).check_comparable(model_of("full", 100, True))


def test_refinement_and_files_keep_the_features(tmp_path, monkeypatch):
    monkeypatch.setattr("jetsurf.pipeline.refining.NORMALISING_DRAWS", 500)
    refined = jetsurf.refine(model_of("full", 100), JETS[:600], tmp_path / "refined", steps=10, **TINY["tagger"])
    assert refined.features == refined.refiner.features == FEATURE_SETS["full"]
    sample, gathered = refined.sample_with_log_prob(100, "qcd")
    sample.write(tmp_path / "sample.parquet")
    back = jetsurf.read(tmp_path / "sample.parquet")
    np.testing.assert_allclose(jetsurf.load(tmp_path / "refined").log_prob(back, "qcd"), gathered, atol=2e-3)
