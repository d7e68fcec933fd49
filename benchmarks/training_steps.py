"""One training step, as a contender."""

from functools import partial

import numpy as np
import torch
from measuring import ON_GPU, PRECISIONS, Contender, as_authors_run

from jetsurf.models.loading import adjusted
from jetsurf.training.processes import Processes
from jetsurf.training.settings import Recipe
from jetsurf.training.steps import Steps

IN_A_ROW = 8 if ON_GPU else 1  # so that the host can run ahead of a GPU, as it does in training


def their_steps(name, network, loss, count):
    adam = torch.optim.Adam(network.parameters(), lr=1e-5)

    def work(precision, count):
        network.train()
        for _ in range(IN_A_ROW):
            with as_authors_run(precision):
                value = loss(count)
            value.backward()
            adam.step()
            adam.zero_grad()

    return [Contender(name, each, partial(work, each), count, share=IN_A_ROW) for each in PRECISIONS]


def our_steps(model, size, jets, count, precisions=PRECISIONS, captured=True):
    """With the preset's optimiser, and with the encoding and clipping that `train` does."""
    jets, rng = jets.replace(label=jets.labels_in(model.classes)), np.random.default_rng(0)

    def contender(precision):
        settings = Recipe.resolve(model.kind, size, {"precision": precision}).training
        steps = Steps(adjusted(model).train(), settings, Processes())
        steps.graphs = steps.graphs if captured else None

        def work(count):
            for _ in range(IN_A_ROW):
                steps.take(jets[:count], rng, 1e-5)

        name = "ours, graph" if steps.graphs else "ours"
        return Contender(name, precision, work, count, share=IN_A_ROW, ours=True)

    return [contender(each) for each in precisions]
