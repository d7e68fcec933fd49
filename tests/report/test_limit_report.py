import html
import json
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_results import KEYS, coverage_results, limit_results, true_rejection
from matplotlib.figure import Figure

from jetsurf.evaluation.cross_fitting import MEAN_WITH_GIVEN, OWN_MEAN, given_name
from jetsurf.evaluation.limit import Likeness, Limit, Standing
from jetsurf.evaluation.regions import Passing
from jetsurf.report.likeness import jets_figure
from jetsurf.report.limit import where_it_loses
from jetsurf.report.limit.band import limit_figure, plot_limit
from jetsurf.report.publish import publish, summary
from jetsurf.stats.estimate import format_bound

AWKWARD = "_<b>$\\frac{$ ../x"
needs_poppler = pytest.mark.skipif(not shutil.which("pdffonts"), reason="poppler is not installed")


def page_of(folder):
    return (folder / "report.html").read_text(encoding="utf-8")


def text_of(folder):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page_of(folder).split("<body>")[1])).split())


def legend_of(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    results = limit_results("contradicted", ["part_v2", AWKWARD], labels={"part_v2": "ParT", "TOP": "boosted $t$"})
    publish(results, out)
    return out, results


@given(st.floats(1, 1e12))
def test_a_printed_bound_is_still_a_bound_and_loses_under_one_per_cent(lower):
    assert 0.99 * lower < float(format_bound(lower).replace(",", "")) <= lower * (1 + 1e-12)


def test_the_page_and_the_terminal_lead_alike_with_the_verdict_above_the_estimate(published):
    out, results = published
    assert true_rejection(0.5) == pytest.approx(288.4, abs=0.1)  # and its 0.95th power is 217.3
    sentence = (
        "At 50% efficiency for boosted $t$ jets, the best possible rejection of QCD jets is at least 217, "
        "with a contradicted estimate of 288 and an upper end of 429; ParT reaches 163 ± 15, or 56% of the estimate"
    )
    for text in (text_of(out), summary(results)):
        assert text.index("Verdict: contradicted") < text.index(sentence) < text.index("288") < text.index("Why")
        assert "real against generated QCD jets is 0.61" in text
        assert "ore training" in text
        assert text.index("R50") == text.index("R50 is the background rejection")
        assert "qcd" not in text.split("Details")[0]
    assert '<div class="answer contradicted">' in page_of(out)


def test_names_stay_text_and_make_no_paths(published):
    out, _ = published
    assert AWKWARD in text_of(out)
    assert "_<b>" not in page_of(out)
    assert {path.name for path in out.iterdir()} == {"limit.pdf", "limit.npz", "report.html", "results.json"}
    with np.load(out / "limit.npz") as arrays:
        assert arrays["limit_value"] == pytest.approx(true_rejection(arrays["efficiency"]))


@needs_poppler
def test_the_figure_is_fit_for_a_paper(published):
    def poppler(*command):
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout

    fonts = poppler("pdffonts", published[0] / "limit.pdf").splitlines()[2:]
    assert {tuple(font.split()[1:5]) for font in fonts} == {("CID", "TrueType", "Identity-H", "yes")}
    text = poppler("pdftotext", published[0] / "limit.pdf", "-")
    for words in ("(95% CL): 217", "ParT: 163 ± 15", "Rejection of QCD jets", "128 leading", "contradicted", AWKWARD):
        assert words in text


def test_a_notebook_draws_the_upper_panel_from_the_stored_json(published):
    stored, figure = json.loads((published[0] / "results.json").read_text()), Figure()
    axes = plot_limit(figure.subplots(), stored)
    figure.draw_without_rendering()  # a name read as a formula would fail here
    assert legend_of(axes) == legend_of(limit_figure(stored).figure.axes[0])
    assert "contradicted at 30%, 50% and 80%" in axes.get_title("left")
    assert not axes.xaxis.label.get_parse_math()


def test_the_ratio_panel_marks_the_shares_of_the_table(published):
    stored = published[1].stored()
    marks = limit_figure(stored).figure.axes[1].containers[0].lines[0].get_xydata()
    assert marks == pytest.approx(np.array([(float(key), stored["taggers"]["part_v2"][key]["share"]) for key in KEYS]))


def test_a_legend_of_many_long_names_leaves_the_curves_their_room():
    labels = {str(number): f"{number}: " + "ParT-full " * 6 for number in range(7)}
    drawing = limit_figure(limit_results(taggers=labels, labels=labels).stored())
    drawing.finish([])
    figure, axes = drawing.figure, drawing.figure.axes[0]
    assert 5 * figure.dpi < axes.bbox.width < axes.bbox.x1 < axes.get_legend().get_window_extent().x0
    assert axes.get_legend().get_window_extent().x1 < figure.bbox.x1


def test_with_only_a_bound_nothing_is_called_an_estimate():
    results = limit_results(None)
    assert "the best possible rejection of QCD jets is at least 217." in summary(results)
    upper, lower = limit_figure(results.stored()).figure.axes
    assert legend_of(upper) == ["Limit, lower bound (95% CL): 217", "The study's best score"]
    assert "lower bound" in lower.get_ylabel()
    assert upper.containers[0].lines[0].get_xdata().tolist() == [0.3, 0.5, 0.8]


def test_a_tagger_that_passes_no_background_has_limits_and_no_point():
    results = limit_results(taggers=["ParT"])
    found = results.part(Limit)
    unbeaten = {"ParT": dict.fromkeys(KEYS, Standing(150, 150, None, 0.52, 0.35, 0.69))}
    results = replace(results, parts=results.parts | {"limit": replace(found, taggers=unbeaten)})
    assert "ParT reaches > 150, or > 52% of the estimate" in summary(results)
    assert not len(limit_figure(results.stored()).figure.axes[0].containers[0].lines[0].get_xdata())


@pytest.mark.parametrize(
    ("seen", "score", "about_the_bound"),
    [
        ({"sees_more": ["tracks"], "joins_bound": False}, OWN_MEAN, "leaves it out"),
        ({"may_see_more": ["tracks"]}, MEAN_WITH_GIVEN, "at 50% rests on whatever it can see"),
        ({"may_see_more": ["tracks"]}, given_name("ParT"), "at 50% rests on whatever it can see"),
        ({"may_see_more": ["tracks"]}, given_name("ParT small"), "at other efficiencies may rest on"),
    ],
)
def test_a_tagger_that_sees_more_may_beat_the_limit(seen, score, about_the_bound):
    results = limit_results("supported", ["ParT", "ParT small"], score, seen)
    (caution,) = (line for line in summary(results).splitlines() if "Take care" in line)
    assert (
        f"see tracks, which the study does not see, so it may beat the limit. The lower bound {about_the_bound}"
        in caution
    )
    title = plot_limit(Figure().subplots(), results.stored()).get_title("left")
    assert ("The lower bound also draws on ParT," in title) == ("may_see_more" in seen)


def test_only_a_significant_loss_is_named():
    def passing(excess):
        return Passing(np.array([0, 100, 200, 300]), *np.zeros((2, 3)), np.array(excess), np.full(3, 1e-3))

    results, quiet = limit_results(), passing([2e-3, -9e-3, 0])
    assert where_it_loses(results, "ParT", {"jet_mass": quiet}).startswith("In no bin")
    named = where_it_loses(results, "ParT", {"jet_mass": quiet, "jet_pt": passing([4e-3, 0, 6e-3])})
    assert "Jet pT [GeV]: above 200" in named
    assert "0.60 ± 0.10% of all QCD jets" in named


def test_real_and_generated_jets_are_drawn_on_one_scale():
    real = np.array([[[300, 100, 0], [0.1, -0.3, 0], [0.2, 0, 0]]] * 2)  # the last slot is padding
    generated = real * np.array([[1], [5], [1]])
    panels = jets_figure({"background": Likeness({}, real, generated)}, {"background": "QCD"}).figure.axes
    assert [axes.get_title("left") for axes in panels] == ["Real QCD jets", "", "Generated QCD jets", ""]
    assert panels[2].collections[0].get_offsets().tolist() == [[0.5, 0.2], [-1.5, 0]]
    assert all(axes.get_xlim() == axes.get_ylim() and axes.get_xlim()[0] < -1.5 for axes in panels)


def test_coverage_counts_and_names_its_misses(tmp_path):
    results = coverage_results([("supported", 1.1), ("contradicted", 2), ("supported", 0.5), (None, 1)])
    publish(results, tmp_path)
    for text in (summary(results), text_of(tmp_path)):
        assert "At 50% signal efficiency, the true rejection lies inside the interval in 2 of 4 runs." in text
        assert "0.50 to 2.00 times the truth" in text
        assert "prongs-300 with 15,000 jets a class is supported, but misses its truth at 30%, 50% and 80%" in text
    with np.load(tmp_path / "coverage.npz") as arrays:
        assert arrays["value_over_truth_0.5"] == pytest.approx([1.1, 2, 0.5, np.nan], nan_ok=True)
