"""The training loop of every model."""

import math
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from jetsurf.base.cautions import warn
from jetsurf.base.errors import DivergenceError, reading
from jetsurf.base.progress import Update, progress, say
from jetsurf.base.seeds import derive_seed, generator
from jetsurf.models import storage
from jetsurf.models.trainable import Trainable
from jetsurf.nets.hardware import has_fast_bfloat16
from jetsurf.training import curves
from jetsurf.training.averaging import Average
from jetsurf.training.examples import Examples
from jetsurf.training.inputs import TrainingSet
from jetsurf.training.optimizers import Optimizers
from jetsurf.training.processes import Processes
from jetsurf.training.settings import STEADY_SHARE, TrainingSettings
from jetsurf.training.signals import deferring_signals

_BLOW_UP = 1000  # a batch this many times worse than the untrained model has diverged, finite or not
_PLATEAU_CUT = 0.1
_MEASURED_TRAINING_EXAMPLES = 50_000


class _StoppedError(Exception):
    """All processes have agreed to stop for a signal."""


@dataclass
class Position:
    """How far a run has come. With the weights and the optimisers, it is all that resuming needs."""

    total: int | None  # unknown until a budget in minutes has been turned into steps
    step: int = 0
    seconds: float = 0
    rate_scale: float = 1
    stale: int = 0  # validations since any part improved
    best_loss: dict[str, float] = field(default_factory=dict)
    best_step: dict[str, int] = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)


