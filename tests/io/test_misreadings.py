"""Files that would give wrong jets if they were taken at their word."""

import json

import awkward as ak
import h5py
import numpy as np
import pytest
from support import SHARED, TINY, assert_same_jets, needs_shared, toy_jets

import jetsurf
from jetsurf import Jets, JetsurfError, JetsurfWarning

JETS = toy_jets(400)
COLUMNS = {"pt": JETS.pt, "deta": JETS.deta, "dphi": JETS.dphi, "label": JETS.label}
FIELD = SHARED / "field"


def test_mev_is_refused_converted_or_vouched_for(tmp_path, command):
    np.savez(tmp_path / "mev.npz", **COLUMNS | {"pt": 1000 * JETS.pt})
    for reading in (
        lambda **x: jetsurf.read(tmp_path / "mev.npz", **x),
        lambda **x: Jets(1000 * JETS.pt, JETS.deta, JETS.dphi, **x),
    ):
        with pytest.raises(JetsurfError, match=r"seems to be in MeV.*`unit`"):
            reading()
        with pytest.raises(JetsurfError, match="unit"):
            reading(unit="keV")
        np.testing.assert_allclose(reading(unit="MeV").pt, JETS.pt, rtol=1e-6)
        np.testing.assert_array_equal(reading(unit="GeV").pt, 1000 * JETS.pt)
    command("convert", tmp_path / "mev.npz", "--unit", "GeV", "--out", tmp_path / "vouched.parquet")
    np.testing.assert_array_equal(jetsurf.read(tmp_path / "vouched.parquet").pt, 1000 * JETS.pt)


def test_a_rare_impossible_jet_is_only_a_warning():
    with pytest.warns(JetsurfWarning, match="above 14,000 GeV"):
        assert len(jetsurf.read(COLUMNS | {"pt": JETS.pt * np.where(np.arange(400) == 7, 1e4, 1)[:, None]})) == 400


@pytest.mark.parametrize("factor", [1000, 1e-3, "fractions"])
def test_classes_and_files_in_different_units_are_refused(tmp_path, factor):
    top = JETS["top"]
    other = top.replace(pt=top.pt / top.pt.sum(axis=1, keepdims=True) if factor == "fractions" else top.pt * factor)
    for call in (
        lambda: jetsurf.train("tagger", jetsurf.read(JETS["qcd"], other), steps=1, **TINY["tagger"]),
        lambda: jetsurf.train("tagger", jetsurf.read(JETS, other[:50]), steps=1, **TINY["tagger"]),
        lambda: jetsurf.study("limit", jetsurf.read(JETS["qcd"], other), out=tmp_path),
        lambda: jetsurf.compare(top, other, out=tmp_path),
    ):
        with pytest.raises(JetsurfError, match="their units differ"):
            call()


def test_the_census_has_each_median_and_allows_different_spectra():
    harder = JETS["top"].replace(pt=50 * JETS["top"].pt)
    census = jetsurf.stream(JETS["qcd"], harder).census
    census.check_same_unit()
    for name, jets in (("qcd", JETS["qcd"]), ("top", harder)):
        assert census.scales[name] == pytest.approx([np.median(jets.pt.sum(axis=1))], rel=0.06)


def test_features_may_come_before_slots_where_the_order_in_pt_shows_it():
    array, columns = np.stack(JETS.with_slots(20).columns, axis=1), {"pt": 0, "deta": 1, "dphi": 2}
    np.testing.assert_array_equal(jetsurf.read(array, columns=columns).ids, JETS.ids)
    with pytest.raises(JetsurfError, match=r"may be \(features, slots\).*array\[:,0,:\]"):
        jetsurf.read(array[:, :, 5::-1], columns=columns)
    explicit = {role: f"array[:,{index},:]" for role, index in columns.items()}
    np.testing.assert_array_equal(jetsurf.read(array[:, :, ::-1], columns=explicit).ids, JETS.ids)
    many_features = np.stack([*JETS.columns, *np.ones((13, *JETS.pt.shape))], axis=2)
    np.testing.assert_array_equal(jetsurf.read(many_features, columns=columns).ids, JETS.ids)


def test_a_folder_skips_no_jets_silently(tmp_path):
    JETS[:10].write(tmp_path / "job0.root")
    (tmp_path / "more").mkdir()
    for name in ("job1.root.1", "job2", "job3.root.part", "more/job4.root"):
        (tmp_path / name).write_bytes((tmp_path / "job0.root").read_bytes())
    (tmp_path / "log.txt.1").write_text("done")
    with pytest.warns(JetsurfWarning, match=": job2, job3.root.part, more may hold jets"):
        assert len(jetsurf.read(tmp_path)) == 20


@pytest.mark.parametrize("flipped", [True, False])
@pytest.mark.parametrize("with_axis", [True, False])
def test_pz_shows_the_sign_of_part_deta(flipped, with_axis):
    axis = np.where(np.arange(400) % 3, 1.9, -1.9)[:, None]
    parts = {"pt": JETS.pt, "pz": JETS.pt * np.sinh(JETS.deta + axis), "dphi": JETS.dphi}
    parts["deta"] = JETS.deta * (np.sign(axis) if flipped else 1)
    columns = {f"part_{name}": ak.unflatten(x[JETS.mask], JETS.multiplicity) for name, x in parts.items()}
    jets = jetsurf.read(columns | ({"jet_eta": axis[:, 0]} if with_axis else {}))
    np.testing.assert_allclose(jets.deta, JETS.deta)


