"""The interface of every generative model with an exact likelihood."""

import numpy as np
import torch
from torch import Tensor

from jetsurf.base import maxima
from jetsurf.base.errors import JetsurfError
from jetsurf.base.progress import progress
from jetsurf.base.seeds import generator
from jetsurf.base.settings import whole_number
from jetsurf.io.stream import check_fits_in_memory
from jetsurf.jets import Jets, class_index, concatenate
from jetsurf.jets.classes import choose_pair, class_key
from jetsurf.jets.identity import Origin, checksum
from jetsurf.models.model import Model

# Each block of a sample has a random stream of its own, so that any worker can make any block.
BLOCK = 4096

Drawn = tuple[tuple[np.ndarray, ...], np.ndarray | None]


class Density(Model):
    """A density over jets.

    `log_prob` is in nats, for the leading `cap` constituents as a list in random order, in the coordinates
    (ln pT/GeV, Δη, Δφ), times the probability of their number.

    A kind of density sets `uniforms_per_constituent`, and defines `draw` and `evaluate`.
    """

    noun = "density"
    uniforms_per_constituent: int
    has_top_k = False

    def draw(self, uniform: np.ndarray, label: int, top_k: int | None, with_log_prob: bool) -> Drawn:
        """Turn `uniform` numbers, (jets, cap, uniforms_per_constituent), into padded (pT, Δη, Δφ) and ln p."""
        raise NotImplementedError

    def evaluate(self, jets: Jets, label: int, top_k: int | None) -> Tensor:
        """ln p of a batch of jets with 1 to `cap` constituents."""
        raise NotImplementedError

    def sampling_batch(self) -> int:
        return self.scoring_batch()

    def check_top_k(self, top_k: int | None) -> int | None:
        if top_k is None:
            return None
        if not self.has_top_k:
            raise JetsurfError(
                f"top_k needs a model of tokens with one head over all voxels, and this {self.kind} is not one"
            )
        return whole_number(top_k, "top_k", 1)

    def sample(self, count: int, jet_class: str, *, seed: int = 0, top_k: int | None = None) -> Jets:
        """Draw `count` jets of a class. A seed repeats, and classes are independent under one seed."""
        return self._sample(count, jet_class, seed, top_k, with_log_prob=False)[0]

    def sample_with_log_prob(
        self, count: int, jet_class: str, *, seed: int = 0, top_k: int | None = None
    ) -> tuple[Jets, np.ndarray]:
        """The jets of `sample`, and the ln p that the sampler gathered on its way to them."""
        return self._sample(count, jet_class, seed, top_k, with_log_prob=True)

    def _sample(
        self, count: int, jet_class: str, seed: int, top_k: int | None, with_log_prob: bool
    ) -> tuple[Jets, np.ndarray]:
        count = whole_number(count, "the number of jets", 1)
        maxima.check(count, maxima.JETS, "jets")
        check_fits_in_memory(count, self.cap)
        blocks = []
        with progress(f"sampling {jet_class}", count) as update:
            for block, start in enumerate(range(0, count, BLOCK)):
                update(start)
                blocks.append(
                    self.sample_block(block, min(BLOCK, count - start), jet_class, seed, top_k, with_log_prob)
                )
        jets = concatenate([jets for jets, _ in blocks])
        origin = self.origin(jet_class, seed, top_k, count, checksum(jets.ids))
        return jets.replace(origins=frozenset([origin])), np.concatenate([log_prob for _, log_prob in blocks])

    def sample_block(
        self, block: int, count: int, jet_class: str, seed: int, top_k: int | None, with_log_prob: bool = False
    ) -> tuple[Jets, np.ndarray]:
        """The first `count` jets of one block of a sample, and their ln p if asked."""
        label, top_k = class_index(self.classes, jet_class), self.check_top_k(top_k)
        rng = generator(whole_number(seed, "seed", 0), "sample", class_key(jet_class), block)
        size = self.sampling_batch()
        parts, log_probs = [], [np.empty(0)]
        with torch.inference_mode():
            for start in range(0, count, size):
                uniform = rng.random((min(size, count - start), self.cap, self.uniforms_per_constituent))
                (pt, deta, dphi), log_prob = self.draw(uniform, label, top_k, with_log_prob)
                parts.append(Jets(pt, deta, dphi, self.classes[label], cap=self.cap))
                if with_log_prob and log_prob is not None:
                    log_probs.append(log_prob)
        return concatenate(parts), np.concatenate(log_probs)

    def origin(self, jet_class: str, seed: int, top_k: int | None, count: int, jets_checksum: int) -> Origin:
        return Origin(self.fingerprint, class_key(jet_class), int(seed), int(top_k or 0), count, jets_checksum)

    def log_prob(self, jets: Jets, jet_class: str, *, top_k: int | None = None) -> np.ndarray:
        """ln p(jet | class), float64 per jet. It is -inf for an empty jet, and for one that top-k rules out."""
        label, top_k = class_index(self.classes, jet_class), self.check_top_k(top_k)
        return self.per_jet(jets, lambda batch: self.evaluate(batch, label, top_k), self.scoring_batch(), -np.inf)

    def score(self, jets: Jets, signal: str, background: str, *, top_k: int | None = None) -> np.ndarray:
        signal, background = choose_pair(self.classes, signal, background)
        return log_ratio(self.log_prob(jets, signal, top_k=top_k), self.log_prob(jets, background, top_k=top_k), jets)


def log_ratio(signal: np.ndarray, background: np.ndarray, jets: Jets, first: int = 0) -> np.ndarray:
    """The difference of two ln p. `first` is the number of the first jet, for the message."""
    outside = np.isneginf(signal) & np.isneginf(background)
    lost = np.flatnonzero(outside & (jets.multiplicity > 0))
    if len(lost):
        raise JetsurfError(
            f"jet {first + lost[0]} is outside the support of both classes, so it has no likelihood ratio; "
            "use top_k only on samples drawn with it"
        )
    return np.subtract(signal, background, out=np.full(len(jets), np.nan), where=~outside)
