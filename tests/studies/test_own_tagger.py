import json

import numpy as np
import pandas as pd
import pytest
import uproot
from support import example

import jetsurf
from jetsurf import JetsurfError


@pytest.fixture(scope="module")
def exported(model_folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("export")
    return out, example("own_tagger").main(model_folder("gpt"), out)


@pytest.fixture(scope="module")
def table(exported):
    """The test file's rows, with a tagger that is the exact ratio plus noise."""
    with uproot.open(exported[0] / "test.root") as file:
        rows = pd.DataFrame(file["tree"].arrays(["jet_log_ratio", "jet_id", "label_Tbqq", "label_QCD"], library="np"))
    return rows.assign(score=rows.jet_log_ratio + np.random.default_rng(0).normal(size=len(rows)))


def test_the_example_finds_a_gap(exported):
    share = exported[1]["over_baseline"]
    assert share["paired"]
    assert 0.1 < share["r50"]["value"] < 1 - 3 * share["r50"]["error"]
    assert exported[1]["auc_gap"]["low"] > 0


def test_the_files_hold_mixed_independent_jets_with_their_exact_ratio(exported, table, trained):
    train, test = (jetsurf.read(exported[0] / f"{use}.root") for use in ("train", "test"))
    np.testing.assert_allclose(table.jet_log_ratio, trained("gpt").score(test, "top", "qcd"), atol=1e-4)
    np.testing.assert_array_equal(table.jet_id, test.ids)
    assert not np.isin(test.ids, train.ids).any()
    assert 0.35 < train.label[:200].mean() < 0.65


def test_every_way_of_saving_scores_gives_the_same_gap(exported, table, command, tmp_path):
    top, chance = table.label_Tbqq, 1 / (1 + np.exp(-table.score))
    saved = {
        "bare.csv": table[["score"]],
        "numbers.csv": table[["score"]].assign(label=top.astype(int)),
        "names.csv": table[["score"]].assign(label=np.where(top, "top", "qcd")),
        "sorted.csv": table[["score"]].assign(label=top.astype(int)).sort_values("label", kind="stable"),
        "shuffled.parquet": table[["score", "jet_id"]]
        .assign(is_top=top)
        .sample(frac=1, random_state=0, ignore_index=True),
        "weaver.parquet": table[["label_Tbqq", "label_QCD"]].assign(
            score_label_Tbqq=chance, score_label_QCD=1 - chance
        ),
    }
    for name, rows in saved.items():
        rows.to_csv(tmp_path / name, index=False) if name.endswith("csv") else rows.to_parquet(tmp_path / name)
    _, *found = json.loads(command("gap", exported[0], *(tmp_path / name for name in saved), "--json")).values()
    truth = table.jet_log_ratio[top], table.jet_log_ratio[~top]
    tagger = jetsurf.roc(table.score[top], table.score[~top], log_ratio=truth)
    expected = tagger.ratio(jetsurf.roc(*truth, exact=True), 0.5, paired=True)
    for curve in [*found, jetsurf.gap(exported[0], table.score.to_numpy())["scores 1"]]:
        assert curve["over_baseline"]["r50"] == pytest.approx(expected.to_json())
    assert "below the optimum's, paired" in command("gap", exported[0], tmp_path / "bare.csv")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[["score"]][:-1], "3,999 scores, but test.root has 4,000 jets"),
        (lambda rows: rows[["score"]].sample(frac=1, random_state=0), "nothing to do with the jets in the same rows"),
        (lambda rows: rows[["score", "label"]].sample(frac=1, random_state=0), "labels do not follow"),
        (lambda rows: rows[["score", "label"]].sample(frac=1, random_state=0).sort_values("label"), "nothing to do"),
        (lambda rows: -rows[["score"]], "they must be high for top"),
        (lambda rows: rows[["score", "label"]].assign(jet_id=np.arange(4000)), "jet_id and labels are not those"),
    ],
)
def test_scores_that_do_not_fit_the_rows_are_refused(exported, table, tmp_path, change, message):
    change(table.assign(label=table.label_Tbqq.astype(int))).to_csv(tmp_path / "scores.csv", index=False)
    with pytest.raises(JetsurfError, match=message):
        jetsurf.gap(exported[0], tmp_path / "scores.csv")


def test_an_export_is_never_replaced_by_another(exported, model_folder, command):
    assert "holds another export" in command("export", model_folder("gpt"), "--out", exported[0], code=1)
    assert "is a tagger" in command("export", model_folder("pet"), "--out", exported[0], code=1)