def test_a_virtual_dataset_needs_all_of_its_sources(tmp_path):
    with h5py.File(tmp_path / "all.h5", "w") as file:
        for name, values in COLUMNS.items():
            layout = h5py.VirtualLayout(values.shape, values.dtype)
            for part, rows in enumerate((slice(0, 200), slice(200, 400))):
                with h5py.File(tmp_path / f"part{part}.h5", "a") as source:
                    source[name] = values[rows]
                layout[rows] = h5py.VirtualSource(f"part{part}.h5", name, values[rows].shape)
            file.create_virtual_dataset(name, layout)
    np.testing.assert_array_equal(jetsurf.read(tmp_path / "all.h5").ids, JETS.ids)
    with h5py.File(tmp_path / "part1.h5", "a") as source:
        del source["pt"]
    with pytest.raises(JetsurfError, match=r"part1.h5: it lacks pt"):
        jetsurf.read(tmp_path / "all.h5")
    (tmp_path / "part1.h5").unlink()
    with pytest.raises(JetsurfError, match=r"part1.h5, which is missing"):
        jetsurf.read(tmp_path / "all.h5")


def test_rows_of_events_are_refused():
    eta, phi = np.random.default_rng(0).uniform(-3, 3, (2, *JETS.pt.shape))
    with pytest.raises(JetsurfError, match="a row is an event"):
        jetsurf.read({"pt": JETS.pt, "eta": eta, "phi": phi})


NAMES = ["W+jets", "#top", "=1+1", "Z/gamma", "tau+", "a.b", "x[0];1:2"]


@pytest.mark.parametrize("ending", ["parquet", "root", "h5"])
def test_class_names_survive_files_and_options(tmp_path, command, ending):
    jets, path = Jets(*JETS[:70].columns, NAMES * 10), tmp_path / f"jets.{ending}"
    jets.write(path)
    assert_same_jets(jetsurf.read(path), jets)

    def classes(*arguments):
        return json.loads(command("inspect", *arguments, "--json"))["classes"]

    assert classes(path, "--classes", ",".join(NAMES)) == dict.fromkeys(NAMES, 10)
    assert classes(path, "--classes", "#top,rest=W+jets+tau++a.b") == {"#top": 10, "rest": 30}
    assert classes(*(f"{name}={path}" for name in NAMES)) == dict.fromkeys(NAMES, 70)
    assert "no class 'Hcc'" in command("inspect", path, "--classes", "rest=W+jets+Hcc", code=1)


def test_joined_classes_that_read_two_ways_are_refused():
    with pytest.raises(JetsurfError, match="in two ways"):
        jetsurf.read(Jets(*JETS[:3].columns, ["W", "jets", "W+jets"]), classes={"all": "W+jets"})


def test_inspect_gives_ranges_per_class_and_warnings(tmp_path, command):
    np.savez(tmp_path / "a.npz", **COLUMNS | {"pt": JETS.pt * (np.arange(400) > 0)[:, None]})
    found = json.loads(command("inspect", tmp_path / "a.npz", "--json"))
    scalar_pt = JETS["top"].pt.sum(axis=1)
    assert found["ranges_by_class"]["1"]["scalar_jet_pt"] == pytest.approx([scalar_pt.min(), scalar_pt.max()])
    assert ["no constituents" in message for message in found["warnings"]] == [True]
    assert f"  1: {scalar_pt.min():.4g} to {scalar_pt.max():.4g}" in command("inspect", tmp_path / "a.npz")


ATLAS = {role: f"fjet_clus_{role}" for role in ("pt", "eta", "phi")} | {"label": "labels"}


@needs_shared
@pytest.mark.parametrize(
    ("name", "columns", "cause"),
    [
        ("nano_dy_slim.root", None, "a row is an event"),
        ("events_delphes_example.root", None, "JetPUPPIAK8.* all hold jets; choose with the `tree` option"),
        ("vds_missing/vds.h5", None, "part1.h5"),
        ("nano_dy_slim.root", {role: f"Jet_{role}" for role in ("pt", "eta", "phi")}, "a row is an event"),
    ],
)
def test_files_from_the_field_are_refused_with_their_cause(name, columns, cause):
    with pytest.raises(JetsurfError, match=cause):
        jetsurf.read(FIELD / name, columns=columns)


@needs_shared
def test_files_from_the_field_give_their_jets():
    assert jetsurf.read(FIELD / "qcd_width100.npz", FIELD / "qcd_width30.npz").cap == 30
    columns = {role: f"jetConstituentList[{index}]" for role, index in (("pt", 5), ("deta", 8), ("dphi", 11))}
    hls4ml, jobs = jetsurf.read(FIELD / "hls4ml_30p.h5", columns=columns), jetsurf.read(FIELD / "jobs_dot1")
    assert (hls4ml.mask.sum(), hls4ml.cap, len(jobs), jobs.mask.sum()) == (2898, 30, 20, 910)
    deta = jetsurf.read(FIELD / "unflipped.root").deta
    assert (deta.min(), deta.max()) == pytest.approx((-0.8137, 0.8308), abs=1e-4)
    for unit in (None, "MeV"):
        atlas = jetsurf.read(FIELD / "atlas_top.h5", columns=ATLAS, unit=unit)
        assert [x[0, 0] for x in atlas.columns] == pytest.approx([204.524, -0.019442, 0.093275], rel=1e-4)