@dataclass
class Trainer:
    """All randomness is drawn from (seed, step), so a checkpoint needs no generator state."""

    model: Trainable
    settings: TrainingSettings
    examples: TrainingSet[Any]
    seed: int
    folder: Path
    processes: Processes
    checkpoint_minutes: float
    tensorboard: bool

    def __post_init__(self) -> None:
        settings, device, self.batches = self.settings, self.model.device, self.examples.batches
        self.mixed = settings.precision == "bfloat16" or (settings.precision == "auto" and has_fast_bfloat16(device))
        self.optimizers = Optimizers(self.model, settings)
        self.parameters = list(self.model.parameters())
        self.checkpoint = self.folder / storage.CHECKPOINT
        self.best: dict[str, torch.Tensor] = {}
        self.average = Average(self.model, settings.average)
        in_epochs = None if settings.epochs is None else math.ceil(settings.epochs * self.batches.per_epoch)
        self.position = Position(min(filter(None, (settings.steps, in_epochs)), default=None))
        measured = min(self.examples.validation.count, _MEASURED_TRAINING_EXAMPLES)
        self.measured_examples = self.batches.sample()[np.arange(min(measured, self.batches.rows.count))]
        if settings.reflections and not self.examples.reflect:
            warn("These jets are not mirror-symmetric, so they are trained on without reflections.")
        if self.processes.on_rank_zero(self.checkpoint.exists):
            self._restore()
        self.replica: nn.Module = self.model
        if self.processes.size > 1:
            self.replica = nn.parallel.DistributedDataParallel(
                self.model, find_unused_parameters=len(self.model.parts()) > 1
            )

    def gradient(self, step: int) -> float:
        """Leave the gradient of one batch's mean loss in the model, and return this process's share of the loss."""
        examples, rng = self.batches[step], generator(self.seed, "step", step)
        if self.examples.reflect:
            examples = self.examples.reflect(examples, rng)
        batch = self.model.encode(examples, rng)
        share = {name: values[self.processes.rank :: self.processes.size] for name, values in batch.items()}
        _seed_dropout(self.model.device, derive_seed(self.seed, "dropout", step, self.processes.rank))
        with torch.autocast(self.model.device.type, torch.bfloat16, enabled=self.mixed):
            loss = self.replica(share) / len(examples)
        (loss * self.processes.size).backward()  # DistributedDataParallel averages over processes
        return loss.item()

    def run(self) -> None:
        """Train until the budget is spent or validation stalls, and leave the best weights in the model."""
        with (
            deferring_signals() as self.request,
            progress(f"training {self.model.kind}", 1, self._share_done()) as update,
        ):
            try:
                self._train(update)
            except _StoppedError:
                if self.position.history:
                    self._save()
                say(f"Stopped at step {self.position.step:,}. The same command goes on from there.")
                self.request.exit()
        if self.request.signal:
            self.request.exit()
        if 0 in self.position.best_step.values():
            self._explain_untrained()
        self.model.load_state_dict(self.best)
        self.model.eval()

    def _train(self, update: Update) -> None:
        position, minutes = self.position, self.settings.minutes
        started, saved = time.monotonic() - position.seconds, time.monotonic()
        if self._validation_due():  # the first, or one that a signal cut short
            self._validate()
            if position.step:
                self._save()
        while not self._finished():
            loss = self.gradient(position.step)
            norm = nn.utils.clip_grad_norm_(self.parameters, self.settings.clip, foreach=True).item()
            now = time.monotonic()
            overdue = now - saved >= 60 * self.checkpoint_minutes
            # Every process acts on rank 0's clock, and on anyone's signal.
            loss, position.seconds, overdue, stopping = self.processes.sum(  # type: ignore[assignment]
                loss, self.processes.is_rank_zero * (now - started), overdue, self.request.signal
            )
            self._check(loss if math.isfinite(norm) else math.nan)
            self.optimizers.step(self._rate())
            position.step += 1
            self.average.update(position.step)
            steady = STEADY_SHARE[self.settings.schedule]
            if position.total is None and minutes and position.seconds >= steady * 60 * minutes:
                position.total = position.step * round(1 / steady)
            if stopping:
                raise _StoppedError
            if validating := self._validation_due():
                self._validate()
            # Nothing is saved before a step has fitted into memory, so the folder stays free for a smaller batch.
            if validating or overdue or position.step == 1:
                self._save()
                saved = time.monotonic()
            self._report(update, loss)

    def _validation_due(self) -> bool:
        step, history = self.position.step, self.position.history
        every = self.settings.validate_every or self.batches.per_epoch
        return (step % every == 0 or step == self.position.total) and not (history and history[-1]["step"] == step)

    def _explain_untrained(self) -> None:
        """A model that has diverged is worse on its training jets too. One that has overfitted is better there."""
        first, last = (_mean(self.position.history[index]["train"]) for index in (0, -1))
        self._check(last, blow_up=1)
        cause = "overfitted: only its training loss fell" if last < first else "learned nothing"
        warn(
            f"The {self.model.kind} {cause}. No step lowered the validation loss, so the model keeps untrained weights."
        )

    def record(self) -> dict[str, Any]:
        position = self.position
        return {
            "steps": position.total or 2 * position.step * round(1 / STEADY_SHARE[self.settings.schedule]),
            "steps_done": position.step,
            "best_step": position.best_step,
            "seconds": position.seconds,
            "precision": "bfloat16" if self.mixed else "float32",
            "device": self.model.device.type,
            "processes": self.processes.size,
            "training_jets": self.batches.rows.count,
            "validation_jets": self.examples.validation.count,
            "history": position.history,
        }

    def _rate(self) -> float:
        return self.settings.rate(self.position.step, self.position.total) * self.position.rate_scale

    def _finished(self) -> bool:
        return self.position.step == self.position.total or self.position.stale == self.settings.patience

    def _share_done(self) -> float:
        if self.position.total is None:
            return self.position.seconds / (60 * (self.settings.minutes or 1))
        return self.position.step / self.position.total

    def _report(self, update: Update, loss: float) -> None:
        validation = _mean(self.position.history[-1]["validation"])
        update(self._share_done(), f"step {self.position.step:,}, loss {loss:.4g}, validation {validation:.4g}")

    def _check(self, loss: float, blow_up: float = _BLOW_UP) -> None:
        untrained = max(map(abs, self.position.history[0]["validation"].values())) if self.position.history else loss
        if not math.isfinite(loss) or loss > blow_up * (1.5 * abs(untrained) + 0.5):
            kept = f". The last good weights are in {self.checkpoint}" if self.position.step else ""
            raise DivergenceError(
                f"the loss diverged to {loss:.3g} at step {self.position.step:,}; try a lower learning_rate{kept}"
            )

    def _mean_losses(self, batches: Iterable[Examples]) -> dict[str, float]:
        """Per class, in float32, without dropout, and with the same noise every time."""
        classes = self.model.classes
        sums = np.zeros((2, len(classes)))
        for index, examples in enumerate(batches):
            if index % self.processes.size == 0 and any(self.processes.sum(self.request.signal)):
                raise _StoppedError
            if index % self.processes.size == self.processes.rank:
                for label in np.unique(examples.label).tolist():
                    own = examples[examples.label == label]
                    batch = self.model.encode(own, generator(self.seed, "validation", index, label))
                    sums[:, label] += self.model.loss(batch).item(), len(own)
        totals, counts = np.reshape(self.processes.sum(*sums.ravel()), sums.shape)
        return {name: total / count for name, total, count in zip(classes, totals, counts, strict=True) if count}

    def _validate(self) -> None:
        """The position changes only after the last batch, so a validation that is cut short can be done again."""
        position, size, sample = self.position, self.batches.size, self.measured_examples
        self.model.eval()
        with torch.no_grad(), self.average.in_use():
            weights = {name: values.clone() for name, values in self.model.state_dict().items()}
            validation = self._mean_losses(self.examples.validation.in_order(size))
            train = self._mean_losses(sample[start : start + size] for start in range(0, len(sample), size))
        self.model.train()
        # Overfitting raises the validation loss without limit, so that need only be finite.
        self._check(_mean(train) if math.isfinite(_mean(validation)) else _mean(validation))
        position.stale += 1
        for prefix, labels in self.model.parts().items():
            # Weighted as in training, or a tagger that has learned its classes' odds would seem to have lost.
            losses = [validation[self.model.classes[label]] for label in labels]
            loss = float(np.average(losses, weights=self.examples.counts[labels]))
            if loss < position.best_loss.get(prefix, math.inf):
                position.best_loss[prefix], position.best_step[prefix], position.stale = (loss, position.step, 0)
                self.best |= {name: weights[name] for name in weights if name.startswith(prefix)}
        entry = {"step": position.step, "epoch": position.step / self.batches.per_epoch, "seconds": position.seconds}
        position.history.append(entry | {"learning_rate": self._rate(), "train": train, "validation": validation})
        if (
            self.settings.schedule == "plateau"
            and position.stale
            and not position.stale % self.settings.plateau_patience
        ):
            position.rate_scale *= _PLATEAU_CUT

    def _save(self) -> None:
        def write() -> None:
            groups = {"weights": self.model.state_dict(), "best": self.best, "average": self.average.weights}
            tensors = {f"{group}/{name}": value for group, named in groups.items() for name, value in named.items()}
            description = self.model.describe() | {"position": asdict(self.position)}
            storage.write_tensors(self.checkpoint, tensors | self.optimizers.tensors(), description)
            curves.write_lines(self.folder, self.position.history)
            if self.tensorboard:
                curves.write_tensorboard(self.folder, self.position.history)

        self.processes.on_rank_zero(write)

    def _restore(self) -> None:
        groups, description = storage.read_checkpoint(self.checkpoint)
        with reading(self.checkpoint):
            self.model.load_state_dict(groups["weights"])
            self.best, self.position = groups["best"], Position(**description["position"])
            if self.position.step:  # the optimisers have no state before
                self.optimizers.restore(groups)
            if self.settings.average:
                self.average.restore(groups["average"])
        say(f"Going on from step {self.position.step:,}.")


def _mean(losses: dict[str, float]) -> float:
    return float(np.mean(list(losses.values())))


def _seed_dropout(device: torch.device, seed: int) -> None:
    own = torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
    own.manual_seed(seed)
