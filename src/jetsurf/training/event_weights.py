"""Event weights in training. Jets are drawn in proportion to them, so no model's loss needs to know of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.base.seeds import generator
from jetsurf.io.stream import CHUNK
from jetsurf.jets import Jets
from jetsurf.jets.extras import WEIGHT
from jetsurf.training.batches import Batches
from jetsurf.training.examples import Rows


@dataclass(frozen=True)
class Drawing:
    """A jet is drawn |w| / `unit` times on average. With each class's mean weight, the classes keep their sizes."""

    unit: np.ndarray  # per class
    signed: bool  # whether any weight is negative

    def expected(self, jets: Jets) -> np.ndarray:
        return np.abs(jets.per_jet[WEIGHT]) / self.unit[jets.label]

    def order(self, jets: Jets, rng: np.random.Generator) -> np.ndarray:
        """As many rows as there are jets, shuffled. Each comes its expected number of times, rounded up or down."""
        shuffled = rng.permutation(len(jets))
        ends = np.cumsum(self.expected(jets)[shuffled])
        evenly_spaced = (np.arange(len(jets)) + rng.random()) * (ends[-1] / len(jets))
        return rng.permutation(shuffled[np.searchsorted(ends[:-1], evenly_spaced, side="right")])

    def drawn(self, jets: Jets) -> Jets:
        """Of its weight, a jet that was drawn keeps only the sign."""
        return jets.with_weight(np.sign(jets.per_jet[WEIGHT]) if self.signed else None)


class DrawnBatches(Batches[Jets]):
    """Each epoch is a new draw."""

    def __init__(self, rows: Rows[Jets], size: int, seed: int, drawing: Drawing) -> None:
        super().__init__(rows, size, seed)
        self.drawing = drawing

    def _shuffled(self, window: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.drawing.order(self.rows.decode(window), rng)

    def _examples(self, rows: np.ndarray) -> Jets:
        return self.drawing.drawn(super()._examples(rows))


class DrawnRows(Rows[Jets]):
    """Validation jets, in one draw that stays the same."""

    def __init__(self, rows: Rows[Jets], drawing: Drawing, seed: int) -> None:
        super().__init__(rows.path, rows.width, rows.decode)
        self.drawing, self.seed = drawing, seed

    def in_order(self, size: int) -> Iterator[Jets]:
        rng = generator(self.seed, "validation weights")
        for jets in super().in_order(size):
            rows = np.repeat(np.arange(len(jets)), (self.drawing.expected(jets) + rng.random(len(jets))).astype(int))
            for start in range(0, len(rows), size):
                yield self.drawing.drawn(jets[rows[start : start + size]])


@dataclass(frozen=True)
class WeightSums:
    """Over a file of jets, each per class."""

    jets: np.ndarray
    net: np.ndarray  # Σ w
    absolute: np.ndarray  # Σ |w|
    squares: np.ndarray

    @classmethod
    def of(cls, rows: Rows[Jets], classes: Sequence[str]) -> "WeightSums":
        sums = np.zeros((4, len(classes)))
        for jets in rows.in_order(CHUNK):
            weight = jets.per_jet[WEIGHT]
            sums += [np.bincount(jets.label, each, len(classes)) for each in (None, weight, np.abs(weight), weight**2)]
        found = cls(*sums)
        if (found.net <= 0).any():
            raise JetsurfError(
                f"the event weights of the {classes[int(found.net.argmin())]} jets for training or for validation "
                "add up to zero or less, so they describe no distribution; more jets may mend that"
            )
        return found
