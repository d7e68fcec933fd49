"""The setting `inference="bfloat16"`, against float64."""

import numpy as np
import pytest

import jetsurf
from jetsurf.stats.calibration import calibration


@pytest.fixture
def pair(model_folder):
    return lambda kind: (
        jetsurf.load(model_folder(kind), inference="bfloat16"),
        jetsurf.load(model_folder(kind)).double(),
    )


@pytest.mark.parametrize("kind", ["gpt", "binned", "chain binned", "epic-fm", "particlenet"])
def test_scores_are_rounded_by_little(pair, jets, kind):
    rounded, exact = pair(kind)
    errors = rounded.score(jets[:300], "top", "qcd") - exact.score(jets[:300], "top", "qcd")
    assert 0 < errors.std() < 0.05


@pytest.mark.parametrize("kind", ["gpt", "binned", "chain binned"])
def test_sampling_and_scoring_describe_one_distribution(pair, kind):
    rounded, exact = pair(kind)
    sample, gathered = rounded.sample_with_log_prob(500, "top")
    assert 1e-4 < (exact.log_prob(sample, "top") - gathered).std() < 0.05
    assert calibration(*(rounded.score(rounded.sample(4000, name), "top", "qcd") for name in ("top", "qcd"))).pull < 3.5


def test_top_k_stays_in_float32_and_the_fingerprint_tells_the_precision(pair, trained):
    rounded, plain = pair("gpt")[0], trained("gpt")
    sample = rounded.sample(300, "top", top_k=6)
    np.testing.assert_array_equal(sample.pt, plain.sample(300, "top", top_k=6).pt)
    np.testing.assert_array_equal(rounded.log_prob(sample, "top", top_k=6), plain.log_prob(sample, "top", top_k=6))
    assert rounded.fingerprint != plain.fingerprint
