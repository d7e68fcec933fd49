import json

import numpy as np
import pytest
from support import flags, tiny

import jetsurf


def test_the_study_draws_every_figure_of_the_paper(command, jets, tmp_path, tmp_path_factory):
    jet_file = tmp_path_factory.mktemp("jets") / "weighted.parquet"
    jets.with_weight(np.random.default_rng(0).uniform(0.5, 1.5, len(jets))).write(jet_file)
    sizes = {"test_fraction": 0.3, "test_jets": 150, "classifier_jets": 300, "check_jets": 300, "top_k": 20, "runs": 2}
    models = {"model": tiny("binned", 60), "tagger": tiny("particlenet"), "classifier": tiny("particlenet", 10)}
    printed = command(
        "study", "language", "--data", jet_file, "--out", tmp_path, "--set", "cap=6", *flags(sizes | models)
    )
    results = json.loads((tmp_path / "results.json").read_text())
    assert "generated from real QCD jets" in printed
    assert len(list(tmp_path.glob("*.pdf"))) == 11
    assert [sample["top_k"] for sample in results["samples"].values()] == [20, None, 10, 40, 20, 20]
    assert results["samples"]["all tokens"]["beyond_training_cap"]["generated"] > 0

    stage = {title: tmp_path / each["path"] for title, each in results["run"]["stages"].items()}
    model = jetsurf.load(stage["Train the transformer"])
    test, seen = (
        jetsurf.read(stage[title]) for title in ("Set test jets aside", "Choose training jets of the transformer")
    )
    assert not np.isin(seen.ids, test.ids).any()
    assert results["curves"]["binned"]["effective_jets"][0] < results["curves"]["binned"]["signal_jets"]
    real, generated = results["samples"]["signal"]["curve"]["effective_jets"]
    assert (real < 150, generated) == (True, 150)
    # Figure 3 is of the tokens alone.
    top, found = test["top"], results["probabilities"]["by_multiplicity"]["signal_under_background"]
    expected = np.average(
        model.token_log_prob(model.voxels.tokens(top), "qcd"), weights=top.weight * (top.multiplicity == 4)
    )
    assert found["mean"][found["at"].index(4)] == pytest.approx(expected, abs=1e-4)
    leading = len(np.unique(model.voxels.tokens(jets["top"])[:, 0]))
    assert 0.7 * leading < results["vocabulary"]["signal"]["by_position"][0] <= leading
