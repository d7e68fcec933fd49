"""Files with a row per event."""

import awkward as ak
import numpy as np
import pytest
import uproot
import vector
from hypothesis import given
from hypothesis import strategies as st
from mock_files import ABSOLUTE, AXIS, JETS, PER_EVENT, nested, per_event, pfnano
from support import SHARED, needs_shared, toy_jets

import jetsurf
from jetsurf import JetsurfError
from jetsurf.io.copies import find_copies


def assert_jets(jets, factor=1):
    for found, wanted in zip(jets.columns, (factor * JETS.pt, JETS.deta, JETS.dphi), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-5)
    event, ids = np.repeat(np.arange(40), PER_EVENT), jets.per_jet["event_id"]
    np.testing.assert_array_equal(ids[:, None] == ids, event[:, None] == event)


def save(path, form, columns):
    if form == "parquet":
        ak.to_parquet(ak.Array(columns), path, row_group_size=7)
        return path
    with uproot.recreate(path) as file:
        if form == "RNTuple":
            file.mkrntuple("Events", columns)
        else:
            file.mktree("Events", {key: ak.Array(x).type.content for key, x in columns.items()}).extend(columns)
    return path


@given(st.integers(0, 2**32))
def test_links_may_come_in_any_order(seed):
    assert_jets(jetsurf.read(pfnano(seed)))


@pytest.mark.parametrize("form", ["TTree", "RNTuple", "parquet"])
def test_pfnano(tmp_path, form):
    path = save(tmp_path / "a", form, pfnano() | pfnano(jets="Jet") | {"genWeight": np.ones(40)})
    with pytest.raises(JetsurfError, match="FatJet and Jet both hold jets; choose with the `tree` option"):
        jetsurf.read(path)
    with pytest.raises(JetsurfError, match=r"no tree 'AK15'; it has .*FatJet, Jet"):
        jetsurf.read(path, tree="AK15")
    assert_jets(jets := jetsurf.read(path, tree="FatJet", columns={"label": "FatJet_flavour"}))
    np.testing.assert_array_equal(jets.label, JETS.label)
    assert_jets(jetsurf.read(path, tree="Jet", columns={"pileup_weight": None}), factor=2)


def test_jets_that_hold_candidates_of_weight_zero_are_no_puppi_jets():
    assert_jets(jetsurf.read(pfnano(jets="Jet", weight=np.arange(6) % 2)), factor=2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"FatJetPFCands_jetIdx": pfnano()["FatJetPFCands_jetIdx"] + 1}, "jetIdx points outside"),
        ({"FatJetPFCands_pFCandsIdx": pfnano()["FatJetPFCands_pFCandsIdx"] - 1}, "pFCandsIdx points outside"),
        ({"PFCands_eta": pfnano()["PFCands_eta"][:, 1:]}, "PFCands_eta does not have an entry for each"),
        ({"PFCands_puppiWeight": None}, "lacks PFCands_puppiWeight.*pileup_weight=none"),
    ],
)
def test_bad_events_name_their_cause(change, message):
    with pytest.raises(JetsurfError, match=message):
        jetsurf.read({name: x for name, x in (pfnano() | change).items() if x is not None})


def test_own_links():
    events = pfnano()
    columns = {role: f"PFCands_{role}" for role in ABSOLUTE} | {f"jet_{x}": f"FatJet_{x}" for x in AXIS}
    owner = events["FatJetPFCands_jetIdx"][ak.argsort(events["FatJetPFCands_pFCandsIdx"])]
    outside = ak.Array([[-1]] * 40)  # a candidate of no jet
    with_outsider = {name: ak.concatenate([outside, events[name]], axis=1) for name in events if name[0] == "P"}
    source = events | with_outsider | {"owner": ak.concatenate([outside, owner], axis=1)}
    assert_jets(jetsurf.read(source, columns=columns | {"jet_index": "owner"}), factor=2)

    sizes = ak.num(nested(JETS.pt), axis=2)
    members = ak.unflatten(ak.unflatten(ak.flatten(ak.argsort(owner)), ak.flatten(sizes)), PER_EVENT)
    assert_jets(jetsurf.read(events | {"own": members}, columns=columns | {"constituent_index": "own"}), factor=2)


@pytest.mark.parametrize("form", ["memory", "RNTuple", "parquet"])
def test_a_list_of_constituents_for_each_jet_of_each_event(tmp_path, form):
    constituents = ak.zip({name: nested(x) for name, x in ABSOLUTE.items()})
    own = {
        name: ak.unflatten(x, PER_EVENT)
        for name, x in (AXIS | {"pt": JETS.pt.max(axis=1), "label": JETS.label}).items()
    }
    events = {"jets": ak.zip(own | {"constituents": constituents}, depth_limit=2)}
    assert_jets(jets := jetsurf.read(events if form == "memory" else save(tmp_path / "a", form, events)))
    np.testing.assert_array_equal(jets.label, JETS.label)


