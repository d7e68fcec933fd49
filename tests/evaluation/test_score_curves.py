import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score

from jetsurf.io.scores import class_checksum, write_scores

CLASSES = np.array(["W", "Z", "qcd"])
RNG = np.random.default_rng(0)
TRUTH, WEIGHTS = RNG.integers(3, size=6000), RNG.exponential(size=6000)
# Unit Gaussians about three corners. These are each class's ln p, but for a term that they share.
LOG_P = 1.5 * (RNG.normal(size=(6000, 3)) + 1.5 * np.eye(3)[TRUTH]) + 20


def auc(signal, background, weights=None):
    rows = np.isin(TRUTH, [signal, background])
    scores = LOG_P[rows, signal] - LOG_P[rows, background]
    return roc_auc_score(TRUTH[rows] == signal, scores, sample_weight=None if weights is None else weights[rows])


def own_file(path, edited=False, **more):
    rows = {"label": CLASSES[TRUTH], **{f"log_p_{name}": x.copy() for name, x in zip(CLASSES, LOG_P.T, strict=True)}}
    rows |= {"constituents": np.ones(6000, int), "jet_id": np.arange(6000, dtype=np.uint64), **more}
    seals = {name: class_checksum(rows, name) for name in CLASSES.tolist()}
    rows["log_p_W"][np.flatnonzero(TRUTH == 0)[0]] += edited
    write_scores(path, lambda: [rows], {"classes": [*seals], "seals": seals, "sampler": "passed"}, overwrite=True)
    return path


@pytest.fixture
def curves(command):
    return lambda *arguments: json.loads(command("roc", *arguments, "--json"))


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_every_signal_against_the_background_with_event_weights(curves, tmp_path, ending):
    path = own_file(tmp_path / f"all.{ending}", weight=WEIGHTS)
    found = curves(path)
    assert list(found) == ["W:qcd", "Z:qcd"]
    assert [x["auc"]["value"] for x in found.values()] == pytest.approx([auc(0, 2, WEIGHTS), auc(1, 2, WEIGHTS)])
    assert {(x["method"], len(x["effective_jets"]), len(x["warnings"])) for x in found.values()} == {("counted", 2, 0)}
    assert curves(path, "--background", "z", "--weight", "none")["W:Z"]["auc"]["value"] == pytest.approx(auc(0, 1))


def test_ratio_weights_hold_for_the_classes_whose_record_fits(curves, command, tmp_path):
    whole, edited = own_file(tmp_path / "whole.parquet"), own_file(tmp_path / "edited.parquet", edited=True)
    assert [x["method"] for x in curves(edited).values()] == ["counted", "weighted"]
    printed = command("roc", whole, edited, "--pairs", "W:Z,Z:qcd", "--out", tmp_path / "a.png", "--rename", "whole=A")
    header, *rows = printed.splitlines()[-9:-4]
    assert header.split()[:6] == ["signal", "background", "tagger", "AUC", "R30", "R50"]
    assert [row.split()[:3] for row in rows[1:3]] == [["W", "Z", "edited.parquet"], ["Z", "QCD", "whole.parquet"]]
    assert "no class 'top'" in command("roc", whole, "--pairs", "top:qcd", code=1)


def test_weavers_file_per_class_gives_all_pairs(curves, tmp_path):
    columns = {f"score_label_{name}": np.exp(x - 20) for name, x in zip(CLASSES, LOG_P.T, strict=True)}
    columns |= {f"label_{name}": index == TRUTH for index, name in enumerate(CLASSES)} | {"genWeight": WEIGHTS}
    for index, name in enumerate(CLASSES):
        pq.write_table(pa.table(columns).filter(index == TRUTH), tmp_path / f"{name}.parquet")
    found = curves(*sorted(tmp_path.iterdir()))
    assert [x["auc"]["value"] for x in found.values()] == pytest.approx([auc(0, 2, WEIGHTS), auc(1, 2, WEIGHTS)])


def test_a_doubtful_weight_is_asked_about(curves, command, tmp_path):
    rows = TRUTH != 1
    table = {"score": (LOG_P[:, 0] - LOG_P[:, 2])[rows], "wgt": WEIGHTS[rows], "broken": np.full(rows.sum(), np.nan)}
    np.savez(tmp_path / "scores.npz", **table)
    np.save(tmp_path / "y_true.npy", TRUTH[rows] == 0)
    files = tmp_path / "scores.npz", tmp_path / "y_true.npy"
    assert "say --weight wgt, or --weight none" in " ".join(command("roc", *files, code=1).split())
    for name, weights in (("wgt", WEIGHTS), ("none", None)):
        assert curves(*files, "--weight", name)["scores.npz"]["auc"]["value"] == pytest.approx(auc(0, 2, weights))
    assert "event weight of jet 0 in broken is nan" in command("roc", *files, "--weight", "broken", code=1)
