"""ONNX files, against weaver's own export, preprocessing and networks."""

import json
import shutil
from types import SimpleNamespace

import awkward as ak
import numpy as np
import pytest
import torch
from given import context_of, reader_inputs, run_reader, run_stages
from support import randomise, toy_jets

import jetsurf
from jetsurf import JetsurfError
from jetsurf.evaluation.given_taggers import TaggerReader

onnx = pytest.importorskip("onnx")
pytestmark = pytest.mark.filterwarnings("ignore")  # weaver's, and the tracer's

LENGTH = 10
FORMULAS = {
    "part_mask": "ak.ones_like(part_energy)",
    "part_pt": "np.hypot(part_px, part_py)",
    "part_pt_log": "np.log(part_pt)",
    "part_logptrel": "np.log(part_pt / jet_pt)",
    "part_logerel": "np.log(part_energy / jet_energy)",
    "part_deltaR": "np.hypot(part_deta, part_dphi)",
    "part_d0": "np.tanh(part_d0val)",
}
KINEMATICS = [["part_pt_log", 1.7, 0.7, -1, 1], ["part_logptrel", -2, 0.7], ["part_logerel", -2, 0.7], "part_deta"]
NETWORK = """
import torch

from weaver.nn.model.ParticleNet import ParticleNet
from weaver.nn.model.ParticleTransformer import ParticleTransformer

class Network(torch.nn.Module):
    def __init__(self, width, for_inference):
        super().__init__()
        torch.manual_seed(0)
        options = {"for_inference": for_inference, "trim": False}
        self.net = ParticleNet(width, 3, [(3, (8, 8))], [(8, 0)], **options)
        self.part = ParticleTransformer(
            width, 3, embed_dims=[8], pair_embed_dims=[8], num_heads=2, num_layers=1, num_cls_layers=1, **options
        )
        self.linear = torch.nn.Linear(width, 3)

    def forward(self, points, features, vectors, mask):
        if KIND == "unmasked":
            return self.linear(features.mean(dim=2))
        return self.net(points, features, mask) if KIND == "ParticleNet" else self.part(features, vectors, mask)

def get_model(config, for_inference=False):
    axes = {name: {0: "N", 2: "n"} for name in config.input_names} if KIND != "unmasked" else None
    shapes = {name: (1, *shape[1:]) for name, shape in config.input_shapes.items()}
    info = {"input_names": list(config.input_names), "input_shapes": shapes, "output_names": ["softmax"]}
    return Network(len(config.input_dicts["pf_features"]), for_inference), info | {"dynamic_axes": axes}

def get_loss(config, **options):
    return None
"""


@pytest.fixture(autouse=True)
def untrained_networks_may_point_either_way(monkeypatch):
    monkeypatch.setattr(TaggerReader, "_check_direction", lambda *_: None)


@pytest.fixture(scope="module")
def table():
    """JetClass's columns, with Δη flipped at negative η, and some jets longer than the network's input."""
    jets, rng = toy_jets(150, slots=16, seed=1), np.random.default_rng(0)
    jet_eta, jet_phi = rng.uniform(-2, 2, (2, len(jets), 1))
    pt, eta, phi = jets.pt, jet_eta + jets.deta, jet_phi + jets.dphi
    parts = {"px": pt * np.cos(phi), "py": pt * np.sin(phi), "pz": pt * np.sinh(eta), "energy": pt * np.cosh(eta)}
    whole = {"pt": np.hypot(parts["px"].sum(1), parts["py"].sum(1)), "energy": parts["energy"].sum(1)}
    whole |= {"eta": jet_eta[:, 0], "phi": jet_phi[:, 0]}
    parts |= {"deta": jets.deta * np.sign(jet_eta), "dphi": jets.dphi, "d0val": rng.normal(size=pt.shape)}
    columns = {f"part_{x}": ak.unflatten(np.float32(parts[x][jets.mask]), jets.multiplicity) for x in parts}
    columns |= {f"jet_{name}": np.float32(values) for name, values in whole.items()}
    flags = {"label_QCD": jets.label == 0, "label_Tbqq": jets.label == 1, "label_Hbb": jets.label == 2}
    return ak.Array(columns | flags)


