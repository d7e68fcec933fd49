"""Jets in pieces, for data that need not fit in memory."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError
from jetsurf.base.files import digest
from jetsurf.base.seeds import derive_seed
from jetsurf.jets import Jets, concatenate, units
from jetsurf.jets.caps import lowest_cap
from jetsurf.jets.classes import UNLABELLED, class_key, merge_classes
from jetsurf.jets.extras import WEIGHT, shared_names
from jetsurf.jets.features import STANDARD, Features, feature_columns, usable_together
from jetsurf.jets.identity import Origin, checksum, content_ids
from jetsurf.jets.weights import ClassConstants

CHUNK = 8192


@dataclass(frozen=True)
class Held:
    """What some inputs have for each constituent beyond pT, Δη and Δφ."""

    features: tuple[str, ...]  # the standard ones that all have
    left_out: tuple[str, ...]  # their other features and columns

    def unused(self, features: Collection[str]) -> list[str]:
        """What a job with these features does not see. `trkChi2` stands for the column `PFCands_trkChi2` too."""
        names = (*self.features, *self.left_out)
        return [name for name in names if not {name, re.split("[._]", name, maxsplit=1)[-1]} & set(features)]


@dataclass(frozen=True)
class Census:
    """What one pass over the jets finds."""

    jets: int
    counts: dict[str, int]
    checksums: dict[str, int]  # of each class's jets, to hold against their origins
    scales: dict[str, tuple[float, ...]]  # each class's `units.typical_scales`; jets without one go under ""
    unlabelled: int
    empty: int
    slots: int
    cap: int | None
    features: tuple[str, ...]  # that all jets have
    per_jet: dict[str, str]  # likewise, each with its dtype
    weight_sums: dict[str, tuple[float, float]]  # each class's Σw and Σw², with w = 1 for jets without weights
    negative_weights: dict[str, int]  # the number in each class that has any
    origins: frozenset[Origin]
    fingerprint: str  # of the jets' content, features, weights, classes and order, however they were split into files

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.counts)

    @property
    def weighted(self) -> bool:
        return WEIGHT in self.per_jet

    @property
    def effective_counts(self) -> dict[str, float]:
        """(Σw)² / Σw²: the number of unweighted jets that would measure a class as well."""
        return {name: total**2 / (squares or 1) for name, (total, squares) in self.weight_sums.items()}

    def check_labelled(self) -> None:
        if self.unlabelled:
            raise JetsurfError(
                f"{self.unlabelled:,} jets have no class; give their file one, as in qcd=FILE "
                "or jetsurf.read(FILE, label='qcd')"
            )

    def check_same_unit(self, classes: Sequence[str] | None = None) -> None:
        units.check_same_unit({name: self.scales[name] for name in classes or self.classes})


class _ColumnDigests:
    """A hash of each further column, from a number per jet."""

    def __init__(self) -> None:
        self.dtypes: dict[str, np.dtype] = {}
        self._hashes: dict[str, hashlib._Hash] = {}
        self._name_sets: dict[tuple[str, ...], None] = {}

    def add(self, columns: Mapping[str, np.ndarray]) -> None:
        self._name_sets[tuple(columns)] = None
        for name, values in columns.items():
            self._hashes.setdefault(name, hashlib.sha256()).update(values.tobytes())
            self.dtypes[name] = np.result_type(self.dtypes.get(name, values.dtype), values.dtype)

    def shared(self) -> dict[str, str]:
        return {name: self._hashes[name].hexdigest() for name in sorted(shared_names(self._name_sets))}


class JetStream:
    """Gives the same `Jets`, piece by piece, each time it is iterated. Each piece names its own classes."""

    def __init__(self, pieces: Callable[[], Iterable[Jets]]) -> None:
        self._pieces = pieces
        self._inputs: dict[tuple[str, ...] | None, JetStream] = {}

    @classmethod
    def of(cls, jets: Jets) -> "JetStream":
        return cls(lambda: (jets[start : start + CHUNK] for start in range(0, len(jets), CHUNK)))

    def __iter__(self) -> Iterator[Jets]:
        return (piece for piece in self._pieces() if len(piece))

    def map(self, change: Callable[[Jets], Jets]) -> "JetStream":
        return JetStream(lambda: map(change, self))

    def leading(self, count: int) -> "JetStream":
        return self.map(lambda jets: jets.leading(count))

    @cached_property
    def held(self) -> Held:
        """It costs the first jets of each input."""
        names = next((list(jets.features) for jets in self), [])
        standard = usable_together([name for name in STANDARD if name in names])
        return Held(standard, tuple(name for name in names if name not in standard))

    def has_weights(self) -> bool:
        """All pieces of a stream have weights, or none."""
        return next((jets.weight is not None for jets in self), False)

    def with_features(self, features: Features) -> "JetStream":
        """Only these. A stream that comes straight from files then reads no others."""
        names = feature_columns(features)
        return self.map(lambda jets: jets.with_features(names))

    def as_input(self, features: Features | None) -> "JetStream":
        """What a job takes: these features, or all for None, and no weights if each class has but one."""
        names = None if features is None else feature_columns(features)
        if names not in self._inputs:  # so that a second job finds the census made
            self._inputs[names] = _without_idle_weights(self if names is None else self.with_features(names))
        return self._inputs[names]

    def in_blocks(self, size: int) -> Iterator[Jets]:
        """Pieces of exactly `size` jets, but for the last."""
        waiting: list[Jets] = []
        room = size
        for piece in self:
            while len(piece) >= room:
                yield concatenate([*waiting, piece[:room]])
                waiting, piece, room = [], piece[room:], size
            if len(piece):
                waiting.append(piece)
                room -= len(piece)
        if waiting:
            yield concatenate(waiting)

    def collect(self) -> Jets:
        pieces, jets, slots = [], 0, 0
        for piece in self:
            jets, slots = jets + len(piece), max(slots, piece.pt.shape[1])
            check_fits_in_memory(jets, slots, len(piece.features))
            pieces.append(piece)
        if not pieces:
            raise JetsurfError("the input holds no jets")
        joined = concatenate(pieces)
        report_empty(len(joined) - int(np.count_nonzero(joined.pt[:, :1])))
        return joined

    @cached_property
    def census(self) -> Census:
        """Reads every jet once, so any fault in the input shows here."""
        content = hashlib.sha256()
        counts: Counter[str] = Counter()
        sums: Counter[str] = Counter()
        spectra: dict[str, np.ndarray] = {}
        weights: dict[str, np.ndarray] = {}
        is_weighted: set[bool] = set()
        features, per_jet = _ColumnDigests(), _ColumnDigests()
        classes: tuple[str, ...] = ()
        jets = empty = slots = 0
        caps: set[int | None] = set()
        origins: set[Origin] = set()
        for piece in self:
            ids, multiplicity = piece.ids, piece.multiplicity
            keys = [class_key(name) for name in piece.classes]
            content.update((ids ^ np.array([*(derive_seed(0, key) for key in keys), 0], np.uint64)[piece.label]).data)
            for label, count in enumerate(piece.counts.values()):
                counts[keys[label]] += count
                sums[keys[label]] += checksum(ids[piece.label == label])
                own = np.ones(count) if piece.weight is None else piece.weight[piece.label == label]
                weights[keys[label]] = weights.get(keys[label], 0) + np.array([own.sum(), own @ own, (own < 0).sum()])
            is_weighted.add(piece.weight is not None)
            scalar_pt = piece.pt.sum(axis=1, dtype=np.float64)
            for label, key in (*enumerate(keys), (UNLABELLED, "")):
                spectra[key] = spectra.get(key, 0) + units.scale_histogram(scalar_pt[piece.label == label])
            classes = merge_classes([*classes, *piece.classes])
            jets, slots = jets + len(piece), max(slots, int(multiplicity.max()))
            empty += int(np.count_nonzero(multiplicity == 0))
            features.add({name: content_ids(values) for name, values in piece.features.items()})
            per_jet.add(piece.per_jet)
            caps.add(piece.cap)
            origins |= piece.origins
        if not jets:
            raise JetsurfError("the input holds no jets")
        if len(is_weighted) > 1:
            raise JetsurfError("only some pieces of the stream have event weights; give all of them weights, or none")
        present = {name: class_key(name) for name in classes if counts[class_key(name)]}
        cap, further = lowest_cap(*caps), [features.shared(), per_jet.shared()]
        return Census(
            jets=jets,
            counts={name: counts[key] for name, key in present.items()},
            checksums={name: sums[key] % 2**64 for name, key in present.items()},
            scales={name: units.typical_scales(spectra[key]) for name, key in (present | {"": ""}).items()},
            unlabelled=jets - counts.total(),
            empty=empty,
            slots=slots,
            cap=cap,
            features=tuple(further[0]),
            per_jet={name: per_jet.dtypes[name].name for name in further[1]},
            weight_sums={name: (float(weights[key][0]), float(weights[key][1])) for name, key in present.items()},
            negative_weights={name: int(weights[key][2]) for name, key in present.items() if weights[key][2]},
            origins=frozenset(origins),
            fingerprint=digest(content.hexdigest(), cap, *(further if any(further) else ())),
        )


def _without_idle_weights(source: JetStream) -> JetStream:
    @cache
    def are_idle() -> bool:
        """Weights that matter mostly show it in the first piece."""
        constants = ClassConstants()
        if any(x.weight is None or constants.differing(x.weight, x.label, x.classes) for x in source):
            return False
        return min(constants.values.values()) > 0

    return source.map(lambda jets: jets.with_weight(None) if jets.weight is not None and are_idle() else jets)


def only_classes(jets: Jets, classes: Sequence[str]) -> Jets:
    label = jets.labels_in(classes)
    return jets.replace(label=label, classes=tuple(classes))[label != UNLABELLED]


def report_empty(count: int) -> None:
    if count:
        warn(f"{count:,} jets have no constituents. They keep their rows, are not trained on, and score NaN.")


def check_fits_in_memory(jets: int, slots: int, features: int = 0) -> None:
    if not hasattr(os, "sysconf"):
        return
    # Three float32 arrays and the features, held twice while the pieces are joined.
    needed, memory = 2 * 4 * (3 + features) * jets * slots, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > memory:
        raise JetsurfError(
            f"{jets:,} jets of up to {slots} constituents do not fit in this machine's {memory / 2**30:.0f} GB; "
            "use jetsurf.stream or the commands, which work from disk" + ", or read fewer features" * bool(features)
        )
