"""The limit study on many classes, with event weights and decorrelation. All tests share one study's models."""

import re
from functools import cache

import numpy as np
import pytest
from matplotlib.figure import Figure
from own_densities import Formula
from scipy.special import softmax
from support import example, flags, tiny
from unrendered import header_of, unrendered

import jetsurf
from jetsurf import Jets, JetsurfError
from jetsurf.base.pairs import ScorePair
from jetsurf.evaluation.results import read_results
from jetsurf.jets import concatenate
from jetsurf.jets.class_pairs import choose_pairs
from jetsurf.report.names import in_file_name
from jetsurf.stats.roc import Curve

CLASSES, CAP = ("qcd", "top", "W"), 4
TRUTH = Formula(Formula.Settings(cap=CAP), CLASSES, {})
SETTINGS = {
    "cap": CAP,
    "folds": 2,
    "seeds": 1,
    "test_jets": 1500,
    "classifier_jets": 3000,
    "efficiencies": [0.7],
    "surrogate": {"kind": example("own_generator").Blob, "batch": 512, "steps": 120, "learning_rate": 0.06},
    "tagger": tiny("tagger", 50) | {"learning_rate": 0.02, "validate_every": 25},
    "second_tagger": tiny("tagger", 10),
    "refiner": tiny("tagger", 60) | {"validate_every": 30},
    "classifier": tiny("tagger", 20) | {"learning_rate": 0.01},
}


def weighted_jets(counts, seed):
    """Half of the QCD jets are really top jets, but they weigh next to nothing."""
    parts = [TRUTH.sample(count, name, seed=seed) for name, count in zip(CLASSES, counts, strict=True)]
    mislabelled = TRUTH.sample(counts[0], "top", seed=seed + 1).replace(classes=("qcd",))
    jets = concatenate([*parts, mislabelled])
    weight = np.random.default_rng(seed).uniform(1, 2, len(jets)) * np.where(
        np.arange(len(jets)) < sum(counts), 1, 1e-6
    )
    return Jets(*jets.columns, jets.label, jets.classes, CAP, weight=weight)


JETS, TEST = weighted_jets((6000, 4000, 1500), 0), weighted_jets((1000, 800, 600), 2)
PROBABILITIES = dict(
    zip((f"score_{name}" for name in CLASSES), softmax(TRUTH.log_probs(TEST, CLASSES), 0), strict=True)
)


@cache
def true_rejection(signal, background):
    scores = [TRUTH.score(TRUTH.sample(5000, name, seed=9), signal, background) for name in (signal, background)]
    return jetsurf.roc(*scores, exact=True).rejection(0.7).value


@unrendered()
def run(out, **more):
    return jetsurf.study("limit", JETS, out=out, test=TEST, **SETTINGS | more)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("classes")
    taggers = {"exact": PROBABILITIES, "<count>": {"path": lambda jets: jets.multiplicity, "pair": "w:QCD"}}
    return out, run(out, taggers=taggers)


def test_each_signal_has_its_limit_and_the_weights_count(finished):
    result = finished[1]
    assert list(result["pairs"]) == ["top:qcd", "W:qcd"]
    for key, own in result["pairs"].items():
        found, truth = own["limit"]["0.7"], true_rejection(*key.split(":"))
        # Counted equally, the mislabelled jets would hold the top jets' rejection under 2 / 0.7.
        assert 1.3 * 2 / 0.7 < found["lower"] < truth < found["upper"] < 4 * truth
        assert found["verdict"] == own["trust"]["verdict"]
        sides = [TEST[name] for name in key.split(":")]
        exact = ScorePair([TRUTH.score(x, *key.split(":")) for x in sides], [x.weight for x in sides])
        assert own["taggers"]["exact"]["0.7"]["rejection"] == pytest.approx(Curve(exact).rejection(0.7).value)
    weight = JETS["qcd"].weight
    assert result["data"]["effective_jets"]["qcd"] == pytest.approx(weight.sum() ** 2 / (weight @ weight))


def test_two_sample_tests_are_by_class_and_a_pair_answers_for_its_own(finished):
    result = finished[1]
    assert [result["tests"][name]["value"] for name in CLASSES] == pytest.approx([0.5] * 3, abs=0.1)
    *conditions, control = result["pairs"]["W:qcd"]["trust"]["evidence"]["two_sample"]["conditions"]
    assert control == result["pairs"]["top:qcd"]["trust"]["evidence"]["two_sample"]["conditions"][-1]
    assert {each["found"]["value"] for each in conditions} == {result["tests"][name]["value"] for name in ("W", "qcd")}


def test_models_train_and_score_once_and_no_class_is_cut_to_the_smallest(finished):
    out, result = finished
    more_pairs = jetsurf.plan("limit", JETS, test=TEST, pairs="top:qcd,W:qcd,W:top", **SETTINGS)
    one_pair = jetsurf.plan("limit", JETS, test=TEST, pairs="W:top", **SETTINGS | {"parts": "optimum"})
    work = [
        {x.id for x in plan if re.match("train/(?!classifier)|score/(?!held)", x.id)} for plan in (more_pairs, one_pair)
    ]
    assert work[0] == work[1]
    best = result["pairs"]["top:qcd"]["bound"]["curves"]["tagger"]
    assert (best["signal_jets"], best["background_jets"]) == (4000, 12_000)
    stage = result["run"]["stages"]["Sample surrogate training jets, top"]
    assert jetsurf.read(out / stage["path"]).counts == {"top": 2000}


