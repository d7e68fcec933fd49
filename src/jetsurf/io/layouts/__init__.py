"""What the columns of each public data set mean. A new layout is one function, listed in `RECOGNISERS`."""

from collections.abc import Mapping
from pathlib import Path

from jetsurf.io.layouts import columns, jetnet, momenta, omnilearn
from jetsurf.io.layouts.layout import Layout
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
    if mapping:
        return columns.by_names(table, path, mapping)
    return next(filter(None, (recogniser(table, path) for recogniser in RECOGNISERS)), None)
