"""The interface of every generative model with an exact likelihood."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, islice, pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from jetsurf.base import maxima
from jetsurf.base.errors import JetsurfError
from jetsurf.base.progress import progress
from jetsurf.base.seeds import generator
from jetsurf.base.settings import whole_number
from jetsurf.io import writable
from jetsurf.io.stream import check_fits_in_memory
from jetsurf.jets import Jets, class_index, concatenate
from jetsurf.jets.classes import choose_pair, class_key
from jetsurf.jets.identity import Origin, checksum
from jetsurf.models.model import Model
from jetsurf.models.per_jet import per_jet
from jetsurf.nets.memory import inference_batch

# Each block of a sample has a random stream of its own, so that any worker can make any block.
BLOCK = 4096

Sampled = tuple[Jets, np.ndarray | None]  # jets, and their ln p if the sampler gathered it
Drawn = tuple[tuple[np.ndarray, ...], np.ndarray | None]  # the same, with padded (pT, Δη, Δφ) and any features


class Density(Model):
    """A density over jets, which scores by its likelihood ratio.

    `log_prob` is in nats, for the leading `cap` constituents as a list in random order, in the coordinates
    (ln pT/GeV, Δη, Δφ), times the probability of their number. With `features`, it is also the probability of
    each charge, type and atom, and the density of each other value.

    A kind of density defines `sample_batch` and `log_prob_batch`. One that makes a fixed number of random choices
    per constituent, as a model of tokens does, may instead set `uniforms_per_constituent` and define `draw` and
    `evaluate`. If it sets `has_top_k`, these are told how many of the likeliest outcomes each choice may have.
    """

    noun = "density"
    uniforms_per_constituent = 4  # for three coordinates and the multiplicity
    has_top_k = False
    top_k: int | None = None

    def sample_batch(self, count: int, label: int, rng: np.random.Generator, with_log_prob: bool) -> Sampled:
        """`count` jets of the class with index `label`, from as many numbers of `rng` as it takes."""
        return self._drawn(self._uniform(rng, count), label, with_log_prob)

    def _uniform(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return rng.random((count, self.cap, self.uniforms_per_constituent))

    def _drawn(self, uniform: np.ndarray, label: int, with_log_prob: bool) -> Sampled:
        columns, log_prob = self.draw(uniform, label, self.top_k, with_log_prob)
        return self.jets_from(*columns), log_prob

    def log_prob_batch(self, jets: Jets, label: int) -> Tensor | np.ndarray:
        """ln p of jets with 1 to `cap` constituents."""
        return self.evaluate(jets, label, self.top_k)

    def log_probs_batch(self, jets: Jets, labels: Sequence[int]) -> Tensor | np.ndarray:
        """The same under several classes, (labels, jets), for a kind that can share work between them."""
        return torch.stack([torch.as_tensor(self.log_prob_batch(jets, label)) for label in labels])

    def draw(self, uniform: np.ndarray, label: int, top_k: int | None, with_log_prob: bool) -> Drawn:
        """Make the choices with `uniform` numbers, (jets, cap, uniforms_per_constituent)."""
        raise NotImplementedError(f"{self.kind} needs `sample_batch` or `draw`")

    def evaluate(self, jets: Jets, label: int, top_k: int | None) -> Tensor:
        """ln p of the jets that such choices give."""
        raise NotImplementedError(f"{self.kind} needs `log_prob_batch` or `evaluate`")

    def jets_from(self, pt: np.ndarray, deta: np.ndarray, dphi: np.ndarray, *features: np.ndarray) -> Jets:
        """A sampler's padded columns as jets, whose cap and unit need no guessing. Its `features` come last."""
        named = dict(zip(self.settings.features, features, strict=False))  # a sampler may add them later
        return Jets(pt, deta, dphi, cap=self.cap, unit="GeV", features=named)

    def atoms(self) -> dict[str, list[float]]:
        """For each feature but charge and type, the values at which `log_prob` holds a probability and no density."""
        return {}

    def check_comparable(self, other: "Density") -> None:
        """Refuse a density whose `log_prob` is in another measure than this one's."""
        mine, theirs = (
            {"cap": each.cap, "features": each.settings.features, "discrete values": each.atoms()}
            for each in (self, other)
        )
        if differences := [name for name in mine if mine[name] != theirs[name]]:
            raise JetsurfError(
                f"the ln p of {self.kind} and {other.kind} cannot be compared: they differ in {differences[0]}"
            )

    def sampling_batch(self) -> int:
        return self.scoring_batch()

    def with_top_k(self, top_k: int | None) -> Self:
        """The density that chooses among the `top_k` likeliest tokens. It shares the weights and the fingerprint."""
        if top_k is None:
            return self
        if not self.has_top_k:
            raise JetsurfError(
                f"top_k needs a model of tokens with one head over all voxels, and this {self.kind} is not one"
            )
        truncated = copy.copy(self)
        truncated.top_k = whole_number(top_k, "top_k", 1)
        return truncated

    def describe(self) -> dict[str, Any]:
        if self.top_k:
            raise JetsurfError("top_k is not stored, so only the whole density can be saved or wrapped")
        return super().describe()

    def sample(self, count: int, jet_class: str, *, seed: int = 0, top_k: int | None = None) -> Jets:
        """Draw `count` jets of a class. A seed repeats, and classes are independent under one seed."""
        return self.with_top_k(top_k)._sample(count, jet_class, seed, with_log_prob=False)[0]

    def sample_with_log_prob(self, count: int, jet_class: str, *, seed: int = 0, top_k: int | None = None) -> Sampled:
        """The jets of `sample`, and the ln p that the sampler gathered on its way, or None if it gathers none."""
        return self.with_top_k(top_k)._sample(count, jet_class, seed, with_log_prob=True)

    def _sample(self, count: int, jet_class: str, seed: int, with_log_prob: bool) -> Sampled:
        count = whole_number(count, "the number of jets", 1)
        maxima.check(count, maxima.JETS, "jets")
        check_fits_in_memory(count, self.cap)
        counts = {block: min(BLOCK, count - start) for block, start in enumerate(range(0, count, BLOCK))}
        blocks = []
        with progress(f"sampling {jet_class}", count) as update:
            for sampled in self.sample_blocks(counts, jet_class, seed, with_log_prob):
                blocks.append(sampled)
                update(min(count, len(blocks) * BLOCK))
        jets, log_prob = _joined(blocks)
        return jets.replace(origins=frozenset([self.origin(jet_class, seed, count, checksum(jets.ids))])), log_prob

    def sample_block(self, block: int, count: int, jet_class: str, seed: int, with_log_prob: bool = False) -> Sampled:
        """`count` jets from the random stream of one block of a sample."""
        return next(self.sample_blocks({block: count}, jet_class, seed, with_log_prob))

    def sample_blocks(
        self, counts: Mapping[int, int], jet_class: str, seed: int, with_log_prob: bool = False
    ) -> Iterator[Sampled]:
        """So many jets from each of some blocks, in turn. One block would starve a GPU, so it draws several at once."""
        label, seed = class_index(self.classes, jet_class), whole_number(seed, "seed", 0)
        streams = ((generator(seed, "sample", class_key(jet_class), block), count) for block, count in counts.items())
        together = self._blocks_at_once()
        while group := list(islice(streams, together)):
            if len(group) == 1:
                yield self.sample_from(*group[0], label, with_log_prob)
            else:
                yield from self._draw_together(group, label, with_log_prob)

    def _blocks_at_once(self) -> int:
        """Only a kind that defines `draw` takes its random numbers in advance, so that streams can be joined."""
        joinable = self.device.type == "cuda" and type(self).sample_batch is Density.sample_batch
        return max(1, self.sampling_batch() // BLOCK) if joinable else 1

    def _draw_together(
        self, streams: list[tuple[np.random.Generator, int]], label: int, with_log_prob: bool
    ) -> Iterator[Sampled]:
        uniform = np.concatenate([self._uniform(rng, count) for rng, count in streams])
        jets, log_prob = self._batched(
            len(uniform), label, lambda a, b: self._drawn(uniform[a:b], label, with_log_prob)
        )
        for start, end in pairwise(accumulate((count for _, count in streams), initial=0)):
            yield jets[start:end], log_prob[start:end] if with_log_prob and log_prob is not None else None

    def sample_from(self, rng: np.random.Generator, count: int, label: int, with_log_prob: bool = False) -> Sampled:
        """Any number of jets from a given random stream, as a density that wraps this one needs them."""
        jets, log_prob = self._batched(count, label, lambda a, b: self.sample_batch(b - a, label, rng, with_log_prob))
        return jets, log_prob if with_log_prob else None

    def _batched(self, count: int, label: int, sample_rows: Callable[[int, int], Sampled]) -> Sampled:
        with torch.inference_mode(), inference_batch(self.device, min(self.sampling_batch(), count)) as size:
            jets, log_prob = _joined([sample_rows(*rows) for rows in pairwise([*range(0, count, size), count])])
        if len(jets) != count or jets.multiplicity.max() > self.cap:
            raise JetsurfError(f"the sampler of {self.kind} must give {count} jets of at most {self.cap} constituents")
        if not set(self.settings.features) <= set(jets.features):
            raise JetsurfError(f"the sampler of {self.kind} must give the features {', '.join(self.settings.features)}")
        jets = jets.replace(label=np.zeros_like(jets.label), classes=(self.classes[label],), cap=self.cap)
        return jets.replace(origins=frozenset()), log_prob

    def origin(self, jet_class: str, seed: int, count: int, jets_checksum: int) -> Origin:
        return Origin(self.fingerprint, class_key(jet_class), int(seed), self.top_k or 0, count, jets_checksum)

    def log_prob(self, jets: Jets, jet_class: str, *, top_k: int | None = None) -> np.ndarray:
        """ln p(jet | class), float64 per jet. It is -inf for an empty jet, and for one that top-k rules out."""
        return self.log_probs(jets, [jet_class], top_k=top_k)[0]

    def log_probs(self, jets: Jets, jet_classes: Sequence[str], *, top_k: int | None = None) -> np.ndarray:
        """`log_prob` under each of several classes, (classes, jets), which can be faster than one by one."""
        labels, density = [class_index(self.classes, name) for name in jet_classes], self.with_top_k(top_k)
        return per_jet(self, jets, lambda batch: density.log_probs_batch(batch, labels), -np.inf, (len(labels),))

    def score(
        self, jets: Jets, signal: str | None = None, background: str | None = None, *, top_k: int | None = None
    ) -> np.ndarray:
        """Per jet, ln p(signal) - ln p(background). NaN for an empty jet.

        Without either class, it has a column of ln p for each of `classes`.
        """
        if signal is None and background is None:
            return self.log_probs(jets, self.classes, top_k=top_k).T
        of_signal, of_background = self.log_probs(jets, choose_pair(self.classes, signal, background), top_k=top_k)
        return log_ratio(of_signal, of_background, jets)


def _joined(parts: list[Sampled]) -> Sampled:
    gathered = [log_prob for _, log_prob in parts if log_prob is not None]
    log_prob = np.concatenate(gathered, dtype=np.float64) if len(gathered) == len(parts) else None
    return writable.Jets.of(concatenate([jets for jets, _ in parts])), log_prob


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
