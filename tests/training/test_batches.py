import numpy as np
import pytest
from support import toy_jets

import jetsurf
from jetsurf.io.copies import find_copies
from jetsurf.jets import concatenate
from jetsurf.jets.identity import seeded_uniform
from jetsurf.training import batches
from jetsurf.training.batches import Batches
from jetsurf.training.settings import TrainingSettings
from jetsurf.training.spool import Spool, write_spool

JETS = toy_jets(40_030)


def spool(folder, *sources, seed=0):
    write_spool(folder, jetsurf.stream(*sources), 6, TrainingSettings(steps=1, validation_jets=500), seed)
    return Spool(folder)


def all_ids(rows):
    return concatenate(list(rows.in_order(1000))).ids


def test_the_split_is_seeded_and_disjoint_even_for_repeated_jets(tmp_path):
    twice, other = spool(tmp_path / "a", JETS, JETS), spool(tmp_path / "b", JETS, seed=1)
    train, validation = all_ids(twice.train), all_ids(twice.validation)
    assert (len(validation), len(train), twice.multiplicities.sum()) == (1000, 79_060, 79_060)
    assert not set(train) & set(validation)
    assert len(set(validation) & set(all_ids(other.validation))) < 40


def test_an_epoch_has_each_jet_once_and_batches_mix_sorted_files(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_WINDOW_BYTES", 10**6)
    rows = spool(tmp_path, JETS["qcd"], JETS["top"]).train
    loader = Batches(rows, 200, seed=0)
    epoch = [loader[step] for step in range(loader.per_epoch)]
    assert len(np.unique(concatenate(epoch).ids)) == rows.count - rows.count % 200
    assert [batch.label.mean() for batch in epoch] == pytest.approx([0.5] * len(epoch), abs=0.22)
    np.testing.assert_array_equal(Batches(rows, 200, seed=0)[150].ids, epoch[150].ids)
    assert len(set(loader[loader.per_epoch].ids) & set(epoch[0].ids)) < 20


def test_validation_gets_the_lowest_uniforms_of_each_class_however_many_are_allowed(tmp_path):
    settings = TrainingSettings(steps=1, validation_fraction=0.2, validation_jets=2_000_000)
    write_spool(tmp_path, jetsurf.stream(JETS), 6, settings, seed=0)
    expected = []
    for name in JETS.classes:
        own = JETS[name]
        uniforms = seeded_uniform(find_copies([JETS]).split_ids(own), 0, "validation")
        expected.append(own.ids[uniforms <= np.sort(uniforms)[4002]])
    np.testing.assert_array_equal(all_ids(Spool(tmp_path).validation), np.concatenate(expected))
    assert {path.name for path in tmp_path.iterdir()} == {"index.json", "train.rows", "validation.rows"}
