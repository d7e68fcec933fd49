"""The user's test jets and taggers, as the limit study's parts get them."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
import uproot
from given import TRAIN, context_of, reader_inputs, run_reader, run_stages
from support import SHARED, TINY, flags, needs_shared, tiny, toy_jets, with_tracks
from unrendered import unrendered

import jetsurf
from jetsurf import Jets, JetsurfError, JetsurfWarning
from jetsurf.cli.study_options import parse_taggers
from jetsurf.evaluation.given_taggers import TaggerReader
from jetsurf.jets import concatenate
from jetsurf.jets.features import FEATURE_SETS
from jetsurf.models.scorer import FunctionScorer
from jetsurf.pipeline.graph import Lazy
from jetsurf.studies.request import parse_request

MIXED = toy_jets(4000, seed=1)
QCD, TOP = MIXED["qcd"], MIXED["top"]


def hardness(jets):
    return jets.pt.sum(axis=1, dtype=float) + 30 * np.hypot(jets.deta, jets.dphi).sum(axis=1, dtype=float)


def scores_of(test, tagger, **settings):
    return context_of(test, {"mine": tagger}, **settings).taggers["mine"].value


def assert_follows(found, signal=TOP, background=QCD):
    for scores, jets in zip(found.scores, (signal, background), strict=True):
        np.testing.assert_allclose(scores, hardness(jets), rtol=1e-6)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("test")
    QCD.write(folder / "qcd_test.parquet")
    TOP.write(folder / "top_test.parquet")
    return folder


def test_scores_are_in_the_order_in_which_the_study_scores_its_test_jets(tmp_path):
    other, empty = toy_jets(300, seed=2), Jets([[0.0]], [[0.0]], [[0.0]], "top")
    test = concatenate([empty, MIXED[:1000], other.replace(classes=("w", "z")), MIXED[1000:], MIXED[:7]])
    taggers = {"array": hardness(test), "function": hardness, "model": FunctionScorer(hardness, ("top", "qcd"))}
    with pytest.warns(JetsurfWarning, match="test jets repeat"):
        context = context_of(test, taggers, cap=6, jet_mass="2,inf")
    sample = context.real.test_at(6)
    own = context.stages.score(Lazy("own", lambda: taggers["model"]), Lazy("x", lambda: sample))
    run_stages(context, tmp_path)
    inside = concatenate([MIXED, MIXED[:7][MIXED[:7].multiplicity < 3]])
    inside = inside[inside.mass >= 2]
    assert_follows(own.value.scores, inside["top"], inside["qcd"])
    for tagger in context.taggers.values():
        np.testing.assert_allclose(np.concatenate(tagger.value.scores), np.concatenate(own.value.scores.scores), 1e-6)
    assert context.real.test_at(3).jets.collect().pt.shape == (len(inside), 3)
    assert context.real.test_at(3).key != sample.key


@pytest.mark.parametrize("scored", ["all", "classes", "pair", "window"])
def test_scores_may_be_of_all_rows_or_of_those_left_after_a_cut(scored):
    test = concatenate([toy_jets(300, seed=2).replace(classes=("w", "z")), MIXED])
    inside = MIXED[MIXED.mass >= 5]
    jets = {"all": test, "classes": test[test.labels_in(["z"]) < 0], "pair": MIXED, "window": inside}[scored]
    train = concatenate([TRAIN, toy_jets(50, seed=3).replace(classes=("w", "z"))])
    options = {"data": train, "classes": ["qcd", "top", "w"], "signal": "top", "background": "qcd", "jet_mass": "5,inf"}
    for given in (hardness(jets), {"score": hardness(jets), "label": np.array(jets.classes)[jets.label]}):
        assert_follows(scores_of(test, given, **options), inside["top"], inside["qcd"])


def test_score_files_as_users_save_them(folder, tmp_path):
    test = [folder / "top_test.parquet", folder / "qcd_test.parquet"]
    both, is_top = np.concatenate([hardness(QCD), hardness(TOP)]), np.repeat([0, 1], 2000)
    for name, values in {
        "qcd_scores": both[:2000],
        "top_scores": both[2000:],
        "y_pred": both,
        "y_true": is_top,
    }.items():
        np.save(tmp_path / name, values)
    np.save(tmp_path / "bkg", both[:2000]), np.save(tmp_path / "sig", both[2000:])
    np.savez(tmp_path / "sides", signal=both[2000:], background=both[:2000])
    pd.DataFrame({"a": -both, "b": both, "is_top": is_top}).to_csv(tmp_path / "two.csv")
    mixing = np.random.default_rng(0).permutation(4000)
    ids = np.concatenate([QCD.ids, TOP.ids])
    pd.DataFrame({"score": both, "jet_id": ids}).iloc[mixing].to_parquet(tmp_path / "ids.parquet", index=False)
    pd.DataFrame({"score": both, "jet_id": ids.view(np.int64)}).iloc[mixing].to_csv(tmp_path / "ids.csv")
    pd.DataFrame({"score": both, "jet_id": 6, "label": is_top}).to_parquet(tmp_path / "quality.parquet")
    for name, label, jets in (("TTBar", "Tbqq", TOP), ("ZJets", "QCD", QCD), ("HToBB", "Hbb", QCD[:50])):
        logits = {"Tbqq": hardness(jets) - 500, "QCD": np.full(len(jets), -500.0), "Hbb": np.zeros(len(jets))}
        with uproot.recreate(tmp_path / f"pred_{name}.root") as file:
            file["Events"] = {f"score_label_{x}": values for x, values in logits.items()} | {
                f"label_{x}": np.full(len(jets), x == label) for x in logits
            }
    files = ["*_scores.npy", "y_*.npy", "sides.npz", "ids.parquet", "ids.csv", "quality.parquet", "pred_*.root"]
    taggers = {name: tmp_path / name for name in files}
    taggers["roles"] = [tmp_path / "bkg.npy", tmp_path / "sig.npy"]
    taggers["column"] = {"path": tmp_path / "two.csv", "score": "b"}
    for tagger in context_of(test, taggers).taggers.values():
        assert_follows(tagger.value)
    with pytest.raises(JetsurfError, match=r"tagger mine: .*two.csv: cannot tell.*NAME=FILE,score=COLUMN"):
        scores_of(test, tmp_path / "two.csv")


def shuffled(values, start=0, stop=None):
    values = values.copy()
    np.random.default_rng(0).shuffle(values[start:stop])
    return values


BOTH = np.concatenate([hardness(QCD), hardness(TOP)])


@pytest.mark.parametrize(
    ("tagger", "message"),
    [
        (BOTH[:-1], "3,999 scores, but the test files have 4,000"),
        (-BOTH, "high for qcd"),
        (np.roll(BOTH, 2000), "order of the test files .qcd_test.parquet, top_test.parquet"),
        (shuffled(BOTH), "do not follow"),
        (shuffled(shuffled(BOTH, 0, 2000), 2000), "do not follow"),
        (shuffled(BOTH, 2000), "do not follow"),
        (shuffled(BOTH, 3000), "do not follow"),
        (np.concatenate([np.sort(BOTH[:2000]), np.sort(BOTH[2000:])]), "do not follow"),
        (np.roll(BOTH, 1), "do not follow"),
        (np.where(np.arange(4000) == 5, np.nan, BOTH), "row 5 is NaN"),
        (np.column_stack([BOTH, BOTH, BOTH]), "one score per jet"),
        ({"score": hardness(MIXED), "label": MIXED.label}, "labels do not follow"),
        ({"score": BOTH, "label": np.arange(4000) > 1000}, "2,999 top and 1,001 qcd"),
        ({"score": BOTH[:2000], "jet_id": QCD.ids}, "jet_id lacks 2,000"),
        (lambda jets: jets.pt, "one score per jet"),
        (lambda jets: -hardness(jets), "negate"),
        ("missing.root", "no such file"),
        (None, "must be a file"),
    ],
)
def test_scores_that_do_not_follow_their_jets_are_refused(folder, tagger, message):
    with pytest.raises(JetsurfError, match=f"tagger mine: .*{message}"):
        scores_of(folder, tagger)


def test_what_a_tagger_sees_is_held_against_the_features_of_the_study(tmp_path):
    test = with_tracks(MIXED).with_weight(np.arange(len(MIXED)))
    model = jetsurf.train("tagger", test[:300], features="full", **TINY["tagger"] | {"steps": 2})
    unseen = {"kin": ["particle types", "impact parameters"], "kinpid": ["impact parameters"], "full": []}
    for name, more in unseen.items():
        reader = TaggerReader(*reader_inputs(test, name), cap=6, features=FEATURE_SETS[name])
        function = reader.read("function", lambda jets: hardness(jets) + jets.features["d0err"].max(axis=1)).value
        assert function.may_see_more == reader.read("array", hardness(test)).value.may_see_more == more
        found = run_reader(reader, model, tmp_path)
        assert found.sees_more == more
        np.testing.assert_allclose(found.scores[0], model.score(test["top"], "top", "qcd"), atol=1e-4)
    np.testing.assert_array_equal(reader.rows.by_role(reader.rows.weight)[0], test["top"].weight)
    further = test.replace(features=test.features | {"hits": test.pt})
    reader = TaggerReader(*reader_inputs(further, "full"), cap=6, features=FEATURE_SETS["full"])
    assert reader.read("array", hardness(test)).value.may_see_more == ["other columns (hits)"]


def test_a_function_may_give_tensors_and_is_told_apart_from_what_sees_more(trained, model_folder, tmp_path):
    weight = torch.ones(1, requires_grad=True)
    test = MIXED.replace(features={"charge": MIXED.pt * 0})
    found = scores_of(test, lambda jets: torch.tensor(hardness(jets))[:, None] * weight, cap=4)
    assert_follows(found)
    logits = torch.tensor(np.column_stack([np.ones(len(MIXED)), 1 + hardness(MIXED)]))
    assert_follows(scores_of(MIXED, logits))
    assert_follows(scores_of(MIXED, logits.softmax(dim=1).numpy()))
    with pytest.raises(JetsurfError, match="training mode"):
        scores_of(MIXED, torch.nn.Dropout())
    assert (found.sees_more, found.may_see_more) == ((), ["constituents beyond the leading 4", "particle types"])
    context = context_of(MIXED, {"folder": model_folder("tagger"), "model": trained("tagger", 4)}, cap=4)
    run_stages(context, tmp_path)
    found = context.taggers["folder"].value
    np.testing.assert_allclose(found.scores[0], trained("tagger").score(TOP, "top", "qcd"), atol=1e-4)
    assert (found.sees_more, context.taggers["model"].value.sees_more) == (["constituents beyond the leading 4"], [])


def test_test_jets_that_are_training_jets_are_refused_with_their_count():
    seen = TRAIN[TRAIN.multiplicity > 2]
    mirrored = seen[10:15].with_kinematics(seen.pt[10:15], -seen.deta[10:15], seen.dphi[10:15])
    rounded = Jets(*(x[20:23].astype(np.float16) for x in seen.columns), "top")
    with pytest.raises(JetsurfError, match="18 of the 4,018 test jets are also training jets"):
        context_of(concatenate([MIXED, seen[:10], mirrored, rounded]))
    with pytest.raises(JetsurfError, match="also training jets"):
        context_of(TRAIN.leading(3))


def test_test_jets_are_checked_as_training_jets_are():
    with pytest.raises(JetsurfError, match="the test jets: no class 'top'"):
        context_of(QCD)
    with pytest.raises(JetsurfError, match="the test jets: 10 jets have no class"):
        context_of(Jets(*MIXED[:10].columns))
    with pytest.raises(JetsurfError, match="units differ"):
        context_of(MIXED.replace(pt=MIXED.pt / 1000))
    with pytest.warns(JetsurfWarning, match="cut to 4"):
        assert context_of(MIXED.leading(4)).settings.cap == 4
    with pytest.raises(JetsurfError, match="a tagger needs"):
        context_of(None, {"mine": hardness})
    with pytest.raises(JetsurfError, match="surf takes no test jets"):
        context_of(MIXED, name="surf")


def test_efficiencies_and_labels():
    def settings(name="limit", **changes):
        return parse_request(name, changes).settings

    assert (settings().efficiencies, settings().efficiency, settings("surf").efficiencies) == (
        (0.3, 0.5, 0.8),
        0.5,
        (0.5,),
    )
    assert settings(efficiencies="0.8,0.3").efficiency == settings("surf", efficiencies=0.8).efficiency == 0.8
    with pytest.raises(JetsurfError, match="one working point"):
        settings("surf", efficiencies=[0.3, 0.5])
    context = context_of(MIXED, {"ParT": hardness}, labels={"Tbqq": "Top quark", "ParT": "Ours"})
    assert context.settings.record()["labels"] == {"top": "Top quark", "ParT": "Ours"}
    with pytest.raises(JetsurfError, match="did you mean 'top'"):
        context_of(MIXED, labels={"topp": "Top quark"})


def test_a_toml_file_names_them_relative_to_itself(folder, tmp_path):
    pd.DataFrame({"a": BOTH, "b": -BOTH}).to_csv(tmp_path / "scores.csv")
    taggers = '[taggers]\nmine = { path = "scores.csv", score = "a" }\ntruth = "prongs-100"'
    (tmp_path / "my.toml").write_text(f'study = "limit"\ntest = {json.dumps(str(folder))}\n{taggers}')
    context = context_of(None, {"more": BOTH}, name=tmp_path / "my.toml")
    assert list(context.taggers) == ["mine", "truth", "more"]
    assert_follows(context.taggers["mine"].value)


def test_the_words_after_an_option_belong_to_it(command, monkeypatch):
    calls = []
    monkeypatch.setattr("jetsurf.workflow.run_study", lambda *given: calls.append(given) or 1 / 0)
    words = "--data a b --test c d --tagger A=e f,score=s B=g --efficiency 0.3 0.5,0.8 --test=h i --out j k"
    with pytest.raises(ZeroDivisionError):
        command("study", "--seed", 1, "limit", *words.split())
    name, data, _, settings = calls[0][:4]
    assert (name, data, settings["test"], settings["efficiencies"]) == ("limit", [*"abk"], [*"cdhi"], "0.3,0.5,0.8")
    assert settings["taggers"] == {"A": {"path": ["e", "f"], "score": "s"}, "B": {"path": ["g"]}}
    with pytest.raises(JetsurfError, match="NAME=FILE"):
        parse_taggers(["scores.root"])


@needs_shared
def test_the_published_tagger_with_its_test_files_in_either_order():
    scores, test = SHARED / "published" / "particlenet_128.parquet", sorted(SHARED.glob("jets/*_test.parquet"))
    train = jetsurf.read(SHARED / "jets" / "qcd_train_0.parquet")[:100]
    train = concatenate([train[:50], train[50:].replace(classes=("top",))])
    found = scores_of(test[::-1], scores, data=train, cap=40)
    assert jetsurf.roc(*found.scores).auc == pytest.approx(0.9887, abs=5e-5)
    assert found.may_see_more == ["constituents beyond the leading 40", "the jet's η"]
    with pytest.raises(JetsurfError, match="do not follow"):
        scores_of(test, shuffled(pd.read_parquet(scores)["score"].to_numpy(), 0, 3000), data=train)


@pytest.mark.parametrize("ending", ["csv", "npz", "parquet"])
def test_the_files_of_jetsurf_score_are_matched_by_id(command, model_folder, trained, folder, tmp_path, ending):
    concatenate([Jets([[0.0]], [[0.0]], [[0.0]], "top"), MIXED]).write(tmp_path / "jets.parquet")
    options = "--signal", "qcd", "--background", "top", "--out", tmp_path / f"scores.{ending}"
    command("score", model_folder("tagger"), tmp_path / "jets.parquet", *options)
    found = scores_of(folder, tmp_path / f"scores.{ending}")
    np.testing.assert_allclose(found.scores[1], trained("tagger").score(QCD, "top", "qcd"), atol=1e-4)
    assert found.may_see_more == []


@unrendered()
def test_from_files_to_a_share_of_the_limit_and_a_tagger_added_later(command, folder, jet_file, tmp_path):
    np.save(tmp_path / "scores.npy", BOTH)
    settings = {"cap": 6, "seeds": 0, "folds": 2, "labels": {"top": "Top quark"}}
    settings |= {"tagger": tiny("tagger"), "second_tagger": tiny("pairwise")}
    words = "study", "limit", "--data", jet_file, "--test", *sorted(folder.iterdir()), "--out", tmp_path / "out"
    command(*words, *flags(settings))
    stages = set((tmp_path / "out" / "stages").iterdir())
    command(*words, *flags(settings), "--tagger", f"Mine={tmp_path / 'scores.npy'}", "--efficiency", "0.3,0.5")
    assert set((tmp_path / "out" / "stages").iterdir()) == stages
    result = jetsurf.load(tmp_path / "out")
    assert (result["test"]["jets"], list(result["taggers"]["Mine"])) == ({"top": 2000, "qcd": 2000}, ["0.3", "0.5"])
    assert result["taggers"]["Mine"]["0.5"]["rejection"] == jetsurf.roc(BOTH[2000:], BOTH[:2000]).rejection(0.5).value
    assert "Top quark" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
