"""Linear maps and attention, each by the route that is fastest on the device."""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from jetsurf.nets import compiled
from jetsurf.nets.hardware import has_fast_bfloat16

_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_ONEDNN_DTYPES = (torch.float32, torch.bfloat16) if has_fast_bfloat16(torch.device("cpu")) else (torch.float32,)
# oneDNN compiles for each shape. On Intel it is hardly faster than MKL, so only a large product repays that.
_LEAST_ONEDNN_PRODUCTS = 2**28 if "Intel" in str(torch.cpu.get_capabilities().get("cpu_name")) else 2**22
_ROW_BITS, _MOST_PADDED_FLOATS = 4, 2**21  # a larger copy costs more than compiling
_CACHED_GAIN = 6  # of the compiled loop over PyTorch's attention, which makes a call for each jet and head
# Not cuDNN's, which makes a plan for every new shape.
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, relu: bool = False) -> Tensor:
    """`x @ weight.T + bias`. Without gradients it goes to oneDNN, which unlike MKL uses AVX-512 on AMD too."""
    if (
        _HAS_ONEDNN
        and x.is_cpu
        and x.numel() * len(weight) >= _LEAST_ONEDNN_PRODUCTS
        and not torch.is_grad_enabled()
        and x.dtype == weight.dtype == product_dtype(weight) in _ONEDNN_DTYPES
    ):
        padded, activation = _with_round_rows(x), "relu" if relu else "none"
        return torch.ops.mkldnn._linear_pointwise(padded, weight.contiguous(), bias, activation, [], "")[: len(x)]
    result = nn.functional.linear(x, weight, bias)
    return result.relu_() if relu else result


def _with_round_rows(x: Tensor) -> Tensor:
    """oneDNN compiles and keeps code for each shape, and a sampler has another number of rows at every position."""
    extra = -len(x) % (1 << max(0, len(x).bit_length() - _ROW_BITS))
    if not extra or x.numel() != len(x) * x.shape[-1] or x.numel() > _MOST_PADDED_FLOATS:
        return x
    return torch.cat([x, x[:extra]])


def product_dtype(weight: Tensor) -> torch.dtype:
    device = weight.device.type
    rounds = torch.is_autocast_enabled(device) and weight.dtype == torch.float32
    return torch.get_autocast_dtype(device) if rounds else weight.dtype


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


def gelu(x: Tensor) -> Tensor:
    if x.dtype == torch.float32 and compiled.pays(x):
        from jetsurf.nets.compiled.gelu import gelu as compiled_gelu

        return compiled_gelu(x)
    return nn.functional.gelu(x)


class GELU(nn.GELU):
    def forward(self, x: Tensor) -> Tensor:
        return gelu(x)


def _fused_attention(query: Tensor, *others: Any, **options: Any) -> Tensor:
    with nullcontext() if query.is_cpu else sdpa_kernel(_ATTENTION_KERNELS):
        return nn.functional.scaled_dot_product_attention(query, *others, **options)


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, causal: bool, dropout: float) -> Tensor:
    """Scaled dot-product attention. `mask` is boolean, or a bias to add."""
    if not (query.is_cpu and query.requires_grad):
        return _fused_attention(query, key, value, mask, dropout, causal)
    # On a CPU, the fused kernel's backward pass is ten times slower than these products for jet-sized inputs.
    if causal:
        mask = torch.ones(query.shape[2], key.shape[2], dtype=torch.bool).tril()
    scores = (query * query.shape[3] ** -0.5) @ key.mT
    if mask is not None:
        scores += (torch.where(mask, 0, -torch.inf) if mask.dtype == torch.bool else mask).to(scores.dtype)
    return nn.functional.dropout(scores.softmax(dim=3), dropout) @ value


def attend_cached(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
    """`attend` for one query, where each position's keys lie together in memory."""
    if not query.is_cpu:
        return attend_heads_as_queries(query, key, value, bias)
    if compiled.pays(key, _CACHED_GAIN):
        from jetsurf.nets.compiled import cached_attention

        return cached_attention.attend_cached(query, key, value, bias)
    return attend(query, key, value, bias, False, 0)


def attend_heads_as_queries(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
    """`attend` for one query. A GPU pads each head's query to a tile of dozens, so all heads share one tile.

    Each becomes a query of the full width, which is zero outside its own part.
    """
    jets, heads, _, width = query.shape
    queries = query.new_zeros(jets, heads, heads, width)
    queries.diagonal(dim1=1, dim2=2).copy_(query[:, :, 0].mT)
    key, value = (each.transpose(1, 2).flatten(2)[:, None] for each in (key, value))
    bias = None if bias is None else bias.reshape(jets, 1, heads, -1)
    attended = _fused_attention(queries.view(jets, 1, heads, -1), key, value, bias, scale=width**-0.5)
    return attended.reshape(queries.shape).diagonal(dim1=1, dim2=2).mT[:, :, None]


class _LogSumExp(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, axis: int) -> Tensor:
        context.axis, shares = axis, x.softmax(dim=axis)
        context.save_for_backward(shares)
        return x.amax(dim=axis) - shares.amax(dim=axis).log()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.saved_tensors[0] * gradient.unsqueeze(context.axis), None


def log_sum_exp(x: Tensor) -> Tensor:
    """Over the last axis. It keeps the softmax for the gradient, and unlike `logsumexp` is fast where terms vanish."""
    return _LogSumExp.apply(x, -1) if x.stride(-1) == 1 else _LogSumExp.apply(x.movedim(-1, 0), 0)


def last_axis_outermost(x: Tensor) -> Tensor:
    """The same values, stored so that work along a short last axis can use a processor's vector instructions."""
    return x.movedim(-1, 0).contiguous().movedim(0, -1)


def invert_cdf(weights: Tensor, uniform: Tensor) -> Tensor:
    """Draw a column per row, in proportion to `weights`, from float64 numbers in [0, 1)."""
    cumulative = weights.cumsum(dim=1, dtype=torch.float64)
    return torch.searchsorted(cumulative, uniform[:, None] * cumulative[:, -1:], right=True)[:, 0]


def silu_slope(x: Tensor) -> Tensor:
    return torch.ops.aten.silu_backward(x.new_ones(()).expand_as(x), x)
