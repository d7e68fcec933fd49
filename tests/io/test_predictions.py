"""Score files as taggers and experiments write them."""

from types import SimpleNamespace

import awkward as ak
import h5py
import numpy as np
import pytest
import uproot
from scipy.special import softmax
from sklearn.metrics import roc_auc_score
from support import SHARED, needs_shared

from jetsurf import JetsurfError, JetsurfWarning
from jetsurf.io.score_pairing import read_pairs
from jetsurf.io.score_reading import Choice, read_scores
from jetsurf.io.score_rows import read_rows

RNG = np.random.default_rng(0)
TRUTH = RNG.integers(3, size=300)
CHANCES = softmax(np.eye(3)[TRUTH] + RNG.normal(size=(300, 3)), axis=1)
TWO = TRUTH < 2


def assert_ratio(found, signal, background):
    ratio = np.log(CHANCES[:, signal] / CHANCES[:, background])
    for scores, number in zip(found.scores, (signal, background), strict=True):
        np.testing.assert_allclose(scores, ratio[number == TRUTH], atol=1e-6)


def test_what_weaver_itself_writes(tmp_path):
    weaver = pytest.importorskip("weaver.train")
    scores, labels, observers = CHANCES[TWO, :2], {"_label_": TRUTH[TWO]}, {"jet_pt": 500 + CHANCES[TWO, 2]}
    config = SimpleNamespace(label_type="simple", label_value=["jet_isTop", "jet_isQCD"], label_names=["_label_"])
    weaver.save_root(None, str(tmp_path / "pred.root"), config, scores, labels, observers)
    found = read_scores(tmp_path / "pred.root", Choice())
    assert found.names == ("top", "qcd")
    assert_ratio(found, 0, 1)

    weaver.save_parquet(None, tmp_path / "pred.parquet", scores, labels, observers)
    with pytest.warns(JetsurfWarning, match="_label_ 0 is taken as the signal"):
        assert_ratio(read_scores(tmp_path / "pred.parquet", Choice()), 0, 1)
    assert_ratio(read_scores(tmp_path / "pred.parquet", Choice(signal="1")), 1, 0)
    for name in ("pred.root", "pred.parquet"):  # a study knows the classes by their names
        found = read_rows([tmp_path / name], Choice(), ("top", "qcd"))
        np.testing.assert_array_equal(found.role, TRUTH[TWO])
        np.testing.assert_allclose(found.scores, np.log(scores[:, 0] / scores[:, 1]), atol=1e-6)
    for number in (0, 1):
        rows = number == TRUTH
        weaver.save_parquet(None, tmp_path / f"{number}.parquet", CHANCES[rows, :2], {"_label_": TRUTH[rows]}, {})
    (found,) = read_pairs([tmp_path / "1.parquet", tmp_path / "0.parquet"], Choice())[0].values()
    assert_ratio(found, 0, 1)


def test_an_array_of_jets_and_classes(tmp_path):
    np.savez(tmp_path / "two.npz", prediction=CHANCES[TWO, :2], pid=TRUTH[TWO], cond=[])
    assert_ratio(read_scores(tmp_path / "two.npz", Choice()), 1, 0)
    np.savez(tmp_path / "three.npz", prediction=CHANCES, pid=TRUTH, cond=[])
    ak.to_parquet(ak.Array({"y_pred": CHANCES, "y_true": np.eye(3)[TRUTH]}), tmp_path / "one_hot.parquet")
    for path in (tmp_path / "three.npz", tmp_path / "one_hot.parquet"):
        assert_ratio(read_scores(path, Choice("2", "0")), 2, 0)
        with pytest.raises(JetsurfError, match="say which of 0, 1, 2"):
            read_scores(path, Choice())
    found = read_scores(tmp_path / "three.npz", Choice("2", "0", score="prediction[2]", label="pid"))
    np.testing.assert_array_equal(found.scores[1], CHANCES[TRUTH == 0, 2])


