"""What the name of a column says, in files of jets and of scores alike."""

import re
from collections.abc import Collection

from jetsurf.io.tables.table import Table

_ATLAS_TRUTH = re.compile(r"jets\.(HadronConeExclTruthLabelID|R10TruthLabel_R2[0-9A-Za-z]+)")
WEIGHT_OF_EVENTS = re.compile(r"(event_info_)?(mc_event|event|evt|gen|mc)_?weights?")
PLAIN_WEIGHT = re.compile(r"(jet_|training_)?weights?")
_WEIGHT_NAME = re.compile(r"w|(.*_)?(wt|wgts?)(_.*)?|.*weights?(_.*|\d+)?")


def plain_name(name: str) -> str:
    """`truthLabel` and `Truth label` are both `truth_label`."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).casefold().rstrip("_")


def is_called(name: str, pattern: re.Pattern[str]) -> bool:
    """Whether the plain name of a column, or of its field, matches as a whole."""
    return any(pattern.fullmatch(plain_name(each)) for each in {name, name.rpartition(".")[2]})


def atlas_label(table: Table) -> str | None:
    """Among the fields of `jets` in ATLAS's structured files. `flavour_label` alone does not say what it numbers."""
    numbered = "jets.flavour_label"
    truth = [name for name in table.columns if _ATLAS_TRUTH.fullmatch(name)]
    if numbered in table.columns and (numbered in table.class_names or not truth):
        return numbered
    return truth[0] if len(truth) == 1 else None


def weight_names(names: Collection[str]) -> list[str]:
    """The columns that are named like event weights. uproot counts a list `weight` in a column `nweight`."""
    return [name for name in names if is_called(name, _WEIGHT_NAME) and not (name[0] == "n" and name[1:] in names)]