def test_the_result_prints_tabulates_and_draws_each_pair(finished):
    out, result = finished
    assert jetsurf.load(out) == result
    rows = result.table()
    assert [(row["signal"], row["background"], "<count> rejection" in row) for row in rows] == [
        ("top", "qcd", False),
        ("W", "qcd", True),
    ]
    own = result.pair("w:qcd")
    assert own.table() == [{key: x for key, x in rows[1].items() if key not in ("signal", "background")}]
    assert "Jets: W against QCD" in repr(own) and "with event weights" in repr(own)
    assert "Jets: QCD, top and W" in repr(result) and "top:qcd\n  Best possible R70" in repr(result)
    assert [x.get_text() for x in result.plot(Figure().subplots()).get_yticklabels()] == [
        "top against QCD",
        "W against QCD",
    ]
    assert own.plot(Figure().subplots()).get_xlabel() == "Efficiency for W jets"
    assert {"limits", "limit-top-qcd", "limit-W-qcd", "overlays-W"} <= {path.stem for path in out.glob("*.pdf")}
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "&lt;count&gt;" in page and "<count>" not in page and "effective numbers of jets" in page
    with pytest.raises(JetsurfError, match="unknown pair 'W:top'"):
        result.pair("W:top")


def test_another_pair_and_decorrelation_need_no_training(finished, tmp_path, monkeypatch):
    monkeypatch.delattr("jetsurf.pipeline.stages.train_recipe")
    taggers = {"mass": {"path": lambda jets: jets.mass, "pair": "top:qcd"}}
    asked = {"pairs": [("top", "qcd"), ("W", "top")], "decorrelate": "mass", "parts": "optimum"}
    result = run(tmp_path, reuse=finished[0], taggers=taggers, **asked)
    own = result["pairs"]["top:qcd"]
    assert own["limit"]["0.7"]["upper"] < finished[1]["pairs"]["top:qcd"]["limit"]["0.7"]["lower"]
    assert 1 < result["pairs"]["W:top"]["limit"]["0.7"]["lower"] < true_rejection("W", "top")
    best = own["sculpting"]["own"]
    assert best["as_given"]["spectrum"]["sculpts"] and not best["decorrelated"]["spectrum"]["sculpts"]
    assert own["sculpting"]["taggers"]["mass"]["as_given"]["rejection"]["value"] > 3
    assert own["taggers"]["mass"]["0.7"]["rejection"] == pytest.approx(1 / 0.7, rel=0.2)  # no better than guessing
    assert "by a tagger that is decorrelated from the jet mass" in (tmp_path / "report.html").read_text(
        encoding="utf-8"
    )
    for name in ("limits", "limit-W-top", "sculpting-1-top-qcd"):
        assert "for taggers decorrelated from the jet mass" in header_of(tmp_path / f"{name}.pdf")


def test_an_export_has_the_verdict_of_its_pair(finished):
    stored = read_results(finished[0])
    assert stored.trust_in("w", "qcd").reasons == finished[1]["pairs"]["W:qcd"]["trust"]["reasons"]
    assert stored.trust_in("W", "top").reasons == ["no study has checked it against real jets"]


def test_the_command_gives_one_table(command, tmp_path):
    JETS[::8].write(tmp_path / "jets.parquet")
    settings = flags(
        {"cap": CAP, "folds": 1, "seeds": 0, "tagger": tiny("tagger", 5), "second_tagger": tiny("tagger", 5)}
    )
    printed = command(
        "study", "limit", "--data", tmp_path / "jets.parquet", "--out", tmp_path / "out", "--pairs", "W:top", *settings
    )
    assert re.search(r"Signal +Background +Efficiency +Verdict +Lower bound.*\n +W +top +30% +no estimate +\d", printed)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pairs": "W"}, "as in W:qcd, not 'W'"),
        ({"pairs": "W:Z"}, "no class 'Z'"),
        ({"pairs": "W:w"}, "are both 'W'"),
        ({"pairs": "W:top", "background": "qcd"}, "no `signal` or `background`"),
        ({"parts": "gap"}, "gap is for two classes only"),
        ({"taggers": {"one": PROBABILITIES["score_W"]}}, "a column per class"),
        ({"taggers": {"one": {"score": PROBABILITIES["score_W"]}}}, "a column per class"),
        ({"taggers": {"one": np.stack([*PROBABILITIES.values()], 1)}}, "a column per class"),
        ({"taggers": {"one": lambda jets: jets.mass}}, "pair=top:qcd"),
        ({"taggers": {"one": {"path": lambda jets: jets.mass, "pair": "W:top"}}}, "none of the study's"),
        ({"test": TEST.with_weight(None)}, "the test jets have none"),
        ({"decorrelate": "pt"}, "setting decorrelate"),
    ],
)
def test_faults_name_their_cause(changes, message):
    with pytest.raises(JetsurfError, match=message):
        jetsurf.plan("limit", JETS[::20], **SETTINGS | {"test": TEST} | changes)


def test_negative_weights_leave_only_the_bound():
    jets = JETS[::20].with_weight(np.where(np.arange(len(JETS[::20])) % 10, 1.0, -1.0))
    with pytest.raises(JetsurfError, match=r"88 jets have negative event weights.*seeds=0"):
        jetsurf.plan("limit", jets, **SETTINGS)
    assert not any("surrogate" in stage.id for stage in jetsurf.plan("limit", jets, **SETTINGS | {"seeds": 0}))


def test_the_background_is_the_usual_one_unless_it_is_named():
    assert choose_pairs(CLASSES, "w", None) == [("W", "qcd")]
    assert choose_pairs(CLASSES, None, "TOP") == [("qcd", "top"), ("W", "top")]
    with pytest.raises(JetsurfError, match="which of W, Z, top is the background"):
        choose_pairs(("W", "Z", "top"), None, None)


def test_a_class_name_that_is_no_file_name_becomes_a_number():
    assert [in_file_name(name, ["qcd", "../x"]) for name in ("qcd", "../x")] == ["1", "2"]
