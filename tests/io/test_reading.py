"""The same jets, saved in every way that is read."""

import pickle
import shutil

import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_jets, toy_jets

import jetsurf
from jetsurf import JetsurfError
from jetsurf.io.stream import CHUNK

JETS = toy_jets(50)
RNG = np.random.default_rng(0)
AXIS_ETA, AXIS_PHI = RNG.uniform(-2, 2, (50, 1)), RNG.choice([-3.1, 3.1, 0.4], (50, 1))
ETA, PHI = JETS.deta + AXIS_ETA, (JETS.dphi + AXIS_PHI + np.pi) % (2 * np.pi) - np.pi
PX, PY, PZ = JETS.pt * np.cos(PHI), JETS.pt * np.sin(PHI), JETS.pt * np.sinh(ETA)


def ragged(values):
    return ak.unflatten(values[JETS.mask], JETS.multiplicity)


JETCLASS = {
    **{f"part_{name}": ragged(x) for name, x in {"px": PX, "py": PY, "pz": PZ, "dphi": JETS.dphi}.items()},
    "part_deta": ragged(JETS.deta * np.sign(AXIS_ETA)),
    "jet_eta": AXIS_ETA[:, 0],
    "jet_phi": AXIS_PHI[:, 0],
    "label_QCD": (JETS.label == 0).astype(np.float32),
    "label_Tbqq": JETS.label.astype(np.int32),
    "label_Hbb": np.zeros(50, bool),
}


def assert_close(jets, about_sum=False):
    deta, dphi = JETS.deta, JETS.dphi
    if about_sum:
        px, py, pz = (x.sum(axis=1, keepdims=True) for x in (PX, PY, PZ))
        deta, dphi = ETA - np.arcsinh(pz / np.hypot(px, py)), np.angle(np.exp(1j * PHI) / (px + 1j * py))
    for found, expected in zip(jets.columns, (JETS.pt, deta, dphi), strict=True):
        np.testing.assert_allclose(found, expected * JETS.mask, rtol=1e-5, atol=1e-5)
    np.testing.assert_array_equal(jets.label, JETS.label)


def write_tree(file, name, columns):
    file.mktree(name, {key: ak.Array(x).type.content for key, x in columns.items()}).extend(columns)


@pytest.mark.parametrize("form", ["parquet", "awkward parquet", "TTree", "RNTuple", "dict", "records", "frame"])
def test_jetclass_in_any_container(tmp_path, form):
    source = tmp_path / "no ending: [1]"
    if "parquet" in form:
        pq.write_table(
            ak.to_arrow_table(ak.Array(JETCLASS), extensionarray="awkward" in form), source, row_group_size=7
        )
    elif form in ("TTree", "RNTuple"):
        with source.open("w+b") as raw, uproot.recreate(raw) as file:
            write_tree(file, "meta", {"run": np.arange(3)})
            write_tree(file, "ntuples/Jets", JETCLASS) if form == "TTree" else file.mkrntuple("Jets", JETCLASS)
    elif form == "frame":
        source = pd.DataFrame({name: list(ak.to_list(x)) for name, x in JETCLASS.items()})
    else:
        source = JETCLASS if form == "dict" else ak.Array(JETCLASS)
    jets = jetsurf.read(source)
    assert_close(jets)
    assert jets.classes == ("qcd", "top")


def test_two_trees_of_jets_need_a_choice(tmp_path):
    with uproot.recreate(tmp_path / "two.root") as file:
        write_tree(file, "a", {key: x[:5] for key, x in JETCLASS.items()})
        write_tree(file, "b", JETCLASS)
    with pytest.raises(JetsurfError, match="a and b both hold jets"):
        jetsurf.read(tmp_path / "two.root")
    assert_close(jetsurf.read(tmp_path / "two.root", tree="b"))


@pytest.mark.parametrize(
    "options", [{"format": "fixed"}, {"format": "table"}, {"format": "table", "complib": "blosc", "complevel": 5}]
)
def test_the_top_reference_in_both_pandas_formats(tmp_path, monkeypatch, options):
    parts = {"E": np.hypot(JETS.pt, PZ), "PX": PX, "PY": PY, "PZ": PZ}
    columns = {f"{name}_{slot}": x[:, slot] for slot in range(6) for name, x in parts.items()}
    frame = pd.DataFrame(columns | {"truthE": 1.0 * JETS.label, "ttv": 0, "is_signal_new": JETS.label})
    frame.to_hdf(tmp_path / "top.h5", key="any_key", **options)
    monkeypatch.delattr(pickle, "loads")
    assert_close(jetsurf.read(tmp_path / "top.h5"), about_sum=True)


