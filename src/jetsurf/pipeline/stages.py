"""The stages that studies are made of. They know a model only as a density or a tagger."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from jetsurf.base import files
from jetsurf.base.errors import JetsurfError, reading
from jetsurf.base.seeds import derive_seed
from jetsurf.io.reading import stream
from jetsurf.io.score_reading import Choice, LabelledScores, read_scores
from jetsurf.io.tables import open_tables
from jetsurf.io.writing import write
from jetsurf.jets import Jets
from jetsurf.jets.identity import seeded_uniform
from jetsurf.models.loading import load
from jetsurf.models.model import Model
from jetsurf.pipeline.sampling import sample_to_file
from jetsurf.pipeline.scoring import score_to_file
from jetsurf.pipeline.selection import Sample, Split, lowest_lots
from jetsurf.pipeline.shards import Worker
from jetsurf.pipeline.store import Cache
from jetsurf.studies.summaries import summarise_model
from jetsurf.training.run import train_recipe
from jetsurf.training.settings import Recipe

Arrays = Mapping[str, np.ndarray]


def _column(path: Path, column: str, jet_class: str) -> np.ndarray:
    with reading(path), open_tables(path) as (table,):
        return np.concatenate([rows[column][rows["label"] == jet_class] for rows in table.pieces(["label", column])])


@dataclass(frozen=True)
class Scored:
    path: Path
    scores: LabelledScores

    def log_prob(self, jet_class: str, under: str | None = None) -> np.ndarray:
        """ln p of the jets of a class, under their own class or another."""
        return _column(self.path, f"log_p_{under or jet_class}", jet_class)


@dataclass(frozen=True)
class Stages:
    cache: Cache
    pair: tuple[str, str]  # signal, background
    seed: int
    device: str
    tensorboard: bool
    models: dict[str, dict[str, Any]] = field(default_factory=dict)  # what the results say of each, by name
    checks: dict[str, dict[str, Any]] = field(default_factory=dict)  # of each density on its own samples
    suffix: str = ""  # of titles and names, for a recipe that runs more than once

    @property
    def roles(self) -> dict[str, str]:
        """Results name a class by its role, since its own name may not be fit for a file's."""
        return dict(zip(("signal", "background"), self.pair, strict=True))

    @property
    def _worker(self) -> Worker:
        return Worker.parse(None, self.device)

    def _stored(self, path: Path) -> Sample:
        return Sample(stream(path), self.cache.processes.on_rank_zero(lambda: files.digest_file(path)))

    def _stage(self, title: str, kind: str, inputs: Any, output: str, make: Callable[[Path], object]) -> Path:
        return self.cache.stage(title + self.suffix, kind, inputs, output, make)

    def _on_rank_zero(self, title: str, kind: str, inputs: Any, output: str, make: Callable[[Path], object]) -> Path:
        return self._stage(
            title, kind, inputs, output, lambda out: self.cache.processes.on_rank_zero(lambda: make(out))
        )

    def _choose(self, title: str, inputs: Any, data: Sample, lots: Callable[[Jets], np.ndarray], most: int) -> Sample:
        def make(out: Path) -> None:
            chosen = lowest_lots(data.jets, lots, most)
            if min(chosen.counts.values()) < 2:
                raise JetsurfError(f"too few jets to hold any out for testing: the split leaves {chosen.counts}")
            write(chosen, out, overwrite=True, compact=True)

        inputs = {"jets": data.key, "most": most} | inputs
        return self._stored(self._on_rank_zero(title, "split", inputs, "jets.parquet", make))

    def hold_out(self, title: str, data: Sample, lots: tuple[float, float], most: int) -> Sample:
        """Of the jets with `lots` in a range, up to `most` of each class."""

        def within(jets: Jets) -> np.ndarray:
            lot = seeded_uniform(jets.ids, self.seed, "test")
            return np.where((lots[0] <= lot) & (lot < lots[1]), lot, np.nan)

        return self._choose(title, {"seed": self.seed, "lots": lots}, data, within, most)

    def split(self, data: Sample, held_out: float, most: int) -> tuple[Split, Sample]:
        """Training and test jets, and validation jets, which are a third of the share `held_out`."""
        validation = self.hold_out("Set validation jets aside", data, (0, held_out / 3), most)
        test = self.hold_out("Set test jets aside", data, (held_out / 3, held_out), most)
        train = data.changed(
            lambda jets: jets[seeded_uniform(jets.ids, self.seed, "test") >= held_out], self.seed, held_out
        )
        return Split(train, test), validation

    def trained_on(self, name: str, model: Model, sample: Sample, most: int) -> Sample:
        """Some of the jets that a model learned from. Those that it validated on have the lowest lots."""
        fewest = min(sample.jets.census.counts.values())
        most = min(most, int(fewest * (1 - model.record["settings"]["validation_fraction"]) / 2))
        seed = model.record["seed"]
        title = f"Choose training jets of the {name}"
        return self._choose(
            title, {"seen": seed}, sample, lambda jets: -seeded_uniform(jets.ids, seed, "validation"), most
        )

    def train(self, name: str, recipe: Recipe, sample: Sample, *apart: str) -> Model:
        """Models of one kind start from the same weights, unless `apart` differs."""
        seed = derive_seed(self.seed, "train", recipe.kind.kind, *apart)

        def make(out: Path) -> None:
            train_recipe(recipe, sample.jets, out, seed, self.device, tensorboard=self.tensorboard)

        inputs = {"recipe": recipe.changed(), "jets": sample.key, "seed": seed}
        folder = self._stage(f"Train the {name}", recipe.kind.kind, inputs, "model", make)
        model = load(folder, device=self.device)
        self.models[name + self.suffix] = summarise_model(model)
        return model

    def sample(
        self,
        title: str,
        model: Model,
        count: int,
        purpose: str,
        *,
        classes: Sequence[str] | None = None,
        top_k: int | None = None,
        noise_of: Model | None = None,
    ) -> Sample:
        """Samples for different purposes are independent, and so are those of different models but for `noise_of`."""
        seed, names = derive_seed(self.seed, "sample", (noise_of or model).fingerprint, purpose), classes or self.pair

        def make(out: Path) -> None:
            sample_to_file(model, out, count, names, seed=seed, worker=self._worker, top_k=top_k, compact=True)

        inputs = {"model": model.fingerprint, "classes": names, "count": count, "seed": seed}
        inputs |= {"top_k": top_k} if top_k else {}
        return self._stored(self._stage(title, "sample", inputs, "jets.parquet", make))

    def _score(self, title: str, model: Model, sample: Sample, classes: Sequence[str]) -> Path:
        def make(out: Path) -> None:
            score_to_file(model, sample.jets, out, classes, worker=self._worker)

        inputs = {"model": model.fingerprint, "jets": sample.key, "classes": classes}
        return self._stage(title, "scores", inputs, "scores.parquet", make)

    def score(self, title: str, model: Model, sample: Sample) -> Scored:
        path = self._score(title, model, sample, self.pair)
        scores = read_scores(path, Choice())
        assert isinstance(scores, LabelledScores)
        return Scored(path, scores)

    def log_prob(self, title: str, model: Model, sample: Sample, jet_class: str) -> np.ndarray:
        """Of jets of one class, under that class alone."""
        return _column(self._score(title, model, sample, [jet_class]), f"log_p_{jet_class}", jet_class)

    def compute(self, title: str, kind: str, inputs: Any, compute: Callable[[], Arrays]) -> Arrays:
        """Any other work worth keeping. One process does it."""

        def make(out: Path) -> None:
            arrays = compute()
            with files.atomic(out) as draft, draft.open("wb") as file:
                np.savez(file, allow_pickle=False, **arrays)

        path = self._on_rank_zero(title, kind, inputs, "arrays.npz", make)
        with reading(path), np.load(path) as stored:
            return dict(stored)
