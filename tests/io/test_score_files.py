import h5py
import numpy as np
import pandas as pd
import pytest
import uproot

from jetsurf import JetsurfError
from jetsurf.io.score_reading import Choice, read_scores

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
    assert "AUC 1\n" in command("roc", tmp_path / "top", tmp_path / "qcd", *pair)
    assert "both hold background" in command("roc", tmp_path / "qcd", tmp_path / "qcd", *pair, code=1)