def test_own_names_unsorted_with_zeros_anywhere_and_across_pi(tmp_path):
    order = RNG.permuted(np.tile(np.arange(9), (50, 1)), axis=1)
    pt, eta, phi = (np.take_along_axis(np.pad(x, ((0, 0), (0, 3))), order, 1) for x in (JETS.pt, ETA, PHI))
    with h5py.File(tmp_path / "own.h5", "w") as file:
        file.update({"g/pf": np.stack([phi, eta], 2), "g/hard": pt, "g/kind": np.array([b"QCD", b"top"])[JETS.label]})
        file.update({"g/axis": np.hstack([AXIS_ETA, AXIS_PHI])})
    columns = {"pt": "hard", "eta": "pf[1]", "phi": "pf[0]", "label": "kind"}
    assert_close(jetsurf.read(tmp_path / "own.h5", columns=columns), about_sum=True)
    assert_close(jetsurf.read(tmp_path / "own.h5", columns=columns | {"jet_eta": "axis[0]", "jet_phi": "axis[1]"}))
    with pytest.raises(JetsurfError, match=r"own.h5: no known layout has the columns .*hard.*columns"):
        jetsurf.read(tmp_path / "own.h5")
    with pytest.raises(JetsurfError, match="no column 'soft'"):
        jetsurf.read(tmp_path / "own.h5", columns=columns | {"pt": "soft"})


def test_one_array_in_memory_or_on_disk(tmp_path):
    array, columns = np.stack(JETS["top"].columns, axis=2), {"pt": 0, "deta": 1, "dphi": 2}
    np.save(tmp_path / "c.npy", array)
    np.save(tmp_path / "f.npy", np.asfortranarray(array))
    for source in (array, tmp_path / "c.npy", tmp_path / "f.npy"):
        assert_same_jets(jetsurf.read(source, columns=columns, label="top"), JETS["top"])


def test_quark_gluon_jetnet_aspen_and_omnilearn(tmp_path):
    np.savez_compressed(
        tmp_path / "qg.npz", X=np.stack([JETS.pt, ETA, PHI % (2 * np.pi), 22 * JETS.mask], 2), y=1.0 * JETS.label
    )
    assert_close(jetsurf.read(tmp_path / "qg.npz"), about_sum=True)

    log_pt, zeros = np.log(np.where(JETS.mask, JETS.pt, 1)), np.zeros_like(PX)
    angles, axis = [JETS.deta, JETS.dphi], np.hstack([np.full((50, 1), 500), AXIS_ETA, AXIS_PHI, AXIS_PHI])
    files = {
        "w150.hdf5": {"particle_features": np.stack([*angles, JETS.pt / 500, JETS.mask], 2), "jet_features": axis},
        "aspen.h5": {
            "PFCands": np.stack([2 * PX, 2 * PY, 2 * PZ, *[zeros] * 7, zeros + 0.5], 2),
            "jet_kinematics": axis,
        },
        "old.h5": {
            "data": np.stack([*angles, np.log1p(-JETS.pt / 500), log_pt, *[zeros] * 3], 2),
            "pid": np.eye(2)[JETS.label],
        },
        "new.h5": {"data": np.stack([*angles, log_pt, log_pt, *[zeros] * 5], 2), "pid": JETS.label},
    }
    for name, datasets in files.items():
        with h5py.File(tmp_path / name, "w") as file:
            file.update(datasets)
        jets = jetsurf.read(tmp_path / name)
        assert jets.classes == {"w150.hdf5": ("w",), "aspen.h5": ()}.get(name, ("0", "1"))
        assert_close(jets if "pid" in datasets else jets.replace(label=JETS.label))


