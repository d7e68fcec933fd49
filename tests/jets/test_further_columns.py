"""Each further column here is a known function of the kinematics, so it shows wherever it loses its place."""

import awkward as ak
import numpy as np
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st
from support import toy_jets

import jetsurf
from jetsurf import Jets, JetsurfError, JetsurfWarning
from jetsurf.io.writing import write
from jetsurf.jets import concatenate
from jetsurf.jets.reflections import reflected
from jetsurf.training.settings import TrainingSettings
from jetsurf.training.spool import Spool, write_spool


def further(pt):
    leading = pt.max(axis=1)
    per_jet = {"eta": leading.astype(float) / 3, "event": np.uint64(2**64 - 1) - leading.view(np.uint32)}
    return {"features": {"charge": -pt, "energy": 2 * pt}, "per_jet": per_jet}


def shuffled_jets(count=300, seed=0):
    plain = toy_jets(count, seed=seed).with_slots(8)
    order = np.random.default_rng(seed).permuted(np.tile(np.arange(8), (count, 1)), axis=1)
    pt, deta, dphi = (np.take_along_axis(x, order, axis=1) for x in plain.columns)
    return Jets(pt, deta, dphi, plain.label, plain.classes, **further(pt))


def assert_in_place(jets):
    for kind, expected in further(jets.pt).items():
        assert getattr(jets, kind).keys() == expected.keys()
        for name, values in expected.items():
            np.testing.assert_array_equal(getattr(jets, kind)[name], values, strict=True)


@given(st.integers(0, 2**32), st.integers(1, 9))
def test_they_follow_their_jets_and_constituents(seed, slots):
    jets = shuffled_jets(20, seed)
    np.testing.assert_array_equal(jets.ids, toy_jets(20, seed=seed).ids)
    pieces = jets[3], jets["top"].leading(slots), jets[::-2].with_slots(slots), reflected(jets, np.array([-1, 1]))
    for each in (jets, *pieces, concatenate(pieces), *jetsurf.stream(*pieces, classes={"t": "top"}).in_blocks(7)):
        assert_in_place(each)


def test_lists_ties_and_other_kinematics():
    for charge in ([1, -1, 0], [-1, 1, 0]):
        jets = Jets(
            [[5, 5, 9]], [[0, 0, 0]], [[0, 0, 0]], "top", features={"charge": ak.Array([charge])}, per_jet={"n": [7]}
        )
        assert jets.features["charge"].tolist() == [[0, -1, 1]]
    other = jets.with_kinematics(np.array([[1, 0, 2]]), jets.deta, jets.dphi)
    assert (other.features["charge"].tolist(), other.per_jet["n"], other.classes) == ([[1, 0]], [7], ("top",))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"features": {"d0": [[np.nan]]}}, "jet 0 has a d0 that is NaN"),
        ({"features": {"d0": [[1, 2]]}}, "different numbers of pt and d0"),
        ({"features": {"pt": [[1]]}}, "cannot name"),
        ({"per_jet": {"a/b": [1]}}, "cannot name"),
        ({"per_jet": {"weight": [1, 2]}}, "a number for each of 1 jets"),
    ],
)
def test_bad_columns_are_refused(given, message):
    with pytest.raises(JetsurfError, match=message):
        Jets([[1]], [[0]], [[0]], **given)


@pytest.mark.parametrize("name", ["a.parquet", "a.root", "a.h5", "compact.parquet"])
def test_they_come_back_from_our_files(tmp_path, name):
    jets = shuffled_jets(17_000)
    write(jets, tmp_path / name, compact=name.startswith("compact"))
    assert_in_place(jetsurf.read(tmp_path / name))
    assert jetsurf.stream(tmp_path / name).census.fingerprint == jetsurf.stream(jets).census.fingerprint
    if name == "a.root":
        with uproot.open(tmp_path / name) as file:
            assert {"part_charge", "jet_event"} <= set(file["tree"].keys())


def test_they_come_back_from_the_spool(tmp_path):
    write_spool(tmp_path, jetsurf.stream(shuffled_jets()), 4, TrainingSettings(steps=1), 0)
    spool = Spool(tmp_path)
    assert spool.train.count + spool.validation.count == 300
    for jets in (*spool.train.in_order(100), *spool.validation.in_order(100)):
        assert_in_place(jets)


def test_the_fingerprint_covers_them_in_any_pieces():
    jets = shuffled_jets()
    variants = [jets, jets.replace(features={}), jets.replace(per_jet={}), toy_jets(300)]
    variants += [jets.replace(features=jets.features | {"charge": jets.pt}), jets.replace(features={"q": jets.pt})]
    variants += [jets.replace(features={"d0": jets.pt}), jets.replace(per_jet=jets.per_jet | {"eta": np.ones(300)})]
    fingerprints = [jetsurf.stream(each).census.fingerprint for each in variants]
    assert len(set(fingerprints)) == len(variants)
    assert jetsurf.stream(jets[:7].with_slots(11), jets[7:]).census.fingerprint == fingerprints[0]


def test_a_column_that_only_some_jets_have_is_dropped_with_a_warning(tmp_path):
    jets = shuffled_jets()
    mixed = jetsurf.stream(jets, jets.replace(features={"charge": -jets.pt}))
    with pytest.warns(JetsurfWarning, match="Only some jets have energy"):
        write(mixed, tmp_path / "mixed.parquet")
    assert list(jetsurf.read(tmp_path / "mixed.parquet").features) == list(mixed.collect().features) == ["charge"]
