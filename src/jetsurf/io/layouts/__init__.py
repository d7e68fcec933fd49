"""What the columns of each public data set mean. A new layout is one function, listed in `RECOGNISERS`."""

from collections.abc import Mapping
from pathlib import Path

from jetsurf.io.layouts import columns, jetnet, momenta, omnilearn
from jetsurf.io.layouts.layout import Layout
from jetsurf.io.layouts.own import with_own_columns
from jetsurf.io.tables.table import Table

RECOGNISERS = (
    momenta.top_reference,
    momenta.aspen,
    momenta.quark_gluon,
    jetnet.jetnet,
    omnilearn.omnilearn,
    columns.by_names,
)


def recognise(table: Table, path: Path | None, mapping: Mapping[str, str | int] | None) -> Layout | None:
    candidates = [columns.by_names(table, path, mapping)] if mapping else (each(table, path) for each in RECOGNISERS)
    return next((with_own_columns(layout, table) for layout in candidates if layout), None)