@pytest.mark.parametrize("label", [{"label": np.array(["qcd", "top"])[TRUTH[TWO]]}, {"is_top": TRUTH[TWO]}])
def test_named_classes_do_not_say_which_entry_is_theirs(tmp_path, label):
    np.savez(tmp_path / "a.npz", scores=CHANCES[TWO, :2], **label)
    with pytest.raises(JetsurfError, match=r"--score scores\[1\]"):
        read_scores(tmp_path / "a.npz", Choice())


def test_atlas_structured_scores(tmp_path):
    fields = {"GN2_pb": CHANCES[:, 0], "HadronConeExclTruthLabelID": np.array([5, 4, 0])[TRUTH], "flavour_label": TRUTH}
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["jets"] = np.rec.fromarrays(fields.values(), names=list(fields))
    expected = [CHANCES[number == TRUTH, 0].tolist() for number in (0, 2)]
    assert [x.tolist() for x in read_scores(tmp_path / "a.h5", Choice("5", "0", "GN2_pb")).scores] == expected
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file["jets"].attrs["flavour_label"] = ["bjets", "cjets", "ujets"]
    found = read_scores(tmp_path / "a.h5", Choice("bjets", "ujets", "jets.GN2_pb"))
    assert [x.tolist() for x in found.scores] == expected


@pytest.mark.parametrize("counts", [[0, 3, 1, 2] * 50, [2] * 150])
def test_scores_in_a_row_per_event(tmp_path, counts):
    events = {"Jet_tag": ak.unflatten(CHANCES[:, 1], counts), "Jet_flavour": ak.unflatten(TRUTH, counts)}
    events |= {"PF_puppiWeight": ak.unflatten(RNG.random(5 * len(counts)), 5), "genWeight": np.ones(len(counts))}
    with uproot.recreate(tmp_path / "a.root") as file:
        file["Events"] = events
        file["Weighted"] = events | {"genWeight": (weights := RNG.random(len(counts)))}
    found = read_scores(tmp_path / "a.root", Choice("1", "0", "Jet_tag", "Jet_flavour", "Events"))
    assert [x.tolist() for x in found.scores] == [CHANCES[number == TRUTH, 1].tolist() for number in (1, 0)]
    found = read_scores(tmp_path / "a.root", Choice("1", "0", "Jet_tag", "Jet_flavour", "Weighted"))
    assert found.scores.event_weights[0].tolist() == np.repeat(weights, counts)[TRUTH == 1].tolist()


@needs_shared
@pytest.mark.parametrize(
    ("arguments", "jets", "auc"),
    [
        ("weaver_top_pred.root", (1043, 957), 0.926505),
        ("weaver_pred.parquet", (1043, 957), 0.926505),
        ("omnilearned_outputs.npz", (1043, 957), 0.926505),
        ("pred_HToBB.root pred_TTBar.root pred_ZJetsToNuNu.root --signal top --background qcd", (1000, 1000), 0.978852),
        ("puma_scores.h5 --score MockTagger_pb --signal 5 --background 0", (233, 260), 0.644338),
        (
            "puma_scores.h5 --score MockTagger_pb --label HadronConeExclTruthLabelID --signal 5 --background 0",
            (233, 260),
            0.644338,
        ),
        (
            "nano_dy_slim.root --score Jet_btagDeepFlavC --label Jet_hadronFlavour --signal 4 --background 0",
            (9, 179),
            0.480757,
        ),
    ],
)
def test_predictions_from_the_field(arguments, jets, auc):
    files, *options = arguments.split(" --")
    choice = Choice(**dict(map(str.split, options)))
    (found,) = read_pairs([SHARED / "field" / name for name in files.split()], choice)[0].values()
    assert tuple(map(len, found.scores)) == jets
    assert roc_auc_score(np.repeat([1, 0], jets), np.concatenate(found.scores)) == pytest.approx(auc, abs=1e-6)
