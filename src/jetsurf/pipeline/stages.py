"""The kinds of stage that studies are made of. Each method declares one, and gives its output as a `Lazy`."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from jetsurf.base import files
from jetsurf.base.errors import reading
from jetsurf.base.pairs import weights_of
from jetsurf.base.seeds import derive_seed
from jetsurf.io.reading import stream
from jetsurf.io.score_reading import Choice, LabelledScores, open_score_table
from jetsurf.io.tables import open_tables
from jetsurf.io.writing import write
from jetsurf.jets import Jets, class_index
from jetsurf.models.density import Density
from jetsurf.models.loading import load
from jetsurf.models.model import Model
from jetsurf.models.scorer import Scorer
from jetsurf.models.storage import DESCRIPTION, read_model
from jetsurf.models.trainable import Trainable
from jetsurf.pipeline.graph import Graph, Lazy
from jetsurf.pipeline.holding import held
from jetsurf.pipeline.sampling import sample_to_file
from jetsurf.pipeline.scoring import score_to_file
from jetsurf.pipeline.selection import Sample
from jetsurf.pipeline.shards import Worker, verify_rows
from jetsurf.pipeline.store import Job
from jetsurf.pipeline.work import Work
from jetsurf.stats.estimate import Estimate
from jetsurf.training.inputs import JetInput, PointInput
from jetsurf.training.processes import Processes
from jetsurf.training.run import read_through, train_recipe
from jetsurf.training.settings import Recipe

Arrays = Mapping[str, np.ndarray]


def training_id(model: str) -> str:
    return f"train/{model}"


def _column(path: Path, column: str, jet_class: str) -> np.ndarray:
    with reading(path), open_tables(path) as (table,):
        return np.concatenate([rows[column][rows["label"] == jet_class] for rows in table.pieces(["label", column])])


@dataclass(frozen=True)
class Scored:
    path: Path
    scores: LabelledScores

    @staticmethod
    def read(path: Path, pair: tuple[str, str]) -> "Scored":
        """The file may have more classes than these two."""
        with reading(path), open_score_table(path, Choice(*pair)) as table:
            table.of_many_pairs = True
            return Scored(path, table.labelled())

    def log_prob(self, jet_class: str, under: str | None = None) -> np.ndarray:
        """ln p of the jets of a class, under their own class or another."""
        return _column(self.path, f"log_p_{under or jet_class}", jet_class)

    def mean_log_prob(self, jet_class: str) -> Estimate:
        """Of the jets of a class under their own class, with their event weights."""
        weights = weights_of(self.scores.scores)
        return Estimate.of_mean(
            self.log_prob(jet_class), weights and weights[class_index(self.scores.names, jet_class)]
        )


def _read_arrays(path: Path) -> Arrays:
    with reading(path), np.load(path) as stored:
        return dict(stored)


def _verify_model(folder: Path) -> None:
    if (folder / DESCRIPTION).exists():
        read_model(folder)


@dataclass(frozen=True)
class Stages:
    pair: tuple[str, str]  # signal, background
    seed: int
    device: str
    tensorboard: bool = False
    graph: Graph = field(default_factory=Graph)
    models: dict[str, Lazy[Trainable]] = field(default_factory=dict)  # those that it trains, by name
    classifiers: set[str] = field(default_factory=set)  # the names of those that serve two-sample tests

    @property
    def roles(self) -> dict[str, str]:
        """Results name a class by its role, since its own name may not be fit for a file's."""
        return dict(zip(("signal", "background"), self.pair, strict=True))

    @property
    def processes(self) -> Processes:
        return Processes.join(self.device)

    @property
    def _worker(self) -> Worker:
        return Worker.parse(None, self.device)

    def _read_jets(self, path: Path) -> Sample:
        return Sample(stream(path), self.processes.on_rank_zero(lambda: files.digest_file(path)))

    def _read_model(self, kind: type, folder: Path) -> Any:
        model = load(folder, device=self.device)
        assert isinstance(model, kind)
        return model

    def select(
        self, name: str, title: str, key: Callable[[], object], choose: Callable[[], Jets], *inputs: Lazy[Any]
    ) -> Lazy[Sample]:
        """Jets that one process chooses from others."""

        def make(out: Path) -> None:
            self.processes.on_rank_zero(lambda: write(choose(), out, overwrite=True, compact=True))

        def job() -> Job:
            return Job("split", key(), "jets.parquet", make, verify_rows)

        return self.graph.add(f"select/{name}", title, name, job, self._read_jets, *inputs)

    def train[Kind](
        self, name: str, recipe: Recipe, sample: Lazy[Sample | PointInput], kind: type[Kind], *seed_tags: str
    ) -> Lazy[Kind]:
        """A model, which is a `kind`. Models of one kind start from the same weights, unless `seed_tags` differ."""
        seed = derive_seed(self.seed, "train", recipe.kind.kind, *seed_tags)

        def make(out: Path) -> None:
            given = (
                JetInput(held(sample.value.jets), self.processes) if isinstance(sample.value, Sample) else sample.value
            )
            train_recipe(recipe, given, out, seed, self.device, tensorboard=self.tensorboard)

        def job() -> Job:
            inputs = {"recipe": recipe.changed(), "jets": sample.value.key, "seed": seed}
            return Job(recipe.kind.kind, inputs, "model", make, read_through)

        read, work = partial(self._read_model, kind), Work("train", recipe, sample)
        model = self.graph.add(training_id(name), f"Train the {name}", name, job, read, sample, work=work)
        self.models[name] = model
        return model

    def build[Kind](
        self,
        name: str,
        title: str,
        key: Callable[[], object],
        make_model: Callable[[], Model],
        kind: type[Kind],
        *inputs: Lazy[Any],
        work: Work | None = None,
    ) -> Lazy[Kind]:
        """A model that one process makes without training, such as one that wraps others."""

        def save(out: Path) -> None:
            shutil.rmtree(out, ignore_errors=True)  # of a run that ended before it could record the stage
            make_model().save(out)

        def job() -> Job:
            return Job(
                "build", key(), "model", lambda out: self.processes.on_rank_zero(lambda: save(out)), _verify_model
            )

        return self.graph.add(f"build/{name}", title, name, job, partial(self._read_model, kind), *inputs, work=work)

    def sample(
        self,
        name: str,
        density: Lazy[Density],
        count: int,
        purpose: str,
        *,
        classes: Sequence[str] | None = None,
        noise_of: Lazy[Density] | None = None,
    ) -> Lazy[Sample]:
        """Samples for different purposes are independent, and so are those of different models but for `noise_of`."""
        names, seeding = classes or self.pair, noise_of or density

        def job() -> Job:
            seed, model = derive_seed(self.seed, "sample", seeding.value.fingerprint, purpose), density.value
            inputs = {"model": model.fingerprint, "classes": names, "count": count, "seed": seed}

            def make(out: Path) -> None:
                sample_to_file(model, out, count, names, seed=seed, worker=self._worker, compact=True)

            return Job(
                "sample", inputs | ({"top_k": model.top_k} if model.top_k else {}), "jets.parquet", make, verify_rows
            )

        work = Work("sample", density, count * len(names))
        return self.graph.add(
            f"sample/{name}", f"Sample {name}", name, job, self._read_jets, density, seeding, work=work
        )

    def score_file(self, scorer: Lazy[Scorer], sample: Lazy[Sample], classes: Sequence[str]) -> Lazy[Path]:
        """With more than two `classes` it has a column for each, from which `Scored` reads any pair."""

        def make(out: Path) -> None:
            score_to_file(scorer.value, held(sample.value.jets), out, classes, worker=self._worker, check_sampler=False)

        def job() -> Job:
            inputs = {"model": scorer.value.fingerprint, "jets": sample.value.key, "classes": classes}
            return Job("scores", inputs, "scores.parquet", make, verify_rows)

        stage_id, title = f"score/{sample.name}/{scorer.name}", f"Score {sample.name} with the {scorer.name}"
        return self.graph.add(
            stage_id, title, sample.name, job, Path, scorer, sample, work=Work("score", scorer, sample)
        )

    def score(self, scorer: Lazy[Scorer], sample: Lazy[Sample]) -> Lazy[Scored]:
        return self.score_file(scorer, sample, self.pair).map(partial(Scored.read, pair=self.pair))

    def log_prob(self, density: Lazy[Density], sample: Lazy[Sample], jet_class: str) -> Lazy[np.ndarray]:
        """Of jets of one class, under that class alone."""
        return self.score_file(density, sample, [jet_class]).map(
            lambda path: _column(path, f"log_p_{jet_class}", jet_class)
        )

    def compute(
        self,
        kind: str,
        name: str,
        title: str,
        key: Callable[[], object],
        work: Callable[[], Arrays],
        *inputs: Lazy[Any],
    ) -> Lazy[Arrays]:
        """Any other work worth keeping. One process does it."""

        def write_arrays(out: Path) -> None:
            arrays = work()
            with files.atomic(out) as draft, draft.open("wb") as file:
                np.savez(file, allow_pickle=False, **arrays)

        def job() -> Job:
            return Job(
                kind,
                key(),
                "arrays.npz",
                lambda out: self.processes.on_rank_zero(lambda: write_arrays(out)),
                _read_arrays,
            )

        return self.graph.add(f"{kind}/{name}", title, name, job, _read_arrays, *inputs)
