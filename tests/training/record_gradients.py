"""Training that runs alone or under torchrun: each kind's third gradient, and a run that a signal stops."""

import signal
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
from safetensors.torch import save_file

sys.path.insert(0, str(Path(__file__).parents[1]))
from support import TINY, toy_jets

import jetsurf
from jetsurf.training.loop import Trainer
from jetsurf.training.optimizers import Optimizers


def record(out):
    step, gradients = Optimizers.step, []

    def watched(optimizers):
        groups = [group for member in optimizers.members.values() for group in member.param_groups]
        gradients.append(torch.cat([p.grad.flatten() for group in groups for p in group["params"]]))
        step(optimizers)

    Optimizers.step = watched
    for kind, tiny in TINY.items():
        changes = {"batch": 33, "clip": 1e9, "optimizer": "adam", "steps": 3, "device": "cpu"}
        jetsurf.train(kind, toy_jets(400), out / kind, **tiny | changes)
        if not torch.distributed.is_initialized() or torch.distributed.get_rank() == 1:
            save_file({"gradient": gradients[-1]}, out / f"{kind}.safetensors")


def stop_and_resume(out):
    """Only the last process gets SIGTERM, in its first batch of a validation. It runs under torchrun."""
    settings = TINY["pet"] | {"steps": 4, "validate_every": 2, "batch": 16, "device": "cpu"}
    jetsurf.train("pet", toy_jets(), out / "whole", **settings)
    mean_losses = Trainer._mean_losses
    for step in (0, 2):
        taken = []

        def watched(trainer, batches, step=step, taken=taken):
            def counted():
                for batch in batches:
                    if trainer.position.step == step:
                        taken.append(batch)
                        if trainer.processes.rank == 1 and len(taken) == 2:
                            signal.raise_signal(signal.SIGTERM)
                    yield batch

            return mean_losses(trainer, counted())

        with mock.patch.object(Trainer, "_mean_losses", watched), pytest.raises(SystemExit):
            jetsurf.train("pet", toy_jets(), out / "stopped", **settings)
        assert len(taken) == 3  # one for each process, and the one at which they stop
    jetsurf.train("pet", toy_jets(), out / "stopped", **settings)


if __name__ == "__main__":
    record(Path(sys.argv[1]))
    if torch.distributed.is_initialized():
        stop_and_resume(Path(sys.argv[1]))
