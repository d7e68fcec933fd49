import numpy as np
import pytest
from support import TAGGERS, TINY, example, flags, toy_jets, with_tracks
from torch.nn import Linear

import jetsurf
from jetsurf import Jets, JetsurfError
from jetsurf.jets.features import FEATURE_SETS
from jetsurf.jets.reflections import MIRRORS, randomly_reflected, reflected, symmetries

FULL = FEATURE_SETS["full"]


def alike_but_for_tracks(count, seed):
    jets = toy_jets(2 * count, seed=seed)["top"]
    return with_tracks(jets.replace(label=np.arange(count, dtype=np.int32) % 2, classes=("qcd", "top")), seed)


JETS, TEST = alike_but_for_tracks(2000, 0), alike_but_for_tracks(2000, 1)


def auc(model, jets):
    scores = model.score(jets, "top", "qcd")
    return jetsurf.roc(scores[jets.label == 1], scores[jets.label == 0]).auc


def changed(jets, **columns):
    return jets.replace(features=jets.features | {name: np.float32(values) for name, values in columns.items()})


@pytest.mark.parametrize("kind", TAGGERS)
def test_a_tagger_uses_the_features_whatever_the_padding(kind, tmp_path):
    model = jetsurf.train(kind, JETS, tmp_path, features="full", steps=50, learning_rate=0.01, **TINY[kind])
    assert model.features == FULL
    assert auc(model, TEST) > 0.68
    alone = [model.score(TEST[k], "top", "qcd")[0] for k in range(10)]
    np.testing.assert_allclose(alone, model.score(TEST[:200], "top", "qcd")[:10], atol=1e-4)
    with pytest.raises(JetsurfError, match=r"needs charge, .*dzerr, which the jets lack"):
        model.score(toy_jets(5), "top", "qcd")


@pytest.mark.parametrize("features", ["d0val", "dzerr,isMuon", ["own"]])
def test_any_columns_serve(features):
    jets, test = (changed(x, own=1e-5 * np.abs(x.features["d0val"])) for x in (JETS, TEST))
    model = jetsurf.train("tagger", jets, features=features, steps=50, learning_rate=0.01, **TINY["tagger"])
    assert auc(model, test) > 0.57


def test_columns_that_are_not_asked_for_change_nothing():
    bare = Jets(*JETS.columns, JETS.label, JETS.classes)
    first, second = (jetsurf.train("tagger", jets, steps=3, **TINY["tagger"]) for jets in (JETS, bare))
    assert (first.features, first.fingerprint) == ((), second.fingerprint)


def test_what_cannot_be_done_is_refused():
    with pytest.raises(JetsurfError, match="lack puppi"):
        jetsurf.train("tagger", JETS, features=["charge", "puppi"], steps=1)
    with pytest.raises(JetsurfError, match="give kin, kinpid, full or a list"):
        jetsurf.train("tagger", JETS, features=3, steps=1)
    for kind in ("gpt", "binned", "epic-fm", "transformer-fm", example("own_generator").Blob):
        with pytest.raises(JetsurfError, match="describes pT, Δη and Δφ alone, and cannot take charge"):
            jetsurf.train(kind, JETS, features="kinpid", steps=1)


def test_a_mirror_turns_the_impact_parameters_and_the_charge_around():
    for (eta, phi), image in zip(MIRRORS, (reflected(JETS, signs) for signs in MIRRORS), strict=True):
        for name, values in JETS.features.items():
            sign = {"dzval": eta, "d0val": phi, "charge": phi}.get(name, 1)
            np.testing.assert_array_equal(image.features[name], sign * values)


def test_only_the_mirrors_that_hold_are_used():
    d0, dz, charge = (JETS.features[name] for name in ("d0val", "dzval", "charge"))
    in_eta, in_phi = [[1, 1], [-1, 1]], [[1, 1], [1, -1]]
    bent = changed(JETS, d0val=np.abs(d0) * charge, dzval=np.abs(dz) * np.sign(JETS.deta))
    assert symmetries(bent, FULL).tolist() == MIRRORS.tolist()
    assert symmetries(changed(JETS, charge=np.abs(charge)), FULL).tolist() == in_eta
    assert symmetries(changed(JETS, d0val=np.abs(d0)), FULL).tolist() == in_eta
    assert symmetries(changed(JETS, dzval=np.abs(dz)), FULL).tolist() == in_phi
    assert symmetries(changed(JETS, own=d0), ["own"]).tolist() == [[1, 1]]
    image = randomly_reflected(JETS, np.random.default_rng(0), np.array(in_eta))
    np.testing.assert_array_equal(image.dphi, JETS.dphi)
    assert np.mean(image.deta[:, 0] == JETS.deta[:, 0]) == pytest.approx(0.5, abs=0.05)


class DeepSets(jetsurf.Tagger):
    kind = "deep-sets-with-features"

    def __init__(self, settings, classes, statistics):
        super().__init__(settings, classes, statistics)
        self.each, self.whole = Linear(self.particle_features, 2), Linear(self.jet_features, 2)

    def logits(self, batch):
        return (self.each(batch["particle"]) * batch["mask"][..., None]).sum(dim=1) / 10 + self.whole(batch["jet"])


def test_a_tagger_of_the_users_own_gets_them_without_a_change():
    assert auc(jetsurf.train(DeepSets, JETS, features="full", steps=40, warmup=1, learning_rate=0.02), TEST) > 0.68


def test_the_commands_train_and_score_with_features(command, jet_file, tmp_path):
    file, model = tmp_path / "jets.parquet", tmp_path / "model"
    JETS[:300].write(file)
    command("train", "tagger", file, "--out", model, "--features", "kinpid,d0val", "--steps", 1, *flags(TINY["tagger"]))
    assert jetsurf.load(model).features == (*FEATURE_SETS["kinpid"], "d0val")
    command("score", model, file, "--out", tmp_path / "scores.npz")
    expected = jetsurf.load(model).score(JETS[:300], "top", "qcd")
    np.testing.assert_allclose(np.load(tmp_path / "scores.npz")["score"], expected, atol=1e-5)
    assert "charge" in command("score", model, jet_file, "--out", tmp_path / "none.npz", code=1)
