import json

import numpy as np
import pytest
from support import TINY, flags, toy_jets
from unrendered import unrendered

import jetsurf
from jetsurf import Jets, JetsurfError
from jetsurf.jets import concatenate


def test_a_faithful_class_passes_and_a_stretched_one_is_caught(command, jet_file, tmp_path):
    other = toy_jets(seed=1).leading(4)
    top = other["top"]
    concatenate([other["qcd"], Jets(top.pt, 2 * top.deta, top.dphi, "top")]).write(tmp_path / "generated.root")
    tagger = flags({"tagger": TINY["pet"] | {"steps": 60, "validate_every": 20, "learning_rate": 0.01}})
    printed = command("compare", jet_file, tmp_path / "generated.root", "--out", tmp_path / "out", *tagger)
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    faithful, stretched = results["classes"].values()
    assert (results["cap"], faithful["jets"]) == (4, 500)
    assert faithful["classifier"]["auc"]["value"] == pytest.approx(0.5, abs=0.1)
    assert stretched["classifier"]["auc"]["value"] > 0.75
    for found, low, high in ((faithful, 0.3, 3), (stretched, 8, 30)):
        distance = found["distances"]["w1_deta"]
        assert low < distance["generated"]["value"] / distance["baseline"]["value"] < high
    assert "for top jets" in printed
    assert (tmp_path / "out" / "weights-2.pdf").exists()


@unrendered()
def test_unlabelled_jets_a_repeated_seed_and_refusals(jets, tmp_path):
    real, generated = jets["top"], Jets(*jets["qcd"][:150].leading(1).columns)
    first, second = (jetsurf.compare(real, generated, out=tmp_path / name, classifier=False) for name in "ab")
    assert first["classes"] == second["classes"]
    assert list(first["classes"]) == ["top"]
    with pytest.raises(JetsurfError, match="give them a class in common"):
        jetsurf.compare(real, jets["qcd"], out=tmp_path / "c")
    with pytest.raises(JetsurfError, match="needs 200 real and 100 generated"):
        jetsurf.compare(real, real[:50], out=tmp_path / "c")


def test_event_weights_and_the_features_that_both_sides_have(tmp_path):
    """The real jets are the generated ones' mixture with stretched jets, which weigh next to nothing."""
    rng, first, second = (
        np.random.default_rng(0),
        toy_jets(seed=1)["top"].leading(4),
        toy_jets(seed=2)["top"].leading(4),
    )
    stretch = rng.choice([1, 3], len(first))
    charges = [{"charge": rng.choice([-1, 0, 1], jets.pt.shape)} for jets in (first, second)]
    features = charges[0] | {"d0val": rng.normal(size=first.pt.shape)}
    real = Jets(first.pt, stretch[:, None] * first.deta, first.dphi, features=features, weight=1e-4 ** (stretch > 1))
    tagger = TINY["pet"] | {"steps": 40, "validate_every": 20, "learning_rate": 0.01}
    result = jetsurf.compare(real, Jets(*second.columns, features=charges[1]), out=tmp_path, tagger=tagger)
    found = result["classes"]["all"]
    assert list(found["features"]) == ["charge"]
    assert found["effective_jets"] == {"real": pytest.approx(250, rel=0.15)}
    assert found["classifier"]["auc"]["value"] == pytest.approx(0.5, abs=0.1)
    distance = found["distances"]["w1_deta"]
    assert distance["generated"]["value"] < 2.5 * distance["baseline"]["value"]
    assert (tmp_path / "features-1.pdf").exists()
