"""GELU, x Φ(x), where Φ is the cumulative normal distribution. Its slope comes with it at little cost."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from jetsurf.nets.compiled import LANES
from jetsurf.nets.compiled.lanes import exp, inner, kernel, load, maximum, store, where_less

# Abramowitz and Stegun, 26.2.17: 1 - Φ(x) = φ(x) Σ b_k t^k with t = 1 / (1 + p x), within 7.5e-8 for x ≥ 0.
_P, _B = 0.2316419, (0.319381530, -0.356563782, 1.781477937, -1.821255978, 1.330274429)


@inner
def _cumulative_and_density(x: Any) -> tuple[Any, Any]:
    density, t = exp(-0.5 * x * x) * (1 / math.sqrt(2 * math.pi)), 1 / (1 + _P * maximum(x, 0 - x))
    tail = density * t * (_B[0] + t * (_B[1] + t * (_B[2] + t * (_B[3] + t * _B[4]))))
    return where_less(x, 0, tail, 1 - tail), density


@kernel("void(f4[::1], f4[::1])")
def _forward(inputs: np.ndarray, outputs: np.ndarray) -> None:
    for first in range(0, len(inputs), LANES):
        x = load(inputs, (first,))
        store(outputs, (first,), x * _cumulative_and_density(x)[0])


@kernel("void(f4[::1], f4[::1], f4[::1])")
def _with_slopes(inputs: np.ndarray, outputs: np.ndarray, slopes: np.ndarray) -> None:
    for first in range(0, len(inputs), LANES):
        x = load(inputs, (first,))
        cumulative, density = _cumulative_and_density(x)
        store(outputs, (first,), x * cumulative)
        store(slopes, (first,), cumulative + x * density)


class _Gelu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        inputs, outputs = x.detach().contiguous().view(-1).numpy(), x.new_empty(x.shape)
        if context.needs_input_grad[0]:
            context.save_for_backward(slopes := x.new_empty(x.shape))
            _with_slopes(inputs, outputs.view(-1).numpy(), slopes.view(-1).numpy())
        else:
            _forward(inputs, outputs.view(-1).numpy())
        return outputs

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return gradient * context.saved_tensors[0]


def gelu(x: Tensor) -> Tensor:
    return _Gelu.apply(x)
