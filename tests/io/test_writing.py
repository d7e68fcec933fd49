import json

import awkward as ak
import numpy as np
import pyarrow.parquet as pq
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_jets, toy_jets

import jetsurf
from jetsurf import Jets, JetsurfError
from jetsurf.base.files import atomic


@pytest.mark.parametrize("ending", ["parquet", "root", "h5"])
def test_jets_come_back_bit_for_bit(tmp_path, ending):
    base = toy_jets(20_000)
    pt = base.pt.copy()
    pt[5], pt[6, 0] = 0, 1
    jets = Jets(pt, base.deta, base.dphi, np.arange(20_000) % 4 - 1, ("qcd", "hbb", "Z' → <b>/$x"), cap=6)
    jets.write(tmp_path / f"jets.{ending}")
    back = jetsurf.read(tmp_path / f"jets.{ending}")
    assert_same_jets(back, jets)
    assert back.cap == 6


@given(st.integers(1, 50), st.lists(st.integers(1, 30), min_size=1, max_size=5))
def test_blocks_do_not_depend_on_the_pieces(size, lengths):
    jets = toy_jets(sum(lengths))
    pieces = [jets[end - length : end] for length, end in zip(lengths, np.cumsum(lengths), strict=True)]
    blocks = list(jetsurf.stream(*pieces).in_blocks(size))
    assert [block.ids.tolist() for block in blocks] == [
        jets.ids[k : k + size].tolist() for k in range(0, len(jets), size)
    ]


def test_exported_momenta_are_massless_along_one_axis(jets, tmp_path):
    jets.write(tmp_path / "jets.root")
    with uproot.open(tmp_path / "jets.root") as file:
        assert file["tree"].classname == "TTree"
        tree = file["tree"].arrays()
    px, py, pz, energy = (ak.values_astype(tree[f"part_{name}"], float) for name in ("px", "py", "pz", "energy"))
    np.testing.assert_allclose(ak.flatten(energy), ak.flatten(np.sqrt(px**2 + py**2 + pz**2)), rtol=1e-6)
    np.testing.assert_allclose(tree["jet_pt"], np.hypot(ak.sum(px, axis=1), ak.sum(py, axis=1)), rtol=1e-6)
    assert not ak.any((tree["jet_eta"] != 0) | (tree["jet_phi"] != 0))
    assert sum(name.startswith("label_") for name in tree.fields) == 10
    momenta = jetsurf.read(tmp_path / "jets.root", columns={"px": "part_px", "py": "part_py", "pz": "part_pz"})
    np.testing.assert_allclose(momenta.deta, jets.deta, atol=1e-5)


def test_nothing_is_overwritten_unasked_or_left_half_written(jets, tmp_path):
    path = tmp_path / "jets.parquet"
    jets[:5].write(path)
    with pytest.raises(JetsurfError, match="exists"):
        jets.write(path)
    with pytest.raises(ZeroDivisionError), atomic(path) as draft:
        draft.write_text(f"{draft.write_text('half') / 0}")
    assert (len(jetsurf.read(path)), list(tmp_path.iterdir())) == (5, [path])
    with pytest.raises(JetsurfError, match="must end in"):
        jets.write(tmp_path / "jets.txt")


def test_a_flipped_bit_and_a_newer_format_are_refused(jet_file, tmp_path):
    content = bytearray(jet_file.read_bytes())
    content[5000] ^= 1
    (tmp_path / "flipped.parquet").write_bytes(content)
    with pytest.raises(JetsurfError, match="damaged"):
        jetsurf.read(tmp_path / "flipped.parquet")
    table = pq.read_table(jet_file).replace_schema_metadata({"jetsurf": json.dumps({"format": 2})})
    pq.write_table(table, tmp_path / "newer.parquet")
    with pytest.raises(JetsurfError, match="from a newer jetsurf"):
        jetsurf.read(tmp_path / "newer.parquet")


def test_all_jets_that_users_get_can_write_themselves(jets, jet_file, trained, tmp_path):
    joined = jetsurf.read(jet_file, jets)
    ways = jets["top"].leading(3), joined, next(iter(jetsurf.stream(jet_file))), trained("gpt").sample(5, "top")
    for index, each in enumerate(ways):
        assert isinstance(each, Jets)
        each.write(tmp_path / f"{index}.parquet")
        assert_same_jets(jetsurf.read(tmp_path / f"{index}.parquet"), each)
