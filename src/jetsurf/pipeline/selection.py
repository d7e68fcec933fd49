"""Jets that a stage can take, and selections from them. They are streams, so nothing is held in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from jetsurf.base.files import digest
from jetsurf.base.seeds import generator
from jetsurf.io.stream import CHUNK, Census, JetStream, only_classes
from jetsurf.jets import Jets
from jetsurf.jets.caps import lowest_cap
from jetsurf.jets.features import Features, feature_columns
from jetsurf.jets.identity import seeded_uniform
from jetsurf.models.tokens.voxels import Voxels


@dataclass(frozen=True)
class Sample:
    """Jets, and the key that changes whenever they do."""

    jets: JetStream
    key: str

    @staticmethod
    def of(jets: Jets) -> "Sample":
        source = JetStream.of(jets)
        return Sample(source, source.census.fingerprint)

    def changed(self, change: Callable[[Jets], Jets], *what: object) -> "Sample":
        """`what` must tell this change from any other."""
        return Sample(self.jets.map(change), digest(self.key, *what))

    def only(self, *classes: str) -> "Sample":
        return self.changed(lambda jets: only_classes(jets, classes), "only", classes)

    def with_features(self, features: Features) -> "Sample":
        names = feature_columns(features)
        if set(names) == set(next(iter(self.jets)).features):
            return self
        return Sample(self.jets.with_features(names), digest(self.key, "features", names))

    def share(self, fraction: float) -> "Sample":
        """A random share of the jets, which holds every smaller share."""
        if fraction >= 1:
            return self
        return self.changed(lambda jets: jets[seeded_uniform(jets.ids, 0, "share") < fraction], "share", fraction)

    def about(self, count: int) -> "Sample":
        """The share that has about `count` jets of the largest class."""
        return self.share(count / max(self.jets.census.counts.values()))

    def at_centres(self, voxels: Voxels) -> "Sample":
        return self.changed(voxels.centred, "centres", voxels.description)

    def smeared(self, voxels: Voxels, seed: int) -> "Sample":
        """Each constituent drawn anew within its voxel. The jets keep their order."""

        def pieces() -> Iterator[Jets]:
            for block, jets in enumerate(self.jets.in_blocks(CHUNK)):
                yield voxels.smeared(jets, generator(seed, "smear", self.key, block))

        return Sample(JetStream(pieces), digest(self.key, "smeared", voxels.description, seed))


class RealJets:
    """The user's jets, which a recipe may take at any cap."""

    def __init__(self, jets: JetStream, census: Callable[[JetStream], Census]) -> None:
        self.jets = jets
        self.classes: Sequence[str] = ()  # the two that the study is about
        self.test: Sample | None = None  # the user's own held-out jets of those classes, with all constituents
        self.test_cap: int | None = None
        self.census = cache(lambda cap: census(jets.leading(cap)))

    def cut_below(self, cap: int) -> int | None:
        """The lower cap that some jets were cut to before the study got them."""
        own = lowest_cap(self.census(cap).cap, self.test_cap)
        return own if own and own < cap else None

    def at(self, cap: int) -> Sample:
        jets = self.jets.map(lambda piece: only_classes(piece, self.classes).leading(cap))
        return Sample(jets, digest(self.census(cap).fingerprint, self.classes))

    def test_at(self, cap: int) -> Sample | None:
        """The user's test jets in their order: of the two classes, in the windows, not empty, and each once."""
        return self.test and self.test.changed(lambda jets: jets.leading(cap), "leading", cap)


def as_classes(samples: Sequence[Sample], names: Sequence[str]) -> Sample:
    """All jets of each sample as one class. Beside a weighted sample, the jets of the others have a weight of 1."""
    is_weighted = cache(lambda: any(sample.jets.has_weights() for sample in samples))

    def pieces() -> Iterator[Jets]:
        for sample, name in zip(samples, names, strict=True):
            for jets in sample.jets:
                weight = np.ones(len(jets)) if jets.weight is None and is_weighted() else jets.weight
                merged = jets.replace(label=np.zeros_like(jets.label), classes=(name,), origins=frozenset(), per_jet={})
                yield merged.with_weight(weight)

    return Sample(JetStream(pieces), digest([sample.key for sample in samples], names))
