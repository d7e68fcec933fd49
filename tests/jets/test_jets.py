import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_jets, toy_jets

from jetsurf import Jets, JetsurfError
from jetsurf.jets import concatenate
from jetsurf.jets.classes import choose_pair
from jetsurf.jets.identity import seeded_uniform

constituent = st.tuples(st.sampled_from([0, 0.5, 2, 2, 70]), st.sampled_from([-0.3, -0.0, 0.0, 0.2]), st.floats(-9, 9))


def from_lists(jets):
    return Jets(*([[particle[k] for particle in jet] for jet in jets] for k in range(3)))


@given(st.lists(st.lists(constituent, max_size=6), min_size=1, max_size=4), st.randoms(use_true_random=False))
def test_order_and_padding_never_matter(lists, random):
    jets = from_lists(lists)
    shuffled = from_lists([random.sample([*jet, (0, np.nan, 3)], len(jet) + 1) for jet in lists])
    assert_same_jets(jets, shuffled)
    np.testing.assert_array_equal(jets.ids, shuffled.with_slots(9).ids)
    assert (np.diff(jets.pt, axis=1) <= 0).all()
    assert (np.abs(jets.dphi) <= np.float32(np.pi)).all()
    assert jets.multiplicity.tolist() == [sum(pt > 0 for pt, _, _ in jet) for jet in lists]


def test_mass_has_its_closed_form():
    jets = Jets([[100, 50]], [[0.1, -0.2]], [[0.3, 2 * np.pi - 0.1]])
    assert jets.mass[0] == pytest.approx(np.sqrt(2 * 100 * 50 * (np.cosh(0.3) - np.cos(0.4))), rel=1e-5)


def test_selection(jets):
    assert jets["TOP"].counts == jets["Tbqq"].counts == {"top": 1000}
    assert (len(jets[:7]), len(jets[3]), len(jets[jets.label == 0])) == (7, 1, 1000)
    assert (jets.cap, jets.leading(3).cap, jets.leading(3).leading(40).cap) == (None, 3, 3)
    np.testing.assert_array_equal(jets.leading(3).pt, jets.pt[:, :3])


def test_joining_matches_classes_by_name():
    one = [[1.0]], [[0.0]], [[0.0]]
    joined = concatenate([Jets(*one, "Wqq"), toy_jets(2).leading(2), Jets(*one, "wQQ"), Jets(*one)])
    assert (joined.classes, joined.label.tolist(), joined.cap) == (("qcd", "top", "Wqq"), [2, 0, 1, 2, -1], 2)


def test_awkward_arrays_with_missing_entries():
    jets = Jets(*(ak.pad_none(ak.Array(x), 3) for x in ([[1.0, 2.0], []], [[0.1, 0.2], []], [[0.3, 0.4], []])))
    assert jets.pt.tolist() == [[2, 1], [0, 0]]


@pytest.mark.parametrize(
    ("pt", "deta", "message"),
    [
        ([[1], [np.nan]], [[0], [0]], "jet 1 has a pT that is NaN"),
        ([[1e300], [1]], [[0], [0]], "jet 0 has a pT that is NaN or infinite"),
        ([[1], [-1]], [[0], [0]], "jet 1 has a negative pT"),
        ([[1], [1]], [[0], [np.inf]], "jet 1 has an angle that is NaN"),
        ([[1], [1]], [[0], [-999]], "jet 1 has a .Δη. above"),
        ([[1, 2], [1]], [[0], [0, 0]], "jet 0 has different numbers of pt and deta"),
        (np.ones((2, 3)), np.ones((2, 2)), "shapes differ"),
        (np.ones((1, 1025)), np.ones((1, 1025)), "past the limit of 1,024"),
    ],
)
def test_bad_constituents_are_refused(pt, deta, message):
    with pytest.raises(JetsurfError, match=message):
        Jets(pt, deta, deta)


def test_lots_are_uniform_and_independent_between_seeds():
    ids = toy_jets(20_000).ids
    first, second = seeded_uniform(ids, 0, "test"), seeded_uniform(ids, 1, "test")
    assert np.abs(np.histogram(first, 10, (0, 1))[0] - 2000).max() < 150
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.025


def test_signal_and_background_are_inferred_only_where_plain():
    assert choose_pair(["qcd", "top"], None, None) == ("top", "qcd")
    assert choose_pair(["qcd", "top"], "QCD", None) == ("qcd", "top")
    assert choose_pair(["gluon", "quark"], None, None) == ("quark", "gluon")
    for classes in (["w", "z"], ["qcd", "top", "w"]):
        with pytest.raises(JetsurfError, match="say which of"):
            choose_pair(classes, None, None)
