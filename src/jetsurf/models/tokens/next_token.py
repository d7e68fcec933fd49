"""The next-token distribution over a vocabulary in which the pT bin never rises.

Token 0 is stop. The voxels follow in rising pT bin, so the tokens that may follow a pT bin are a prefix of the
vocabulary. Rows are sorted by their prefix and multiplied with that part of the head alone, a chunk at a time:
the mask saves work, and no (jets, positions, vocabulary) tensor exists.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from jetsurf.nets.kernels import invert_cdf, linear, product_dtype

STOP = 0
_LN2 = math.log(2)

# A cached step and a whole-sequence pass round differently. A token this close to rank k still counts as
# inside when scored, so that a model's own sample never scores -inf.
_RANK_SLACK = 1e-4
_ALIGNMENT = {"cpu": 1, "cuda": 8}  # of the sizes in a product; a GPU is several times slower without
_WIDEST_LOGITS = 150  # in base 2; float32 odds further below the largest are zero


@dataclass(frozen=True)
class Head:
    """Logits `hidden @ weight.T`. A row's `ceiling` is the highest pT bin that it may choose.

    The ceiling `pt_bins`, one above the highest bin, marks the first constituent: any voxel, but no stop.
    """

    weight: Tensor
    voxels_per_bin: int

    @cached_property
    def factor(self) -> Tensor:
        """The weights in the precision and the size of the products, converted once."""
        factor, extra = self.weight.to(product_dtype(self.weight)), self._aligned(len(self.weight)) - len(self.weight)
        return nn.functional.pad(factor, (0, 0, 0, extra)) if extra else factor

    def _aligned(self, tokens: int) -> int:
        return tokens + -tokens % _ALIGNMENT[self.weight.device.type]

    @property
    def pt_bins(self) -> int:
        return (len(self.weight) - 1) // self.voxels_per_bin

    def chunks(self, hidden: Tensor, ceiling: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Some rows and their logits, -inf where ruled out. This alone defines the distribution."""
        size = 4096 if hidden.is_cuda else 192 * max(1, 2**15 // len(self.weight))
        ordered, order = ceiling.sort(descending=True, stable=True)
        ceilings = ordered.cpu().numpy()
        for start in range(0, len(order), size):
            rows, tops = order[start : start + size], ceilings[start : start + size]
            tokens = min(1 + (tops[0] + 1) * self.voxels_per_bin, len(self.weight))
            logits = linear(hidden[rows], self.factor[: self._aligned(tokens)])
            logits[:, tokens:] = -torch.inf
            if tops[0] == self.pt_bins:
                logits[: np.count_nonzero(tops == self.pt_bins), STOP] = -torch.inf
            for row in np.flatnonzero(np.diff(tops)) + 1:
                logits[
                    row:, 1 + (tops[row] + 1) * self.voxels_per_bin : 1 + (tops[row - 1] + 1) * self.voxels_per_bin
                ] = -torch.inf
            yield rows, logits

    def log_prob(self, hidden: Tensor, ceiling: Tensor, target: Tensor, top_k: int | None = None) -> Tensor:
        """ln p of each row's `target`."""
        hidden, result = hidden / _LN2, hidden.new_empty(len(hidden))
        for rows, logits in self.chunks(hidden, ceiling):
            column, rounded = target[rows, None], logits.dtype != hidden.dtype
            chosen = logits.gather(1, column)
            if rounded:  # in the sum, rounding errors cancel, but not in one logit
                exact = (hidden[rows] * self.weight[target[rows]]).sum(dim=1, keepdim=True)
                chosen = exact.where(chosen.isfinite(), chosen)
            if (floor := _rank_k(logits, top_k)) is not None:
                chosen = torch.where(chosen < floor - _RANK_SLACK / _LN2, -torch.inf, chosen.maximum(floor))
                chosen = _above(logits.scatter_(1, column, chosen), floor).gather(1, column)
            odds, largest = _odds(logits.to(hidden.dtype))
            result[rows] = ((chosen - largest) * _LN2 - odds.sum(dim=1, keepdim=True).log())[:, 0]
        return result

    def sample(self, hidden: Tensor, ceiling: Tensor, uniform: Tensor, top_k: int | None) -> tuple[Tensor, Tensor]:
        """A token per row and its ln p. `uniform`, (rows, 2), picks the pT bin or stop, and then the voxel."""
        token, probability = torch.empty_like(ceiling), hidden.new_empty(len(hidden))
        for rows, logits in self.chunks(hidden / _LN2, ceiling):
            if (floor := _rank_k(logits, top_k)) is not None:
                _above(logits, floor)
            odds, _ = _odds(logits.to(hidden.dtype))
            voxels = odds[:, 1:].unfold(1, self.voxels_per_bin, self.voxels_per_bin)
            of_bins = torch.cat([odds[:, :1], voxels.sum(dim=2)], dim=1)
            pt_bin = invert_cdf(of_bins, uniform[rows, 0]) - 1
            within = invert_cdf(voxels[torch.arange(len(rows), device=rows.device), pt_bin], uniform[rows, 1])
            token[rows] = chosen = torch.where(pt_bin < 0, STOP, 1 + pt_bin * self.voxels_per_bin + within)
            probability[rows] = odds.gather(1, chosen[:, None])[:, 0] / of_bins.sum(dim=1)
        return token, probability.log()

    def loss(self, hidden: Tensor, ceiling: Tensor, target: Tensor) -> Tensor:
        """-Σ ln p over the rows."""
        hidden = hidden.to(self.weight.dtype)
        if not torch.is_grad_enabled():
            return -self.log_prob(hidden, ceiling, target).sum()
        return _CrossEntropy.apply(hidden, self.weight, self.voxels_per_bin, ceiling, target)


def _odds(logits: Tensor) -> tuple[Tensor, Tensor]:
    """In place, from logits in base 2, whose exponential is four times as fast. Also each row's largest logit."""
    largest = logits.amax(dim=1, keepdim=True)
    return logits.sub_(largest).exp2_(), largest


def _above(logits: Tensor, floor: Tensor) -> Tensor:
    """In place: each logit less its row's floor, and -inf below it. A mask would take ten times as long."""
    return torch.threshold_(logits.sub_(floor), -torch.finfo(logits.dtype).tiny, -torch.inf)


def _rank_k(logits: Tensor, top_k: int | None) -> Tensor | None:
    """Each row's k-th largest logit, where top-k cuts any."""
    if top_k is None or top_k >= logits.shape[1]:
        return None
    if logits.is_cuda:
        floor = logits.topk(top_k, sorted=False).values.amin(dim=1, keepdim=True)
    else:  # vectorised, unlike topk
        floor = torch.from_numpy(np.partition(logits.numpy(), -top_k, axis=1)[:, -top_k, None])
    # A row with fewer than k tokens keeps them all.
    return floor.where(floor.isfinite(), logits.amax(dim=1, keepdim=True) - _WIDEST_LOGITS)


class _CrossEntropy(torch.autograd.Function):
    """Takes the gradient while a chunk's logits are still in the processor's cache, and keeps no logits.

    A column of ones joins the head, through which the product itself subtracts the target's logit. That keeps
    the exponential in range without the passes over the logits that a softmax takes.
    """

    @staticmethod
    def forward(context: Any, hidden: Tensor, weight: Tensor, per_bin: int, ceiling: Tensor, target: Tensor) -> Tensor:
        dtype = product_dtype(weight)
        head, chosen = Head(weight, per_bin).factor, weight[target]
        spare = 7 if hidden.is_cuda else 1  # products want an aligned width
        widened = Head(nn.functional.pad(head[: len(weight)], (0, 1 + spare), value=1), per_bin)
        shifted = torch.cat([hidden, -(hidden * chosen).sum(dim=1, keepdim=True)], dim=1) / _LN2
        shifted = nn.functional.pad(shifted.to(dtype), (0, spare))

        totals, expected = hidden.new_empty(len(hidden), 1), torch.empty_like(hidden)
        weight_gradient = weight.new_zeros(head.shape).index_add_(0, target, -hidden)
        for rows, logits in widened.chunks(shifted, ceiling):
            odds, tokens = logits.exp2_(), logits.shape[1]
            totals[rows] = total = odds.sum(dim=1, keepdim=True).to(hidden.dtype)
            expected[rows] = (odds @ head[:tokens]) / total
            weight_gradient[:tokens] += odds.T @ (hidden[rows] / total).to(dtype)
        context.save_for_backward(expected - chosen, weight_gradient[: len(weight)])
        return totals.log().sum()

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        hidden_gradient, weight_gradient = context.saved_tensors
        return hidden_gradient * scale, weight_gradient.mul_(scale), None, None, None
