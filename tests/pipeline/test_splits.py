import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support import TINY, tiny, toy_jets
from unrendered import unrendered

import jetsurf
from jetsurf import Jets
from jetsurf.io import copies
from jetsurf.io.stream import JetStream
from jetsurf.jets import concatenate, kinematics
from jetsurf.jets.identity import spectrum_ids
from jetsurf.jets.reflections import MIRRORS, reflected
from jetsurf.pipeline.selection import Sample
from jetsurf.pipeline.splits import halves, hold_out
from jetsurf.pipeline.stages import Stages
from jetsurf.pipeline.store import open_store
from jetsurf.training.settings import Recipe
from jetsurf.training.spool import Spool, write_spool

BOUND = {"parts": "bound", "cap": 6, "folds": 2, "seeds": 0, "second_tagger": tiny("pairwise", 5)}


def base(count=1500, seed=0):
    jets = toy_jets(count, seed=seed)
    jets = jets[jets.multiplicity > 1]
    return Jets(jets.pt, jets.deta / 2, jets.dphi / 2, jets.label, jets.classes)


def rotated(jets, angle):
    turned = (jets.deta + 1j * jets.dphi) * np.exp(1j * angle)
    return Jets(jets.pt, turned.real, turned.imag, jets.label, jets.classes)


AUGMENTED = {
    "mirrors": lambda jets: concatenate([reflected(jets, signs) for signs in MIRRORS]),
    "rotations": lambda jets: concatenate([rotated(jets, angle) for angle in (0, 0.7, 2.9)]),
}


def identities(sample):
    return [row.tobytes() for row in sample.jets.collect().with_slots(6).pt]


def split(jets, folder):
    stages = Stages(("top", "qcd"), 0, "cpu")
    parts = hold_out(stages, Sample.of(jets), 0.3, 10_000)
    with open_store(folder, "cpu") as store:
        stages.graph.run(store)
    return stages, parts


@pytest.mark.parametrize("augment", AUGMENTED.values(), ids=AUGMENTED)
def test_turned_copies_fall_on_one_side_of_every_split(augment, tmp_path):
    jets = augment(base())
    stages, parts = split(jets, tmp_path / "study")
    train, validation, test = (identities(each.value) for each in (parts.train, parts.validation, parts.test))
    assert len({*train, *validation, *test}) == sum(len(set(x)) for x in (train, validation, test)) == len(base())
    assert len(test) == len(set(test)), "copies are no independent test jets"
    first, second = (set(identities(half.train.value)) for half in halves(stages, parts))
    assert not first & second
    write_spool(
        tmp_path / "spool", JetStream.of(jets), 6, Recipe.resolve("tagger", "small", TINY["tagger"]).training, 0
    )
    spool = Spool(tmp_path / "spool")
    learned, validated = (
        set(identities(Sample.of(next(rows.in_order(10**4))))) for rows in (spool.train, spool.validation)
    )
    assert not learned & validated


def test_a_split_does_not_depend_on_the_order_of_the_jets(tmp_path):
    jets = AUGMENTED["mirrors"](base())
    first, second = (
        split(x, tmp_path / name)[1].test.value.jets.collect() for name, x in (("a", jets), ("b", jets[::-1]))
    )
    np.testing.assert_array_equal(first.ids, second.ids)


@given(st.integers(0, 2**32), st.floats(-np.pi, np.pi), st.integers(0, 9))
def test_the_marks_of_copies_survive_the_rounding_of_momenta_and_any_padding(seed, azimuth, padding):
    jets = base(400, seed)
    momenta = kinematics.cartesian(jets.pt, -jets.deta, jets.dphi + np.float32(azimuth))[:3]
    again = jetsurf.read(dict(zip(("px", "py", "pz"), momenta, strict=True))).with_slots(6 + padding)
    assert np.mean(spectrum_ids(again.pt) == spectrum_ids(jets.pt)) > 0.99
    np.testing.assert_allclose(copies.signatures(again), copies.signatures(jets), atol=1e-5)


