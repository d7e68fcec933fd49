"""weaver and omnilearned read our samples with their own loaders."""

import numpy as np
import pytest
from support import toy_jets, with_tracks

import jetsurf

pytestmark = pytest.mark.filterwarnings("ignore")  # theirs

WEAVER_CONFIG = """
new_variables:
  part_mask: ak.ones_like(part_energy)
  part_logptrel: np.log(np.hypot(part_px, part_py) / jet_pt)
  part_logerel: np.log(part_energy / jet_energy)
preprocess: {method: manual}
inputs:
  points: {length: 8, vars: [[part_deta, null], [part_dphi, null]]}
  features: {length: 8, vars: [[part_logptrel, null], [part_logerel, null]]}
  vectors: {length: 8, vars: [[part_px, null], [part_py, null], [part_pz, null], [part_energy, null]]}
  mask: {length: 8, vars: [[part_mask, null]]}
labels:
  type: simple
  value: [label_QCD, label_Hbb, label_Hcc, label_Hgg, label_H4q, label_Hqql, label_Zqq,
          label_Wqq, label_Tbqq, label_Tbl]
observers: [jet_pt, jet_eta, jet_nparticles]
"""


@pytest.fixture
def exported(command, model_folder, tmp_path):
    """Sample 50 jets per class and convert them."""

    def export(path):
        command("sample", model_folder("gpt"), "-n", 50, "--out", tmp_path / "sample.parquet")
        command("convert", tmp_path / "sample.parquet", "--out", path)
        return jetsurf.read(tmp_path / "sample.parquet")

    return export


@pytest.mark.parametrize("ending", ["root", "parquet"])
def test_weaver_loads_our_jets(exported, tmp_path, ending):
    from weaver.utils.dataset import SimpleIterDataset

    jets = exported(tmp_path / f"jets.{ending}").with_slots(8)
    (tmp_path / "data.yaml").write_text(WEAVER_CONFIG)
    files = {"_": [str(tmp_path / f"jets.{ending}")]}
    loader = SimpleIterDataset(
        files, str(tmp_path / "data.yaml"), for_training=False, fetch_by_files=True, fetch_step=1, async_load=False
    )
    inputs, labels, _ = zip(*loader, strict=True)
    points, vectors, mask = (np.stack([jet[name] for jet in inputs]) for name in ("points", "vectors", "mask"))
    np.testing.assert_array_equal(mask[:, 0], jets.mask)
    np.testing.assert_array_equal(points, np.stack([jets.deta, jets.dphi], axis=1))
    np.testing.assert_allclose(np.hypot(vectors[:, 0], vectors[:, 1]), jets.pt, rtol=1e-6)
    assert [label["_label_"] for label in labels] == [0] * 50 + [8] * 50


def test_weaver_loads_features_and_weights(tmp_path):
    from weaver.utils.dataset import SimpleIterDataset

    jets = with_tracks(toy_jets(40, slots=8)).with_weight(np.arange(40)).with_slots(8)
    jets.write(tmp_path / "jets.root")
    tracks = ", ".join(f"[part_{name}, null]" for name in jets.features)
    config = WEAVER_CONFIG.replace("inputs:", f"inputs:\n  tracks: {{length: 8, vars: [{tracks}]}}")
    (tmp_path / "data.yaml").write_text(config.replace("jet_nparticles", "jet_weight"))
    files = {"_": [str(tmp_path / "jets.root")]}
    loader = SimpleIterDataset(
        files, str(tmp_path / "data.yaml"), for_training=False, fetch_by_files=True, fetch_step=1, async_load=False
    )
    inputs, _, observers = zip(*loader, strict=True)
    np.testing.assert_array_equal([jet["tracks"] for jet in inputs], np.stack(list(jets.features.values()), axis=1))
    assert [jet["jet_weight"] for jet in observers] == list(range(40))


def test_omnilearned_loads_features(tmp_path):
    from omnilearned.dataloader import load_data

    jets = with_tracks(toy_jets(100))
    jets.write(tmp_path / "custom" / "train" / "jets.h5")
    options = {"distributed": False, "num_workers": 0, "shuffle": False, "use_pid": True, "use_add": True}
    (batch,) = load_data("custom", str(tmp_path), batch=100, **options)
    own = jets.features
    expected = np.stack([np.tanh(own["d0val"]), own["d0err"], np.tanh(own["dzval"]), own["dzerr"]], axis=2)
    np.testing.assert_array_equal(batch["add_info"], expected)
    assert batch["X"].shape[2] == 4
    ids = np.array([-211, -13, -11, 0, 11, 13, 22, 130, 211])[batch["pid"]]
    leptons = -own["charge"] * (11 * own["isElectron"] + 13 * own["isMuon"])
    others = 211 * own["charge"] * own["isChargedHadron"] + 130 * own["isNeutralHadron"] + 22 * own["isPhoton"]
    np.testing.assert_array_equal(ids * jets.mask, leptons + others)


def test_omnilearned_loads_our_jets(exported, tmp_path):
    from omnilearned.dataloader import load_data

    jets = exported(tmp_path / "custom" / "train" / "jets.h5")
    (batch,) = load_data("custom", str(tmp_path), batch=100, distributed=False, num_workers=0, shuffle=False)
    deta, dphi, log_pt, log_energy = batch["X"].numpy().transpose(2, 0, 1)
    np.testing.assert_array_equal(log_pt != 0, jets.mask)
    np.testing.assert_array_equal([deta, dphi], [jets.deta, jets.dphi])
    np.testing.assert_allclose(np.exp(log_energy) * jets.mask, jets.pt * np.cosh(jets.deta), rtol=1e-5)
    np.testing.assert_array_equal(batch["y"], jets.label)