def export(folder, table, kind, features):
    """The file that weaver exports, and what its own loader and network give for the table's top and QCD jets."""
    train = pytest.importorskip("weaver.train")
    from weaver.utils.dataset import DataConfig, SimpleIterDataset

    def group(variables, pad_mode="wrap"):
        return {"length": LENGTH, "pad_mode": pad_mode, "vars": variables}

    inputs = {"pf_points": group(["part_deta", "part_dphi"]), "pf_features": group(features)}
    inputs["pf_vectors"] = group(["part_px", "part_py", "part_pz", "part_energy"])
    inputs["pf_mask"] = group(["part_mask"], "constant")
    labels = {"type": "simple", "value": ["label_QCD", "label_Hbb", "label_Tbqq"]}
    config = {"new_variables": FORMULAS, "preprocess": {"method": "manual"}, "inputs": inputs, "labels": labels}
    (folder / "data.yaml").write_text(json.dumps(config))
    (folder / "network.py").write_text(f"KIND = {kind!r}\n{NETWORK}")
    ak.to_parquet(table, folder / "test.parquet")
    options = ["-c", folder / "data.yaml", "-n", folder / "network.py", "-m", folder / "weights.pt"]
    arguments = train.parser.parse_args([*map(str, options), "--export-onnx", str(folder / "model.onnx")])
    spread = 1 if kind == "ParT" else 0.65  # of the weights, at which scores vary and stay finite
    model = randomise(train.model_setup(arguments, DataConfig.load(arguments.data_config))[0].eval(), spread)
    torch.save(model.state_dict(), folder / "weights.pt")
    train.onnx(arguments)

    files = {"_": [str(folder / "test.parquet")]}
    loaded = SimpleIterDataset(files, arguments.data_config, for_training=False, fetch_by_files=True, fetch_step=1)
    batch = next(iter(torch.utils.data.DataLoader(loaded, batch_size=len(table))))[0]
    with torch.no_grad():
        outputs = model(*(batch[name] for name in inputs)).double()
    logits = (outputs if kind == "unmasked" else outputs.log()).numpy()
    scores, is_top = logits[:, 2] - logits[:, 0], table["label_Tbqq"].to_numpy()
    assert scores.std() > 0.01
    return SimpleNamespace(folder=folder, model=folder / "model.onnx", scores=(scores[is_top], scores[~is_top]))


@pytest.fixture(scope="module")
def particlenet(table, tmp_path_factory):
    return export(tmp_path_factory.mktemp("onnx"), table, "ParticleNet", [*KINEMATICS, "part_deltaR"])


def assert_weavers_scores(exported, test, out, **settings):
    found = run_stages(context_of(test, {"mine": exported.model}, **settings), out / "study")["mine"]
    np.testing.assert_allclose(np.concatenate(found.scores), np.concatenate(exported.scores), atol=2e-4)
    return found


def test_particlenet_from_full_columns_from_fewer_from_padded_ones_and_from_jets(particlenet, table, tmp_path):
    found = assert_weavers_scores(particlenet, particlenet.folder / "test.parquet", tmp_path, cap=8)
    assert (found.sees_more, found.may_see_more) == (["constituents beyond the leading 8", "the jet's η"], ())
    few = ak.with_field(table, np.hypot(table["part_px"], table["part_py"]), "part_pt")
    few = few[["part_pt", "part_deta", "part_dphi", "jet_eta", "label_QCD", "label_Tbqq"]]
    ak.to_parquet(few[:70], tmp_path / "few_0.parquet")
    padded = {x: ak.fill_none(ak.pad_none(few[x], 20), 0) if "part" in x else few[x] for x in few.fields}
    np.savez(tmp_path / "few_1.npz", **{name: values[70:].to_numpy() for name, values in padded.items()})
    assert assert_weavers_scores(particlenet, tmp_path / "few_*", tmp_path, cap=16).sees_more == ["the jet's η"]
    jets = jetsurf.read(particlenet.folder / "test.parquet").replace(per_jet={"eta": table["jet_eta"].to_numpy()})
    assert_weavers_scores(particlenet, jets, tmp_path)
    with pytest.raises(JetsurfError, match=r"takes part_logerel.* cannot give; add the columns jet_eta,"):
        context_of(jets.replace(per_jet={}), {"mine": particlenet.model})