def test_folders_globs_and_classes(tmp_path):
    JETS["top"].write(tmp_path / "b.root")
    JETS["qcd"][:10].write(tmp_path / "a.parquet")
    (tmp_path / "notes.txt").write_text("not jets")
    assert jetsurf.read(tmp_path).label.tolist() == [0] * 10 + [1] * 25
    assert jetsurf.read(tmp_path / "*.root").counts == {"top": 25}
    assert jetsurf.read(f"Wqq={tmp_path}/*.root", tmp_path / "a.parquet").counts == {"qcd": 10, "Wqq": 25}
    assert jetsurf.read(tmp_path, classes=["TOP"]).counts == {"top": 25}
    assert jetsurf.read(tmp_path, classes={"all": ["qcd", "Tbqq"]}).counts == {"all": 35}
    assert jetsurf.read(tmp_path, classes={"top": "qcd", "qcd": "top"}).counts == {"qcd": 25, "top": 10}
    with pytest.raises(JetsurfError, match="no class 'tpo'; the classes are qcd, top"):
        jetsurf.read(tmp_path, classes=["qcd", "tpo"])


@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "a pT that is NaN"), (None, "a pT that is NaN"), (-1, "a negative pT")]
)
def test_a_bad_value_names_its_file_and_jet(tmp_path, value, message):
    angles = [[0.0]] * (CHUNK + 5)
    pq.write_table(
        pa.table({"pt": [[1.0]] * (CHUNK + 4) + [[value]], "deta": angles, "dphi": angles}), tmp_path / "bad.parquet"
    )
    with pytest.raises(JetsurfError, match=f"bad.parquet: jet {CHUNK + 4} has {message}"):
        jetsurf.read(tmp_path / "bad.parquet")


def test_empty_jets_are_kept_and_reported():
    with pytest.warns(jetsurf.JetsurfWarning, match="1 jets have no constituents"):
        jets = jetsurf.read({"pt": [[1.0], [], [2.0]], "deta": [[0.0], [], [0.0]], "dphi": [[0.0], [], [0.0]]})
    assert jets.multiplicity.tolist() == [1, 0, 1]


@pytest.mark.parametrize("ending", ["parquet", "root", "h5"])
def test_cut_empty_and_missing_files(tmp_path, ending):
    path = tmp_path / f"jets.{ending}"
    with pytest.raises(JetsurfError, match="no such file"):
        jetsurf.read(path)
    toy_jets(3000).write(path)
    content = path.read_bytes()
    for size, message in ((0, "is empty"), (3, "damaged"), (len(content) // 2, "damaged")):
        path.write_bytes(content[:size])
        with pytest.raises(JetsurfError, match=f"jets.{ending}: .*{message}"):
            jetsurf.read(path)


def test_pickles_are_never_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", pt=np.array([[1.0], [1.0, 2.0]], dtype=object), deta=np.ones(2), dphi=np.ones(2))
    with pytest.raises(JetsurfError, match="pickled objects"):
        jetsurf.read(tmp_path / "a.npz")


def test_a_file_that_changes_under_a_stream_is_noticed(jet_file, tmp_path):
    stream = jetsurf.stream(path := shutil.copy(jet_file, tmp_path))
    before = stream.census.fingerprint
    assert before == jetsurf.stream(toy_jets()[:700], toy_jets()[700:]).census.fingerprint
    toy_jets(seed=1).write(path, overwrite=True)
    with pytest.raises(JetsurfError, match="changed while it was in use"):
        stream.collect()
    assert jetsurf.stream(path).census.fingerprint != before


@given(st.integers(0, 2**32))
def test_lists_read_as_their_padded_arrays_do(seed):
    """Lists take a path of their own. These are unsorted, and hold ties, zeros, -0.0 and empty jets."""
    rng = np.random.default_rng(seed)
    counts = rng.integers(0, 6, 12) + (np.arange(12) == 0)
    columns = {"part_pt": rng.integers(0, 4, (12, 7)), "part_deta": rng.choice([-0.0, 0.2, -0.3], (12, 7))}
    columns |= {"part_dphi": rng.normal(0, 3, (12, 7))}
    filled, per_jet = np.arange(7) < counts[:, None], {"jet_eta": rng.normal(size=12)}
    padded = jetsurf.read({name: x * filled for name, x in columns.items()} | per_jet)
    lists = jetsurf.read({name: ak.unflatten(x[filled], counts) for name, x in columns.items()} | per_jet)
    for found, expected in zip(lists.columns, padded.columns, strict=True):
        assert found.tobytes() == expected.tobytes()


def test_a_bad_value_in_a_list_names_its_jet():
    pt, angle = ak.Array([[3.0, 2.0], [], [], [np.nan, 1.0]]), ak.Array([[0.0, 0.0], [], [], [0.0, 0.0]])
    with pytest.raises(JetsurfError, match="jet 3 has a pT that is NaN"):
        jetsurf.read({"pt": pt, "deta": angle, "dphi": angle})
