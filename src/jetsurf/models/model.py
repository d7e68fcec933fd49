"""What every model has, and how it is identified and stored."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import BeforeValidator, Field
from torch import Tensor, nn

from jetsurf.base import maxima
from jetsurf.base.drawing import as_text, given_or_current
from jetsurf.base.errors import JetsurfError
from jetsurf.base.files import PathLike, as_path, digest
from jetsurf.base.settings import Settings
from jetsurf.base.version import __version__
from jetsurf.jets.features import feature_columns
from jetsurf.models.code_hash import hash_class
from jetsurf.models.storage import FORMAT, write_model
from jetsurf.nets.hardware import to_device

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Batch = dict[str, Tensor]
_NO_WEIGHTS = torch.empty(0, dtype=torch.float64)


def _columns(features: Any) -> tuple[str, ...]:
    if isinstance(features, str):
        return feature_columns([name.strip(" \"'") for name in features.strip("[] ").split(",")])
    if not (isinstance(features, list | tuple) and all(isinstance(name, str) for name in features)):
        raise ValueError("give kin, kinpid, full or a list of columns")
    return feature_columns(features)


class ModelSettings(Settings):
    cap: int = Field(40, ge=1, le=maxima.CONSTITUENTS)
    features: Annotated[tuple[str, ...], BeforeValidator(_columns)] = ()  # "kin": pT, Δη and Δφ alone


class RoundingSettings(ModelSettings):
    """Of a kind that can sample and score in bfloat16."""

    inference: Literal["float32", "bfloat16"] = "float32"


class Model(nn.Module):
    """Settings, classes and statistics, with any weights and any other models that it wraps.

    A kind of model sets `kind`. Most also set `Settings` and `presets`, and define `measure`, `rough_size` and
    `scoring_batch`. What it can do is up to the interfaces `Scorer`, `Density` and `Trainable`.
    """

    kind: ClassVar[str]
    noun: ClassVar[str] = "model"  # what messages call such a model
    Settings: ClassVar[type[ModelSettings]] = ModelSettings
    presets: ClassVar[dict[str, dict[str, Any]]] = {"small": {"steps": 1000}}  # model and training settings together
    revision: ClassVar[int] = 1  # to be raised when training, sampling or scoring changes, which renews cached stages
    adjustable: ClassVar[tuple[str, ...]] = ()  # settings that may change after training
    takes_features: ClassVar[bool] = False  # whether it can describe columns beyond pT, Δη and Δφ
    thread_safe: ClassVar[bool] = False  # whether a CPU may sample or score several batches at once

    def __init__(
        self, settings: ModelSettings, classes: Sequence[str], statistics: dict[str, Any], **wrapped: "Model"
    ) -> None:
        """Each of the `wrapped` models becomes an attribute, and is stored and loaded with this one."""
        super().__init__()
        self.check_settings(settings)
        self.settings = settings
        self.features = settings.features
        self.classes = tuple(classes)
        self.statistics = statistics
        self.record: dict[str, Any] = {}  # how it was trained, with the loss curves
        self.wrapped_models = wrapped
        for name, model in wrapped.items():
            model.describe()  # refuses one that could not be stored
            self.add_module(name, model)

    def __repr__(self) -> str:
        parameters = sum(weights.numel() for weights in self.parameters())
        sees = f"cap {self.cap}" + (f", {len(self.settings.features)} features" if self.settings.features else "")
        return f"<{self.noun} {self.kind!r} of {', '.join(self.classes)}: {sees}, {parameters:,} parameters>"

    @classmethod
    def check_settings(cls, settings: ModelSettings) -> None:
        """Refuse what this kind cannot do, before any jet is read."""
        if settings.features and not cls.takes_features:
            raise JetsurfError(
                f"{cls.kind} describes pT, Δη and Δφ alone, and cannot take {', '.join(settings.features)}; "
                "set features to kin, or use continuous or a tagger"
            )

    @classmethod
    def takes_negative_weights(cls) -> bool:
        """Whether its `loss` heeds the signs of event weights, and stays bounded with them."""
        return False

    def check_features(self, columns: Collection[str]) -> None:
        """Refuse jets whose `columns` lack one of the model's."""
        if missing := [name for name in self.settings.features if name not in columns]:
            raise JetsurfError(f"this {self.kind} needs {', '.join(missing)}, which the jets lack")

    # Not `table`, which would hide a user's layer of that name.
    def loss_table(self) -> list[dict[str, Any]]:
        """Rows for `pandas.DataFrame`: the training and the validation loss, by step and class."""
        return [
            {"step": entry["step"], "class": name, "train": entry["train"].get(name), "validation": loss}
            for entry in self.record.get("history", ())
            for name, loss in entry["validation"].items()
        ]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the loss curves on a matplotlib `Axes`, by default the current one, and return it."""
        if not (rows := [row for row in self.loss_table() if row["step"]]):  # the untrained loss would dwarf them
            raise JetsurfError(f"this {self.kind} has no record of training, so no losses to draw")
        ax = given_or_current(ax)
        for number, name in enumerate(dict.fromkeys(row["class"] for row in rows)):
            for split, dashes in (("train", ".--"), ("validation", ".-")):
                steps, losses = np.array([(row["step"], row[split]) for row in rows if row["class"] == name], float).T
                ax.plot(steps, losses, dashes, color=f"C{number}", label=as_text(f"{name}, {split}"))
        ax.set(xlabel="Step", ylabel="Loss")
        ax.legend()
        return ax

    @classmethod
    def measure(cls, settings: Any, survey: Any) -> dict[str, Any]:
        """The statistics to store with the model, as JSON values."""
        return {}

    @classmethod
    def rough_size(cls, settings: Any, classes: int) -> int:
        """About how many parameters the model would have."""
        return 0

    @classmethod
    def code_version(cls) -> dict[str, Any]:
        """What cache keys and fingerprints hold of the code: hashes of a user's own class, and a raised revision."""
        return hash_class(cls, Model) | ({} if cls.revision == 1 else {"revision": cls.revision})

    def typical_leading_pt(self) -> float | None:
        """That of its training jets, by which jets in another unit are refused. None if it is not known."""
        wrapped = (model.typical_leading_pt() for model in self.wrapped_models.values())
        return self.record.get("leading_pt") or self.estimate_leading_pt() or next(filter(None, wrapped), None)

    def estimate_leading_pt(self) -> float | None:
        """Roughly, from the statistics or the settings, for a model whose record does not have it."""
        return None

    def scoring_batch(self) -> int:
        """How many jets to evaluate at once."""
        return 256

    def forward(self, batch: Batch) -> Tensor:
        """What `DistributedDataParallel` calls, for a model that is trainable."""
        return self.loss(batch)  # type: ignore[operator]

    def parts(self) -> dict[str, list[int]]:
        """Networks that keep their own best weights: the prefix of their names, and the classes they serve."""
        return {"": list(range(len(self.classes)))}

    @property
    def cap(self) -> int:
        """The number of leading constituents that the model describes."""
        return self.settings.cap

    @property
    def device(self) -> torch.device:
        return self._any_weights().device

    @property
    def dtype(self) -> torch.dtype:
        return self._any_weights().dtype

    def _any_weights(self) -> Tensor:
        """A model without any works on the CPU, in float64."""
        return next((x for x in chain(self.parameters(), self.buffers()) if x.is_floating_point()), _NO_WEIGHTS)

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the distribution or score: it covers the weights, statistics, settings and code."""
        weights = hashlib.sha256()
        for _, tensor in sorted(self.state_dict().items()):
            weights.update(tensor.cpu().contiguous().numpy().data)
        own = self.kind, self.settings.changed(), self.classes, self.statistics, weights.hexdigest()
        wrapped = [model.fingerprint for _, model in sorted(self.wrapped_models.items())]
        return digest(*own, *self.code_version().values(), *wrapped)

    def describe(self) -> dict[str, Any]:
        """All that is stored but the weights."""
        return {
            "format": FORMAT,
            "jetsurf": __version__,
            "kind": self.kind,
            "code": self.code_version(),
            "classes": self.classes,
            "settings": self.settings.model_dump(mode="json"),
            "statistics": self.statistics,
            "training": self.record,
            "wrapped": {name: model.describe() for name, model in self.wrapped_models.items()},
        }

    def save(self, folder: PathLike) -> None:
        """Store the model in a new folder, for `jetsurf.load`."""
        write_model(as_path(folder), self.describe(), self.state_dict())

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

    def batches_at_once(self, count: int) -> int:
        """Of so many. A subclass does not inherit `thread_safe`, since it may keep state of its own."""
        return count if vars(type(self)).get("thread_safe") and self.device.type == "cpu" else 1

    def tensor(self, values: np.ndarray) -> Tensor:
        return to_device(torch.tensor(values, dtype=self.dtype if values.dtype.kind == "f" else None), self.device)
