"""Fields of records, indices, joined lists and units, in every format; and the layouts that are made of them."""

import json

import awkward as ak
import h5py
import numpy as np
import pytest
import uproot
import vector
from mock_files import FORMS, lists, records, save_hdf5, stored
from support import SHARED, needs_shared, toy_jets

import jetsurf
from jetsurf import JetsurfError, JetsurfWarning

JETS = toy_jets(60)
JETS = JETS.with_kinematics(5 * JETS.pt, JETS.deta, JETS.dphi)
AXIS = dict(zip(("eta", "phi"), np.random.default_rng(0).uniform(-2, 2, (2, 60)), strict=True))
RELATIVE = dict(zip(("pt", "deta", "dphi"), JETS.columns, strict=True))
ABSOLUTE = {"pt": JETS.pt, "eta": JETS.deta + AXIS["eta"][:, None], "phi": JETS.dphi + AXIS["phi"][:, None]}
MOMENTA = vector.array(ABSOLUTE | {"mass": 0 * JETS.pt})


def assert_close(jets, classes=None, expected=JETS, tolerance=1e-5):
    for found, wanted in zip(jets.columns, expected.columns, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=tolerance, atol=tolerance)
    if classes:
        assert np.array(jets.classes)[jets.label].tolist() == np.array(list(classes))[JETS.label].tolist()


@pytest.mark.parametrize("form", FORMS)
def test_fields_of_records(tmp_path, form):
    source = stored(form, tmp_path / "own", {"a": JETS.pt, "unused": JETS.pt, "b": JETS.deta, "c": JETS.dphi})
    assert_close(jetsurf.read(source, columns={"pt": "pf.a", "deta": "pf.b", "dphi": "pf.c"}), "01")
    with pytest.raises(JetsurfError, match=r"no column 'pf\.d'"):
        jetsurf.read(source, columns={"pt": "pf.a", "deta": "pf.b", "dphi": "pf.d"})
    assert_close(jetsurf.read(stored(form, tmp_path / "known", RELATIVE)), None if "groups" in form else "01")


def test_jets_that_hold_their_constituents_give_their_axis():
    constituents = ak.zip({name: lists(x) for name, x in ABSOLUTE.items()})
    jets = ak.Array({"pt": JETS.pt.sum(axis=1), **AXIS, "constituents": constituents})
    for columns in (None, {"pt": "constituents.pt"}):
        assert_close(jetsurf.read(jets, columns=columns))


@pytest.mark.parametrize("coordinates", ["to_xyzt", "to_rhophietatau"])
def test_saved_vector_arrays(tmp_path, coordinates):
    momenta = getattr(vector.zip({name: lists(getattr(MOMENTA, name)) for name in (*ABSOLUTE, "M")}), coordinates)
    ak.to_parquet(momenta(), tmp_path / "a.parquet")
    np.save(tmp_path / "b.npy", np.asarray(getattr(MOMENTA, coordinates)()))
    for name in ("a.parquet", "b.npy"):
        assert_close(jetsurf.read(tmp_path / name), expected=jetsurf.read(MOMENTA))


@pytest.mark.parametrize("form", ["awkward", "parquet", "RNTuple"])
def test_an_index_into_lists_and_lists_end_to_end(tmp_path, command, form):
    table = lists(np.stack(JETS.columns, axis=2))
    source = ak.Array({"hard": table[:, :2], "soft": table[:, 2:], "flags": np.eye(2)[JETS.label]})
    columns = {role: f"soft[{k}]+hard[:,:,{k}]" for k, role in enumerate(RELATIVE)} | {"label": "flags"}
    if form == "parquet":
        ak.to_parquet(source, source := tmp_path / "a.parquet")
        option = ",".join(map("=".join, columns.items()))
        assert json.loads(command("inspect", source, "--columns", option, "--json"))["constituents"] == JETS.mask.sum()
    elif form == "RNTuple":
        with uproot.recreate(tmp_path / "a.root") as file:
            file.mkrntuple("jets", source)
        source = tmp_path / "a.root"
    assert_close(jetsurf.read(source, columns=columns), "01")
    with pytest.raises(JetsurfError, match="has no such entry"):
        jetsurf.read(source, columns=columns | {"pt": "hard[3]"})


@pytest.mark.parametrize("axis", [1, 2])
@pytest.mark.parametrize("order", ["px py pz E", "E px py pz"])
def test_an_array_of_four_momenta_needs_no_mapping(axis, order):
    array = np.stack([getattr(MOMENTA, name) for name in order.split()], axis=axis)
    assert_close(jetsurf.read(array), expected=jetsurf.read(MOMENTA))
    with pytest.raises(JetsurfError, match="does not say what its entries are"):
        jetsurf.read(np.stack([*ABSOLUTE.values(), 0 * JETS.pt], axis=axis))


