"""The largest inputs that are accepted. docs/scale.md lists them."""

from jetsurf.base.errors import JetsurfError

CONSTITUENTS = 1024
DELTA_ETA = 50
CLASSES = 1024
JETS = 2_000_000_000
VOCABULARY = 2_000_000
PARAMETERS = 2_000_000_000
COLUMNS = 4096
BLOCK_BYTES = 2**30  # one block of a file that has to be unpacked whole
DESCRIPTION_BYTES = 2**26


def check(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise JetsurfError(f"{count:,} {what} is past the limit of {limit:,}")
