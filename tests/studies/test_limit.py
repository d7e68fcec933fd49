import io
import json
import re
from contextlib import redirect_stderr

import numpy as np
import pytest
from own_densities import Formula
from scipy.special import expit
from support import example, flags, tiny, toy_jets
from unrendered import unrendered

import jetsurf
from jetsurf import JetsurfError
from jetsurf.studies.request import parse_request

QUICK = {
    "tagger": tiny("tagger", 60) | {"learning_rate": 0.02},
    "second_tagger": tiny("pairwise", 60),
    "refiner": tiny("tagger", 120) | {"validate_every": 60},
    "classifier": tiny("tagger", 40) | {"learning_rate": 0.01},
}
Blob = example("own_generator").Blob


SURROGATE = {"kind": Blob, "batch": 1024, "validation_jets": 3000, "learning_rate": 0.04}
TRUTH, TEST = Formula(Formula.Settings(cap=6), ("qcd", "top"), {}), toy_jets(6000, seed=1)


def true_rejection(efficiency):
    scores = [TRUTH.score(TRUTH.sample(50_000, name), "top", "qcd") for name in ("top", "qcd")]
    return jetsurf.roc(*scores, exact=True).rejection(efficiency).value


def run(out, **more):
    """The toy jets are just what the example's generator can learn, so this surrogate is a good one."""
    sizes = {"cap": 6, "folds": 2, "test_jets": 6000, "efficiencies": [0.7, 0.01]}  # no check passes on few jets
    return jetsurf.study("limit", toy_jets(40_000), out=out, test=TEST, surrogate=SURROGATE, **sizes | QUICK | more)


@pytest.fixture(scope="module")
def log():
    return io.StringIO()


@pytest.fixture(scope="module")
def finished(tmp_path_factory, log):
    out = tmp_path_factory.mktemp("limit")
    with redirect_stderr(log):
        return out, run(out)


def test_a_first_bound_comes_before_the_study_ends(finished, log):
    found, truth = re.search(r"best possible R70 is at least ([\d.]+)", log.getvalue()), true_rejection(0.7)
    assert 0.7 * truth < float(found[1]) < truth
    assert "(stage " in log.getvalue()[found.end() :]


def test_the_interval_holds_the_truth_and_is_supported_where_enough_jets_pass(finished):
    out, results = finished
    found, truth = results["limit"]["0.7"], true_rejection(0.7)
    assert (found["verdict"], found["reasons"], results["trust"]["supported"]) == ("supported", [], True)
    assert 0.85 * truth < found["lower"] < truth < found["upper"] < 1.7 * truth
    assert found["value"] == pytest.approx(truth, rel=0.15)
    assert found["lower"] == results["bound"]["r70_lower_limit"]
    assert results["limit"]["0.01"]["verdict"] != "supported"
    assert "more jets" in results["limit"]["0.01"]["remedies"]
    band = np.array([results["band"][end] for end in ("lower", "value", "upper")], dtype=float)
    assert np.isfinite(band[:, 50]).all() and not (np.diff(band, axis=0) < 0).any()
    assert "Verdict: supported" in (out / "report.html").read_text(encoding="utf-8")


@unrendered()
def test_a_classifier_that_cannot_learn_supports_nothing(finished, tmp_path):
    results = run(tmp_path, reuse=finished[0], classifier=tiny("tagger", 1) | {"learning_rate": 1e-9})
    found = results["limit"]["0.7"]
    assert results["tests"]["signal"]["value"] == pytest.approx(0.5, abs=0.03)
    assert (found["verdict"], len(found["reasons"])) == ("inconclusive", 1)
    assert "control of real against narrowed jets" in found["reasons"][0]


def test_the_band_ends_where_fewer_than_ten_background_jets_pass(finished):
    band, jets = finished[1]["band"], 20_000 + 3000
    lower = np.array(band["lower"], dtype=float)
    first = np.flatnonzero(np.isfinite(lower))[0]
    assert first > 0 and np.isfinite(lower[first:]).all()
    assert 10 < jets / lower[first] < 40


def test_every_jet_is_scored_once_and_no_score_lies_above_the_estimate(finished):
    curves = finished[1]["bound"]["curves"]
    assert curves["tagger"]["signal_jets"] == curves["tagger"]["background_jets"] == 20_000
    assert curves[finished[1]["bound"]["bounding_score"]]["signal_jets"] == 20_000 + 3000
    assert finished[1]["limit"]["0.7"]["value"] >= max(curve["r70"]["value"] for curve in curves.values())


