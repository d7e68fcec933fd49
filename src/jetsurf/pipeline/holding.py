"""Jets kept in memory between the passes that one stage makes over them."""

from collections.abc import Iterator

from jetsurf.io.stream import JetStream
from jetsurf.jets import Jets

_HELD_BYTES = 2**28


def bytes_of(jets: Jets) -> int:
    return sum(column.nbytes for column in jets.columns_with(jets.features))


def held(source: JetStream) -> JetStream:
    """The same jets. After one whole pass they come from memory, unless they are too many."""
    kept: list[Jets] = []

    def first_pass() -> Iterator[Jets]:
        seen, size = [], 0
        for jets in source:
            seen.append(jets)
            if (size := size + bytes_of(jets)) > _HELD_BYTES:
                seen.clear()
            yield jets
        kept[:] = seen

    return JetStream(lambda: kept or first_pass())