def test_null_padding_half_precision_and_one_hot_labels(tmp_path):
    padded = {name: ak.pad_none(lists(x), 9, clip=True) for name, x in RELATIVE.items()}
    ak.to_parquet(ak.Array(padded | {"label": np.eye(2)[JETS.label]}), tmp_path / "a.parquet")
    assert_close(jetsurf.read(tmp_path / "a.parquet"), "01")
    ak.to_parquet(ak.Array(padded | {"pt": ak.fill_none(padded["pt"], 1.0)}), tmp_path / "b.parquet")
    with pytest.raises(JetsurfError, match="an angle that is NaN"):
        jetsurf.read(tmp_path / "b.parquet")
    half = {"px": 0.6 * JETS.pt, "py": 0.8 * JETS.pt, "deta": JETS.deta, "dphi": JETS.dphi}
    assert JETS.pt.max() ** 2 > float(np.finfo(np.float16).max)
    assert_close(jetsurf.read({name: x.astype(np.float16) for name, x in half.items()}), tolerance=1e-3)
    with pytest.raises(JetsurfError, match="at most one set"):
        jetsurf.read(RELATIVE | {"label": np.ones((60, 2))})


def test_a_job_that_selected_nothing_is_noted(tmp_path):
    for name, rows in (("a", slice(None)), ("b", slice(0))):
        np.savez(tmp_path / name, **{key: x[rows] for key, x in RELATIVE.items()})
    with pytest.warns(JetsurfWarning, match=r"b\.npz: It holds no jets"):
        assert_close(jetsurf.read(tmp_path))
    with pytest.raises(JetsurfError, match=r"b\.npz: it holds no jets"):
        jetsurf.read(tmp_path / "b.npz")


@pytest.mark.parametrize("per_gev", [1000, 1])
def test_atlas_top_tagging(tmp_path, command, per_gev):
    datasets = {f"fjet_clus_{name}": x for name, x in (ABSOLUTE | {"pt": per_gev * JETS.pt, "E": JETS.pt}).items()}
    datasets |= {f"fjet_{name}": x for name, x in AXIS.items()} | {"labels": JETS.label}
    path = save_hdf5(tmp_path / "a.h5", datasets)
    assert_close(jetsurf.read(path), ("qcd", "top"))
    with h5py.File(path) as file:
        assert_close(jetsurf.read(file), ("qcd", "top"))
    described = f"ATLAS top tagging, HDF5{', in MeV' * (per_gev > 1)}\ncolumns left out: fjet_clus_E\n"
    assert described in command("inspect", path)
    save_hdf5(path, datasets | {"training_weights": AXIS["eta"] + 3})
    np.testing.assert_array_equal(jetsurf.read(path).weight, AXIS["eta"] + 3)


def test_atlas_structured_files(tmp_path):
    padded = {name: np.where(JETS.mask, x, np.nan) for name, x in (RELATIVE | {"pt": 1000 * JETS.pt}).items()}
    jets = records(pt=1000 * JETS.pt.sum(axis=1), **AXIS, flavour_label=JETS.label, eventNumber=np.arange(60) // 2)
    flow = records(**padded, valid=JETS.mask)
    path = save_hdf5(tmp_path / "a.h5", {"jets": jets, "flow": flow, "tracks": flow[:, :2]})
    with h5py.File(path, "a") as file:
        file["jets"].attrs["flavour_label"] = ["top", "qcd"]
    with pytest.raises(JetsurfError, match="flow and tracks both hold jets"):
        jetsurf.read(path)
    for options in ({"tree": "flow"}, {"columns": {role: f"flow.{role}" for role in RELATIVE}}):
        assert_close(found := jetsurf.read(path, **options), ("top", "qcd"))
        np.testing.assert_array_equal(found.per_jet["event_id"], jets.eventNumber)
    assert_close(jetsurf.read(path, tree="tracks"), expected=JETS.leading(2))


def test_hls4ml(tmp_path):
    particles, jets = np.ones((60, 4, 16)), np.zeros((60, 59))
    particles[..., [5, 8, 11]] = np.stack(JETS.leading(4).columns, axis=2)
    jets[np.arange(60), np.array([53, 57])[JETS.label]] = 1
    found = jetsurf.read(save_hdf5(tmp_path / "a.h5", {"jetConstituentList": particles, "jets": jets}))
    assert_close(found, ("gluon", "top"), JETS.leading(4))
    assert found.cap == 4


@needs_shared
@pytest.mark.parametrize(
    "name", ["atlas_top.h5", "salt_jets.h5", "zipped_rntuple.root", "padnone.parquet", "half_deta.h5", "onehot.npz"]
)
def test_the_same_jets_from_the_field(name):
    jets = jetsurf.read(SHARED / "field" / name)
    scalar_pt = jets.pt.sum(axis=1)
    assert (len(jets), jets.mask.sum()) == (100, 5039)
    assert list(jets.counts.values()) == ([] if name in ("padnone.parquet", "half_deta.h5") else [50, 50])
    found = [scalar_pt.min(), scalar_pt.max(), *(x[0, 0] for x in jets.columns)]
    assert found == pytest.approx([556.2, 660.6, 204.524, -0.019442, 0.093275], rel=1e-3)


@needs_shared
@pytest.mark.parametrize(
    ("name", "columns", "expected"),
    [
        ("channels_first.npy", None, (40, 1895, None)),
        ("channels_first.npy", {"px": 0, "py": 1, "pz": 2}, (40, 1895, None)),
        ("hls4ml_30p.h5", None, (100, 2898, 30)),
        ("jobs_empty", None, (10, 455, None)),
    ],
)
def test_other_jets_from_the_field(name, columns, expected):
    jets = jetsurf.read(SHARED / "field" / name, columns=columns)
    assert (len(jets), jets.mask.sum(), jets.cap) == expected
