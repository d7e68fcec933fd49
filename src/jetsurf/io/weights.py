"""Event weights. Jets count equally, so weights that differ within a class must not be dropped unasked."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.io.tables.table import Table
from jetsurf.jets import Jets
from jetsurf.jets.arrange import as_array
from jetsurf.jets.classes import class_key

WEIGHT = "weight"  # its role in the `columns` option
_USUAL_NAMES = re.compile(r"((f?jet|eventinfo|event|evt|gen|mc|sample|training)_?)*weights?", re.IGNORECASE)
# Until jets have their final classes, weights travel in `per_jet`, under this and their column's name.
CARRIED = "weights in "
_ROUNDING = 1e-6  # of one constant, saved in float32 and in float64


def _some_values(table: Table, name: str) -> list[float]:
    """None of a column that holds no event weights, such as lists; one of a constant; and otherwise several."""
    seen: set[float] = set()
    with suppress(JetsurfError, TypeError, ValueError):  # not a column of numbers
        for piece in table.pieces([name]):
            values = as_array(piece[name])
            if not isinstance(values, np.ndarray) or values.size != len(values):
                break
            seen.update(np.unique(values.astype(float))[:2].tolist())
            if len(seen) > 1:
                break
    return list(seen)


def find_weights(table: Table, columns: Mapping[str, str | int | None]) -> dict[str, float | None]:
    """The table's columns of event weights, each with its value if it is constant."""
    if WEIGHT not in columns:
        names = [] if table.description else [name for name in table.columns if _USUAL_NAMES.fullmatch(str(name))]
    elif (given := str(columns[WEIGHT])).lower() == "none":
        names = []
    else:
        table.check_has(given)
        names = [given]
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
