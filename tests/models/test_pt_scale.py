"""Jets in another unit than the training jets' are refused, and outliers and other spectra are not."""

import numpy as np
import pytest
from support import SHARED, STORED, needs_shared

import jetsurf
from jetsurf import JetsurfError, JetsurfWarning
from jetsurf.models.registry import KINDS, model_type
from jetsurf.models.trainable import Survey


def scaled(jets, factor):
    return jets.replace(pt=(jets.pt * factor).astype(np.float32))


@pytest.fixture(params=[*KINDS, "blob", "reweighted"])
def model(request, trained):
    """The built-in kinds as the release stored them, whose records do not hold the scale."""
    return jetsurf.load(STORED / "format-1" / request.param) if request.param in KINDS else trained(request.param)


def test_other_units_are_refused(model, jets):
    some = jets[:20]
    for factor in (1000, 1e-3, 1 / some.pt.sum(axis=1, keepdims=True), np.where(some.label, 1000, 1)[:, None]):
        with pytest.raises(JetsurfError, match=r"of 20 jets have a leading pT near .* same unit"):
            model.score(scaled(some, factor), "top", "qcd")


@pytest.mark.parametrize("kind", ["gpt", "pet"])
def test_outliers_and_other_spectra_are_scored(trained, jets, kind):
    for factor in (10, 0.2, np.where(np.arange(200) < 20, 1000, 1)[:, None]):
        assert np.isfinite(trained(kind).score(scaled(jets[:200], factor), "top", "qcd")).all()
    with pytest.warns(JetsurfWarning, match="1 of 1 jets"):
        trained(kind).score(scaled(jets[:1], 1000), "top", "qcd")


@needs_shared
@pytest.mark.parametrize("kind", ["continuous", "epic-fm", "gpt", "tagger"])
def test_the_statistics_tell_the_scale_of_real_jets(kind):
    jets = next(iter(jetsurf.stream(SHARED / "jets").in_blocks(2000))).leading(40)
    model_class = model_type(kind)
    settings = model_class.Settings(layers=1, width=8)
    model = model_class(settings, ("qcd", "top"), model_class.measure(settings, Survey(jets, np.ones((2, 41)))))
    assert 1 / 2.5 < model.typical_leading_pt() / np.median(jets.pt[:, 0]) < 2.5
