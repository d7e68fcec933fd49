"""Particle types, impact parameters and users' own columns, from every layout that has them."""

import json

import awkward as ak
import h5py
import numpy as np
import pytest
from mock_files import ABSOLUTE, AXIS, FORMS, PER_EVENT, lists, nested, per_event, records, save_hdf5, stored
from support import SHARED, needs_shared, toy_jets, with_tracks

import jetsurf
from jetsurf import JetsurfError, JetsurfWarning
from jetsurf.io.stream import Held
from jetsurf.io.tables import parquet
from jetsurf.jets import pdg
from jetsurf.jets.features import FEATURE_SETS, IMPACT_PARAMETERS, STANDARD, TYPES

JETS = with_tracks(toy_jets(60))
OWN = JETS.features
KIN = dict(zip(("pt", "deta", "dphi"), JETS.columns, strict=True))
CHARGE = OWN["charge"]
IDS = np.select([OWN[name] == 1 for name in TYPES], [211 * CHARGE, 130, 22, -11 * CHARGE, -13 * CHARGE]).astype(int)
IN_CM = [np.where(CHARGE == 0, -1, OWN[name] / 10) for name in IMPACT_PARAMETERS]  # with CMS's mark of no track


def assert_features(jets, names=STANDARD):
    assert tuple(jets.features) == tuple(names)
    for name in names:
        np.testing.assert_allclose(jets.features[name][:, :6], OWN[name], rtol=1e-5, atol=1e-5, err_msg=name)


def jetclass(path, **changes):
    columns = {f"part_{name}": lists(x) for name, x in (KIN | OWN | changes).items() if x is not None}
    ak.to_parquet(ak.Array(columns | {"label": JETS.label}), path)
    return path


def test_charges_from_pdg_ids():
    charges = {211: 1, 321: 1, 411: 1, 431: 1, 521: 1, 2212: 1, 3222: 1, 3112: -1, 3312: -1, 3334: -1, 2224: 2, 15: -1}
    charges |= {11: -1, 13: -1, 1000020040: 2} | dict.fromkeys((0, 12, 22, 111, 130, 310, 421, 531, 2112, 3122), 0)
    ids = np.array(list(charges))
    assert pdg.charge_of(ids).tolist() == (-pdg.charge_of(-ids)).tolist() == list(charges.values())
    assert np.isnan(pdg.charge_of(np.array([3, 0.1, np.nan]))).all()


@pytest.mark.parametrize("form", FORMS)
def test_fields_beside_the_momenta_follow_their_constituents(tmp_path, form):
    fields = KIN | {"pdgId": IDS, "hits": JETS.pt.round()} | {name: OWN[name] for name in IMPACT_PARAMETERS}
    fields["d0val"] = np.where(CHARGE == 0, np.nan, OWN["d0val"])
    order = np.argsort(np.where(JETS.mask, JETS.deta, np.inf), axis=1)
    source = stored(form, tmp_path / "a", {name: np.take_along_axis(x, order, axis=1) for name, x in fields.items()})
    assert_features(jetsurf.read(source))
    assert_features(jetsurf.read(source, features="kinpid"), FEATURE_SETS["kinpid"])
    assert jetsurf.stream(source).held == Held(STANDARD, ("hits" if "groups" in form else "pf.hits",))
    np.testing.assert_array_equal(jetsurf.read(source, features=["hits"]).features["hits"], JETS.pt.round())


def test_roles_name_the_features_in_an_array():
    array = np.stack([*KIN.values(), IDS, OWN["d0val"], np.ones_like(IDS)], axis=2)
    columns = {"pt": 0, "deta": 1, "dphi": 2, "pdg_id": 3, "part_d0val": 4, "part_quality": 5}
    jets = jetsurf.read(array, columns=columns)
    np.testing.assert_array_equal(jets.features.pop("quality"), JETS.mask)
    assert_features(jets, (*FEATURE_SETS["kinpid"], "d0val"))
    assert set(FEATURE_SETS["kinpid"]) <= set(jets.features) and not set(STANDARD) <= set(jets.features)


def test_jets_come_back_with_the_features_that_they_were_given(tmp_path):
    jetsurf.Jets(*JETS.columns, features={"part_d0val": JETS.pt, "pdg_id": IDS}).write(tmp_path / "a.parquet")
    assert list(jetsurf.read(tmp_path / "a.parquet").features) == ["d0val", "pdg_id"]
    nested_stream = jetsurf.stream(jetsurf.stream(jetclass(tmp_path / "b.parquet", hits=JETS.pt)), classes=["0"])
    assert nested_stream.held == Held(STANDARD, ("part_hits",))
    assert nested_stream.held.unused(["hits", *FEATURE_SETS["kinpid"]]) == list(IMPACT_PARAMETERS)
    assert list(nested_stream.as_input(["part_hits"]).collect().features) == ["hits"]


