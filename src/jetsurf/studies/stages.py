"""The stages that studies are made of. They know a model only as a density or a tagger."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jetsurf.base.errors import JetsurfError, reading
from jetsurf.base.files import digest, digest_file
from jetsurf.base.seeds import derive_seed
from jetsurf.io.reading import stream
from jetsurf.io.score_reading import Choice, LabelledScores, read_scores
from jetsurf.io.stream import JetStream
from jetsurf.io.tables import open_tables
from jetsurf.io.writing import write
from jetsurf.jets import Jets, concatenate
from jetsurf.jets.identity import lottery
from jetsurf.models import storage
from jetsurf.models.model import Model
from jetsurf.studies.cache import Cache
from jetsurf.studies.sampling import sample_to_file
from jetsurf.studies.scoring import score_to_file
from jetsurf.studies.shards import Worker
from jetsurf.training.run import train_recipe
from jetsurf.training.settings import Recipe


@dataclass(frozen=True)
class Sample:
    """Jets that a stage can take, and the key that changes whenever they do."""

    jets: JetStream
    key: str


@dataclass(frozen=True)
class Scored:
    path: Path
    scores: LabelledScores

    def own_log_prob(self, name: str) -> np.ndarray:
        """ln p(jet | class) of the jets of that class."""
        column = f"log_p_{name}"
        with reading(self.path), open_tables(self.path) as (table,):
            return np.concatenate([rows[column][rows["label"] == name] for rows in table.pieces(["label", column])])


@dataclass(frozen=True)
class Stages:
    cache: Cache
    pair: tuple[str, str]  # signal, background
    seed: int
    device: str
    tensorboard: bool

    @property
    def _worker(self) -> Worker:
        return Worker.parse(None, self.device)

    def _stored(self, path: Path) -> Sample:
        return Sample(stream(path), self.cache.team.by_leader(lambda: digest_file(path)))

    def remainder(self, data: Sample, held_out: float) -> Sample:
        """The jets whose lots are not below `held_out`."""
        jets = data.jets.map(lambda jets: jets[lottery(jets.ids, self.seed, "test") >= held_out])
        return Sample(jets, digest(data.key, self.seed, held_out))

    def hold_out(self, title: str, data: Sample, lots: tuple[float, float], most: int) -> Sample:
        """Of the jets with `lots` in a range, up to `most` of each class: those with the lowest, each once."""

        def lowest(parts: list[Jets]) -> Jets:
            jets = concatenate(parts)
            _, rows = np.unique(lottery(jets.ids, self.seed, "test"), return_index=True)
            return jets[np.concatenate([rows[jets.label[rows] == k][:most] for k in range(len(jets.classes))])]

        def make(out: Path) -> None:
            parts: list[Jets] = []
            for jets in data.jets:
                lot = lottery(jets.ids, self.seed, "test")
                parts.append(jets[(lots[0] <= lot) & (lot < lots[1]) & (jets.multiplicity > 0)])
                if sum(map(len, parts)) > 3 * most:
                    parts = [lowest(parts)]
            chosen = lowest(parts)
            if min(chosen.counts.values()) < 2:
                raise JetsurfError(f"too few jets to hold any out for testing: the split leaves {chosen.counts}")
            write(chosen, out, overwrite=True, compact=True)

        inputs = {"jets": data.key, "seed": self.seed, "lots": lots, "most": most}
        by_leader = self.cache.team.by_leader
        return self._stored(
            self.cache.stage(title, "split", inputs, "jets.parquet", lambda out: by_leader(lambda: make(out)))
        )

    def train(self, title: str, recipe: Recipe, sample: Sample, *apart: str) -> Model:
        """Models of one kind start from the same weights, unless `apart` differs."""
        seed = derive_seed(self.seed, "train", recipe.kind.kind, *apart)

        def make(out: Path) -> None:
            train_recipe(recipe, sample.jets, out, seed, self.device, tensorboard=self.tensorboard)

        inputs = {"recipe": recipe.changed(), "jets": sample.key, "seed": seed}
        return storage.load(self.cache.stage(title, recipe.kind.kind, inputs, "model", make), device=self.device)

    def sample(self, title: str, model: Model, count: int, purpose: str) -> Sample:
        """Samples for different purposes are independent."""
        seed = derive_seed(self.seed, "sample", model.fingerprint, purpose)

        def make(out: Path) -> None:
            sample_to_file(model, out, count, self.pair, seed=seed, worker=self._worker, compact=True)

        inputs = {"model": model.fingerprint, "classes": self.pair, "count": count, "seed": seed}
        return self._stored(self.cache.stage(title, "sample", inputs, "jets.parquet", make))

    def score(self, title: str, model: Model, sample: Sample) -> Scored:
        def make(out: Path) -> None:
            score_to_file(model, sample.jets, out, signal=self.pair[0], background=self.pair[1], worker=self._worker)

        inputs = {"model": model.fingerprint, "jets": sample.key, "classes": self.pair}
        path = self.cache.stage(title, "scores", inputs, "scores.parquet", make)
        scores = read_scores(path, Choice())
        assert isinstance(scores, LabelledScores)
        return Scored(path, scores)
