"""A batch as a few pieces of like multiplicity, each cut to its longest jet, so that little work goes to padding."""

from itertools import pairwise

import numpy as np

from jetsurf.jets import Jets

# What a further pass through a small network costs, in slots.
_CPU_PASS, _GPU_PASS = 600, 30_000
# Each shape needs a CUDA graph of its own. So a GPU rounds the slots up, and sets only the longest jets apart.
_GPU_SLOTS, _GPU_SHORT_SHARE = 16, 7 / 8


def pieces(jets: Jets, on_gpu: bool) -> list[Jets]:
    counts = jets.multiplicity
    order = np.argsort(counts, kind="stable")
    slots = counts[order]
    if on_gpu:
        slots = np.minimum(slots + -slots % _GPU_SLOTS, jets.pt.shape[1])
        short = int(_GPU_SHORT_SHARE * len(jets))
        cuts = [short] if _saved_slots(slots)[short - 1] > _GPU_PASS else []
    else:
        cuts = _paying_cuts(slots)
    return [jets.with_slots(int(slots[end - 1]))[order[start:end]] for start, end in pairwise([0, *cuts, len(jets)])]


def _saved_slots(slots: np.ndarray) -> np.ndarray:
    """By a cut after each jet."""
    return np.arange(1, len(slots) + 1) * (slots[-1] - slots)


def _paying_cuts(slots: np.ndarray) -> list[int]:
    saved = _saved_slots(slots)
    if saved.max() <= _CPU_PASS:
        return []
    cut = int(saved.argmax()) + 1
    return [*_paying_cuts(slots[:cut]), cut, *(cut + later for later in _paying_cuts(slots[cut:]))]