@pytest.mark.parametrize("rounded", ["angles", "momenta"])
def test_no_test_jet_has_a_copy_in_training_though_the_copies_are_in_float16(rounded, tmp_path):
    jets, turned = base(), []
    for angle in np.arange(12) / 2:
        copy = rotated(jets, angle)
        names, columns = ("pt", "deta", "dphi"), copy.columns
        if rounded == "momenta":
            names, columns = ("px", "py", "pz"), kinematics.cartesian(copy.pt, copy.deta, copy.dphi + angle)[:3]
        read = jetsurf.read(
            {name: x.astype(np.float16).astype(np.float32) for name, x in zip(names, columns, strict=True)}
        )
        turned.append(read.replace(label=jets.label, classes=jets.classes, per_jet={"number": np.arange(len(jets))}))
    parts = split(concatenate(turned), tmp_path)[1]
    train, test = (each.value.jets.collect().per_jet["number"].tolist() for each in (parts.train, parts.test))
    assert not set(train) & set(test)
    assert len(test) == len(set(test)) > 100


def test_copies_that_are_rotated_in_three_dimensions_are_refused(tmp_path):
    jets, rng = base(), np.random.default_rng(0)
    momenta = np.stack(kinematics.cartesian(jets.pt, jets.deta + rng.uniform(-2, 2, (len(jets), 1)), jets.dphi)[:3], 2)
    axes = momenta.sum(axis=1) / np.linalg.norm(momenta.sum(axis=1), axis=1, keepdims=True)
    turned = np.einsum("jab,jsb->jsa", Rotation.from_rotvec(1.3 * axes).as_matrix(), momenta)
    both = np.concatenate([momenta, turned]).astype(np.float32)
    stored = jetsurf.read(both, columns={"px": 0, "py": 1, "pz": 2})
    with pytest.raises(jetsurf.JetsurfError, match="rotated in three dimensions"):
        jetsurf.study("limit", stored.replace(label=np.tile(jets.label, 2), classes=jets.classes), out=tmp_path, cap=3)
    for legitimate in (toy_jets(40_000), *(augment(jets) for augment in AUGMENTED.values())):
        copies.refuse_rotations_in_space([legitimate])


def test_copies_are_found_in_bounded_memory_and_plain_jets_have_none(monkeypatch):
    monkeypatch.setattr(copies, "_KEPT", 500)
    jets = base(6000)
    pieces = [jets[start : start + 200] for start in range(0, len(jets), 200)]
    assert copies.find_copies(pieces * 2) == copies.Copies(0, 0, False)
    assert copies.find_copies([*pieces, rotated(jets[::2], 1)]).turned == pytest.approx(2 / 3, abs=0.12)
    monkeypatch.undo()
    assert copies.find_copies([toy_jets(40_000)]).turned == 0


@unrendered()
def test_halves_of_one_sample_with_their_mirror_images_cannot_be_told_apart(tmp_path):
    jets = base(500)["qcd"]
    jets = AUGMENTED["mirrors"](Jets(*jets.columns, np.arange(len(jets)) % 2, ("qcd", "top")))
    memorising = tiny("tagger", 250) | {"width": 32, "learning_rate": 0.01}
    results = jetsurf.study("limit", jets, out=tmp_path, **BOUND, tagger=memorising)
    assert results["bound"]["r50_lower_limit"] < 2


@pytest.mark.parametrize("order", [1, -1])
@unrendered()
def test_a_background_that_also_holds_the_signals_jets(tmp_path, order):
    """Half of the background is the signal, so R50 is at most 4."""
    jets = base(4000)
    signal = Jets(3 * jets["top"].pt, *jets["top"].columns[1:], "top")
    files = [signal, concatenate([jets["qcd"], Jets(*signal.columns, "qcd")])][::order]
    with pytest.warns(jetsurf.JetsurfWarning, match="of the jets are in both classes"):
        results = jetsurf.study("limit", files, out=tmp_path, **BOUND, tagger=tiny("tagger", 60))
    bound = results["bound"]
    assert 2.5 < bound["r50_lower_limit"] < 4
    assert bound["pt_alone"]["r50"]["value"] == pytest.approx(4, rel=0.2)
    assert "in both classes" in results["warnings"][0]
    assert "The classes differ in pT" in (tmp_path / "report.html").read_text(encoding="utf-8")
