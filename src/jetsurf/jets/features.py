"""The standard columns of a constituent beyond pT, Δη and Δφ. They have JetClass's names, without its `part_`."""

from collections.abc import Collection, Sequence

CHARGE = "charge"
TYPES = ("isChargedHadron", "isNeutralHadron", "isPhoton", "isElectron", "isMuon")  # each is 0 or 1
IMPACT_PARAMETERS = ("d0val", "d0err", "dzval", "dzerr")  # in mm, and 0 for neutral particles

FEATURE_SETS = {"kin": (), "kinpid": (CHARGE, *TYPES), "full": (CHARGE, *TYPES, *IMPACT_PARAMETERS)}
STANDARD = FEATURE_SETS["full"]

Features = str | Sequence[str]  # a set's name, or a list of sets and columns


def feature_name(column: str) -> str:
    return column.removeprefix("part_")


def feature_columns(features: Features) -> tuple[str, ...]:
    """The columns of a set, or of a list of sets and columns. The standard ones come first, in their own order.

    >>> feature_columns(["puppi", "part_d0val", "kin"])
    ('d0val', 'puppi')
    """
    names = [name.strip() for name in (features.split(",") if isinstance(features, str) else features)]
    bare = [feature_name(name) for name in names if name]
    columns = dict.fromkeys(column for name in bare for column in FEATURE_SETS.get(name, (name,)))
    return (*(name for name in STANDARD if name in columns), *(name for name in columns if name not in STANDARD))


def usable_together(columns: Collection[str]) -> tuple[str, ...]:
    """The types are one category, so all five come or none."""
    return tuple(name for name in columns if name not in TYPES or set(TYPES) <= set(columns))
