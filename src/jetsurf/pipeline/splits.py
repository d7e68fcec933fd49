"""Training, validation and test jets. A jet, its copies, and its reflections and rotations are on one side."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError
from jetsurf.io.copies import Copies, find_copies
from jetsurf.jets import Jets, concatenate
from jetsurf.jets.identity import seeded_uniform
from jetsurf.models.trainable import Trainable
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.selection import Sample
from jetsurf.pipeline.stages import Stages

Uniforms = Callable[[Jets], np.ndarray]


@dataclass(frozen=True)
class Split:
    """Jets to train on, and independent ones to test on."""

    train: Lazy[Sample]
    test: Lazy[Sample]

    def map(self, change: Callable[[Sample], Sample], adjective: str, *inputs: Lazy[object]) -> "Split":
        def changed(jets: Lazy[Sample]) -> Lazy[Sample]:
            return Lazy(f"{adjective} {jets.name}", lambda: change(jets.value), jets, *inputs)

        return Split(changed(self.train), changed(self.test))


@dataclass(frozen=True)
class HeldOut(Split):
    validation: Lazy[Sample]


def _marks(copies: Copies) -> dict[str, bool]:
    """For keys. Without copies, a split is the plain one."""
    return {"copies": True} if copies.turned or copies.in_two_classes else {}


def _lowest(sample: Sample, copies: Copies, uniforms: Uniforms, most: int) -> Jets:
    """Of each class, up to `most` different jets with the lowest `uniforms`. NaN rules out a jet and its copies."""

    def lowest(parts: list[Jets]) -> Jets:
        jets = concatenate(parts)
        order, rows = np.lexsort((jets.ids, uniforms(jets))), []
        for label in range(len(jets.classes)):
            own = order[jets.label[order] == label]
            rows.append(own[copies.firsts(jets[own])][:most])
        return jets[np.concatenate(rows)]

    parts: list[Jets] = []
    for jets in sample.jets:
        parts.append(jets[~np.isnan(uniforms(jets)) & (jets.multiplicity > 0)])
        if sum(map(len, parts)) > 3 * most:
            parts = [lowest(parts)]
    chosen = copies.unseen(lowest(parts), (jets[np.isnan(uniforms(jets))] for jets in sample.jets))
    if min(chosen.counts.values()) < 2:
        raise JetsurfError(f"too few jets to hold any out for testing: the split leaves {chosen.counts}")
    return chosen


@dataclass(frozen=True)
class Partition:
    """Real jets, each with a uniform random number that it shares with its copies. Ranges of those make the sides."""

    stages: Stages
    sample: Sample
    copies: Copies

    @staticmethod
    def of(stages: Stages, sample: Sample) -> "Partition":
        copies = stages.processes.on_rank_zero(lambda: find_copies(sample.jets))
        if share := copies.in_two_classes:
            warn(f"{100 * share:.2g}% of the jets are in both classes, where no tagger can tell them apart.")
        return Partition(stages, sample, copies)

    def _uniforms(self, jets: Jets) -> np.ndarray:
        return seeded_uniform(self.copies.split_ids(jets), self.stages.seed, "test")

    def inside(self, name: str, title: str, low: float, high: float, most: int) -> Lazy[Sample]:
        """Up to `most` different jets of each class."""

        def within(jets: Jets) -> np.ndarray:
            found = self._uniforms(jets)
            return np.where((low <= found) & (found < high), found, np.nan)

        # "lots" is the range of uniforms, under the name that stored studies' keys have.
        inputs = {"jets": self.sample.key, "most": most, "seed": self.stages.seed, "lots": (low, high)}
        key = inputs | _marks(self.copies)
        return self.stages.select(name, title, lambda: key, lambda: _lowest(self.sample, self.copies, within, most))

    def outside(self, name: str, low: float, high: float) -> Lazy[Sample]:
        def others(jets: Jets) -> Jets:
            found = self._uniforms(jets)
            return jets[(found < low) | (found >= high)]

        ends = (low, high) if low else (high,)
        return Lazy(name, lambda: self.sample.changed(others, self.stages.seed, *ends, *_marks(self.copies)))


def hold_out(stages: Stages, sample: Sample, share: float, most: int) -> HeldOut:
    """Hold out a `share` of the real jets: a third of it for validation, and the rest for testing."""
    partition = Partition.of(stages, sample)
    validation, test = (
        partition.inside(f"real {use} jets", f"Set {use} jets aside", low, high, most)
        for use, low, high in (("validation", 0, share / 3), ("test", share / 3, share))
    )
    return HeldOut(partition.outside("real training jets", 0, share), test, validation)


def cut_into_folds(stages: Stages, sample: Sample, count: int, share: float, most: int, suffix: str) -> list[Split]:
    """`count` splits, each of which holds out another `share` of the real jets, and trains on the rest."""
    partition, folds = Partition.of(stages, sample), []
    for index in range(count):
        name, low, high = f"fold {index + 1}{suffix}", index * share, (index + 1) * share
        test = partition.inside(f"real jets of {name}", f"Set {name} aside", low, high, most)
        folds.append(Split(partition.outside(f"real jets outside {name}", low, high), test))
    return folds


def halves(stages: Stages, jets: Split) -> tuple[Split, Split]:
    """Two independent halves of real jets."""

    @cache  # for both halves
    def copies_in(sample: Sample) -> Copies:
        return stages.processes.on_rank_zero(lambda: find_copies(sample.jets))

    def half(sample: Sample, second: bool) -> Sample:
        copies = copies_in(sample)

        def within(jets: Jets) -> Jets:
            return jets[(seeded_uniform(copies.split_ids(jets), 0, "half") >= 0.5) == second]

        return sample.changed(within, "half", second, *_marks(copies))

    return jets.map(lambda x: half(x, False), "first half of"), jets.map(lambda x: half(x, True), "second half of")


def trained_on(stages: Stages, model: Lazy[Trainable], sample: Lazy[Sample], most: int) -> Lazy[Sample]:
    """Some of the jets that a model learned from. Those that it validated on have the lowest uniforms."""

    def count() -> int:
        learned = 1 - model.value.record["settings"]["validation_fraction"]
        return min(most, int(min(sample.value.jets.census.counts.values()) * learned / 2))

    def choose() -> Jets:
        copies, seed = find_copies(sample.value.jets), model.value.record["seed"]
        return _lowest(
            sample.value, copies, lambda x: -seeded_uniform(copies.split_ids(x), seed, "validation"), count()
        )

    def inputs() -> object:
        return {"jets": sample.value.key, "most": count(), "seen": model.value.record["seed"]}

    name = f"training jets of the {model.name}"
    return stages.select(name, f"Choose {name}", inputs, choose, model, sample)
