"""Jets that were cut must say so, however they are stored, and whole jets must not."""

import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st
from support import TINY, toy_jets

import jetsurf
from jetsurf import Jets, JetsurfWarning
from jetsurf.io.decoding import Decoder
from jetsurf.io.stream import CHUNK


def padded(count, width=None, seed=0):
    """Multiplicities like QCD's, of 42 ± 16, cut or padded to `width`, or padded to the longest jet."""
    rng = np.random.default_rng(seed)
    multiplicity = 1 + rng.negative_binomial(8, 0.163, count)
    mask = np.arange(width or multiplicity.max()) < multiplicity[:, None]
    pt, deta, dphi = rng.exponential(10, mask.shape) + 0.1, *rng.normal(0, 0.2, (2, *mask.shape))
    return {"pt": pt * mask, "deta": deta * mask, "dphi": dphi * mask}


def jagged(columns):
    mask = columns["pt"] > 0
    return {name: ak.unflatten(x[mask], mask.sum(axis=1)) for name, x in columns.items()}


def stored(columns, form, path):
    """The source and the options that read it."""
    records = ak.Array(jagged(columns) if form.startswith("jagged") else columns)
    if form == "npz":
        np.savez(path := path.with_suffix(".npz"), **columns)
    elif form == "npy":
        np.save(path := path.with_suffix(".npy"), np.stack(list(columns.values()), axis=2))
        return path, {"columns": {"pt": 0, "deta": 1, "dphi": 2}}
    elif form == "hdf5":
        with h5py.File(path, "w") as file:
            file.update(columns)
    elif form.endswith("parquet"):
        pq.write_table(ak.to_arrow_table(records, extensionarray=False), path)
    elif form.endswith("root"):
        with uproot.recreate(path) as file:
            file.mktree("tree", {name: records[name].type.content for name in columns}).extend(
                ak.unzip(records, how=dict)
            )
    else:
        return pd.DataFrame({name: list(x) for name, x in columns.items()}) if form == "frame" else records, {}
    return path, {}


@pytest.mark.parametrize(
    "form", ["npz", "npy", "hdf5", "parquet", "root", "awkward", "frame", "jagged parquet", "jagged root"]
)
@pytest.mark.parametrize(("width", "cap"), [(30, 30), (60, 60), (None, None), (200, None)])
def test_a_cut_is_found_in_any_container(tmp_path, form, width, cap):
    source, options = stored(padded(400, width), form, tmp_path / "jets")
    assert jetsurf.read(source, **options).cap == cap
    assert {piece.cap for piece in jetsurf.stream(source, **options)} == {cap}


def test_the_constructor_finds_a_cut_and_leaves_small_samples_alone():
    assert [Jets(**padded(400, width)).cap for width in (8, 30, 60, None)] == [8, 30, 60, None]
    assert Jets(**jagged(padded(400, 30))).cap == 30
    assert Jets(**padded(400, 30), cap=100).cap == 100
    assert Jets(*np.ones((3, 20, 4))).cap is Jets(*np.ones((3, 2, 30))).cap is toy_jets(20_000).cap is None
    assert jetsurf.read(padded(3, 8)).cap is None


@given(st.integers(1, 3000), st.integers(0, 2**32))
def test_whole_jets_have_no_cap(count, seed):
    assert jetsurf.read(padded(count, seed=seed)).cap is None


@pytest.mark.parametrize("labelled", [True, False])
def test_a_cut_class_at_the_end_of_a_file_caps_its_first_piece(labelled):
    whole, cut = jagged(padded(CHUNK + 50, 60)), jagged(padded(900, 30, seed=1))
    columns = {name: ak.concatenate([whole[name], cut[name]]) for name in whole}
    columns |= {"label": np.repeat([0, 1], [CHUNK + 50, 900])} if labelled else {}
    with pytest.warns(JetsurfWarning, match="pile up at 30"):
        held, read_twice = list(Decoder(columns).pieces()), list(Decoder(columns, held_bytes=0).pieces())
    assert [piece.cap for piece in held + read_twice] == [30] * 4
    assert [piece.ids.tolist() for piece in held] == [piece.ids.tolist() for piece in read_twice]


@pytest.mark.parametrize("ending", ["parquet", "root", "h5"])
def test_writing_keeps_the_cap_or_its_absence(tmp_path, command, ending):
    for width in (30, 60):
        np.savez(tmp_path / f"{width}.npz", **padded(300, width))
    command("convert", tmp_path / "*.npz", "--out", tmp_path / f"both.{ending}")
    toy_jets().write(tmp_path / f"whole.{ending}")
    assert [jetsurf.read(tmp_path / f"{name}.{ending}").cap for name in ("both", "whole")] == [30, None]


def test_training_takes_the_common_cap_so_that_halves_look_alike():
    halves = [jagged(padded(300, width, seed=width)) | {"label": np.full(300, width)} for width in (60, 30)]
    assert jetsurf.train("tagger", jetsurf.stream(*halves), steps=1, **TINY["tagger"]).cap == 30
