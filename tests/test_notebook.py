import copy
import json
import math
import shutil

import awkward as ak
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_results import coverage_results, limit_results, true_rejection
from matplotlib import pyplot
from matplotlib.figure import Figure
from support import STORED, assert_same_jets, toy_jets
from unrendered import unrendered

import jetsurf
from jetsurf import Jets, JetsurfError, StudyResult
from jetsurf.stats import gaussians

RELEASED = STORED / "format-1"


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def curve():
    """Of two unit Gaussians that lie 2 apart."""
    return jetsurf.roc(*np.random.default_rng(0).normal([[2], [0]], size=(2, 20_000)))


def legend(ax):
    ax.figure.draw_without_rendering()
    return [text.get_text() for text in ax.get_legend().get_texts()]


def assert_like_its_json(result, stored):
    assert result == stored == json.loads(json.dumps(result, allow_nan=False)) == copy.deepcopy(result)
    assert len(repr(result).splitlines()) < 13


def test_a_list_of_efficiencies_gives_a_list_and_a_table(curve):
    singly = [curve.rejection(efficiency, 0.9) for efficiency in (0.3, 0.8)]
    assert curve.rejection([0.3, 0.8], 0.9) == curve.rejection(np.array([0.3, 0.8]), 0.9) == singly
    table = pd.DataFrame(curve.table([0.5, 0.8]))
    np.testing.assert_allclose(table.rejection, [gaussians.rejection(2, x) for x in table.efficiency], rtol=0.1)
    assert f"R50 {curve.rejection(0.5)}" in repr(curve)
    assert repr(jetsurf.roc([2.0, 3], [-1.0, -2, -3]).rejection(0.5)) == "<rejection > 1.58 at efficiency 0.5>"
    with pytest.raises(JetsurfError, match="between 0 and 1, not at 50"):
        curve.rejection([0.3, 50])


def test_a_curve_is_drawn_where_background_passes(curve, ax):
    efficiency, drawn = curve.plot(ax=ax, label="mine").lines[0].get_data()
    np.testing.assert_allclose(drawn[20:], [gaussians.rejection(2, x) for x in efficiency[20:]], rtol=0.2)
    assert legend(ax) == ["mine"]
    figure = pyplot.figure()
    assert np.isnan(jetsurf.roc([2.0, 3], [-1.0, -2]).plot().lines[0].get_ydata()).all()
    assert figure.axes[0].lines
    pyplot.close(figure)


def test_a_study_of_the_release_opens(ax):
    result, stored = jetsurf.load(RELEASED / "study"), json.loads((RELEASED / "study" / "results.json").read_text())
    assert_like_its_json(result, stored)
    assert jetsurf.load(RELEASED / "study" / "results.json") == stored
    assert "R50 58 ± 21" in repr(result) and "R50 58 ± 21" in repr(result["curves"]["reference_optimal"])
    table = pd.DataFrame(result.table()).set_index(["curve", "efficiency"])
    assert table.rejection["curves.reference_optimal", 0.5] == stored["answer"]["reference_r50"]["value"]
    assert legend(result.plot(ax=ax)) == [f"curves.{name}" for name in stored["curves"]]
    assert legend(result.plot(ax, curves="on_data.curves.target"))[-1] == "on_data.curves.target"
    with pytest.raises(JetsurfError, match=r"did you mean 'curves.target_tagger'"):
        result.plot(ax, curves=["target_tagger"])


def test_load_tells_studies_from_models(tmp_path):
    shutil.copy(RELEASED / "study" / "study.json", tmp_path)
    with pytest.raises(JetsurfError, match="has not finished"):
        jetsurf.load(tmp_path)
    with pytest.raises(JetsurfError, match="to change cap"):
        jetsurf.load(RELEASED / "study", cap=3)
    folder = shutil.copytree(RELEASED / "pet", tmp_path / "pet")
    (folder / "results.json").write_text("{}")
    assert jetsurf.load(folder).kind == "pet"


def test_the_limit_prints_as_its_answer(ax):
    name = "_mine $x^{$"
    stored = limit_results("inconclusive", [name], seen={"sees_more": ["charge"]}, efficiency=0.5).stored()
    result, limit, standing = StudyResult(stored), stored["limit"]["0.5"], stored["taggers"][name]["0.5"]
    assert_like_its_json(result, stored)
    assert (
        f"R50 on real jets: at least {math.floor(limit['lower'])} (95% confidence), "
        f"estimate {true_rejection(0.5):.0f}, estimated upper end {limit['upper']:.0f}; inconclusive\n  {name}: "
    ) in repr(result)
    assert f"{standing['share']:.0%} of the estimate" in repr(result) and "sees more than the study" in repr(result)
    row = pd.DataFrame(result.table()).set_index("efficiency").loc[0.5]
    assert row[["lower", "upper", f"{name} share"]].tolist() == [limit["lower"], limit["upper"], standing["share"]]
    assert any(name in text for text in legend(result.plot(ax=ax)))
    assert "estimate" not in repr(StudyResult(limit_results(None, [name]).stored()))


