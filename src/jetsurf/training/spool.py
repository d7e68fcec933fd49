"""Training jets on disk in rows of one size, so that any of them can be reached at once."""

import math
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from jetsurf.base import files
from jetsurf.base.errors import JetsurfError
from jetsurf.io.copies import find_copies
from jetsurf.io.stream import CHUNK, JetStream
from jetsurf.jets import Jets
from jetsurf.jets.identity import seeded_uniform
from jetsurf.training.settings import TrainingSettings

_FORMAT = 1
_FILES = ("train.rows", "validation.rows")


class Rows:
    """A file of float32 rows: `cap` each of pT, Δη and Δφ, and then the label."""

    def __init__(self, path: Path, classes: Sequence[str], cap: int) -> None:
        self.path, self.classes, self.cap = path, tuple(classes), cap
        self.width = 3 * cap + 1
        self.count = path.stat().st_size // (4 * self.width)

    def read(self, starts: Sequence[int], length: int) -> np.ndarray:
        """`length` rows from each start, or as many as the file still has."""
        rows, filled = np.empty((len(starts) * length, self.width), np.float32), 0
        with self.path.open("rb", buffering=0) as file:
            for start in starts:
                count = min(length, self.count - start)
                file.seek(4 * self.width * start)
                if file.readinto(rows[filled : filled + count].data) != 4 * self.width * count:
                    raise JetsurfError(f"{self.path} was cut short while in use")
                filled += count
        return rows[:filled]

    def jets(self, rows: np.ndarray) -> Jets:
        return Jets.arranged(np.split(rows[:, :-1], 3, axis=1), rows[:, -1].astype(np.int32), self.classes, self.cap)

    def in_order(self, size: int) -> Iterator[Jets]:
        for start in range(0, self.count, size):
            yield self.jets(self.read([start], size))


class Spool:
    """The training and validation jets of one run."""

    def __init__(self, folder: Path) -> None:
        index = files.read_versioned(folder / "index.json", _FORMAT)
        self.train, self.validation = (Rows(folder / name, index["classes"], index["cap"]) for name in _FILES)
        self.multiplicities = np.array(index["multiplicities"])


def write_spool(folder: Path, source: JetStream, cap: int, settings: TrainingSettings, seed: int) -> None:
    """Split and store the jets unless that is done. Validation gets each class's lowest uniforms."""
    if (folder / "index.json").exists():
        return
    classes = source.census.classes
    wanted = [
        min(settings.validation_jets, math.ceil(settings.validation_fraction * count))
        for count in source.census.counts.values()
    ]
    multiplicities = np.zeros((len(classes), cap + 1), np.int64)
    # Candidates for validation can be millions, so they wait on disk, and only their uniforms are held in memory.
    waiting = [folder / f"candidates-{label}.rows" for label in range(len(classes))]
    held: list[list[np.ndarray]] = [[] for _ in classes]
    highest_uniform = np.ones(len(classes))
    split_ids = find_copies(source.leading(cap)).split_ids

    def append(file: BinaryIO, jets: Jets) -> None:
        rows = np.concatenate([*jets.with_slots(cap).columns, jets.label[:, None]], axis=1, dtype=np.float32)
        file.write(rows.tobytes())

    def train_on(jets: Jets) -> None:
        append(train, jets)
        np.add.at(multiplicities, (jets.label, jets.multiplicity), 1)

    def hold(label: int, jets: Jets, uniforms: np.ndarray) -> None:
        with waiting[label].open("ab" if held[label] else "wb") as file:
            append(file, jets)
        held[label].append(uniforms)

    def release_surplus(label: int) -> None:
        uniforms = np.concatenate(held[label])
        highest_uniform[label] = np.sort(uniforms)[: wanted[label]][-1]
        kept = uniforms <= highest_uniform[label]
        with files.atomic(waiting[label]) as fewer, fewer.open("wb") as file:
            for index, jets in enumerate(Rows(waiting[label], classes, cap).in_order(CHUNK)):
                stays = kept[index * CHUNK : (index + 1) * CHUNK]
                train_on(jets[~stays])
                append(file, jets[stays])
        held[label] = [uniforms[kept]]

    with files.atomic(folder / _FILES[0]) as draft, draft.open("wb") as train:
        for block in source.leading(cap).in_blocks(CHUNK):
            jets = block.replace(label=block.labels_in(classes), classes=classes)[block.multiplicity > 0]
            uniforms = seeded_uniform(split_ids(jets), seed, "validation")
            candidate = uniforms <= highest_uniform[jets.label]
            train_on(jets[~candidate])
            for label in np.unique(jets.label[candidate]):
                own = candidate & (jets.label == label)
                hold(label, jets[own], uniforms[own])
                if sum(map(len, held[label])) > 1.5 * max(wanted[label], len(held[label][0])):
                    release_surplus(label)
        for label, name in enumerate(classes):
            if held[label]:
                release_surplus(label)
            if not multiplicities[label].any():
                raise JetsurfError(f"class {name!r} has too few different jets to train and validate on")
    with files.atomic(folder / _FILES[1]) as draft, draft.open("wb") as validation:
        for path in waiting:
            with path.open("rb") as file:
                shutil.copyfileobj(file, validation)
            path.unlink()
    index = {"format": _FORMAT, "classes": classes, "cap": cap, "multiplicities": multiplicities.tolist()}
    files.write_json(folder / "index.json", index)
