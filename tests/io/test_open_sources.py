"""Jets that are already open in a notebook: arrays of `vector`, and trees of uproot."""

import awkward as ak
import numpy as np
import pytest
import uproot
import vector
from support import assert_same_jets, toy_jets

import jetsurf
from jetsurf import JetsurfError

JETS = toy_jets(200)
ETA, PHI = JETS.deta + 1.3, JETS.dphi + 3.0
CARTESIAN = {"px": JETS.pt * np.cos(PHI), "py": JETS.pt * np.sin(PHI), "pz": JETS.pt * np.sinh(ETA)}
COORDINATES = [
    CARTESIAN,
    CARTESIAN | {"E": JETS.pt * np.cosh(ETA)},
    {"pt": JETS.pt, "eta": ETA, "phi": PHI, "mass": 0 * PHI},
    {"pt": JETS.pt, "phi": PHI, "pz": CARTESIAN["pz"], "mass": 0 * PHI},
]


def lists(columns):
    return {name: ak.unflatten(x[JETS.mask], JETS.multiplicity) for name, x in columns.items()}


@pytest.mark.parametrize("coordinates", COORDINATES)
@pytest.mark.parametrize("form", ["awkward", "padded awkward", "NumPy", "list of NumPy"])
def test_vector_arrays_in_any_coordinates(coordinates, form):
    momenta = vector.array(coordinates) if "NumPy" in form else vector.zip(lists(coordinates))
    momenta = [jet[:size] for jet, size in zip(momenta, JETS.multiplicity, strict=True)] if "list" in form else momenta
    whole = vector.zip(lists(COORDINATES[1]))
    axis = ak.sum(whole, axis=1)
    jets = jetsurf.read(ak.pad_none(momenta, 9) if "padded" in form else momenta, label="top")
    for found, expected in zip(jets.columns, (whole.pt, whole.deltaeta(axis), whole.deltaphi(axis)), strict=True):
        np.testing.assert_allclose(found[jets.mask], ak.flatten(expected), rtol=1e-5, atol=1e-5)
    assert jets.counts == {"top": 200}


def test_open_trees_and_files_are_read_as_their_paths_are(tmp_path):
    JETS.leading(4).write(tmp_path / "jets.root")
    with uproot.open(tmp_path / "jets.root") as file:
        for source in (file, tree := file["tree"]):
            assert_same_jets(jetsurf.read(source), JETS.leading(4))
            assert jetsurf.stream(source).census == jetsurf.stream(tmp_path / "jets.root").census
    with pytest.raises(JetsurfError, match=r"jets\.root: it has been closed"):
        jetsurf.read(tree)


def test_an_open_rntuple(tmp_path):
    columns = lists({"pt": JETS.pt, "deta": JETS.deta, "dphi": JETS.dphi})
    with uproot.recreate(tmp_path / "jets.root") as file:
        file.mkrntuple("jets", columns)
    with uproot.open(tmp_path / "jets.root") as file:
        np.testing.assert_array_equal(jetsurf.read(file["jets"]).ids, JETS.ids)
