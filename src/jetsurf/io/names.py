"""What the name of a column says, in files of jets and of scores alike."""

import re

_WEIGHT_NAME = re.compile(r"w|(.*_)?(wt|wgts?)(_.*)?|.*weights?(_.*|\d+)?")


def plain_name(name: str) -> str:
    """`truthLabel` and `Truth label` are both `truth_label`."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).casefold().rstrip("_")


def is_called(name: str, pattern: re.Pattern[str]) -> bool:
    """Whether the plain name of a column, or of its field, matches as a whole."""
    return any(pattern.fullmatch(plain_name(each)) for each in {name, name.rpartition(".")[2]})


def is_weight_name(name: str) -> bool:
    return is_called(name, _WEIGHT_NAME)
