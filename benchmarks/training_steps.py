"""One training step, as a contender."""

from functools import partial

import numpy as np
import torch
from measuring import PRECISIONS, Contender, as_authors_run

from jetsurf.models.loading import adjusted
from jetsurf.training.processes import Processes
from jetsurf.training.settings import Recipe
from jetsurf.training.steps import Steps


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
    jets, rng = jets.replace(label=jets.labels_in(model.classes)), np.random.default_rng(0)
    steps = {each: Steps(model, settings.model_copy(update={"precision": each}), Processes()) for each in PRECISIONS}

    def step(precision, count):
        steps[precision].take(jets[:count], rng, 1e-5)

    return [Contender("ours", each, partial(step, each), count, ours=True) for each in PRECISIONS]
