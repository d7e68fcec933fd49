"""One training step, as a contender."""

from functools import partial

import numpy as np
import torch
from measuring import DEVICE, PRECISIONS, Contender, as_authors_run

from jetsurf.models.loading import adjusted
from jetsurf.training.optimizers import Optimizers
from jetsurf.training.settings import Recipe


def their_steps(name, network, loss, count):
    adam = torch.optim.Adam(network.parameters(), lr=1e-5)

    def step(precision, count):
        network.train()
        with as_authors_run(precision):
            value = loss(count)
        value.backward()
        adam.step()
        adam.zero_grad()

    return [Contender(name, each, partial(step, each), count) for each in PRECISIONS]


def our_steps(model, size, jets, count):
    """With the preset's optimiser, and with the encoding and clipping that `train` does."""
    model, settings = adjusted(model).train(), Recipe.resolve(model.kind, size, {}).training
    optimizers, jets = Optimizers(model, settings), jets.replace(label=jets.labels_in(model.classes))

    def step(precision, count):
        batch = model.encode(jets[:count], np.random.default_rng(0))
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=precision == "bfloat16"):
            loss = model(batch) / count
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), settings.clip, foreach=True)
        optimizers.step(1e-5)

    return [Contender("ours", each, partial(step, each), count, ours=True) for each in PRECISIONS]