def test_taggers_join_a_finished_study_without_any_training(finished, tmp_path, monkeypatch):
    monkeypatch.delattr("jetsurf.pipeline.stages.train_recipe")
    exact = TRUTH.score(TEST, "top", "qcd")
    taggers = {"exact": expit(exact), "count": lambda jets: jets.multiplicity}
    results = run(tmp_path, reuse=finished[0], taggers=taggers)
    best, weak = (results["taggers"][name]["0.7"] for name in taggers)
    assert best["rejection"] == jetsurf.roc(exact[TEST.label == 1], exact[TEST.label == 0]).rejection(0.7).value
    assert weak["share"] < 0.5 < 0.8 < best["share"] <= 1
    assert results["limit"]["0.7"]["lower"] < true_rejection(0.7)
    assert (tmp_path / "passing-2.pdf").exists()


@unrendered()
def test_a_tagger_that_knows_more_than_the_jets_contradicts_the_estimate(finished, tmp_path):
    knowing = TRUTH.score(TEST, "top", "qcd") + np.random.default_rng(0).normal(4 * TEST.label - 2, 2)
    results = run(tmp_path, reuse=finished[0], taggers={"knowing": knowing})
    found = results["limit"]["0.7"]
    assert (found["verdict"], results["trust"]["checks"]["above_bound"]) == ("contradicted", False)
    assert (
        2 * true_rejection(0.7) < found["lower"] < results["taggers"]["knowing"]["0.7"]["rejection"] <= found["value"]
    )


@unrendered()
def test_the_example_runs_a_study_of_its_generator(jets, tmp_path):
    results = example("own_generator").main(jets, tmp_path, cap=6, parts="bound", folds=2, seeds=1, **QUICK)
    assert (results["trust"]["verdict"], results["limit"]["0.5"]["value"]) == ("inconclusive", None)
    assert results["trust"]["reasons"][-1] == "not all checks were run"
    assert 0.8 < results["bound"]["curves"]["surrogate"]["auc"]["value"] < 0.95


def test_the_other_parts_and_the_scans(finished, tmp_path):
    scans = {"scans": "power,regions,sizes,caps", "stretches": 0.5, "tagger_jets": [50], "caps": [2, 6]}
    results = run(tmp_path, reuse=finished[0], parts="gap,surf", **scans)
    assert {path.stem for path in tmp_path.glob("*.pdf")} == {"losses", "regions", "sizes", "caps"}
    assert results["surf"]["targets"][0]["inflation_ruled_out"]
    assert results["power"]["signal"]["smallest_caught"] == 0.5
    assert results["sizes"][0]["share"]["value"] < results["sizes"][-1]["share"]["value"] < 1.05
    assert results["caps"][0]["limit"]["value"] < results["caps"][1]["limit"]["lower"]
    assert results["caps"][1]["limit"]["value"] == finished[1]["limit"]["0.7"]["value"]
    for sums in results["regions"].values():
        assert sum(sums["tagger"]) == pytest.approx(1 / results["gap"]["curve"]["r70"]["value"])


@unrendered()
def test_coverage_holds_each_interval_against_its_truth(tmp_path):
    small = {"folds": 2, "seeds": 1, "test_jets": 1000, "surrogate": SURROGATE | {"steps": 100}, "parts": "optimum"}
    results = jetsurf.study("coverage", out=tmp_path, truths="prongs-10", jets=1000, **small | QUICK)
    (found,) = results["coverage"]["runs"]
    interval, optimum = found["limit"]["0.5"], found["optimum"]["0.5"]
    assert optimum == pytest.approx(10.03, rel=0.1)
    assert 2 < interval["lower"] < optimum
    assert found["inside"]["0.5"] == (optimum <= interval["upper"])
    assert interval["verdict"] != "supported"
    assert (tmp_path / "coverage.pdf").exists()
    with pytest.raises(JetsurfError, match="one for each of the 2 `truths`"):
        jetsurf.plan("coverage", truths="prongs-10,shower-10", jets=[100, 200, 300])


