"""Which column of a score file holds the event weights. One that may hold them is never passed over unasked."""

import re
from collections.abc import Sequence

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.io.names import PLAIN_WEIGHT, WEIGHT_OF_EVENTS, is_called, weight_names
from jetsurf.io.score_columns import Columns, Labels

_NONE = "none"
_EVENT_WEIGHT_NAME = re.compile(f"{WEIGHT_OF_EVENTS.pattern}|{PLAIN_WEIGHT.pattern}|sample_weights?")
_REMEDY = "or --weight none to count all jets equally"


def varying_weights(columns: Columns, used: Sequence[str], labels: Labels | None) -> list[str]:
    """The columns that are named like event weights. Those that are equal within each class change no curve."""

    def is_constant(name: str) -> bool:
        values = columns.distinct(name)
        if len(values) < 2 or labels is None or len(columns[name]) != len(labels.index):
            return len(values) == 1
        return all(len(np.unique(columns[name][labels.index == index])) < 2 for index in range(len(labels.classes)))

    def is_of_particles(name: str) -> bool:
        return columns.holds_lists(name) and not is_called(name, _EVENT_WEIGHT_NAME)

    named = (name for name in weight_names(columns.names) if name not in used)
    return [name for name in named if not (is_constant(name) or is_of_particles(name))]


def find_weight(columns: Columns, given: str | None, used: Sequence[str], labels: Labels | None) -> str | None:
    """The column that the user names, or else the only candidate, if its name leaves no doubt."""
    if given is not None:
        return None if given.casefold() == _NONE else columns.find(given, _EVENT_WEIGHT_NAME, "weight")
    found = varying_weights(columns, used, labels)
    if len(found) > 1 or (found and not is_called(found[0], _EVENT_WEIGHT_NAME)):
        name = "COLUMN" if len(found) > 1 else found[0]
        raise JetsurfError(f"{' or '.join(found)} may hold event weights; say --weight {name}, {_REMEDY}")
    if found and columns.holds_lists(found[0]):
        raise JetsurfError(f"{found[0]} holds several weights for each jet; say --weight {found[0]}[0], {_REMEDY}")
    return next(iter(found), None)
