"""The limit study with more than kinematics."""

from dataclasses import replace

import numpy as np
import pytest
from support import example, tiny, toy_jets, with_tracks
from unrendered import header_of, unrendered

import jetsurf
from jetsurf import JetsurfError
from jetsurf.evaluation.cross_fitting import CrossFit
from jetsurf.evaluation.extrapolation import Extrapolation, Method
from jetsurf.jets.features import FEATURE_SETS
from jetsurf.stats.estimate import Estimate
from jetsurf.studies.limit.feature_sets import AnswerAboveFewer
from jetsurf.studies.request import parse_request
from jetsurf.workflow.preparing import prepare_study

TAGGER = tiny("tagger", 60) | {"learning_rate": 0.02, "validate_every": 30}
BOUND = {"cap": 6, "folds": 1, "seeds": 0, "efficiencies": [0.7], "tagger": TAGGER, "second_tagger": tiny("tagger", 5)}
JETS, TEST = with_tracks(toy_jets(8000)), with_tracks(toy_jets(600, seed=1))


def scope_of(jets, **settings):
    return prepare_study(parse_request("limit", BOUND | settings), jets, "cpu").scope


@unrendered()
def test_a_scan_shows_what_each_set_adds_to_classes_of_one_pt_spectrum(tmp_path):
    result = jetsurf.study("limit", JETS, out=tmp_path, scans="features", flatten="pt", **BOUND)
    assert result["features"] == ["pT", "Δη", "Δφ", *FEATURE_SETS["full"]]
    lower = {name: found["limit"]["0.7"]["lower"] for name, found in result["feature_sets"].items()}
    assert list(lower) == ["kin", "kinpid", "full"]
    assert lower["full"] == result["limit"]["0.7"]["lower"] > 1.3 * lower["kin"]
    assert len(result["models"]) == 2 * 3
    by_pt = result["bound"]["pt_alone"]["auc"]
    assert abs(by_pt["value"] - 0.5) < 3 * by_pt["error"] < 0.1
    for text in (
        repr(result),
        header_of(tmp_path / "limit.pdf"),
        (tmp_path / "report.html").read_text(encoding="utf-8"),
    ):
        assert (
            "Δφ, charge, particle type and impact parameters of the 6 leading constituents; weighted to one pT" in text
        )
    assert "by a set of features of the 6 leading" in header_of(tmp_path / "features.pdf")
    with np.load(tmp_path / "features.npz") as arrays:
        assert dict(zip(arrays["rows"], arrays["lower_0.7"], strict=True)) == lower


def test_a_score_with_fewer_features_can_contradict_an_estimate():
    def fit(separation):
        """Of the exact ratio of two Gaussians."""
        ratio = np.random.default_rng(0).normal([[separation**2 / 2], [-(separation**2) / 2]], separation, (2, 5000))
        return CrossFit([{"tagger": tuple(ratio)}], {}, {})

    own, no_gap = fit(1.5), Method("none", [Estimate.linear(0, 0)], 1, 1)
    estimate = Extrapolation(own.own_mean, [no_gap, replace(no_gap, name="other")])
    weaker, stronger = (AnswerAboveFewer(own, estimate, {}, {"kin": fit(x)}) for x in (1, 2))
    assert weaker.checks(0.5)["fewer_features"].outcome == "passed"
    assert stronger.interval(0.5).verdict == "contradicted"
    assert "with the features kin" in stronger.interval(0.5).reasons[0]


def test_the_study_takes_the_features_that_all_files_have():
    scope = scope_of(JETS[:600], test=TEST.with_features("kinpid"))
    assert (scope.features[3:], scope.left_out) == (FEATURE_SETS["kinpid"], ["d0val", "d0err", "dzval", "dzerr"])
    assert scope_of(JETS[:600], features="kin").data == scope_of(toy_jets(8000)[:600]).data


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seeds": 1, "surrogate": {"kind": "gpt"}}, r"\[surrogate\].*--features kin"),
        ({"seeds": 1, "surrogate": {"kind": example("own_generator").Blob}}, r"\[surrogate\].*--features kin"),
        ({"tagger": {"features": "kin"}}, "the same `features`"),
        ({"features": "puppi"}, "puppi"),
        ({"scans": "features", "test": toy_jets(100, seed=1)}, "needs charges and particle types in all files"),
    ],
)
def test_faults_name_their_cause(changes, message):
    with pytest.raises(JetsurfError, match=message):
        scope_of(JETS[:600], **changes)


def test_the_papers_studies_keep_kinematics_alone():
    assert prepare_study(parse_request("surf", {}), JETS[:600], "cpu").scope.features == ("pT", "Δη", "Δφ")
    with pytest.raises(JetsurfError, match="takes no `features`; the study limit does"):
        parse_request("surf", {"features": "full"})


def test_coverage_gives_its_models_the_features_of_each_truth():
    request = parse_request("coverage", {"truths": "prongs-full-100,prongs-100", "jets": 100})
    works = prepare_study(request, None, "cpu").stages.graph._declared.works
    seen = {("prongs-full" in name, x.model.model.features) for name, x in works.items() if x and x.activity == "train"}
    assert seen == {(True, FEATURE_SETS["full"]), (False, ())}
