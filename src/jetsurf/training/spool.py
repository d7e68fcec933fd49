"""Training jets on disk in rows of one size, so that any of them can be reached at once."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import BinaryIO

import numpy as np

from jetsurf.base import files
from jetsurf.base.errors import JetsurfError
from jetsurf.io import writable
from jetsurf.io.copies import find_copies
from jetsurf.io.stream import CHUNK, JetStream
from jetsurf.jets import Jets
from jetsurf.jets.identity import seeded_uniform
from jetsurf.training.examples import Rows
from jetsurf.training.settings import TrainingSettings

_FORMAT = 1
FILES = ("train.rows", "validation.rows")


@dataclass(frozen=True)
class RowFormat:
    """A jet as float32 words: `cap` each of pT, Δη, Δφ and the features; two for each value per jet; the label."""

    classes: Sequence[str]
    cap: int
    features: Sequence[str] = ()
    per_jet: Mapping[str, str] = field(default_factory=dict)  # each with its 64-bit dtype

    @property
    def width(self) -> int:
        return (3 + len(self.features)) * self.cap + 2 * len(self.per_jet) + 1

    def rows(self, jets: Jets) -> np.ndarray:
        constituents = jets.with_slots(self.cap).columns_with(self.features)
        per_jet = [jets.per_jet[name].astype(dtype)[:, None].view(np.float32) for name, dtype in self.per_jet.items()]
        return np.concatenate([*constituents, *per_jet, jets.label[:, None]], axis=1, dtype=np.float32)

    def decode(self, rows: np.ndarray) -> Jets:
        count = 3 + len(self.features)
        constituents, words = np.split(rows[:, :-1], [count * self.cap], axis=1)
        per_jet = {
            name: words[:, 2 * at : 2 * at + 2].copy().view(dtype)[:, 0]
            for at, (name, dtype) in enumerate(self.per_jet.items())
        }
        columns, label = np.split(constituents, count, axis=1), rows[:, -1].astype(np.int32)
        jets = writable.Jets.arranged(columns, label, tuple(self.classes), self.cap, self.features)
        return jets.replace(per_jet=per_jet)


class Spool:
    """The training and validation jets of one run."""

    def __init__(self, folder: Path) -> None:
        index = files.read_versioned(folder / "index.json", _FORMAT)
        row_format = RowFormat(**{each.name: index[each.name] for each in fields(RowFormat) if each.name in index})
        self.train, self.validation = (Rows(folder / name, row_format.width, row_format.decode) for name in FILES)
        self.multiplicities = np.array(index["multiplicities"])  # with event weights, their sums


def _digests(folder: Path) -> list[str]:
    return [files.digest_file(folder / name) for name in FILES]


def write_spool(
    folder: Path,
    source: JetStream,
    cap: int,
    settings: TrainingSettings,
    seed: int,
    features: Sequence[str] | None = None,
) -> None:
    """Split and store the jets, with these `features` or all, unless that is done.

    Validation gets each class's lowest uniforms.
    """
    with suppress(JetsurfError):  # what is missing or damaged is written again
        if files.read_versioned(folder / "index.json", _FORMAT).get("sha256") == _digests(folder):
            return
    classes = source.census.classes
    row_format = RowFormat(
        classes, cap, source.census.features if features is None else features, source.census.per_jet
    )
    wanted = [settings.held_out(count) for count in source.census.counts.values()]
    multiplicities = np.zeros((len(classes), cap + 1), np.float64 if source.census.weighted else np.int64)
    # Candidates for validation can be millions, so they wait on disk, and only their uniforms are held in memory.
    waiting = [folder / f"candidates-{label}.rows" for label in range(len(classes))]
    held: list[list[np.ndarray]] = [[] for _ in classes]
    highest_uniform = np.ones(len(classes))
    split_ids = find_copies(source.leading(cap)).split_ids

    def append(file: BinaryIO, jets: Jets) -> None:
        file.write(row_format.rows(jets).tobytes())

    def train_on(jets: Jets) -> None:
        append(train, jets)
        np.add.at(multiplicities, (jets.label, jets.multiplicity), 1 if jets.weight is None else jets.weight)

    def hold(label: int, jets: Jets, uniforms: np.ndarray) -> None:
        with waiting[label].open("ab" if held[label] else "wb") as file:
            append(file, jets)
        held[label].append(uniforms)

    def release_surplus(label: int) -> None:
        uniforms = np.concatenate(held[label])
        highest_uniform[label] = np.sort(uniforms)[: wanted[label]][-1]
        kept = uniforms <= highest_uniform[label]
        with files.atomic(waiting[label]) as fewer, fewer.open("wb") as file:
            for index, jets in enumerate(Rows(waiting[label], row_format.width, row_format.decode).in_order(CHUNK)):
                stays = kept[index * CHUNK : (index + 1) * CHUNK]
                train_on(jets[~stays])
                append(file, jets[stays])
        held[label] = [uniforms[kept]]

    with files.atomic(folder / FILES[0]) as draft, draft.open("wb") as train:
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
                with_weight = " whose weight is not zero" * source.census.weighted
                raise JetsurfError(f"class {name!r} has too few different jets{with_weight} to train and validate on")
    with files.atomic(folder / FILES[1]) as draft, draft.open("wb") as validation:
        for path in waiting:
            with path.open("rb") as file:
                shutil.copyfileobj(file, validation)
            path.unlink()
    described = {name: value for name, value in asdict(row_format).items() if value}
    index = {"format": _FORMAT, **described, "sha256": _digests(folder), "multiplicities": multiplicities.tolist()}
    files.write_json(folder / "index.json", index)
