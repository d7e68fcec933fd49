"""Sampling to a file, in shards."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from jetsurf.base import files, maxima
from jetsurf.base.errors import JetsurfError
from jetsurf.base.heap import release_freed_memory
from jetsurf.base.progress import progress
from jetsurf.base.settings import whole_number
from jetsurf.io.reading import stream
from jetsurf.io.stream import JetStream
from jetsurf.io.writing import check_ending, write
from jetsurf.jets import Jets, class_index
from jetsurf.jets.identity import checksum
from jetsurf.models.density import BLOCK, Density, Sampled
from jetsurf.models.model import Model
from jetsurf.pipeline.holding import bytes_of
from jetsurf.pipeline.shards import Shards, Worker

_BLOCKS_PER_RELEASE = 8  # of freed memory, which the next block must page in again


def sample_to_file(
    model: Model,
    out: Path,
    count: int,
    classes: Sequence[str],
    *,
    seed: int,
    worker: Worker,
    overwrite: bool = False,
    compact: bool = False,
) -> bool:
    """Write the jets of `model.sample(count, name, seed=seed)` for each class in turn. Says whether all are done."""
    if not isinstance(model, Density):
        raise JetsurfError(f"{model.kind} is a {model.noun}, and cannot sample")
    names = list(dict.fromkeys(model.classes[class_index(model.classes, name)] for name in classes))
    count = whole_number(count, "the number of jets", 1)
    maxima.check(count * len(names), maxima.JETS, "jets")
    check_ending(out)
    blocks = math.ceil(count / BLOCK)
    key = files.digest("sample", model.fingerprint, names, count, whole_number(seed, "seed", 0), model.top_k)

    def size(shard: int) -> int:
        return min(BLOCK, count - shard % blocks * BLOCK)

    def read(shard: int, path: Path) -> Jets:
        jets = stream(path).collect()
        if len(jets) != size(shard):
            raise JetsurfError(f"{path} is damaged; delete it and run again")
        return jets

    shards = Shards(
        out, key, blocks * len(names), worker, overwrite, partial(write, overwrite=True, compact=True), read
    )

    def work(mine: list[int]) -> None:
        def drawn(label: int) -> Iterator[Sampled]:
            counts = {shard % blocks: size(shard) for shard in mine if shard // blocks == label}
            return model.sample_blocks(counts, names[label], seed)

        with progress(f"sampling {model.kind}", len(mine)) as update:
            both = zip(mine, chain.from_iterable(map(drawn, range(len(names)))), strict=True)
            for done, (shard, (jets, _)) in enumerate(both, 1):
                shards.add(shard, jets, bytes_of(jets))
                update(done)
                if not done % _BLOCKS_PER_RELEASE:
                    release_freed_memory()

    def stored(label: int) -> Iterator[Jets]:
        return (shards[shard] for shard in range(label * blocks, (label + 1) * blocks))

    def merge() -> None:
        sums = [checksum(np.array([checksum(jets.ids) for jets in stored(k)], np.uint64)) for k in range(len(names))]
        origins = frozenset(model.origin(name, seed, count, total) for name, total in zip(names, sums, strict=True))
        whole = JetStream(lambda: (jets.replace(origins=origins) for k in range(len(names)) for jets in stored(k)))
        write(whole, out, overwrite=overwrite, compact=compact, job=key)

    return shards.run(work, merge)
