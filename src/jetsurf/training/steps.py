"""One step of training: the loss, its gradient and the update. On a GPU, a CUDA graph replays it in one launch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from jetsurf.models.model import Batch
from jetsurf.models.tagger import Tagger
from jetsurf.models.trainable import Trainable
from jetsurf.nets.hardware import has_fast_bfloat16
from jetsurf.training import screening
from jetsurf.training.optimizers import Optimizers
from jetsurf.training.pieces import pieces
from jetsurf.training.processes import Processes
from jetsurf.training.settings import TrainingSettings

_CAPTURE = True


class Steps:
    def __init__(self, model: Trainable, settings: TrainingSettings, processes: Processes) -> None:
        self.model, self.clip, self.processes, self.device = model, settings.clip, processes, model.device
        precision, self.on_cpu = settings.precision, self.device.type == "cpu"
        self.mixed = precision == "bfloat16" or (precision == "auto" and has_fast_bfloat16(self.device))
        self.optimizers, self.parameters = Optimizers(model, settings), list(model.parameters())
        self.replica: nn.Module = model
        if processes.size > 1:
            self.replica = nn.parallel.DistributedDataParallel(model, find_unused_parameters=len(model.parts()) > 1)
        self.trims = getattr(model, "trims_padding", False) and processes.size == 1
        static = _CAPTURE and getattr(model, "static_shapes", False)
        self.graphs = Graphs() if static and self.device.type == "cuda" and processes.size == 1 else None

    def encode(self, examples: Any, rng: np.random.Generator) -> list[Batch]:
        """Pieces whose losses add up to that of the examples."""
        parts = pieces(examples, not self.on_cpu) if self.trims else [examples]
        return [self.model.encode(part, rng) for part in parts]

    def take(self, examples: Any, rng: np.random.Generator, rate: float, last_loss: float | None = None) -> Tensor:
        """This process's share of the batch's mean loss, or NaN if its gradient is not finite. It waits for no GPU."""
        model, own = self.model, slice(self.processes.rank, None, self.processes.size)
        if self.trims and self.on_cpu and isinstance(model, Tagger) and screening.pays(model, examples, last_loss):
            with self._rounding():
                batches = screening.screened(model, examples, rng)
        else:
            batches = [{name: values[own] for name, values in batch.items()} for batch in self.encode(examples, rng)]
        self.optimizers.rate.fill_(rate)
        update = partial(self._update, count=len(examples))
        return self.graphs.run(update, batches) if self.graphs else update(batches)

    def _rounding(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed)

    def _update(self, batches: list[Batch], count: int) -> Tensor:
        total = torch.zeros((), device=self.device)
        for batch in batches:
            with self._rounding():
                loss = self.replica(batch) / count
            (loss * self.processes.size).backward()  # DistributedDataParallel averages over processes
            total += loss.detach()
        norm = nn.utils.clip_grad_norm_(self.parameters, self.clip, foreach=True)
        self.optimizers.step()
        return total.where(norm.isfinite(), torch.nan)

    def close(self) -> None:
        """Free the graphs now. The garbage collector might do so during a later capture, which that would break."""
        if self.graphs:
            self.graphs.captured.clear()


class Graphs:
    """A CUDA graph for each shape of batch. The first batch of a shape runs eagerly, and so warms the GPU up."""

    def __init__(self) -> None:
        self.stream, self.pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        self.seen: set[tuple[torch.Size, ...]] = set()
        self.captured: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]] = {}

    def run(self, update: Callable[[list[Batch]], Tensor], batches: list[Batch]) -> Tensor:
        given = [values for batch in batches for values in batch.values()]
        shapes = tuple(values.shape for values in given)
        if shapes not in self.seen:
            self.seen.add(shapes)
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                loss = update(batches)
            torch.cuda.current_stream().wait_stream(self.stream)
            return loss
        if shapes not in self.captured:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, self.pool, self.stream):  # this records the work, and does none of it
                self.captured[shapes] = graph, given, update(batches)
        graph, inputs, loss = self.captured[shapes]
        for place, values in zip(inputs, given, strict=True):
            place.copy_(values)
        graph.replay()
        return loss.clone()
