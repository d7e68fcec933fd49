"""Dealing batches by multiplicity and screening a tagger's jets save work, and keep the gradient's mean."""

import os
import signal
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import TINY, assert_same_weights, long_jets

import jetsurf
from jetsurf.jets import concatenate
from jetsurf.models.loading import adjusted
from jetsurf.training import screening
from jetsurf.training.dealing import DealtBatches
from jetsurf.training.pieces import pieces

EASY = TINY["tagger"] | {"steps": 60, "batch": 64, "learning_rate": 0.02, "warmup": 5, "device": "cpu"}


class BatchesInOrder:
    def __init__(self, jets, size):
        self.jets, self.size, self.per_epoch, self.seed = jets, size, len(jets) // size, 0

    def __getitem__(self, step):
        return self.jets[self.size * (step % self.per_epoch) :][: self.size]


@pytest.fixture(scope="module")
def easy_jets():
    truth = jetsurf.load("prongs-1000")
    return concatenate([truth.sample(600, name) for name in truth.classes]).leading(10)


@pytest.fixture(scope="module")
def tagger(easy_jets):
    return jetsurf.train("tagger", easy_jets, **EASY)


@given(st.integers(1, 40), st.integers(1, 20))
def test_dealing_keeps_each_epochs_jets_wherever_it_starts(size, per_epoch):
    jets = long_jets(size * per_epoch)
    dealt, epoch = DealtBatches(BatchesInOrder(jets, size)), range(per_epoch, 2 * per_epoch)
    ids = [dealt[step].ids for step in epoch]
    assert {len(each) for each in ids} == {size}
    assert sorted(np.concatenate(ids)) == sorted(jets.ids)
    assert list(DealtBatches(BatchesInOrder(jets, size))[epoch[-1]].ids) == list(ids[-1])


def test_dealt_batches_need_fewer_pieces_and_less_padding():
    plain = BatchesInOrder(long_jets(2048), 256)
    before, after = (
        [piece.pt.size for step in range(8) for piece in pieces(batches[step], on_gpu=False)]
        for batches in (plain, DealtBatches(plain))
    )
    assert len(after) < len(before)
    assert sum(after) < sum(before)


def test_screening_keeps_the_mean_loss_and_gradient(tagger, easy_jets):
    model, jets = adjusted(tagger).double().requires_grad_(), easy_jets[::12]

    def loss_and_gradient(batches):
        loss = sum(map(model.loss, batches))
        return torch.cat([loss[None], *(x.flatten() for x in torch.autograd.grad(loss, model.parameters()))]).detach()

    whole = loss_and_gradient([model.encode(jets, None)])
    draws = [screening.screened(model, jets, mock.Mock(random=lambda k=k: (k + 0.5) / 128)) for k in range(128)]
    assert max(sum(len(batch["label"]) for batch in draw) for draw in draws) < 0.6 * len(jets)
    mean = torch.stack([loss_and_gradient(draw) for draw in draws]).mean(dim=0)
    assert abs(mean[0] / whole[0] - 1) < 0.01
    assert (mean - whole)[1:].norm() < 0.03 * whole[1:].norm()


def test_only_the_usual_loss_of_easy_jets_is_screened(tagger, easy_jets):
    class OwnLoss(type(tagger)):
        kind = "tagger with a loss of its own"

        def loss(self, batch):
            return super().loss(batch) ** 2

    assert screening.pays(tagger, easy_jets, 0.1)
    assert not screening.pays(tagger, easy_jets, 0.6)
    assert not screening.pays(tagger, easy_jets.with_weight(np.resize([1.0, 1.0, -1.0], len(easy_jets))), 0.1)
    assert not screening.pays(OwnLoss(tagger.settings, tagger.classes, tagger.statistics), easy_jets, 0.1)


def test_a_run_that_is_stopped_while_it_screens_ends_with_the_same_weights(tagger, easy_jets, tmp_path):
    screened = screening.screened

    def stopping(*arguments):
        os.kill(os.getpid(), signal.SIGINT)
        return screened(*arguments)

    for _ in range(3):
        with mock.patch.object(screening, "screened", stopping), pytest.raises(KeyboardInterrupt):
            jetsurf.train("tagger", easy_jets, tmp_path, **EASY)
    assert_same_weights(jetsurf.train("tagger", easy_jets, tmp_path, **EASY), tagger)
