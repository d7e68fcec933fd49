"""A surrogate of many classes, which is sampled and scored once for all pairs of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

from jetsurf.base.files import digest
from jetsurf.evaluation.ratio import RatioChecks
from jetsurf.evaluation.surrogate import Surrogate
from jetsurf.io.stream import JetStream
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.selection import Sample
from jetsurf.pipeline.stages import Scored, Stages


def against(pair: tuple[str, str]) -> str:
    return " against ".join(pair)


@dataclass(frozen=True, kw_only=True)
class SurrogateOfClasses(Surrogate):
    """Classes differ in size, so each has its own number of training jets."""

    class_train_jets: Mapping[str, int]
    _of_pairs: dict[tuple[str, str], Surrogate] = field(default_factory=dict)

    @cached_property
    def train(self) -> Lazy[Sample]:
        samples = [
            self.stages.sample(f"{self.name} training jets, {name}", self.model, count, "train", classes=[name])
            for name, count in self.class_train_jets.items()
        ]

        def joined() -> Sample:
            found = [sample.value for sample in samples]
            return Sample(JetStream(lambda: chain(*(x.jets for x in found))), digest([x.key for x in found]))

        return Lazy(f"{self.name} training jets", joined, *samples).sized(sum(self.class_train_jets.values()))

    @cached_property
    def test(self) -> Lazy[Sample]:
        return self.stages.sample(f"{self.name} jets", self.model, self.test_jets, "test", classes=self.classes)

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.class_train_jets)

    @cached_property
    def score_file(self) -> Lazy[Path]:
        return self.stages.score_file(self.model, self.test, self.classes)

    def of_pair(self, stages: Stages, checked: dict[str, Lazy[RatioChecks]]) -> Surrogate:
        """For the pair of `stages`, whose ratio has checks of its own."""
        model = self.model.named(f"{self.name} for {against(stages.pair)}")
        own = _SurrogateOfPair(stages, model, self.train_jets, self.test_jets, checked, whole=self)
        return self._of_pairs.setdefault(stages.pair, own)


@dataclass(frozen=True, kw_only=True)
class _SurrogateOfPair(Surrogate):
    whole: SurrogateOfClasses

    @cached_property
    def train(self) -> Lazy[Sample]:
        return self.whole.train.map(lambda sample: sample.only(*self.stages.pair))

    @cached_property
    def test(self) -> Lazy[Sample]:
        return self.whole.test.map(lambda sample: sample.only(*self.stages.pair))

    @cached_property
    def scored(self) -> Lazy[Scored]:
        return self.whole.score_file.map(partial(Scored.read, pair=self.stages.pair))
