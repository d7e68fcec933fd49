"""Where jetsurf's own files keep the further columns of `Jets`, in any layout."""

from collections.abc import Iterable
from dataclasses import replace

from jetsurf.io.layouts.features import stored_as
from jetsurf.io.layouts.layout import Layout
from jetsurf.io.layouts.roles import SELF_NAMED
from jetsurf.io.tables.table import Table
from jetsurf.jets.extras import WEIGHT

_TAKEN = {f"{prefix}_{name}" for prefix in ("part", "jet") for name in (*SELF_NAMED, "energy", "nparticles")}


def stored_names(prefix: str, names: Iterable[str]) -> dict[str, str]:
    """Each name's column: `part_charge` or `jet_weight` as in JetClass, unless that has a meaning already."""
    return {name: f"jetsurf_{column}" if (column := f"{prefix}_{name}") in _TAKEN else column for name in names}


def with_own_columns(layout: Layout, table: Table) -> Layout:
    """Add the columns that the file's description lists, as far as the file still has them."""
    features, per_jet = (
        {name: x for name, x in stored_names(prefix, table.description.get(key, ())).items() if x in table.columns}
        for prefix, key in (("part", "features"), ("jet", "per_jet"))
    )
    vouched = {name: replace(stored_as(column), is_vouched=True) for name, column in features.items()}
    # A column that the jets carried gives no further features, so that they come back as they were.
    added = {name: x for name, x in layout.features.items() if x.is_vouched or set(x.columns) - set(features.values())}
    if (weight := per_jet.pop(WEIGHT, None)) and layout.weights is None:
        layout = replace(layout, weights=[weight])
    return replace(layout, features=added | vouched, per_jet={**layout.per_jet, **per_jet})