def test_coverage_counts_its_runs(ax):
    result = StudyResult(coverage_results([("supported", 1), ("contradicted", 3)]).stored())
    assert "holds the true R50 in 1 of 2 runs" in repr(result)
    assert pd.DataFrame(result.table()).groupby("truth").inside.sum().tolist() == [3, 0]
    with pytest.raises(JetsurfError, match="no ROC curves"):
        result.plot(ax)


@unrendered()
def test_a_comparison_has_its_distances_and_histograms(ax, tmp_path):
    jetsurf.compare(toy_jets(400)["top"], toy_jets(200, seed=1)["top"], out=tmp_path, classifier=False)
    result, stored = jetsurf.load(tmp_path), json.loads((tmp_path / "results.json").read_text())
    assert_like_its_json(result, stored)
    table = pd.DataFrame(result.table()).set_index("distance")
    assert table.baseline_error["fpd"] == stored["classes"]["top"]["distances"]["fpd"]["baseline"]["error"]
    assert legend(result.plot(ax=ax, quantity="tau21")) == ["top, real", "top, generated"]


def test_gaps_are_short_and_give_each_share(ax, tmp_path):
    test = jetsurf.read(jetsurf.export("prongs-10", tmp_path, train_jets=100, test_jets=500)["test"])
    exact = jetsurf.load("prongs-10").score(test, "top", "qcd")
    gaps = jetsurf.gap(tmp_path, exact + np.random.default_rng(0).normal(0, 2, len(test)))
    assert_like_its_json(gaps, json.loads(json.dumps(gaps)))
    table = pd.DataFrame(gaps.table()).set_index("curve")
    np.testing.assert_allclose(table.share["scores 1"], table.rejection["scores 1"] / table.rejection["optimum"].values)
    assert legend(gaps.plot(ax=ax)) == ["optimum", "scores 1"]


def test_a_model_shows_its_size_and_losses(ax):
    model = jetsurf.load(RELEASED / "pet")
    assert repr(model).startswith("<tagger 'pet' of qcd, top: cap ") and "\n" not in repr(model)
    last = model.record["history"][-1]
    assert pd.DataFrame(model.loss_table()).validation.iloc[-1] == last["validation"]["top"]
    assert model.plot(ax=ax).lines[-1].get_xydata()[-1].tolist() == [last["step"], last["validation"]["top"]]
    with pytest.raises(JetsurfError, match="no record of training"):
        jetsurf.load("prongs-10").plot(ax)


@given(st.lists(st.lists(st.floats(1, 500, width=32), max_size=5), min_size=1, max_size=6).filter(any))
def test_awkward_arrays_hold_each_constituent_and_no_padding(pt):
    angles = [[value / 1000 for value in jet] for jet in pt]
    names = np.resize(["top", "qcd"], len(pt))
    jets = Jets(pt, angles, angles, names, unit="GeV", features={"twin": pt}, per_jet={"row": range(len(pt))})
    array = jets.to_awkward()
    assert array.pt.tolist() == array.twin.tolist() == [sorted(jet, reverse=True) for jet in pt]
    assert (array.label.tolist(), array.row.tolist()) == (names.tolist(), list(range(len(pt))))


def test_awkward_arrays_are_read_back(jets):
    assert_same_jets(jetsurf.read(jets.to_awkward()), jets)
    partly = Jets(*jets[:2].columns, [-1, 0], ["top"])
    assert partly.to_awkward().label.tolist() == [None, "top"]
    assert ak.fields(Jets(*jets.columns).to_awkward()) == ["pt", "deta", "dphi"]
    with pytest.raises(JetsurfError, match="share a name"):
        jets.replace(per_jet={"label": jets.label}).to_awkward()


def test_a_jet_is_drawn_with_areas_that_follow_its_pt(ax):
    jets = Jets([[5, 0, 0], [100, 300, 0]], [[0, 0, 0], [0.3, -0.1, 0]], [[0, 0, 0], [1.5, -0.5, 0]], "$top^{$")
    (markers,) = jets.plot(ax=ax, index=1).collections
    np.testing.assert_allclose(markers.get_offsets(), [[-0.1, -0.5], [0.3, 1.5]], rtol=1e-6)
    assert markers.get_sizes()[0] == 3 * markers.get_sizes()[1]
    assert ax.get_ylim()[1] > 1.5
    ax.figure.draw_without_rendering()
