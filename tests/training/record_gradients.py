"""Store the gradient of each kind of model's third batch. It runs alone or under torchrun."""

import sys
from pathlib import Path

import torch
from safetensors.torch import save_file

sys.path.insert(0, str(Path(__file__).parents[1]))
from support import TINY, toy_jets

import jetsurf
from jetsurf.training.optimizers import Optimizers


def record(out):
    step, gradients = Optimizers.step, []

    def watched(optimizers, rate):
        groups = [group for member in optimizers.members.values() for group in member.param_groups]
        gradients.append(torch.cat([p.grad.flatten() for group in groups for p in group["params"]]))
        step(optimizers, rate)

    Optimizers.step = watched
    for kind, tiny in TINY.items():
        changes = {"batch": 33, "clip": 1e9, "optimizer": "adam", "steps": 3, "device": "cpu"}
        jetsurf.train(kind, toy_jets(400), out / kind, **tiny | changes)
        if not torch.distributed.is_initialized() or torch.distributed.get_rank() == 1:
            save_file({"gradient": gradients[-1]}, out / f"{kind}.safetensors")


if __name__ == "__main__":
    record(Path(sys.argv[1]))
