"""The standard columns of a constituent beyond pT, Δη and Δφ. They have JetClass's names, without its `part_`."""

from collections.abc import Sequence

CHARGE = "charge"
TYPES = ("isChargedHadron", "isNeutralHadron", "isPhoton", "isElectron", "isMuon")  # each is 0 or 1
IMPACT_PARAMETERS = ("d0val", "d0err", "dzval", "dzerr")  # in mm, and 0 for neutral particles

FEATURE_SETS = {"kin": (), "kinpid": (CHARGE, *TYPES), "full": (CHARGE, *TYPES, *IMPACT_PARAMETERS)}


def feature_columns(features: str | Sequence[str]) -> tuple[str, ...]:
    """The columns of a set, or of a list of sets and columns. The standard ones come first, in their own order.

    >>> feature_columns(["puppi", "part_d0val", "kin"])
    ('d0val', 'puppi')
    """
    names = [name.strip() for name in (features.split(",") if isinstance(features, str) else features)]
    standard = FEATURE_SETS["full"]
    bare = [short if (short := name.removeprefix("part_")) in standard else name for name in names if name]
    columns = dict.fromkeys(column for name in bare for column in FEATURE_SETS.get(name, (name,)))
    return (*(name for name in standard if name in columns), *(name for name in columns if name not in standard))
