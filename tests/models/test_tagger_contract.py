import numpy as np
import pytest
from support import TAGGERS, TINY, toy_jets

import jetsurf
from jetsurf import Jets, JetsurfError
from jetsurf.jets import concatenate


@pytest.fixture(params=TAGGERS)
def tagger(request, trained):
    return trained(request.param)


def test_it_comes_close_to_the_closed_form_optimum(tagger):
    jets = toy_jets(4000, seed=1)
    count = jets.multiplicity
    radius, log_pt = jets.deta**2 + jets.dphi**2, np.log(np.where(jets.mask, jets.pt, 1))
    of_angles = radius * (1 / 0.09 - 1 / 0.16) / 2 - 2 * np.log(4 / 3)
    optimal = ((of_angles + 0.4 * (log_pt - 2.2) / 0.49) * jets.mask).sum(axis=1) + (2 * count - 7) * np.log(1.5)
    best, found = (
        jetsurf.roc(s[jets.label == 1], s[jets.label == 0]) for s in (optimal, tagger.score(jets, "top", "qcd"))
    )
    assert 0 < best.auc - found.auc < 0.025


def test_batch_and_padding_change_nothing(tagger, jets):
    scores = tagger.score(jets[:200], "top", "qcd")
    np.testing.assert_allclose([tagger.score(jets[k], "top", "qcd")[0] for k in range(20)], scores[:20], atol=1e-4)
    np.testing.assert_allclose(tagger.double().score(jets[:200], "qcd", "top"), -scores, atol=1e-4)


def test_an_empty_jet_scores_nan_and_coinciding_constituents_do_not(tagger):
    scores = tagger.score(Jets([[0, 0], [5, 5]], [[0, 0], [0.1, 0.1]], [[0, 0], [0.1, 0.1]]), "top", "qcd")
    assert np.isnan(scores).tolist() == [True, False]


def test_the_score_does_not_carry_the_training_odds():
    jets = toy_jets(3000)["qcd"]
    same = [Jets(*part.columns, name) for part, name in ((jets[:1350], "a"), (jets[1350:], "b"))]
    model = jetsurf.train("pet", concatenate(same), steps=60, **TINY["pet"])
    assert abs(model.score(jets, "a", "b").mean()) < 0.5  # the odds alone would give ln 9


def test_one_class_is_refused_and_the_folder_stays_free(jets, tmp_path):
    with pytest.raises(JetsurfError, match="needs two classes"):
        jetsurf.train("pet", jets["top"], tmp_path, steps=1, **TINY["pet"])
    assert jetsurf.train("pet", jets, tmp_path, steps=1, **TINY["pet"]).classes == ("qcd", "top")
