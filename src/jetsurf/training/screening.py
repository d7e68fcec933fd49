"""Gradients for the jets that a tagger still gets wrong, and for a weighted few of the others.

A jet's gradient is proportional to its doubt d = 1 - p(its class), which is tiny for most jets if the classes are easy
to tell apart. A pass without gradients finds d at a third of the cost. Each jet is then kept with the chance

    q = d / KEPT_DOUBT, limited to [LEAST_CHANCE, 1],

and counts 1 / q times. So the loss and its gradient keep their means, and gain little noise.
"""

import numpy as np
import torch

from jetsurf.jets import Jets
from jetsurf.models.model import Batch
from jetsurf.models.tagger import Tagger
from jetsurf.training.pieces import pieces

_KEPT_DOUBT, _LEAST_CHANCE = 0.25, 1 / 32
_FEWEST_JETS = 64  # of a batch, so that some are always kept
_HIGHEST_LOSS = 0.3  # above it, about half of the jets would be kept, and the further pass would not pay


def pays(tagger: Tagger, jets: Jets, last_loss: float | None) -> bool:
    is_easy = last_loss is not None and last_loss < _HIGHEST_LOSS
    return is_easy and len(jets) >= _FEWEST_JETS and tagger.has_usual_loss() and jets.weight is None


def screened(tagger: Tagger, jets: Jets, rng: np.random.Generator) -> list[Batch]:
    """Pieces whose losses add up to that of the jets, on average."""
    jets = jets[np.argsort(jets.multiplicity, kind="stable")]  # the order of their pieces
    with torch.no_grad():
        doubt = torch.cat([tagger.doubt(tagger.encode(piece, rng)) for piece in pieces(jets, on_gpu=False)]).numpy()
    chance = np.fmin(1, doubt / _KEPT_DOUBT).clip(_LEAST_CHANCE)  # NaN is kept, so that a divergence shows
    # Marks at a distance of 1 fall on each jet with its chance, and their number hardly varies.
    kept = np.diff(np.floor(np.cumulative_sum(chance, dtype=float, include_initial=True) + rng.random())) > 0
    parts = pieces(jets[kept], on_gpu=False)
    counts = tagger.tensor(1 / chance[kept]).split([len(piece) for piece in parts])
    return [tagger.encode(piece, rng) | {"counts_as": each} for piece, each in zip(parts, counts, strict=True)]
