"""A generator of your own in a study. This one draws every constituent from one Gaussian per class.

python examples/own_generator.py JETS OUT
"""

import sys

import numpy as np
import torch

import jetsurf


class Blob(jetsurf.Density):
    kind = "blob"
    presets = {"small": {"steps": 300, "learning_rate": 0.05}}  # noqa: RUF012

    def __init__(self, settings, classes, statistics):
        super().__init__(settings, classes, statistics)
        self.count_logits = torch.nn.Parameter(torch.zeros(len(classes), self.cap))
        self.mean = torch.nn.Parameter(torch.zeros(len(classes), 3))
        self.log_width = torch.nn.Parameter(torch.zeros(len(classes), 3))

    def encode(self, jets, rng):
        """The tensors that `loss` needs, with one row per jet."""
        x = np.stack([np.log(np.where(jets.mask, jets.pt, 1)), jets.deta, jets.dphi], axis=2)
        return {"x": self.tensor(x), "mask": self.tensor(jets.mask), "label": self.tensor(jets.label)}

    def log_density(self, x, mask, label):
        """Of a list in random order, in (ln pT, Δη, Δφ), times P(N). These jets are too narrow for Δφ to wrap."""
        each = torch.distributions.Normal(self.mean[label, None], self.log_width[label, None].exp()).log_prob(x)
        return (each.sum(dim=2) * mask).sum(dim=1) + self.count_logits.log_softmax(dim=1)[label, mask.sum(dim=1) - 1]

    def loss(self, batch):
        return -self.log_density(**batch).sum()

    def log_prob_batch(self, jets, label):
        return self.log_density(**self.encode(jets, None) | {"label": self.tensor(np.full(len(jets), label))})

    def sample_batch(self, count, label, rng, with_log_prob):
        """Jets from the random numbers of `rng`, and their ln p, which studies hold against `log_prob_batch`."""
        chance = self.count_logits[label].double().softmax(dim=0).cpu().numpy()
        mean, log_width = self.mean[label].detach().cpu().numpy(), self.log_width[label].detach().cpu().numpy()
        multiplicity = 1 + rng.choice(self.cap, count, p=chance)
        mask = np.arange(self.cap) < multiplicity[:, None]
        noise = rng.standard_normal((count, self.cap, 3))
        log_pt, deta, dphi = np.moveaxis(mean + np.exp(log_width) * noise, 2, 0)

        # ln p = ln P(N) + Σ [ln Normal(noise) - ln width]
        each = -(noise**2 + np.log(2 * np.pi)) / 2 - log_width
        log_prob = np.log(chance[multiplicity - 1]) + (each.sum(axis=2) * mask).sum(axis=1)
        return jetsurf.Jets(np.exp(log_pt) * mask, deta, dphi), log_prob


def main(jets, out, **settings):
    return jetsurf.study("limit", jets, out=out, surrogate={"kind": Blob}, **settings)


if __name__ == "__main__":
    main(*sys.argv[1:])
