"""The models and jets that the parts of the limit study share. Each is made when a part first needs it."""

from dataclasses import dataclass
from functools import cached_property

from jetsurf.models.model import Model
from jetsurf.pipeline.selection import Sample, Source, Split
from jetsurf.pipeline.stages import Stages
from jetsurf.stats.roc import Curve
from jetsurf.studies.bound import Bound, lower_bound
from jetsurf.studies.limit.settings import LimitSettings
from jetsurf.studies.surrogate import Surrogate


def numbered(name: str, number: int) -> tuple[str, list[str]]:
    """The name of one of several training seeds, and what sets that seed apart."""
    return (name, []) if number == 1 else (f"{name} {number}", [f"seed {number}"])


@dataclass(frozen=True)
class Cast:
    stages: Stages
    settings: LimitSettings
    source: Source

    @cached_property
    def _split(self) -> tuple[Split, Sample]:
        settings = self.settings
        return self.stages.split(self.source.at(settings.cap), settings.test_fraction, settings.data_test_jets)

    @property
    def data(self) -> Split:
        return self._split[0]

    @cached_property
    def training_jets(self) -> int:
        """Of the data's smaller class. The surrogate's samples have as many of each."""
        return min(self.stages.cache.processes.on_rank_zero(lambda: self.data.train.jets.census.counts).values())

    def trained_surrogate(self, number: int) -> Surrogate:
        name, apart = numbered("surrogate", number)
        model = self.stages.train(name, self.settings.recipe("surrogate"), self.data.train, *apart)
        return Surrogate(self.stages, name, model, self.training_jets, self.settings.test_jets)

    @cached_property
    def surrogate(self) -> Surrogate:
        return self.trained_surrogate(1)

    @cached_property
    def tagger(self) -> Model:
        return self.stages.train("tagger", self.settings.recipe("tagger"), self.data.train)

    @cached_property
    def bound(self) -> Bound:
        models = {"tagger": self.tagger, "surrogate": self.surrogate.model}
        return lower_bound(self.stages, models, self._split[1], self.data.test, blend=True)

    def surrogate_jets(self, count: int) -> Sample:
        """For training, about `count` of each class."""
        if count <= self.training_jets:
            return self.surrogate.train.share(count / self.training_jets)
        return self.stages.sample(f"Sample {count:,} surrogate jets a class", self.surrogate.model, count, "train")

    def surrogate_tagger(self, count: int) -> Curve:
        """On surrogate jets, of a tagger that trained on `count` of each class."""
        name = "tagger of " + f"{count:,} " * (count != self.training_jets) + "surrogate jets"
        tagger = self.stages.train(name, self.settings.recipe("tagger"), self.surrogate_jets(count))
        return self.surrogate.curve(name, tagger)
