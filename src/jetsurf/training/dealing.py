"""The jets of a few steps, dealt anew by multiplicity, so that a step needs few pieces and little padding."""

import numpy as np

from jetsurf.base.seeds import generator
from jetsurf.jets import Jets, concatenate
from jetsurf.training.batches import Batches
from jetsurf.training.pieces import pieces

_STEPS = 8  # fewer than the optimisers' momentum remembers


class DealtBatches:
    """Each step takes one narrow range of the shorter jets and one of the longer, so that it holds all classes."""

    def __init__(self, batches: Batches[Jets]) -> None:
        self.batches = batches
        self._dealt: dict[int, Jets] = {}

    def __getitem__(self, step: int) -> Jets:
        if step not in self._dealt:
            self._dealt = self._deal(step)
        return self._dealt[step]

    def _deal(self, step: int) -> dict[int, Jets]:
        position = step % self.batches.per_epoch
        first = step - position % _STEPS
        steps = range(first, min(first + _STEPS, step - position + self.batches.per_epoch))
        plain = {each: self.batches[each] for each in steps}
        if len(pieces(plain[first], on_gpu=False)) == 1:  # there is too little padding to be worth saving
            return plain
        jets = concatenate(list(plain.values()))
        order, half = np.argsort(jets.multiplicity, kind="stable"), self.batches.size // 2
        shorter, longer = (x.reshape(len(steps), -1) for x in np.split(order, [half * len(steps)]))
        rows = generator(self.batches.seed, "deal", first).permutation(np.hstack([shorter, longer[::-1]]))
        return {each: jets[own] for each, own in zip(steps, rows, strict=True)}
