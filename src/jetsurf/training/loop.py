"""The training loop of every model."""

import math
import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from jetsurf.base.cautions import warn
from jetsurf.base.errors import DivergenceError, reading
from jetsurf.base.progress import Update, progress, say
from jetsurf.base.seeds import derive_seed, generator
from jetsurf.models import storage
from jetsurf.models.trainable import Trainable
from jetsurf.nets.hardware import to_host
from jetsurf.training import curves
from jetsurf.training.averaging import Average
from jetsurf.training.dealing import DealtBatches
from jetsurf.training.examples import Examples
from jetsurf.training.inputs import TrainingSet
from jetsurf.training.processes import Processes
from jetsurf.training.settings import STEADY_SHARE, TrainingSettings
from jetsurf.training.signals import deferring_signals
from jetsurf.training.steps import Steps

_BLOW_UP = 1000  # a batch this many times worse than the untrained model has diverged, finite or not
_PLATEAU_CUT = 0.1
_MEASURED_TRAINING_EXAMPLES = 50_000
_GPU_STEPS_PER_CHECK = 32  # reading a loss makes the host wait for the GPU
_GPU_VALIDATION_BATCHES = 4  # at once, since they need no memory for gradients


class _StoppedError(Exception):
    """All processes have agreed to stop for a signal."""


@dataclass
class Position:
    """How far a run has come. With the weights and the optimisers, it is all that resuming needs."""

    total: int | None  # unknown until a budget in minutes has been turned into steps
    step: int = 0
    seconds: float = 0
    rate_scale: float = 1
    last_loss: float | None = None  # decides whether the next batch is screened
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
        settings, self.batches = self.settings, self.examples.batches
        self.steps, self.on_gpu = Steps(self.model, settings, self.processes), self.model.device.type == "cuda"
        deals = getattr(self.model, "trims_padding", False) and not self.on_gpu  # a GPU needs few shapes
        self.dealt = DealtBatches(self.batches) if deals else self.batches
        self.checkpoint = self.folder / storage.CHECKPOINT
        self.best: dict[str, torch.Tensor] = {}
        self.average = Average(self.model, settings.average)
        in_epochs = None if settings.epochs is None else math.ceil(settings.epochs * self.batches.per_epoch)
        self.position = Position(min(filter(None, (settings.steps, in_epochs)), default=None))
        measured = min(self.examples.validation.count, _MEASURED_TRAINING_EXAMPLES)
        self.measured_examples = self.batches.sample()[np.arange(min(measured, self.batches.rows.count))]
        if settings.reflections and not self.examples.reflect and not self.model.settings.features:
            warn("These jets are not mirror-symmetric, so they are trained on without reflections.")
        if self.processes.on_rank_zero(self.checkpoint.exists):
            self._restore()

    def take_step(self, step: int) -> torch.Tensor:
        """Update the weights with one batch, and return this process's share of its loss."""
        examples, rng = self.dealt[step], generator(self.seed, "step", step)
        if self.examples.reflect:
            examples = self.examples.reflect(examples, rng)
        _seed_dropout(self.steps.device, derive_seed(self.seed, "dropout", step, self.processes.rank))
        return self.steps.take(examples, rng, self._rate(), self.position.last_loss)

    def run(self) -> None:
        """Train until the budget is spent or validation stalls, and leave the best weights in the model."""
        with (
            closing(self.steps),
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
            first, losses = position.step, self._steps_until_check()
            now = time.monotonic()
            overdue = now - saved >= 60 * self.checkpoint_minutes
            # Every process acts on rank 0's clock, and on anyone's signal.
            *losses, position.seconds, overdue, stopping = self.processes.sum(  # type: ignore[assignment]
                *losses, self.processes.is_rank_zero * (now - started), overdue, self.request.signal
            )
            for step, loss in enumerate(losses, first):
                self._check(loss, step)
                position.last_loss = loss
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
            self._report(update, float(np.mean(losses)))

    def _steps_until_check(self) -> list[float]:
        """Take some steps, and read their losses at once. No validation or checkpoint falls between them."""
        position, losses = self.position, []
        while True:
            losses.append(self.take_step(position.step))
            position.step += 1
            self.average.update(position.step)
            if not self.on_gpu or position.step % _GPU_STEPS_PER_CHECK == 1 or self._validation_due():
                return torch.stack(losses).tolist()

    def _validation_due(self) -> bool:
        step, history = self.position.step, self.position.history
        every = self.settings.validate_every or self.batches.per_epoch
        return (step % every == 0 or step == self.position.total) and not (history and history[-1]["step"] == step)

    def _explain_untrained(self) -> None:
        """A model that has diverged is worse on its training jets too. One that has overfitted is better there."""
        first, last = (_mean(self.position.history[index]["train"]) for index in (0, -1))
        self._check(last, self.position.step, blow_up=1)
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
            "precision": "bfloat16" if self.steps.mixed else "float32",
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

    def _check(self, loss: float, step: int, blow_up: float = _BLOW_UP) -> None:
        untrained = max(map(abs, self.position.history[0]["validation"].values())) if self.position.history else loss
        if not math.isfinite(loss) or loss > blow_up * (1.5 * abs(untrained) + 0.5):
            kept = f". The last good weights are in {self.checkpoint}" if step else ""
            raise DivergenceError(f"the loss diverged to {loss:.3g} at step {step:,}; try a lower learning_rate{kept}")

    def _mean_losses(self, batches: Iterable[Examples]) -> dict[str, float]:
        """Per class, in float32, without dropout, and with the same noise every time."""
        classes = self.model.classes
        sums, counts = torch.zeros(len(classes), dtype=torch.float64, device=self.steps.device), np.zeros(len(classes))
        for index, examples in enumerate(batches):
            if index % self.processes.size == 0 and any(self.processes.sum(self.request.signal)):
                raise _StoppedError
            if index % self.processes.size == self.processes.rank:
                for label in np.unique(examples.label).tolist():
                    own = examples[examples.label == label]
                    for batch in self.steps.encode(own, generator(self.seed, "validation", index, label)):
                        sums[label].add_(self.model.loss(batch))
                    counts[label] += len(own)
        totals, counts = np.reshape(self.processes.sum(*sums.tolist(), *counts), (2, -1))
        return {name: total / count for name, total, count in zip(classes, totals, counts, strict=True) if count}

    def _validate(self) -> None:
        """The position changes only after the last batch, so a validation that is cut short can be done again."""
        position, sample = self.position, self.measured_examples
        size = self.batches.size * (_GPU_VALIDATION_BATCHES if self.on_gpu else 1)
        self.model.eval()
        with torch.no_grad(), self.average.in_use():
            weights = {name: values.clone() for name, values in self.model.state_dict().items()}
            validation = self._mean_losses(self.examples.validation.in_order(size))
            train = self._mean_losses(sample[start : start + size] for start in range(0, len(sample), size))
        self.model.train()
        # Overfitting raises the validation loss without limit, so that need only be finite.
        self._check(_mean(train) if math.isfinite(_mean(validation)) else _mean(validation), position.step)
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
            tensors |= self.steps.optimizers.tensors()
            on_host = dict(zip(tensors, to_host(*tensors.values()), strict=True))
            storage.write_tensors(self.checkpoint, on_host, description)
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
                self.steps.optimizers.restore(groups)
            if self.settings.average:
                self.average.restore(groups["average"])
        say(f"Going on from step {self.position.step:,}.")


def _mean(losses: dict[str, float]) -> float:
    return float(np.mean(list(losses.values())))


def _seed_dropout(device: torch.device, seed: int) -> None:
    own = torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
    own.manual_seed(seed)
