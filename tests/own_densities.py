"""Densities that are not trained, as a user could write them: a formula, and one that wraps other models."""

import numpy as np
from scipy import stats
from scipy.special import log_expit

import jetsurf
from jetsurf import Jets
from jetsurf.jets import concatenate


@jetsurf.register
class Formula(jetsurf.Density):
    """The density of `toy_jets`, which has no parameters."""

    kind = "formula"

    def factors(self, label):
        """The distributions of the multiplicity, of ln pT, and of each angle."""
        count = stats.binom(self.cap - 1, 0.4 + 0.2 * label, loc=1)
        return count, stats.norm(2 + 0.4 * label, 0.7), stats.norm(0, 0.3 + 0.1 * label)

    def sample_batch(self, count, label, rng, with_log_prob):
        of_count, of_log_pt, of_angle = self.factors(label)
        mask = np.arange(self.cap) < of_count.rvs((count, 1), rng)
        jets = Jets(np.exp(of_log_pt.rvs(mask.shape, rng)) * mask, *of_angle.rvs((2, *mask.shape), rng))
        return jets, self.log_prob_batch(jets, label)

    def log_prob_batch(self, jets, label):
        of_count, of_log_pt, of_angle = self.factors(label)
        each = of_log_pt.logpdf(np.log(np.where(jets.mask, jets.pt, 1))) + of_angle.logpdf(jets.columns[1:]).sum(axis=0)
        return (each * jets.mask).sum(axis=1) + of_count.logpmf(jets.multiplicity)


def log_weight(tagger, jets, label):
    """ln w, for w between 0 and 1."""
    return log_expit(tagger.score(jets, tagger.classes[label], tagger.classes[1 - label]) / 3)


@jetsurf.register
class Reweighted(jetsurf.Density):
    """p w / Z: each draw of `base` is kept with a chance w that `tagger` gives, and Z is the mean of w."""

    kind = "reweighted"

    @classmethod
    def of(cls, base, tagger):
        samples = [base.sample(10_000, name, seed=99) for name in base.classes]
        log_z = [np.log(np.exp(log_weight(tagger, jets, label)).mean()) for label, jets in enumerate(samples)]
        return cls(cls.Settings(cap=base.cap), base.classes, {"log_z": log_z}, base=base, tagger=tagger)

    def sample_batch(self, count, label, rng, with_log_prob):
        kept, log_probs = [], []
        while sum(map(len, kept)) < count:
            jets, of_base = self.base.sample_from(rng, count, label, with_log_prob=True)
            log_w = log_weight(self.tagger, jets, label)
            keep = rng.random(count) < np.exp(log_w)
            kept.append(jets[keep])
            log_probs.append((of_base + log_w)[keep])
        return concatenate(kept)[:count], np.concatenate(log_probs)[:count] - self.statistics["log_z"][label]

    def log_prob_batch(self, jets, label):
        log_w = log_weight(self.tagger, jets, label)
        return self.base.log_prob(jets, self.classes[label]) + log_w - self.statistics["log_z"][label]

    def scoring_batch(self):
        return 2048
