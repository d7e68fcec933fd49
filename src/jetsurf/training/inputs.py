"""From jets or points to a `TrainingSet`, which is all that the training loop sees of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from jetsurf.base import files
from jetsurf.base.errors import JetsurfError
from jetsurf.io.stream import JetStream
from jetsurf.jets import Jets
from jetsurf.jets.reflections import randomly_reflected
from jetsurf.models.flows.gaussian_toy import DIMENSIONS, Points
from jetsurf.models.model import ModelSettings
from jetsurf.models.pt_scale import median_leading_pt
from jetsurf.models.trainable import Survey
from jetsurf.training.batches import Batches
from jetsurf.training.event_weights import Drawing, DrawnBatches, DrawnRows, WeightSums
from jetsurf.training.examples import Examples, Rows
from jetsurf.training.processes import Processes
from jetsurf.training.settings import Recipe
from jetsurf.training.spool import FILES, Spool, write_spool


@dataclass(frozen=True)
class TrainingSet[E: Examples]:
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
        self.census = census

    def _check(self, recipe: Recipe) -> None:
        if missing := [name for name in recipe.model.features if name not in self.census.features]:
            raise JetsurfError(f"the jets lack {', '.join(missing)}, which the setting features asks for")
        if self.census.negative_weights and not recipe.kind.takes_negative_weights():
            name, count = next(iter(self.census.negative_weights.items()))
            raise JetsurfError(
                f"{count:,} {name} jets have negative event weights, which {recipe.kind.kind} cannot take: its loss "
                "would fall without end as it gave them less probability. Use a built-in tagger, or reweight the jets"
            )

    def split(self, folder: Path, recipe: Recipe, seed: int, processes: Processes) -> TrainingSet[Jets]:
        self._check(recipe)
        settings = recipe.model.model_copy(update={"cap": min(recipe.model.cap, self.cap or recipe.model.cap)})
        processes.on_rank_zero(
            lambda: write_spool(folder, self.jets, settings.cap, recipe.training, seed, settings.features)
        )
        spool = Spool(folder)
        batches, validation = Batches(spool.train, recipe.training.batch, seed), spool.validation
        survey, counts = Survey(batches.sample(), spool.multiplicities), spool.multiplicities.sum(axis=1)
        record: dict[str, Any] = {}
        if self.census.weighted:
            own, held = (WeightSums.of(rows, self.classes) for rows in (spool.train, spool.validation))
            unit, signed = own.net / own.jets, bool(self.census.negative_weights)
            batches = DrawnBatches(spool.train, recipe.training.batch, seed, Drawing(unit, signed))
            validation = DrawnRows(spool.validation, Drawing(held.absolute / held.jets, signed), seed)
            survey = Survey(batches.sample(), spool.multiplicities / unit[:, None], survey.sample)
            counts, record = own.absolute / unit, {"effective_jets": float((own.net**2 / own.squares).sum())}
        record["leading_pt"] = median_leading_pt(survey.sample)
        reflect = None
        if recipe.training.reflections and len(mirrors := survey.mirrors(settings.features)) > 1:
            reflect = partial(randomly_reflected, mirrors=mirrors)
        return TrainingSet(
            batches, validation, counts, settings, recipe.kind.measure(settings, survey), record, reflect
        )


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
