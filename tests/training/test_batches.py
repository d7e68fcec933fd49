import numpy as np
import pytest
from support import toy_jets

import jetsurf
from jetsurf.jets import concatenate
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