def test_the_constituents_that_fastjet_gives():
    fastjet = pytest.importorskip("fastjet")
    particles = vector.zip({name: per_event(x) for name, x in (ABSOLUTE | {"mass": 0 * JETS.pt}).items()}).to_xyzt()
    particles = ak.zip(
        {"px": particles.x, "py": particles.y, "pz": particles.z, "E": particles.t}, with_name="Momentum4D"
    )
    clustered = fastjet.ClusterSequence(particles, fastjet.JetDefinition(fastjet.antikt_algorithm, 0.8))
    constituents, jets = clustered.constituents(), jetsurf.read(clustered.constituents())
    np.testing.assert_allclose(
        jets.pt.sum(axis=1), ak.flatten(ak.sum(np.hypot(constituents.px, constituents.py), axis=2)), rtol=1e-5
    )


def test_delphes():
    """uproot cannot write ROOT's references, so these are the arrays that it reads them as."""
    ids = nested(np.arange(1, JETS.pt.size + 1).reshape(JETS.pt.shape) % 97 + 1)
    flat = {
        "fUniqueID": ak.flatten(ids, axis=2) + 2**24,
        "Eta": per_event(ABSOLUTE["eta"]),
        "Phi": per_event(ABSOLUTE["phi"]),
    }
    events = {f"EFlowTrack.{name}": x[:, ::2] for name, x in (flat | {"PT": per_event(JETS.pt)}).items()}
    events |= {f"EFlowPhoton.{name}": x[:, 1::2] for name, x in (flat | {"ET": per_event(JETS.pt)}).items()}
    jet = {
        "fUniqueID": JETS.label,
        "PT": JETS.pt[:, 0],
        "Eta": AXIS["eta"],
        "Phi": AXIS["phi"],
        "TauWeight": AXIS["eta"],
    }
    for name, refs in (("FatJet", ids), ("Jet", ids + 100)):
        events |= {f"{name}.{key}": ak.unflatten(x, PER_EVENT) for key, x in jet.items()}
        events[f"{name}.Constituents"] = ak.zip({"refs": refs}, depth_limit=2)
    events["Event.Weight"] = ak.Array([[0.3]] * 40)
    assert_jets(jetsurf.read(events, tree="FatJet"))
    with pytest.raises(JetsurfError, match=r"100% of the constituents .* are in no collection"):
        jetsurf.read(events, tree="Jet")


def test_events_are_known_after_writing_mixing_and_mirroring(tmp_path):
    events, others = pfnano(), toy_jets(20, seed=1)
    jets = jetsurf.read(events)
    for ending in ("parquet", "root", "h5"):
        jets.replace(label=JETS.label, classes=JETS.classes).write(tmp_path / f"a.{ending}")
        mixed = jetsurf.read(others, tmp_path / f"a.{ending}")
        np.testing.assert_array_equal(mixed.per_jet["event_id"][20:], jets.per_jet["event_id"])
        assert len(set(mixed.per_jet["event_id"])) == 20 + 30
    mirrored = jetsurf.read(events | {name: -events[name] for name in ("PFCands_eta", "FatJet_eta")})
    np.testing.assert_array_equal(mirrored.per_jet["event_id"], jets.per_jet["event_id"])


def test_a_split_keeps_the_jets_of_an_event_together():
    jets = jetsurf.read(pfnano())
    event, ids = np.repeat(np.arange(40), PER_EVENT), find_copies([jets]).split_ids(jets)
    np.testing.assert_array_equal(ids[:, None] == ids, event[:, None] == event)
    np.testing.assert_array_equal(find_copies([jets, JETS]).split_ids(jets), jets.ids)


def test_a_row_per_jet_may_name_its_event():
    columns = dict(zip(("pt", "deta", "dphi"), JETS.columns, strict=True)) | {"n": np.repeat(np.arange(40), PER_EVENT)}
    assert_jets(jetsurf.read(columns, columns={"event": "n"}))


@needs_shared
def test_cms_simulation():
    jets = jetsurf.read(path := SHARED / "field" / "pfnano_slim.root")
    assert (len(jets), jets.mask.sum(), jets.multiplicity[:4].tolist()) == (24, 1076, [43, 51, 31, 42])
    with uproot.open(path) as file:
        events = file["Events"].arrays()
    weighted = events.FatJetPFCands_pt * events.PFCands_puppiWeight[events.FatJetPFCands_pFCandsIdx]
    assert jets.pt.sum() == pytest.approx(ak.sum(weighted), rel=1e-5)


@needs_shared
def test_the_constituents_of_delphes_own_jets_add_up_to_them():
    jets = jetsurf.read(path := SHARED / "field" / "events_delphes_example.root", tree="JetPUPPIAK8")
    assert (len(jets), jets.mask.sum()) == (22, 909 - 137)  # PUPPI leaves 137 of them no pT
    with uproot.open(path) as file:
        stored = ak.flatten(file["Delphes"]["JetPUPPIAK8.PT"].array())
    np.testing.assert_allclose((jets.pt * np.exp(1j * jets.dphi)).sum(axis=1), stored, rtol=1e-5)