def test_a_particle_transformer_with_impact_parameters(table, tmp_path):
    exported = export(tmp_path, table, "ParT", [*KINEMATICS, "part_d0"])
    found = assert_weavers_scores(exported, tmp_path / "test.parquet", tmp_path)
    assert found.sees_more == ["the jet's η", "impact parameters"]
    jets = jetsurf.read(tmp_path / "test.parquet").replace(per_jet={"eta": table["jet_eta"].to_numpy()})
    for sign in (1, -1):  # on one store, whose key must cover a feature that the study does not use
        test = jets.replace(features={"d0val": sign * jets.features["d0val"]})
        scores = run_stages(context_of(test, {"mine": exported.model}), tmp_path / "study")["mine"].scores
        assert np.allclose(scores[0], exported.scores[0], atol=3e-3) == (sign == 1)
    reader = TaggerReader(*reader_inputs(jets), cap=LENGTH, features=("d0val",))
    assert run_reader(reader, exported.model, tmp_path).sees_more == ["the jet's pT before the cap", "the jet's η"]
    ak.to_parquet(ak.without_field(table, "part_d0val"), tmp_path / "plain.parquet")
    with pytest.raises(JetsurfError, match=r"takes part_d0, which plain.parquet cannot give; add .* part_d0val"):
        context_of(tmp_path / "plain.parquet", {"mine": exported.model})


def test_a_network_without_a_mask_needs_its_padding_named(table, tmp_path):
    exported = export(tmp_path, table, "unmasked", KINEMATICS)
    with pytest.raises(JetsurfError, match="pad_mode"):
        context_of(tmp_path / "test.parquet", {"mine": exported.model})
    description = json.loads((tmp_path / "preprocess.json").read_text())
    description["pf_features"]["pad_mode"] = "wrap"
    (tmp_path / "wrap.json").write_text(json.dumps(description))
    exported.model = [exported.model, tmp_path / "wrap.json"]
    assert_weavers_scores(exported, tmp_path / "test.parquet", tmp_path)


def test_nothing_is_evaluated_or_loaded_from_elsewhere(particlenet, tmp_path):
    test, model = particlenet.folder / "test.parquet", tmp_path / "inner" / "model.onnx"
    model.parent.mkdir()
    onnx.save(onnx.load(particlenet.model), model, save_as_external_data=True, location="w.bin", size_threshold=64)
    with pytest.raises(JetsurfError, match=r"preprocess.json, which weaver writes, is missing"):
        context_of(test, {"mine": model})
    shutil.copy(particlenet.folder / "preprocess.json", model.parent)
    assert_weavers_scores(SimpleNamespace(model=model, scores=particlenet.scores), test, tmp_path)
    with pytest.raises(JetsurfError, match=r"outputs label_QCD, label_Hbb, label_Tbqq is W"):
        context_of(test, {"mine": {"path": model, "signal": "W"}})

    text = (model.parent / "preprocess.json").read_text()
    (tmp_path / "formula.json").write_text(text.replace("part_pt_log", "np.log(part_pt)"))
    with pytest.raises(JetsurfError, match=r"takes np.log\(part_pt\), which"):
        context_of(test, {"mine": [model, tmp_path / "formula.json"]})
    graph = onnx.load(model, load_external_data=False)
    for entry in (entry for tensor in graph.graph.initializer for entry in tensor.external_data):
        entry.value = "../w.bin" if entry.key == "location" else entry.value
    shutil.copy(model.parent / "w.bin", tmp_path)
    model.write_bytes(graph.SerializeToString())
    with pytest.raises(JetsurfError, match=r"model.onnx: "):
        context_of(test, {"mine": model})
