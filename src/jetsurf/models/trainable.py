"""What the training loop needs of a model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from jetsurf.jets import Jets
from jetsurf.jets.reflections import symmetries
from jetsurf.models.model import Batch, Model


@dataclass(frozen=True)
class Survey:
    """What a model of jets may `measure` before the first step."""

    sample: Jets  # drawn by their event weights, if they have any
    multiplicities: np.ndarray  # jets of the whole training set, (classes, cap + 1), weighted likewise
    weighted: Jets | None = None  # the jets that the sample was then drawn from

    def mirrors(self, features: Sequence[str]) -> np.ndarray:
        """Those that are symmetries. A jet that was drawn twice is no more evidence than it was once."""
        return symmetries(self.weighted or self.sample, features)


class Trainable(Model, ABC):
    """Any model that defines `encode` and `loss`, whether or not it names this class as a base.

    Its examples may be of any type; those of densities and taggers are `Jets`.
    """

    # True if the shapes of a batch alone decide what `loss` runs, and it copies nothing from or to the host: no
    # `torch.tensor`, `.item()` or boolean index. A GPU then replays each step as one CUDA graph.
    static_shapes: ClassVar[bool] = False

    @property
    def trims_padding(self) -> bool:
        """Whether a jet's loss depends on neither its padding nor the other jets, so that batches may be cut up."""
        return False

    @abstractmethod
    def encode(self, examples: Any, rng: np.random.Generator, /) -> Batch:
        """The tensors that `loss` needs, with one row per example and all of its random draws."""

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """The sum over the batch's examples."""

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        if cls is Trainable:
            return issubclass(other, Model) and hasattr(other, "encode") and hasattr(other, "loss")
        return NotImplemented
