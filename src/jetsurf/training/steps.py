"""One step of training: the loss, its gradient and the update. On a GPU, a CUDA graph replays it in one launch."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from jetsurf.models.model import Batch
from jetsurf.models.trainable import Trainable
from jetsurf.nets.hardware import has_fast_bfloat16
from jetsurf.training.optimizers import Optimizers
from jetsurf.training.processes import Processes
from jetsurf.training.settings import TrainingSettings

_CAPTURE = True


class Steps:
    def __init__(self, model: Trainable, settings: TrainingSettings, processes: Processes) -> None:
        self.model, self.clip, self.processes, self.device = model, settings.clip, processes, model.device
        precision = settings.precision
        self.mixed = precision == "bfloat16" or (precision == "auto" and has_fast_bfloat16(self.device))
        self.optimizers, self.parameters = Optimizers(model, settings), list(model.parameters())
        self.replica: nn.Module = model
        if processes.size > 1:
            self.replica = nn.parallel.DistributedDataParallel(model, find_unused_parameters=len(model.parts()) > 1)
        static = _CAPTURE and getattr(model, "static_shapes", False)
        self.graphs = Graphs() if static and self.device.type == "cuda" and processes.size == 1 else None

    def take(self, examples: Any, rng: Any, rate: float) -> Tensor:
        """This process's share of the batch's mean loss, or NaN if its gradient is not finite. It waits for no GPU."""
        batch = self.model.encode(examples, rng)
        share = {name: values[self.processes.rank :: self.processes.size] for name, values in batch.items()}
        self.optimizers.rate.fill_(rate)

        def update(batch: Batch) -> Tensor:
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed):
                loss = self.replica(batch) / len(examples)
            (loss * self.processes.size).backward()  # DistributedDataParallel averages over processes
            norm = nn.utils.clip_grad_norm_(self.parameters, self.clip, foreach=True)
            self.optimizers.step()
            return loss.detach().where(norm.isfinite(), torch.nan)

        return self.graphs.run(update, share) if self.graphs else update(share)

    def close(self) -> None:
        """Free the graphs now. The garbage collector might do so during a later capture, which that would break."""
        if self.graphs:
            self.graphs.captured.clear()


class Graphs:
    """A CUDA graph for each shape of batch. The first batch of a shape runs eagerly, and so warms the GPU up."""

    def __init__(self) -> None:
        self.stream, self.pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        self.seen: set[tuple[torch.Size, ...]] = set()
        self.captured: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, Batch, Tensor]] = {}

    def run(self, update: Callable[[Batch], Tensor], batch: Batch) -> Tensor:
        shapes = tuple(values.shape for values in batch.values())
        if shapes not in self.seen:
            self.seen.add(shapes)
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                loss = update(batch)
            torch.cuda.current_stream().wait_stream(self.stream)
            return loss
        if shapes not in self.captured:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, self.pool, self.stream):  # this records the work, and does none of it
                self.captured[shapes] = graph, batch, update(batch)
        graph, inputs, loss = self.captured[shapes]
        for name, values in batch.items():
            inputs[name].copy_(values)
        graph.replay()
        return loss.clone()
