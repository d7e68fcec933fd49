"""Event weights. Jets count equally, so weights that differ must not be dropped unasked."""

import re
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.io.tables.table import Table
from jetsurf.jets.arrange import as_array

WEIGHT = "weight"  # its role in the `columns` option
_USUAL_NAMES = re.compile(r"((f?jet|eventinfo|event|evt|gen|mc|sample|training)_?)*weights?", re.IGNORECASE)


def _varies(table: Table, name: str) -> bool:
    """Lists, such as a weight per constituent, are no event weights."""
    seen: set[float] = set()
    with suppress(JetsurfError):  # not a row per jet, such as one number for the file
        for piece in table.pieces([name]):
            values = as_array(piece[name])
            if not isinstance(values, np.ndarray) or values.size != len(values):
                break
            seen.update(np.unique(values)[:2].tolist())
            if len(seen) > 1:
                break
    return len(seen) > 1


def dropped_weights(table: Table, columns: Mapping[str, str | int | None]) -> str | None:
    """What to tell the user, if the table has event weights that reading would drop."""
    if WEIGHT not in columns:
        names = [] if table.description else [name for name in table.columns if _USUAL_NAMES.fullmatch(str(name))]
    elif (given := str(columns[WEIGHT])).lower() == "none":
        names = []
    elif given in table.columns:
        names = [given]
    else:
        raise JetsurfError(f"no column {given!r}; it has {table.listing()}")
    for name in names:
        if _varies(table, name):
            return (
                f"the event weights in {name!r} differ, and jetsurf cannot use weights; "
                "to count all jets equally, add weight=none to the `columns` option"
            )
    return None
