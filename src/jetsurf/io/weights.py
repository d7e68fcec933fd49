"""Event weights. Jets count equally, so weights that differ within a class must not be dropped unasked."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.io.layouts.layout import Layout
from jetsurf.io.names import weight_names
from jetsurf.io.tables.table import Table, one_per_row
from jetsurf.jets import Jets
from jetsurf.jets.classes import class_key

# Until jets have their final classes, weights travel in `per_jet`, under this and their column's name.
CARRIED = "weights in "
_ROUNDING = 1e-6  # of one constant, saved in float32 and in float64


def _some_values(table: Table, name: str) -> list[float]:
    """None of a column that holds no event weights, such as lists; one of a constant; and otherwise several."""
    seen: set[float] = set()
    with suppress(JetsurfError, TypeError, ValueError):  # not a column of numbers
        for piece in table.pieces([name]):
            seen.update(np.unique(one_per_row(name, piece[name]).astype(float))[:2].tolist())
            if len(seen) > 1:
                break
    return list(seen)


def find_weights(table: Table, layout: Layout) -> dict[str, float | None]:
    """The table's columns of event weights, each with its value if it is constant."""
    used = {*layout.columns, *layout.stored}
    usual = [] if table.description else [name for name in weight_names(table.columns) if name not in used]
    names = usual if layout.weights is None else layout.weights
    found = {name: _some_values(table, name) for name in names}
    return {name: values[0] if len(values) == 1 else None for name, values in found.items() if values}


def weights_differ(column: str, where: str = "") -> str:
    return (
        f"the event weights in {column!r} differ{where}, and jetsurf cannot use weights; "
        "to count all jets equally, add weight=none to the `columns` option"
    )


def without_weights(pieces: Iterable[Jets]) -> Iterator[Jets]:
    """Drop the carried weights, if each class has one value in all files. Jets without a class count as one."""
    constants: dict[tuple[str, str], float] = {}
    for jets in pieces:
        carried = [name for name in jets.per_jet if name.startswith(CARRIED)]
        for name in carried:
            for label in np.unique(jets.label):
                jet_class, weights = (*jets.classes, "unlabelled")[label], jets.per_jet[name][jets.label == label]
                constant = constants.setdefault((name, class_key(jet_class)), weights[0])
                if not np.allclose(weights, constant, rtol=_ROUNDING, atol=0, equal_nan=True):
                    raise JetsurfError(weights_differ(name.removeprefix(CARRIED), f" among the {jet_class} jets"))
        yield jets.replace(per_jet={name: values for name, values in jets.per_jet.items() if name not in carried})
