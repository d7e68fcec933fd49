"""From jets or points to a `TrainingSet`, which is all that the training loop sees of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Generic

import numpy as np

from jetsurf.base import files
from jetsurf.base.errors import JetsurfError
from jetsurf.io.stream import JetStream
from jetsurf.jets import Jets
from jetsurf.jets.reflections import randomly_reflected, symmetries
from jetsurf.models.flows.gaussian_toy import DIMENSIONS, Points
from jetsurf.models.model import ModelSettings
from jetsurf.models.pt_scale import median_leading_pt
from jetsurf.models.trainable import Survey
from jetsurf.training.batches import Batches
from jetsurf.training.examples import E, Rows
from jetsurf.training.processes import Processes
from jetsurf.training.settings import Recipe
from jetsurf.training.spool import FILES, Spool, write_spool


@dataclass(frozen=True)
class TrainingSet(Generic[E]):
    batches: Batches[E]
    validation: Rows[E]
    counts: np.ndarray  # of each class's training examples
    settings: ModelSettings  # these three are for the model that is built for them
    statistics: dict[str, Any] = field(default_factory=dict)
    record: Mapping[str, Any] = field(default_factory=dict)
    reflect: Callable[[E, np.random.Generator], E] | None = None  # if that is asked for, and they are symmetric


class JetInput:
    def __init__(self, jets: JetStream, processes: Processes) -> None:
        census = processes.census(jets)
        census.check_labelled()
        census.check_same_unit()
        self.jets, self.classes, self.key, self.cap = jets, census.classes, census.fingerprint, census.cap
        self.features = census.features

    def split(self, folder: Path, recipe: Recipe, seed: int, processes: Processes) -> TrainingSet[Jets]:
        settings = recipe.model.model_copy(update={"cap": min(recipe.model.cap, self.cap or recipe.model.cap)})
        if missing := [name for name in settings.features if name not in self.features]:
            raise JetsurfError(f"the jets lack {', '.join(missing)}, which the setting features asks for")
        jets = self.jets.map(lambda x: x.replace(features={name: x.features[name] for name in settings.features}))
        processes.on_rank_zero(lambda: write_spool(folder, jets, settings.cap, recipe.training, seed))
        spool = Spool(folder)
        batches = Batches(spool.train, recipe.training.batch, seed)
        sample = batches.sample()
        statistics = recipe.kind.measure(settings, Survey(sample, spool.multiplicities))
        counts, record = spool.multiplicities.sum(axis=1), {"leading_pt": median_leading_pt(sample)}
        reflect = None
        if recipe.training.reflections and len(mirrors := symmetries(sample, settings.features)) > 1:
            reflect = partial(randomly_reflected, mirrors=mirrors)
        return TrainingSet(batches, spool.validation, counts, settings, statistics, record, reflect)


@dataclass(frozen=True)
class PointInput:
    classes: tuple[str, ...]
    key: str  # changes whenever the points do
    draw: Callable[[], Sequence[np.ndarray]]  # each class's points. They are independent, so the first can validate

    def split(self, folder: Path, recipe: Recipe, seed: int, processes: Processes) -> TrainingSet[Points]:
        def write() -> np.ndarray:
            rows = [np.insert(x, DIMENSIONS, label, axis=1) for label, x in enumerate(self.draw())]
            held, kept = zip(*(np.split(own, [recipe.training.held_out(len(own))]) for own in rows), strict=True)
            for name, parts in zip(FILES, (kept, held), strict=True):
                files.write_bytes(folder / name, np.concatenate(parts, dtype=np.float32).tobytes())
            return np.array([len(own) for own in kept])

        def decode(rows: np.ndarray) -> Points:
            return Points(rows[:, :-1], rows[:, -1].astype(np.int32))

        counts = processes.on_rank_zero(write)
        if not counts.all():
            raise JetsurfError("no points are left to train on; lower validation_fraction")
        train, validation = (Rows(folder / name, DIMENSIONS + 1, decode) for name in FILES)
        return TrainingSet(Batches(train, recipe.training.batch, seed), validation, counts, recipe.model)