@unrendered()
def test_the_command_with_windows(command, jet_file, jets, tmp_path):
    models = {"surrogate": tiny("continuous"), "folds": 1} | QUICK
    settings = flags({"cap": 3, "seeds": 1, "test_jets": 300, "test_fraction": 0.3} | models)
    window = "--jet-pt", "20,60", "--jet-mass", "5,inf"
    printed = command("study", "limit", "--data", jet_file, "--out", tmp_path, "--efficiency", 0.8, *window, *settings)
    assert "Verdict: " in printed
    assert "At 80% efficiency for top jets, the best possible rejection of QCD jets is at least" in printed
    assert "R50" not in printed + (tmp_path / "report.html").read_text(encoding="utf-8")
    # The windows are on whole jets, not on the three leading constituents.
    pt = np.hypot(*((jets.pt * part(jets.dphi)).sum(axis=1) for part in (np.cos, np.sin)))
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["data"]["jets"] == jets[(pt >= 20) & (pt < 60) & (jets.mass >= 5)].counts
    assert "jet mass from 5" in (tmp_path / "report.html").read_text(encoding="utf-8")
    command("export", tmp_path, "--out", tmp_path / "export", "--train-jets", 10, "--test-jets", 100)
    (optimum,) = jetsurf.gap(tmp_path / "export").values()
    assert optimum["trust"]["windows"] == {"jet_pt": [20, 60], "jet_mass": [5, None]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"jet_pt": "600,500"}, "from its lower to its upper end"),
        ({"jet_pt": [5000, None]}, "no jet lies in the window of jet_pt"),
        ({"jet_mass": 100}, "setting jet_mass"),
        ({"seeds": 0, "parts": "optimum"}, "`seeds` must be 1 or more"),
        ({"scans": "cap"}, "did you mean 'caps'"),
        ({"scans": "caps", "caps": [2, 8]}, "cut to 4 constituents"),
        ({"surrogate": {"kind": dict}}, "subclass of jetsurf.Density"),
        ({"surrogate": {"kind": type("Nameless", (Blob,), {})}}, "needs a `kind` of its own"),
    ],
)
def test_faults_name_their_cause(jets, tmp_path, changes, message):
    with pytest.raises(JetsurfError, match=message):
        jetsurf.study("limit", jets.leading(4), out=tmp_path, **changes)


def test_the_target_follows_the_surrogate_unless_it_is_of_another_kind():
    def target(**table):
        return parse_request("limit", {"surrogate": {"width": 32, "minutes": 3}, "target": table}).settings.recipe(
            "target"
        )

    assert (target().model.width, target().training.minutes) == (32, 3)
    assert (target(steps=5).model.width, target(steps=5).training.minutes) == (32, None)
    assert target(kind="gpt").model.width == 64


def test_an_edited_class_is_never_answered_from_the_cache(jets, tmp_path):
    def with_loss(loss):
        return type("Mine", (Blob,), {"kind": "mine", "loss": loss})

    first = jetsurf.train(with_loss(lambda self, batch: -self.log_density(**batch).sum()), jets, tmp_path, steps=3)
    again = jetsurf.train(with_loss(lambda self, batch: -self.log_density(**batch).sum()), jets, tmp_path, steps=3)
    assert again.fingerprint == first.fingerprint
    with pytest.raises(JetsurfError, match=r"holds another run \(code"):
        jetsurf.train(with_loss(lambda self, batch: -self.log_density(**batch).mean()), jets, tmp_path, steps=3)


def test_an_export_leaves_the_users_files_alone(finished):
    (finished[0] / "train.root").write_text("mine")
    with pytest.raises(JetsurfError, match=r"train\.root exists"):
        jetsurf.export(finished[0], finished[0])


def test_a_study_folder_exports_its_refined_surrogate(finished, tmp_path):
    jetsurf.register(Blob)
    files = jetsurf.export(finished[0], tmp_path, train_jets=10, test_jets=100, file_format="parquet")
    (model,) = {origin.model for origin in jetsurf.read(files["test"]).origins}
    stage = finished[1]["run"]["stages"]["Normalise the refined surrogate"]
    assert model == jetsurf.load(finished[0] / stage["path"]).fingerprint
    assert jetsurf.gap(tmp_path)["optimum"]["trust"]["verdict"] == "supported"


def test_the_second_tagger_and_the_refiner_train_like_the_tagger_unless_told_otherwise():
    settings = parse_request("limit", {"tagger": {"minutes": 3, "width": 20}, "refiner": {"steps": 7}}).settings
    second, refiner = settings.recipe("second_tagger"), settings.recipe("refiner")
    assert (second.training.minutes, second.training.steps, second.model.width) == (3, None, 48)
    assert (refiner.training.minutes, refiner.training.steps) == (None, 7)


@pytest.mark.parametrize(
    ("changes", "folds", "share"),
    [({}, 3, 1 / 3), ({"seeds": 5}, 5, 0.2), ({"test_fraction": 0.1}, 3, 0.1), ({"test_fraction": 0.4}, 2, 0.4)],
)
def test_folds_never_overlap(changes, folds, share):
    settings = parse_request("limit", changes).settings
    assert (settings.fold_count, settings.held_out_share) == (folds, share)
