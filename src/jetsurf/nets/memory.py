"""Running out of memory, as an error that says what to lower."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from jetsurf.base.errors import JetsurfError

# PyTorch's CPU allocator, CUDA and cuBLAS all raise a plain RuntimeError, which only its text tells from others.
_NO_MEMORY = re.compile("DefaultCPUAllocator|bad_alloc|out of memory|ALLOC_FAILED")


@contextmanager
def needing_memory(device: torch.device, remedy: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not (isinstance(error, torch.OutOfMemoryError | MemoryError) or _NO_MEMORY.search(str(error))):
            raise
        raise JetsurfError(
            f"out of memory on {'cpu' if isinstance(error, MemoryError) else device}; {remedy}"
        ) from None


@contextmanager
def inference_batch(device: torch.device, size: int) -> Iterator[int]:
    """How many jets to sample or score at once within the block: `size`, or `$JETSURF_BATCH` if that is less."""
    limit = os.environ.get("JETSURF_BATCH") or str(size)
    if not (limit.isdecimal() and int(limit) > 0):
        raise JetsurfError(f"JETSURF_BATCH must be a whole number of jets from 1, not {limit!r}")
    size = min(size, int(limit))
    lower = f"set the environment variable JETSURF_BATCH to fewer than {size} jets"
    with needing_memory(device, lower if size > 1 else "not even one jet fits, so this model needs more memory"):
        yield size
