import csv
import json

import h5py
import numpy as np
import pandas as pd
import pytest
import uproot
from hypothesis import example, given
from hypothesis import strategies as st
from support import SHARED, needs_shared

from jetsurf import JetsurfError
from jetsurf.io.score_pairing import read_pairs
from jetsurf.io.score_reading import Choice, read_scores
from jetsurf.io.scores import write_scores
from jetsurf.jets.classes import canonical, class_key

SCORES, LABELS = np.array([0.9, 0.25, 1500.0, -0.5]), np.array([1, 0, 1, 0])


def assert_read(path, **choice):
    signal, background = read_scores(path, Choice(**choice)).scores
    assert (signal.tolist(), background.tolist()) == ([0.9, 1500], [0.25, -0.5])


@pytest.mark.parametrize(
    "text",
    [
        "score,label\n0.9,1\n0.25,0\n1500,1\n-0.5,0\n",
        "\ufeffScore;Label\r\n0,9;1\r\n0,25;0\r\n1,5E+03;1\r\n-0,5;0\r\n;\r\n",
        "sep=;\nscore;label;\n0.9;1;\n0.25;0;\n1500;1;\n−0.5;0;\n",
        'My tagger, run 7\n\n"label","score"\n"top","0,9"\n"QCD","0,25"\n"Top","1500"\n"qcd","-0,5"',
        ",is_top,output\n0,True,0.9\n1,False,0.25\n2,TRUE,1500\n3,FALSE,-0.5\n",
        "# made by savetxt\n# label score\n1.0e+00 9.0e-01\n0 0.25\n  1    1500\n0 -0.5\n",
        "0.9\t1\n0.25\t0\n\n1500\t1\n-0.5\t0\n",
        "score, is_qcd\r0.9, 0\r0.25, 1\rscore, is_qcd\r1500, 0\r-.5, 1\r",
        "event,y_true,y_pred\n7,1,0.9\n8,-1,0.25\n9,1,1500\n10,-1,-0.5\n",
        "Run,7\nscore,label\n0.9,1\n0.25,0\n1500,1\n-0.5,0\n",
        "score,truthLabel,pt,weight\n0.9,1,500,7\n0.25,0,510,2\n1500,1,520,7\n-0.5,0,530,2\n",
        "label,score\n#top,0.9\nqcd,0.25\n# a remark, 7\n#top,1500\nqcd,-0.5\n",
        "score,label\n0.9,1\n#0.7,1\n0.25,0\n1500,1\n-0.5,0\n",
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    (tmp_path / "scores.csv").write_bytes(text.encode())
    assert_read(tmp_path / "scores.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"score,label\n0.9,1\n,0\n", "line 3: score is empty"),
        (b"score,label\n0.9,1\n#N/A,0\n", "line 3: score is '#N/A'"),
        (b"score,label\n0.9,1\nnan,0\n", "jet 1 is NaN"),
        (b"score,label\n0.9,1\n0.3\n", "line 3 has 1 values"),
        (b"score,label\n0,9,1\n0,3,0\n", "line 2 has 3 values"),
        (b"score;label\n0.9;1\n1,500;0\n", "line 3: '1,500' has a comma"),
        (b"0,9\n1,25\n", "two columns or a decimal comma"),
        (b"a,b,label\n0.9,0.1,1\n0.2,0.8,0\n", "choose with --score"),
        (b"score,score,label\n0.9,0.1,1\n", "two columns are named"),
        (b"score,label\n0.9,w\n0.2,z\n", "say which of w, z"),
        (b"qcd,n/a\ntop,0.9\nqcd,0.2\n", "line 1: column 1 is 'n/a'"),
        (b"qcd,failed\ntop,0.9\nqcd,0.2\n", "line 1: column 1 is 'failed'"),
        (b"label,score\nqcd,n/a\ntop,0.9\nqcd,0.2\n", "line 2: score is 'n/a'"),
        (b"label,score\ntop,0.8\nqcd,n/a\ntop,0.9\nqcd,0.2\n", "line 3: score is 'n/a'"),
        *[
            (f"label,{name}\n1,0.7\n0,1.5\n".encode(), "none of .* looks like a score")
            for name in ("weight", "mcEventWeight", "w", "jet_pt", "pT", "eventNumber", "id", "index")
        ],
        (b"0\t1\n1\t0\n2\t1\n3\t0\n", "only counts the rows"),
        (
            b"score,label,weight_mc\n0.9,1,1\n0.2,0,1\n0.1,0,3\n",
            "weight_mc may hold event weights; say --weight weight_mc",
        ),
        (b"label,prediction,output\n1,1,0.9\n0,0,0.2\n", "prediction .* or output could be the score"),
        (b"label,true_label,score\n1,1,0.9\n0,1,0.2\n", "label or true_label could be the label"),
        (b"score,label\n", "no rows of numbers"),
        ("score,label\n0.9,1\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_ambiguous_or_bad_csv_names_the_cause(tmp_path, content, message):
    (tmp_path / "scores.csv").write_bytes(content)
    with pytest.raises(JetsurfError, match=f"scores.csv: .*{message}"):
        read_scores(tmp_path / "scores.csv", Choice())


def test_binary_formats(tmp_path):
    frame = pd.DataFrame({"score": SCORES, "label": LABELS})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_hdf(tmp_path / "b.h5", key="scores")
    with h5py.File(tmp_path / "c.h5", "w") as file:
        file.update({"score": SCORES[:, None], "is_signal": LABELS.astype(bool)})
    np.save(tmp_path / "d.npy", np.stack([LABELS, SCORES], axis=1))
    np.savez(tmp_path / "e.npz", background=SCORES[1::2], signal=SCORES[::2])
    np.savez(tmp_path / "f.npz", score=SCORES, label=np.array(["qcd", "top"])[LABELS])
    for path in tmp_path.iterdir():
        assert_read(path)


def test_weavers_predictions_give_the_two_class_ratio(tmp_path):
    chances = np.array([[0.1, 0.6, 0.3], [0.02, 0.01, 0.97], [0.2, 0.2, 0.6], [0, 1, 0]], np.float32)
    names, truth = ["label_QCD", "label_Tbqq", "label_Hbb"], np.array([1, 0, 2, 1])
    columns = {name: truth == k for k, name in enumerate(names)} | {
        f"score_{n}": chances[:, k] for k, n in enumerate(names)
    }
    with uproot.recreate(tmp_path / "pred.root") as file:
        file.mktree("Events", {name: x.dtype for name, x in columns.items()}).extend(columns)
    signal, background = read_scores(tmp_path / "pred.root", Choice("top", "qcd")).scores
    np.testing.assert_allclose(np.exp([*signal, *background]), [6, np.inf, 0.5], rtol=1e-6)
    with pytest.raises(JetsurfError, match="say which of Hbb, qcd, top"):
        read_scores(tmp_path / "pred.root", Choice())


def test_choosing_the_other_class_as_signal_never_keeps_a_score_made_for_the_first(
    model_folder, jet_file, tmp_path, command
):
    command("score", model_folder("pet"), jet_file, "--out", tmp_path / "scores.npz")
    usual, swapped = (read_scores(tmp_path / "scores.npz", choice) for choice in (Choice(), Choice(signal="qcd")))
    assert swapped.names == ("qcd", "top")
    np.testing.assert_array_equal(swapped.scores[0], -usual.scores[1])


def test_files_of_one_class_each_are_paired_by_their_labels(command, tmp_path):
    for name, rows in (("qcd", LABELS == 0), ("top", LABELS == 1)):
        chances = {"score_label_Tbqq": np.exp(SCORES[rows] / 10), "score_label_QCD": 1.0}
        pd.DataFrame({"label_QCD": name == "qcd", "label_Tbqq": name == "top"} | chances).to_parquet(tmp_path / name)
    pair = "--signal", "top", "--background", "qcd"
    assert "top against qcd" in command("roc", tmp_path / "qcd", tmp_path / "top", *pair)
    assert "AUC 1.0" in command("roc", tmp_path / "top", tmp_path / "qcd")
    assert "both hold qcd" in command("roc", tmp_path / "qcd", tmp_path / "qcd", *pair, code=1)
    assert "no class 'Hbb'" in command("roc", tmp_path / "qcd", tmp_path / "top", "--signal", "Hbb", code=1)


@pytest.fixture
def tagged(tmp_path, monkeypatch):
    """Labels and scores of the same jets, and a folder to work in."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=300)
    return labels, 1 / (1 + np.exp(1 - 2 * labels - rng.normal(size=300)))


def read_files(folder, *names, **choice):
    return [x for pair in read_pairs([folder / name for name in names], Choice(**choice)) for x in pair.values()]


@pytest.mark.parametrize("names", [("y_true.npy", "y_pred.npy"), ("a.npy", "b.npy")])
def test_a_file_of_labels_beside_a_file_of_scores(tmp_path, tagged, names):
    labels, scores = tagged
    for name, values in zip(names, tagged, strict=True):
        np.save(name, values)
    for order in (names, names[::-1]):
        (found,) = read_files(tmp_path, *order)
        np.testing.assert_array_equal(found.scores[0], scores[labels == 1])
        assert found.columns == f"score {names[1]}, label {names[0]}"


def test_a_file_of_labels_beside_a_table_of_scores(tmp_path, tagged):
    labels, scores = tagged
    np.save("a.npy", labels)
    np.save("chances.npy", np.stack([1 - scores, scores], axis=1))
    pd.DataFrame({"score": scores, "pt": 500.5}).to_parquet("b.parquet")
    for name, choice in (("b.parquet", {}), ("b.parquet", {"label": "a.npy"}), ("chances.npy", {"score": "1"})):
        (found,) = read_files(tmp_path, "a.npy", name, **choice)
        np.testing.assert_array_equal(found.scores[1], scores[labels == 0])


def test_two_files_that_can_be_read_in_two_ways_name_both(tmp_path, tagged):
    labels, scores = tagged
    np.save("a.npy", scores)
    np.save("b.npy", scores + np.random.default_rng(1).normal(0, 0.1, 300))
    with pytest.raises(JetsurfError, match=r"row by row.*--label.*--signal a\.npy"):
        read_files(tmp_path, "a.npy", "b.npy")
    assert read_files(tmp_path, "a.npy", "b.npy", signal="b.npy")[0].names == ("b.npy", "a.npy")

    for name in ("a.csv", "b.csv"):
        pd.DataFrame({"score": scores, "flavour": labels, "pt": 500 + scores}).to_csv(name)
    with pytest.raises(JetsurfError, match=r"--label flavour.*--signal a\.csv"):
        read_files(tmp_path, "a.csv", "b.csv")
    found = read_files(tmp_path, "a.csv", "b.csv", label="flavour")
    assert [each.columns for each in found] == ["score score, label flavour"] * 2


def test_a_flag_of_the_background_in_a_file_per_class(tmp_path):
    for name, label in (("a.csv", 0), ("b.csv", 1)):
        pd.DataFrame({"score": SCORES[label == LABELS], "is_qcd": 1 - label}).to_csv(tmp_path / name)
    assert read_files(tmp_path, "a.csv", "b.csv")[0].scores[0].tolist() == [0.9, 1500]


def test_each_jets_two_class_scores_are_not_two_samples(tmp_path, tagged):
    scores = tagged[1]
    noisy = np.random.default_rng(1).normal(-scores, 0.1)
    for signal, background in ((scores, 1 - scores), (np.log(scores), np.log1p(-scores)), (scores, noisy)):
        np.savez("both.npz", signal=signal, background=background)
        with pytest.raises(JetsurfError, match="each jet's two class scores"):
            read_files(tmp_path, "both.npz")


@needs_shared
def test_files_from_the_field(command, monkeypatch):
    monkeypatch.chdir(SHARED / "field")

    def curves(*arguments):
        found = json.loads(command("roc", *arguments, "--json")).values()
        return [(round(curve["auc"]["value"], 6), curve["columns"]) for curve in found]

    assert curves("y_true.npy", "y_pred.npy") == [(0.926505, "score y_pred.npy, label y_true.npy")]
    assert curves("tagger_A.csv", "tagger_B.csv") == [
        (auc, "score score, label truth_label") for auc in (0.922037, 0.921011)
    ]
    assert curves("pred_ZJetsToNuNu.root", "pred_TTBar.root")[0][0] == 0.978852
    assert "there is no label" in command("roc", "softmax.csv", code=1)
    assert curves("weighted.csv") == [(0.838909, "score score, label label, event weights weight")]
    assert "no class 'top'" in command("roc", "pred_HToBB.root", "pred_ZJetsToNuNu.root", "--signal", "top", code=1)


def own_rows(signal, background):
    label = np.array([background, signal])[LABELS]
    return {"label": label, "score": SCORES, f"log_p_{signal}": SCORES, "constituents": LABELS + 1, "jet_id": LABELS}


names = st.text("ab1-+=@#'\",;|. ", min_size=1, max_size=5).filter(lambda name: name == name.strip())


@given(names, names)
@example("W+jets", "#top")
@example("=1+1", "-1")
@example("@x", 'a,"b"')
@example("sep=;", "n/a")
@example("signal", "1e3")
def test_any_class_name_survives_our_csv_and_is_no_formula(tmp_path_factory, signal, background):
    if class_key(signal) == class_key(background):
        background += "b"
    path, pair = tmp_path_factory.mktemp("csv") / "scores.csv", {"signal": signal, "background": background}
    write_scores(path, lambda: [own_rows(signal, background)], pair, overwrite=False)
    assert_read(path)
    assert read_scores(path, Choice()).names == (canonical(signal), canonical(background))
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            for cell in (row["label"], row["signal"], row["background"]):
                assert cell[0] not in "=+-@" or cell[1:].isdigit()


def test_our_csv_without_escapes_opens_whole(tmp_path):
    rows = own_rows("#top", "=1+1") | {"signal": "#top", "background": "=1+1"}
    pd.DataFrame(rows).to_csv(tmp_path / "scores.csv", index=False)
    assert_read(tmp_path / "scores.csv")
