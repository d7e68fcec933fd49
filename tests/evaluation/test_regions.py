import numpy as np
import pytest
from support import toy_jets

from jetsurf import JetsurfError
from jetsurf.evaluation.regions import passing_background
from jetsurf.jets import concatenate
from jetsurf.stats.roc import Curve

MIXED = toy_jets(2000)
JETS = concatenate([MIXED["top"], MIXED["qcd"]])


def curve(scores):
    return Curve((scores[:1000], scores[1000:]))


def noisy(rng, separation):
    return separation * (np.arange(2000) < 1000) + rng.normal(size=2000)


def test_the_excess_lies_where_the_tagger_was_spoiled():
    best = noisy(np.random.default_rng(0), 2)
    heavy = (JETS.mass > np.quantile(JETS.mass[1000:], 0.9)) & (np.arange(2000) >= 1000)
    found = passing_background(JETS, curve(best + 3 * heavy), curve(best), 0.7)
    assert list(found) == ["jet_mass", "jet_pt", "multiplicity", "tau32"]
    for each in found.values():
        assert each.tagger.sum() == pytest.approx(1 / curve(best + 3 * heavy).rejection(0.7).value)
        assert each.optimum.sum() == pytest.approx(1 / curve(best).rejection(0.7).value)
    mass = found["jet_mass"]
    assert not mass.excess[mass.edges[1:] < JETS.mass[heavy].min()].any()
    assert (mass.excess / mass.error).max() > 3
    assert (found["multiplicity"].edges % 1 == 0.5).all()


@pytest.mark.parametrize(("separation", "efficiency", "narrowest"), [(0.5, 0.7, 0.9), (2.6, 0.5, 0.6)])
def test_the_errors_cover_for_two_equally_good_scores(separation, efficiency, narrowest):
    rng, pulls = np.random.default_rng(0), []
    for _ in range(60):
        shared = noisy(rng, separation)
        curves = (curve(shared + 0.5 * rng.normal(size=2000)) for _ in range(2))
        pulls += [x.excess / x.error for x in passing_background(JETS, *curves, efficiency).values()]
    assert narrowest < np.concatenate(pulls).std() < 1.1


def test_few_passing_jets_get_few_bins_and_none_get_none():
    scores = noisy(np.random.default_rng(0), 20)
    assert passing_background(JETS, curve(scores), curve(scores), 0.5) == {}
    found = passing_background(JETS, curve(scores + 50 * (np.arange(2000) == 1500)), curve(scores), 0.5)
    assert all(len(x.excess) <= 2 and (x.error > x.excess).all() for x in found.values())
    with pytest.raises(JetsurfError, match="the signal's, and then"):
        passing_background(MIXED, curve(scores), curve(scores), 0.5)
