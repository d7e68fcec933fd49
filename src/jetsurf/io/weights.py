"""Which column holds a file's event weights. One that may hold them is never passed over unasked."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.io.layouts.layout import Layout
from jetsurf.io.names import PLAIN_WEIGHT, WEIGHT_OF_EVENTS, is_called, weight_names
from jetsurf.io.tables.table import Piece, Table, one_per_row
from jetsurf.jets import Jets
from jetsurf.jets.extras import WEIGHT, parse_per_jet
from jetsurf.jets.weights import ClassConstants, MissingWeights, checked_weights

# Until jets have their final classes, columns that may be weights travel in `per_jet`, under this and their name.
_CARRIED = "perhaps weights in "
_REMEDY = "to the `columns` option, or weight=none to count all jets equally"


@dataclass(frozen=True)
class WeightColumns:
    factors: Sequence[str] = ()  # whose product is the weight
    doubtful: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        return [*self.factors, *self.doubtful]

    def per_jet(self, piece: Piece, count: int, first: int) -> dict[str, np.ndarray]:
        found = {_CARRIED + name: one_per_row(name, piece[name]).astype(float) for name in self.doubtful}
        if factors := [parse_per_jet({WEIGHT: one_per_row(x, piece[x])}, count)[WEIGHT] for x in self.factors]:
            found[WEIGHT] = checked_weights(np.prod(factors, axis=0, dtype=float), first)
        return found


def _has_a_number_per_jet(table: Table, name: str) -> bool:
    try:
        return (first := table.peek(name)) is not None and one_per_row(name, first).dtype.kind in "biuf"
    except (JetsurfError, TypeError, ValueError):
        return False


def find_weights(table: Table, layout: Layout) -> WeightColumns:
    """Those that the layout or the user names, or else the only candidate, if its name leaves no doubt."""
    if layout.weights is not None:
        return WeightColumns(layout.weights)
    named = [name for name in weight_names(table.columns) if name not in layout.used]
    found = [name for name in named if _has_a_number_per_jet(table, name)]
    if len(found) == 1 and (is_called(found[0], WEIGHT_OF_EVENTS) or is_called(found[0], PLAIN_WEIGHT)):
        return WeightColumns(found)
    if not found and (lists := [x for x in named if is_called(x, WEIGHT_OF_EVENTS) and table.peek(x) is not None]):
        raise JetsurfError(f"{lists[0]} holds several weights for each jet; add weight={lists[0]}[0] {_REMEDY}")
    return WeightColumns(doubtful=found)


def without_doubtful(pieces: Iterable[Jets]) -> Iterator[Jets]:
    """Drop the columns that may be weights, if each class has one value in all files, so that they cannot matter."""
    constants: dict[str, ClassConstants] = defaultdict(ClassConstants)
    earlier = ClassConstants()  # a file without such a column counts as one in which it is 1
    for jets in pieces:
        carried = {name.removeprefix(_CARRIED): x for name, x in jets.per_jet.items() if name.startswith(_CARRIED)}
        for name in (name for name in carried if name not in constants):
            constants[name].values.update(earlier.values)
        earlier.differing(ones := np.ones(len(jets)), jets.label, jets.classes)
        for name, known in constants.items():
            if jet_class := known.differing(carried.get(name, ones), jets.label, jets.classes):
                raise JetsurfError(
                    f"{' or '.join(sorted(constants))} may hold event weights, and {name} differs among the "
                    f"{jet_class} jets; add weight={name if len(constants) == 1 else 'COLUMN'} {_REMEDY}"
                )
        yield jets.replace(per_jet={name: x for name, x in jets.per_jet.items() if not name.startswith(_CARRIED)})


def all_weighted(pieces: Iterable[Jets]) -> Iterator[Jets]:
    missing = MissingWeights()
    return (jets.with_weight(missing.filled(jets.weight, jets.label, jets.classes)) for jets in pieces)
