"""What the training loop and storage need of any model."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from jetsurf.base import maxima
from jetsurf.base.errors import JetsurfError
from jetsurf.base.files import PathLike, digest
from jetsurf.base.progress import progress
from jetsurf.base.settings import Settings
from jetsurf.jets import Jets

Batch = dict[str, Tensor]


class ModelSettings(Settings):
    cap: int = Field(40, ge=1, le=maxima.CONSTITUENTS)


class RoundingSettings(ModelSettings):
    """Of a kind that can sample and score in bfloat16."""

    inference: Literal["float32", "bfloat16"] = "float32"


@dataclass(frozen=True)
class Survey:
    """What a model may learn of its training jets before the first step."""

    sample: Jets
    multiplicities: np.ndarray  # jets of the whole training set, (classes, cap + 1)


class Model(nn.Module):
    """A network with its classes, its settings and the statistics of its training jets.

    A kind of model sets `kind`, and defines `encode` and `loss`. Most also set `Settings` and `presets`, and define
    `measure`, `rough_size` and `scoring_batch`.
    """

    kind: ClassVar[str]
    noun: ClassVar[str] = "model"  # what messages call such a model
    Settings: ClassVar[type[ModelSettings]] = ModelSettings
    presets: ClassVar[dict[str, dict[str, Any]]] = {"small": {"steps": 1000}}  # model and training settings together
    code: ClassVar[tuple[str, ...]] = ()  # for a user's own class, a hash of its methods
    adjustable: ClassVar[tuple[str, ...]] = ()  # settings that may change after training

    def __init__(self, settings: ModelSettings, classes: Sequence[str], statistics: dict[str, Any]) -> None:
        super().__init__()
        self.settings = settings
        self.classes = tuple(classes)
        self.statistics = statistics
        self.record: dict[str, Any] = {}  # how it was trained, with the loss curves

    @classmethod
    def measure(cls, settings: Any, survey: Survey) -> dict[str, Any]:
        """The statistics to store with the model, as JSON values."""
        return {}

    @classmethod
    def rough_size(cls, settings: Any, classes: int) -> int:
        """About how many parameters the model would have."""
        return 0

    def scoring_batch(self) -> int:
        """How many jets to evaluate at once."""
        return 256

    def encode(self, jets: Jets, rng: np.random.Generator) -> Batch:
        """The tensors that `loss` needs, with one row per jet and all of its random draws."""
        raise NotImplementedError

    def loss(self, batch: Batch) -> Tensor:
        """The sum over the batch's jets."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> Tensor:
        return self.loss(batch)

    def score(self, jets: Jets, signal: str, background: str) -> np.ndarray:
        """Per jet, ln p(signal) - ln p(background) or a tagger's estimate of it. NaN for an empty jet."""
        raise NotImplementedError

    def parts(self) -> dict[str, list[int]]:
        """Networks that keep their own best weights: the prefix of their names, and the classes they serve."""
        return {"": list(range(len(self.classes)))}

    @property
    def cap(self) -> int:
        """The number of leading constituents that the model describes."""
        return self.settings.cap

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def dtype(self) -> torch.dtype:
        return next(self.parameters()).dtype

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the distribution or score: it covers the weights, the statistics and every setting."""
        weights = hashlib.sha256()
        for _, tensor in sorted(self.state_dict().items()):
            weights.update(tensor.cpu().contiguous().numpy().data)
        return digest(
            self.kind, self.settings.changed(), self.classes, self.statistics, weights.hexdigest(), *self.code
        )

    def save(self, folder: PathLike) -> None:
        """Store the model in a new folder, for `jetsurf.load`."""
        from jetsurf.models.storage import save

        save(self, folder)

    @property
    def rounds(self) -> bool:
        return getattr(self.settings, "inference", None) == "bfloat16"

    @contextmanager
    def rounding(self, allowed: bool = True) -> Iterator[None]:
        """Matrix products in bfloat16, if the settings ask for it."""
        if not (allowed and self.rounds):
            yield
            return
        # Inference mode would convert the weights anew for every product.
        with torch.inference_mode(False), torch.no_grad(), torch.autocast(self.device.type, torch.bfloat16):
            yield

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, device=self.device, dtype=self.dtype if values.dtype.kind == "f" else None)

    def per_jet(self, jets: Jets, compute: Callable[[Jets], Tensor], size: int, empty: float) -> np.ndarray:
        """Run `compute` on batches of the leading constituents. Jets without any get the value `empty`."""
        if not isinstance(jets, Jets):
            raise JetsurfError(f"expected Jets, not {type(jets).__name__}; jetsurf.read gives them")
        if jets.cap is not None and jets.cap < self.cap and (jets.multiplicity == jets.cap).any():
            raise JetsurfError(
                f"the jets were cut to {jets.cap} constituents, but the model describes {self.cap}: "
                "it would take a cut jet for one that ends there"
            )
        jets = jets.leading(self.cap)
        result = np.full(len(jets), empty)
        with torch.inference_mode():
            for rows, batch in _by_multiplicity(jets, size):
                result[rows] = compute(batch).double().cpu().numpy()
                if np.isnan(result[rows]).any():
                    raise JetsurfError(f"the model gives NaN for jet {rows[np.isnan(result[rows])][0]}")
        return result


def _by_multiplicity(jets: Jets, size: int) -> Iterator[tuple[np.ndarray, Jets]]:
    """Batches of jets of like size, which need little padding."""
    counts = jets.multiplicity
    order = np.argsort(counts, kind="stable")[np.count_nonzero(counts == 0) :]
    with progress("scoring", len(order)) as update:
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            yield rows, jets[rows].with_slots(int(counts[rows[-1]]))
            update(start + len(rows))