def test_columns_that_only_look_like_features_are_left_out():
    assert jetsurf.read(KIN | {"charge": JETS.label, "pid": np.abs(IDS) % 7}).features == {}
    with pytest.raises(JetsurfError, match="charge cannot be used: charge must hold a number for each constituent"):
        jetsurf.read(KIN | {"charge": JETS.label}, features=["charge"])
    assert jetsurf.read(KIN | OWN, columns={"d0val": None}).features.keys() == {*STANDARD} - {"d0val"}


def test_the_default_is_what_all_files_have(tmp_path, command):
    whole, partial = jetclass(tmp_path / "a.parquet"), jetclass(tmp_path / "b.parquet", dzval=None, isMuon=None)
    shared = ("charge", "d0val", "d0err", "dzerr")
    assert jetsurf.stream(whole, partial).held == Held(shared, (*TYPES, "dzval"))
    with pytest.warns(JetsurfWarning, match="Only some jets have isChargedHadron, .*dzval"):
        assert tuple(jetsurf.read(whole, partial).features) == shared
    with pytest.raises(JetsurfError, match=r"b\.parquet: the constituents lack isMuon, dzval"):
        jetsurf.read(whole, partial, features="full")
    with pytest.raises(JetsurfError, match=r"lack charge, .* and have kinematics alone"):
        jetsurf.stream(whole, features="kin").as_input("kinpid").collect()
    assert json.loads(command("inspect", whole, "--json"))["features"] == list(STANDARD)
    assert "features: charge, d0val, d0err, dzerr\n  left out, though" in command("inspect", whole, partial)


def test_a_placeholder_cannot_tell_files_apart(tmp_path):
    zeros = np.zeros_like(JETS.pt)
    real = jetclass(tmp_path / "a.parquet", isMuon=zeros, hits=JETS.pt)
    faked = jetclass(tmp_path / "b.parquet", **dict.fromkeys(("hits", *IMPACT_PARAMETERS), zeros))
    assert jetsurf.stream(real, faked).held.features == FEATURE_SETS["kinpid"]  # muons may be rare
    with pytest.raises(JetsurfError, match=r"b\.parquet: d0val cannot be used.*placeholder"):
        jetsurf.read(real, faked, features="full")
    with pytest.raises(JetsurfError, match=r"b\.parquet: hits is 0 .* would tell them apart"):
        jetsurf.read(real, faked, features=["hits"])
    vouched = {"d0val": "part_d0val", "part_hits": "part_hits"}
    assert len(jetsurf.read(real, faked, features=["d0val", "hits"], columns=vouched)) == 120


def test_a_job_on_kinematics_reads_no_features(tmp_path, monkeypatch):
    path, read, piece = jetclass(tmp_path / "a.parquet"), set(), parquet._piece
    plain = jetsurf.stream(jetclass(tmp_path / "b.parquet", **dict.fromkeys(OWN))).census.fingerprint
    with monkeypatch.context() as patch:
        patch.setattr(parquet, "_piece", lambda columns: read.update(columns) or piece(columns))
        assert jetsurf.stream(jetsurf.stream(path), classes=["0", "1"]).as_input("kin").census.fingerprint == plain
        assert jetsurf.stream(path).leading(2).as_input("kin").census.cap == 2
    assert read == {"part_pt", "part_deta", "part_dphi", "label"}
    assert len({jetsurf.stream(path).as_input(name).census.fingerprint for name in FEATURE_SETS}) == 3


def test_aspen_and_energyflow_and_omnilearn(tmp_path):
    pt, eta, phi = ABSOLUTE.values()
    momenta = [pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), pt * np.cosh(eta)]
    forward = np.where(IDS == 22, 2, np.where(IDS == 130, 1, IDS))
    candidates = np.stack([*momenta, *IN_CM, CHARGE, forward, JETS.mask], axis=2)
    axis = np.column_stack([pt.sum(axis=1), *AXIS.values(), pt[:, 0]])
    assert_features(jetsurf.read(save_hdf5(tmp_path / "a.h5", {"PFCands": candidates, "jet_kinematics": axis})))

    kinpid = FEATURE_SETS["kinpid"]
    finer = np.where(IDS == 130, -2112, np.where(np.abs(IDS) == 211, 321 * CHARGE, IDS))
    assert_features(jetsurf.read({"X": np.stack([pt, eta, phi, finer], axis=2), "y": JETS.label}), kinpid)

    log_pt, sign = np.log(np.where(JETS.mask, pt, 1)), np.where(IDS == 130, -1, CHARGE)
    data = [JETS.deta, JETS.dphi, -pt / 1000, log_pt, 0 * pt, log_pt, 0 * pt, sign, *(OWN[name] for name in TYPES)]
    assert_features(jetsurf.read({"data": np.stack(data, axis=2), "pid": JETS.label}), kinpid)


def test_atlas_tracks(tmp_path):
    names = ("d0", "d0Uncertainty", "z0SinTheta", "z0SinThetaUncertainty")
    fields = KIN | {"qOverP": CHARGE / (1 + JETS.pt)} | dict(zip(names, map(OWN.get, IMPACT_PARAMETERS), strict=True))
    tracks = records(**{name: np.where(JETS.mask, x, np.nan) for name, x in fields.items()}, valid=JETS.mask)
    path = save_hdf5(tmp_path / "a.h5", {"jets": records(**AXIS), "tracks": tracks})
    assert_features(jetsurf.read(path), ("charge", *IMPACT_PARAMETERS))


