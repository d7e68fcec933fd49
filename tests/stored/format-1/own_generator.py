"""A generator of your own in a study. This one draws every constituent from one Gaussian per class.

python examples/own_generator.py JETS OUT
"""

import sys

import numpy as np
import torch

import jetsurf


class Blob(jetsurf.Density):
    kind = "blob"
    uniforms_per_constituent = 4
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

    def evaluate(self, jets, label, top_k):
        return self.log_density(**self.encode(jets, None) | {"label": self.tensor(np.full(len(jets), label))})

    def draw(self, uniform, label, top_k, with_log_prob):
        """Jets from uniform numbers, (jets, cap, 4), as padded (pT, Δη, Δφ). Their ln p is optional."""
        uniform = torch.tensor(uniform, device=self.device)
        count = 1 + (self.count_logits[label].softmax(dim=0).cumsum(dim=0)[:-1] <= uniform[:, 0, 3:]).sum(dim=1)
        x = self.mean[label] + self.log_width[label].exp() * torch.special.ndtri(uniform[..., :3])
        log_pt, deta, dphi = x.permute(2, 0, 1).cpu().numpy()
        return (np.exp(log_pt) * (np.arange(self.cap) < count.cpu().numpy()[:, None]), deta, dphi), None


def main(jets, out, **settings):
    return jetsurf.study("limit", jets, out=out, surrogate={"kind": Blob}, **settings)


if __name__ == "__main__":
    main(*sys.argv[1:])
