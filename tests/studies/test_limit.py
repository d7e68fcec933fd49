import json

import numpy as np
import pytest
from support import example, flags, tiny, toy_jets

import jetsurf
from jetsurf import JetsurfError
from jetsurf.studies.request import parse_request

QUICK = {
    "tagger": tiny("tagger", 60) | {"learning_rate": 0.02},
    "second_tagger": tiny("pairwise", 60),
    "refiner": tiny("tagger", 40),
    "classifier": tiny("tagger", 40) | {"learning_rate": 0.01},
}
Blob = example("own_generator").Blob


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The toy jets are just what the example's generator can learn, so this surrogate is a good one."""
    out = tmp_path_factory.mktemp("limit")
    scans = {"scans": "power,regions,sizes,caps", "stretches": 0.5, "tagger_jets": [50, 9000], "caps": [2, 6]}
    sizes = {"test_fraction": 0.45, "test_jets": 10_000, "efficiencies": 0.7}  # no check passes on few jets
    surrogate = {"kind": Blob, "batch": 1024, "validation_jets": 3000, "learning_rate": 0.04}
    results = jetsurf.study("limit", toy_jets(60_000), out=out, cap=6, surrogate=surrogate, **sizes | QUICK | scans)
    return out, results


def test_a_good_surrogate_of_the_users_own_is_supported(finished):
    out, results = finished
    assert (results["trust"]["verdict"], results["trust"]["supported"], results["trust"]["reasons"]) == (
        "supported",
        True,
        [],
    )
    assert results["bound"]["r70_lower_limit"] < results["optimum"]["curve"]["r70"]["high"]
    assert results["surf"]["targets"][0]["inflation_ruled_out"]
    assert len({model["fingerprint"] for name, model in results["models"].items() if name.startswith("surrogate")}) == 4
    assert "Verdict: supported" in (out / "report.html").read_text(encoding="utf-8")


def test_the_example_runs_a_study_of_its_generator(jets, tmp_path):
    results = example("own_generator").main(jets, tmp_path, cap=6, parts="bound", **QUICK)
    assert results["trust"]["verdict"] == "inconclusive"
    assert results["trust"]["reasons"][0].startswith("not all checks were run")
    assert 0.8 < results["bound"]["curves"]["surrogate"]["auc"]["value"] < 0.95


def test_the_scans(finished):
    out, results = finished
    assert {path.stem for path in out.glob("*.pdf")} == {"limit", "losses", "regions", "sizes", "caps"}
    assert results["power"]["signal"]["smallest_caught"] == 0.5
    assert results["sizes"][0]["share"]["value"] < results["sizes"][-1]["share"]["value"] < 1.05
    assert results["caps"][0]["estimate"]["value"] < results["caps"][1]["estimate"]["value"]
    assert results["caps"][1]["estimate"] == results["optimum"]["curve"]["r70"]
    for sums in results["regions"].values():
        assert sum(sums["optimum"]) == pytest.approx(1 / results["optimum"]["curve"]["r70"]["value"])
        assert sum(sums["tagger"]) == pytest.approx(1 / results["gap"]["curve"]["r70"]["value"])


def test_the_command_with_windows_and_a_flow_as_the_target(command, jet_file, jets, tmp_path):
    models = {"surrogate": tiny("continuous"), "target": tiny("epic-fm")} | QUICK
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


def test_a_study_folder_exports_its_surrogate(finished, tmp_path):
    jetsurf.register(Blob)
    files = jetsurf.export(finished[0], tmp_path, train_jets=10, test_jets=100, file_format="parquet")
    (model,) = {origin.model for origin in jetsurf.read(files["test"]).origins}
    assert model == finished[1]["models"]["surrogate"]["fingerprint"]
    assert jetsurf.gap(tmp_path)["optimum"]["trust"]["verdict"] == "supported"
