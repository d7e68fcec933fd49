import json

import numpy as np
import pytest
from support import SHARED, needs_shared

import jetsurf

pytestmark = needs_shared
EXPECTED = json.loads((SHARED / "formats" / "expected.json").read_text()) if SHARED.exists() else {}


@pytest.mark.parametrize("name", EXPECTED)
def test_each_layout_gives_the_expected_jets(name):
    jets, expected = jetsurf.read(SHARED / "formats" / name), EXPECTED[name]
    assert (len(jets), jets.mask.sum()) == (expected["jets"], expected["constituents"])
    assert expected["classes"].items() <= jets.counts.items()
    assert jets.pt[:, 0].mean() == pytest.approx(expected["mean_leading_pt"], abs=1e-3)
    assert np.median(jets.mass) == pytest.approx(expected["median_massless_mass"], abs=1e-3)
    assert [column[0, 0] for column in jets.columns] == pytest.approx(expected["first_jet_leading"], rel=1e-6, abs=1e-5)


def test_all_layouts_mix_in_one_call():
    jets = jetsurf.read(*(SHARED / "formats" / name for name in EXPECTED), label="data")
    assert jets.mask.sum() == sum(expected["constituents"] for expected in EXPECTED.values())
    assert (jets.counts["top"], jets.counts["qcd"], jets.counts["data"], jets.cap) == (610, 521, 200, 30)


def test_jetclass_deta_agrees_with_its_momenta():
    path = SHARED / "formats" / "HToBB_000.root"
    momenta = jetsurf.read(path, columns={"px": "part_px", "py": "part_py", "pz": "part_pz"})
    np.testing.assert_allclose(jetsurf.read(path).deta, momenta.deta, atol=1e-4)


def test_inspect_finds_the_coinciding_constituents(command):
    found = json.loads(command("inspect", SHARED / "formats" / "top_reference.h5", "--json"))
    assert found["jets_with_coinciding"] == pytest.approx(0.82, abs=0.01)
