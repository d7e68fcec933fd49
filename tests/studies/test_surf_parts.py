import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import TINY, TINY_STUDY, randomise, tiny
from unrendered import unrendered

import jetsurf
from jetsurf.models.tokens.unmasked_gpt import UnmaskedGpt
from jetsurf.stats.calibration import calibration
from jetsurf.stats.sequences import repeated_runs
from jetsurf.studies.request import parse_request
from jetsurf.studies.surf import STUDY
from jetsurf.studies.surf.order import token_ratios
from jetsurf.training.settings import Recipe

SETTINGS = TINY_STUDY | {
    "parts": list(STUDY.parts),
    "fidelity_jets": 500,
    "smearings": 3,
    "shares": [0.5, 1],
    "share_test_jets": 300,
    "order_share": 0.5,
    "solver_jets": 150,
    "euler_steps": [20, 60],
    "baseline_tagger": tiny("particlenet", 10),
    "classifier": tiny("particlenet", 10),
}


@pytest.fixture(scope="module")
def finished(jet_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    return out, jetsurf.study("surf", jet_file, out=out, device="cpu", **SETTINGS)


def test_every_table_and_figure_is_there(finished):
    out, results = finished
    figures = {"roc", "losses", "baseline", "smearing", "sizes", "inflation", "order", "solvers", "round-trip"}
    assert {path.stem for path in out.glob("*.pdf")} == figures
    assert set(results["baseline"]["two_sample"]) == {*results["fidelity"], "reference"}
    assert results["trust"]["checks"]["ratio"]
    assert "authors' GPT" in results["checks"]
    assert set(results["trust"]["evidence"]) == {"ratio", "held_out", "above_bound", "two_sample"}


def test_no_tagger_beats_the_optimal_two_sample_test(finished):
    for cell in finished[1]["fidelity"]["target"].values():
        assert cell["optimal"]["value"] > max(cell["tagger"]["value"] - 3 * cell["tagger"]["error"], 0.55)
    for cell in finished[1]["fidelity"]["smeared"].values():
        assert cell["optimal_is_lower_bound"]
        assert cell["optimal"]["value"] > 0.55


def test_more_euler_steps_come_closer_and_refinement_inverts_a_step(finished):
    found = finished[1]["solvers"]
    assert found["curves"]["fine"]["ratio_rms_error"] < 0.5 * found["curves"]["naive"]["ratio_rms_error"]
    assert found["round_trip"]["refined_median"] < 1e-4 * found["round_trip"]["naive_median"]


def test_a_smaller_target_trains_for_as_many_epochs(finished):
    whole, half = (finished[1]["models"][name] for name in ("target", "target at share 0.5"))
    assert half["history"][-1]["epoch"] == pytest.approx(whole["history"][-1]["epoch"], rel=0.2)
    assert half["training_jets"] == pytest.approx(whole["training_jets"] / 2, rel=0.15)


@unrendered()
def test_a_target_that_learns_by_heart_is_caught(jet_file, tmp_path):
    memory = {"parts": "memory", "train_jets": 80, "reference_test_jets": 100}
    target = tiny("gpt", 150) | {"pt_bins": 8, "angle_bins": 8, "width": 48, "learning_rate": 0.02}
    with pytest.MonkeyPatch.context() as patch:
        # Validation would keep weights from before the overfitting.
        patch.setattr("jetsurf.training.loop.Trainer._mean_losses", lambda self, _: _falling(self))
        results = jetsurf.study("surf", jet_file, out=tmp_path, **TINY_STUDY | memory | {"target": target})
    assert all(row["excess"]["low"] > 0.3 for row in results["memory"] if row["length"] == 2)
    assert "samples repeat its training jets more than other jets" in (tmp_path / "report.html").read_text(
        encoding="utf-8"
    )


def _falling(trainer):
    return dict.fromkeys(trainer.model.classes, 100 - trainer.position.step / 10)


def test_a_target_that_has_hardly_learned_shows_no_memory(finished):
    assert all(abs(row["excess"]["value"]) <= 3.5 * row["excess"]["error"] for row in finished[1]["memory"])


def test_parts_that_do_not_apply_are_left_out():
    request = parse_request("surf", {"reference": {"kind": "gpt"}, "target": {"kind": "epic-fm"}})
    assert request.parts == ["inflation", "baseline", "fidelity", "sizes"]


@pytest.fixture(scope="module")
def unmasked():
    settings = Recipe.resolve("gpt", "small", TINY["gpt"] | {"pt_bins": 1, "angle_bins": 1, "cap": 3}).model
    return randomise(UnmaskedGpt(settings, ("qcd", "top"), {"log_pt_range": [0, 3]}), 0.35).eval()


def test_the_authors_gpt_is_a_distribution_over_all_sequences_and_none_over_jets(unmasked):
    sequences = [(*x, *[0] * (3 - n)) for n in (1, 2, 3) for x in itertools.product(range(1, 28), repeat=n)]
    assert np.exp(unmasked.token_log_prob(np.array(sequences), "top")).sum() == pytest.approx(1, abs=1e-5)
    assert not isinstance(unmasked, jetsurf.Density)


def test_hiding_the_order_gives_an_exact_ratio_between_the_other_two(unmasked):
    with torch.no_grad():
        ratios = token_ratios(unmasked, ("top", "qcd"), 20_000, 4, 0)
    assert calibration(*ratios["generated"]).pull < 3.5
    assert calibration(*ratios["hidden"]).pull < 3.5
    assert calibration(*ratios["visible"]).pull > 3.5
    visible, hidden, generated = (jetsurf.roc(*ratios[name]).auc for name in ("visible", "hidden", "generated"))
    assert visible < hidden < generated


@given(st.integers(0, 2**32), st.integers(1, 6))
def test_repeated_runs_match_a_plain_count(seed, length):
    rng = np.random.default_rng(seed)
    mine, theirs = rng.integers(1, 4, (2, 30, 5)) * (np.arange(5) < rng.integers(1, 6, (2, 30, 1)))

    def runs(row):
        return [tuple(row[k : k + length]) for k in range(np.count_nonzero(row) - length + 1)]

    known = {run for row in theirs for run in runs(row)}
    expected = [sum(run in known for run in runs(row)) for row in mine]
    assert repeated_runs(mine, [theirs[:7], theirs[7:]], length).tolist() == expected
