"""The user's own test jets, and the row that each has in the files, by which a tagger's scores find it."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError
from jetsurf.io.copies import are_copies, is_first, telling_signatures
from jetsurf.io.inputs import Input, find_inputs
from jetsurf.io.reading import stream
from jetsurf.io.stream import Held, JetStream, only_classes
from jetsurf.jets import Jets
from jetsurf.jets.classes import UNLABELLED
from jetsurf.jets.extras import WEIGHT
from jetsurf.jets.features import Features

_ROW = "jetsurf_row"
COMPARED = 16  # leading constituents, which tell a jet from any other

Select = Callable[[Jets], Jets]


def simple_observables(jets: Jets) -> np.ndarray:
    """The multiplicity, Σ pT, Σ z², Σ z ΔR, Σ z ΔR² and the spread along the minor axis, (jets, 6)."""
    total = jets.pt.sum(axis=1)
    share, radius = jets.pt / total[:, None], np.hypot(jets.deta, jets.dphi)
    pairs = (jets.deta, jets.deta), (jets.dphi, jets.dphi), (jets.deta, jets.dphi), (radius, 1), (share, 1)
    xx, yy, xy, girth, dispersion = ((share * first * second).sum(axis=1) for first, second in pairs)
    minor = xx + yy - np.hypot(xx - yy, 2 * xy)
    return np.column_stack([jets.multiplicity, total, dispersion, girth, xx + yy, minor]).astype(np.float32)


@dataclass(frozen=True)
class Rows:
    """Every row of the test files, in the order given."""

    file: np.ndarray  # an index into the files
    role: np.ndarray  # 0 for the signal, 1 for the background, and UNLABELLED for another class
    selected: np.ndarray  # by the option `classes`
    in_windows: np.ndarray  # of the two classes only, as are the next two
    empty: np.ndarray
    kept: np.ndarray  # the test jets
    ids: np.ndarray  # of the kept rows only, as are the next three
    observables: np.ndarray
    multiplicity: np.ndarray
    weight: np.ndarray | None = None

    def by_role(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A value per test jet, as the signal's and the background's."""
        role = self.role[self.kept]
        return values[role == 0], values[role == 1]


def _source(each: Input) -> Any:
    return each.content if each.given_class is None else f"{each.given_class}={each.content}"


class GivenTest:
    """`reading` are the options of `jetsurf.read`, and `select` applies the study's windows and weights."""

    def __init__(self, sources: Any, reading: Mapping[str, Any], select: Select, features: Features = "kin") -> None:
        self.inputs, self.reading, self._select = find_inputs([sources]), reading, select
        self._given = stream(sources, **reading)
        self._narrow(features)

    def _narrow(self, features: Features) -> None:
        self._selected = self._given.as_input(features)
        self.in_windows = self._selected.map(self._select)

    def with_features(self, features: Features) -> "GivenTest":
        """For a tagger that sees other features than the study."""
        other = copy.copy(self)
        other._narrow(features)
        return other

    def every_feature(self, used: Sequence[str]) -> list[str]:
        """Those that `read` would give, and those that the study has `used` beyond them."""
        return [*next(iter(self._given)).features, *used]

    @property
    def held(self) -> Held:
        return self._given.held

    @property
    def names(self) -> list[str]:
        return [each.content.name if isinstance(each.content, Path) else "jets in memory" for each in self.inputs]

    def whole_files(self, features: Features | None = None) -> list[JetStream]:
        """With the jets of all classes."""
        return [
            stream(_source(each), **{**self.reading, "classes": None, "features": features}) for each in self.inputs
        ]

    def find_rows(self, pair: Sequence[str], training: JetStream, stored_cap: int | None) -> Rows:
        """One pass over the test jets, and one over the `training` jets, of which none may be among them."""
        sizes, leading = [0] * len(self.inputs), min(stored_cap or COMPARED, COMPARED)

        def numbered() -> Iterator[Jets]:
            for index, file in enumerate(self.whole_files("kin")):
                for jets in file:
                    yield jets.replace(per_jet={_ROW: sum(sizes) + np.arange(len(jets))})
                    sizes[index] += len(jets)

        pieces = []
        for jets in stream(JetStream(numbered), classes=self.reading["classes"], features="kin"):
            inside = self._select(only_classes(jets, pair))
            filled = inside[inside.multiplicity > 0].with_slots(max(inside.pt.shape[1], 1))
            cut = filled.leading(leading)
            rows = (each.per_jet[_ROW] for each in (jets, inside, filled))
            own = filled.ids, simple_observables(filled), filled.multiplicity, cut.ids, telling_signatures(cut)
            pieces.append([*rows, jets.labels_in(pair), jets.multiplicity == 0, *own])
        selected, inside_rows, filled_rows, roles, empty, *described, cut_ids, points = map(
            np.concatenate, zip(*pieces, strict=True)
        )
        file = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        role = np.full(len(file), UNLABELLED, np.int8)
        role[selected] = roles

        copies = are_copies(cut_ids, points, training.leading(leading))
        if copies[described[-1] > 1].any():  # jets of one constituent are equal by chance
            raise JetsurfError(
                f"{copies.sum():,} of the {len(points):,} test jets are also training jets, or their mirror images or "
                "rotations; give each jet to only one of `data` and `test`"
            )
        firsts = is_first(np.column_stack([role[filled_rows], points]))
        if not firsts.all():
            warn(f"{np.count_nonzero(~firsts):,} test jets repeat or mirror earlier ones, and count only once.")

        def marked(rows: np.ndarray) -> np.ndarray:
            return np.bincount(rows, minlength=len(file)) > 0

        masks = map(marked, (selected, inside_rows, selected[empty], filled_rows[firsts]))
        found = Rows(file, role, *masks, *(values[firsts] for values in described))
        if not self.in_windows.has_weights():
            return found
        return replace(found, weight=np.concatenate([jets.per_jet[WEIGHT] for jets in self.kept(found, pair)]))

    def kept(self, rows: Rows, classes: Sequence[str]) -> JetStream:
        """The test jets, with all of their constituents."""
        kept = rows.kept[rows.selected]

        def pieces() -> Iterator[Jets]:
            start = 0
            for jets in self._selected:
                yield only_classes(self._select(jets[kept[start : start + len(jets)]]), classes)
                start += len(jets)

        return JetStream(pieces)
