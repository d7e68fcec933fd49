"""A scorer, a density and being trainable are separate, and a density may wrap other models."""

import ast
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from own_densities import Formula, Reweighted
from support import assert_same_jets

import jetsurf
from jetsurf import Jets, JetsurfError
from jetsurf.models.loading import adjusted
from jetsurf.models.registry import model_type
from jetsurf.models.scorer import FunctionScorer, Scorer
from jetsurf.models.trainable import Trainable


def test_each_model_has_only_the_interfaces_that_it_can_keep(trained):
    found = {
        kind: tuple(isinstance(trained(kind), interface) for interface in (Scorer, jetsurf.Density, Trainable))
        for kind in ("gpt", "blob", "formula", "pet")
    }
    assert found == {
        "gpt": (True, True, True),
        "blob": (True, True, True),
        "formula": (True, True, False),
        "pet": (True, False, True),
    }
    assert not issubclass(model_type("unmasked-gpt"), jetsurf.Density)


def test_a_formula_needs_no_weights_and_no_training(jets, model_folder, command, tmp_path):
    formula = Formula(Formula.Settings(cap=5), ("qcd", "top"), {})
    assert (formula.device.type, formula.dtype) == ("cpu", torch.float64)
    command("sample", model_folder("formula"), "-n", 50, "--class", "top", "--out", tmp_path / "jets.parquet")
    assert_same_jets(jetsurf.read(tmp_path / "jets.parquet"), formula.sample(50, "top"))
    with pytest.raises(JetsurfError, match="formula cannot be trained"):
        jetsurf.train(Formula, jets)


def test_a_sampler_is_held_to_its_count_and_may_gather_nothing():
    class Constant(Formula):
        kind = "constant"

        def sample_batch(self, count, label, rng, with_log_prob):
            return Jets(*np.ones((3, 7, 2))), None

    model = Constant(Formula.Settings(cap=5), ("qcd", "top"), {})
    sample, gathered = model.sample_with_log_prob(7, "top")
    assert (sample.counts, sample.cap, gathered) == ({"top": 7}, 5, None)
    with pytest.raises(JetsurfError, match="must give 8 jets"):
        model.sample(8, "top")


def test_a_wrapper_is_stored_with_all_that_it_wraps(trained, jets, tmp_path):
    tagger = trained("pet")
    inner = Reweighted(Formula.Settings(cap=5), ("qcd", "top"), {"log_z": [0, 0]}, base=trained("gpt"), tagger=tagger)
    outer = Reweighted(inner.settings, inner.classes, inner.statistics, base=inner, tagger=tagger)
    outer.save(tmp_path)
    back = jetsurf.load(tmp_path)
    assert (back.fingerprint, back.base.base.fingerprint) == (outer.fingerprint, trained("gpt").fingerprint)
    assert back.tagger.record == tagger.record
    np.testing.assert_array_equal(back.log_prob(jets[:20], "top"), outer.log_prob(jets[:20], "top"))


def test_a_wrappers_fingerprint_covers_the_settings_of_what_it_wraps(trained):
    def wrapping(base):
        return Reweighted(Formula.Settings(cap=5), base.classes, {}, base=base, tagger=trained("pet"))

    base = trained("gpt")
    assert wrapping(base).fingerprint == wrapping(trained("gpt")).fingerprint
    assert wrapping(base).fingerprint != wrapping(adjusted(base, inference="bfloat16")).fingerprint
    with pytest.raises(JetsurfError, match="top_k is not stored"):
        wrapping(base.with_top_k(3))


def test_a_truncated_density_is_the_keywords_and_leaves_the_whole_one_alone(trained):
    whole = trained("gpt")
    truncated = whole.with_top_k(6)
    assert (whole.top_k, truncated.top_k, truncated.fingerprint) == (None, 6, whole.fingerprint)
    assert whole.with_top_k(None) is whole
    sample = truncated.sample(100, "top")
    assert sample.origins == whole.sample(100, "top", top_k=6).origins != whole.sample(100, "top").origins
    np.testing.assert_array_equal(truncated.log_prob(sample, "top"), whole.log_prob(sample, "top", top_k=6))


def test_a_function_is_a_scorer():
    jets = Jets([[0, 0, 0], [5, 4, 3], [5, 0, 0]], *np.zeros((2, 3, 3)))
    scorer = FunctionScorer(lambda jets: np.log(jets.multiplicity), ("top", "qcd"), cap=2)
    assert isinstance(scorer, Scorer)
    np.testing.assert_allclose(scorer.score(jets, "qcd", "top"), [np.nan, -np.log(2), 0])
    assert scorer.fingerprint != FunctionScorer(lambda jets: jets.mass, ("top", "qcd"), cap=2).fingerprint
    with pytest.raises(JetsurfError, match="one score per jet"):
        FunctionScorer(lambda jets: jets.pt, ("top", "qcd")).score(jets, "top", "qcd")


def test_the_manuals_own_tagger_trains_and_opens_again(jets, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "models.md").read_text("utf-8")
    (tmp_path / "mine.py").write_text(manual.split("## A tagger of your own")[1].split("```")[1].removeprefix("python"))
    monkeypatch.chdir(tmp_path)
    model = runpy.run_path("mine.py", {"jets": jets})["model"]
    scores = [model.score(jets[name], "top", "qcd") for name in ("top", "qcd")]
    assert jetsurf.roc(*scores).auc > 0.8
    np.testing.assert_allclose(jetsurf.load("runs/mine").score(jets["top"][:1], "top", "qcd"), scores[0][0], atol=1e-5)


def test_a_tagger_with_one_logit_is_told_the_shape(jets):
    class OneLogit(jetsurf.Tagger):
        kind = "one-logit"

        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.layer = torch.nn.Linear(self.jet_features, 1)

        def logits(self, batch):
            return self.layer(batch["jet"])

    with pytest.raises(JetsurfError, match=r"must be \(jets, classes\), \(\d+, 2\), not \(\d+, 1\)"):
        jetsurf.train(OneLogit, jets, steps=1)


def test_no_family_imports_from_another():
    root = Path(jetsurf.__file__).parent / "models"
    families = {path.parent.name for path in root.glob("*/__init__.py")}
    for path in root.rglob("*.py"):
        imports = [x.module for x in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(x, ast.ImportFrom)]
        assert {name.split(".")[2] for name in imports if name.startswith("jetsurf.models.")} & families <= {
            path.parent.name
        }, path
