"""Loops that numba compiles for a CPU, where PyTorch would make many passes over all pairs of constituents.

Each has a plain twin in PyTorch, which float64, GPUs and small inputs take, and against which it is tested.
Import them where they are used, since numba takes a second to start.
"""

import numpy as np
import torch
from torch import Tensor

LANES = 16  # numbers that one instruction works on
_LEAST_NUMBERS = 2**14
_USUAL_GAIN = 2  # over PyTorch on one thread


def pays(x: Tensor, gain: int = _USUAL_GAIN) -> bool:
    """Whether to take a loop for work on `x`. It uses one thread, so PyTorch overtakes it with more than its `gain`."""
    is_traced = torch.compiler.is_compiling() or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active()
    if is_traced or not x.is_cpu or x.dtype == torch.float64:  # a trace would take the loop's result for a constant
        return False
    return x.numel() >= _LEAST_NUMBERS and torch.get_num_threads() <= gain


def as_rows(x: Tensor) -> np.ndarray:
    """In float32, with the numbers of the last axis side by side in memory. It is a copy only if need be."""
    x = x.detach().float()
    return (x if x.stride(-1) == 1 else x.contiguous()).numpy()