def test_pfnano():
    fields = ABSOLUTE | {"puppiWeight": 1.0 * JETS.mask, "charge": CHARGE, "pdgId": IDS, "trkChi2": JETS.pt.round()}
    fields |= dict(zip(("d0", "d0Err", "dz", "dzErr"), IN_CM, strict=True))
    owner = per_event(np.broadcast_to(ak.flatten(ak.local_index(nested(IDS), 1)).to_numpy()[:, None], IDS.shape))
    events = {f"PFCands_{name}": per_event(x)[:, ::-1] for name, x in fields.items()}
    events |= {f"FatJet_{name}": ak.unflatten(x, PER_EVENT) for name, x in AXIS.items()}
    events |= {"FatJetPFCands_jetIdx": owner, "FatJetPFCands_pFCandsIdx": ak.local_index(owner)[:, ::-1]}
    assert_features(jetsurf.read(events))
    np.testing.assert_array_equal(jetsurf.read(events, features=["trkChi2"]).features["trkChi2"], JETS.pt.round())


def test_delphes_towers_have_no_tracks_and_dz_is_from_the_vertex():
    unique = np.arange(1, IDS.size + 1).reshape(IDS.shape)
    vertex = np.linspace(-50, 50, len(PER_EVENT))
    common = {"fUniqueID": unique, "Eta": ABSOLUTE["eta"], "Phi": ABSOLUTE["phi"]}
    track = dict(zip(("D0", "ErrorD0", "DZ", "ErrorDZ"), map(OWN.get, IMPACT_PARAMETERS), strict=True))
    track |= {"PT": JETS.pt, "Charge": CHARGE, "PID": IDS, "DZ": OWN["dzval"] + np.repeat(vertex, PER_EVENT)[:, None]}
    collections = {"EFlowTrack": (CHARGE != 0, track), "EFlowPhoton": (IDS == 22, {"ET": JETS.pt})}
    collections["EFlowNeutralHadron"] = (IDS == 130, {"ET": JETS.pt})
    events = {
        f"{name}.{field}": per_event(x)[per_event(chosen)]
        for name, (chosen, own) in collections.items()
        for field, x in (common | own).items()
    }
    jet = {"fUniqueID": JETS.label, "PT": JETS.pt[:, 0], "Eta": AXIS["eta"], "Phi": AXIS["phi"]}
    events |= {f"Jet.{name}": ak.unflatten(x, PER_EVENT) for name, x in jet.items()}
    events["Jet.Constituents"] = ak.zip({"refs": nested(unique)}, depth_limit=2)
    events["Vertex.Z"] = ak.Array([[z, 0] for z in vertex])
    assert_features(jetsurf.read(events))
    towers = {name.replace("EFlowPhoton", "Tower"): x for name, x in events.items()}
    assert_features(jetsurf.read(towers), ("charge", *IMPACT_PARAMETERS))


@pytest.mark.parametrize("ending", ["parquet", "root", "h5"])
def test_converted_files_keep_the_features_that_are_asked_for(tmp_path, command, ending):
    source = jetclass(tmp_path / "a.parquet")
    command("convert", source, "--out", tmp_path / f"all.{ending}")
    command("convert", source, "--out", tmp_path / f"kin.{ending}", "--features", "kin")
    assert jetsurf.stream(tmp_path / f"all.{ending}").census == jetsurf.stream(source).census
    assert_features(jetsurf.read(tmp_path / f"all.{ending}", features="kinpid"), FEATURE_SETS["kinpid"])
    assert jetsurf.read(tmp_path / f"kin.{ending}").features == {}
    if ending == "h5":
        with h5py.File(tmp_path / "kin.h5") as file:
            assert file["data"].shape[2] == 4


@needs_shared
def test_jetclass_as_it_is_stored():
    path = SHARED / "formats" / "JetClassII_example.parquet"
    jets, table = jetsurf.read(path), ak.from_parquet(path)
    for name in STANDARD:
        expected = ak.sum(table[f"part_{name}"] * np.hypot(table.part_px, table.part_py), axis=1)
        np.testing.assert_allclose((jets.features[name] * jets.pt).sum(axis=1), expected, rtol=1e-3, atol=1e-3)


@needs_shared
@pytest.mark.parametrize(("name", "tree"), [("pfnano_slim.root", None), ("events_delphes_example.root", "JetPUPPIAK8")])
def test_tracks_of_real_files_point_at_the_vertex_within_their_errors(name, tree):
    own = jetsurf.read(SHARED / "field" / name, tree=tree, features="full").features
    tracks = own["d0err"] > 0
    assert own["charge"][tracks].all()
    for axis in ("d0", "dz"):
        assert 0.01 < np.median(own[f"{axis}err"][tracks]) < 0.1  # mm
        assert 0.5 < np.median(np.abs(own[f"{axis}val"][tracks]) / own[f"{axis}err"][tracks]) < 1.5
