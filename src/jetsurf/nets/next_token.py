"""The next-token distribution over a vocabulary in which the pT bin never rises.

Token 0 is stop. The voxels follow in rising pT bin, so the tokens that may follow a pT bin are a prefix of the
vocabulary. Rows that share a prefix are multiplied with that part of the head alone, a few at a time: the mask
saves work, and no (jets, positions, vocabulary) tensor exists.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

STOP = 0
OPENING = -1  # the `ceiling` before the first constituent: any voxel, but no stop

# A cached step and a whole-sequence pass round differently. A token this close to rank k still counts as
# inside when scored, so that a model's own sample never scores -inf.
_RANK_SLACK = 1e-4


@dataclass(frozen=True)
class Head:
    """Logits `hidden @ weight.T`. Each row's `ceiling` is the highest pT bin that it may choose."""

    weight: Tensor
    voxels_per_bin: int

    def _chunks(self, ceiling: Tensor) -> Iterator[tuple[Tensor, slice]]:
        """Rows, and the tokens open to them."""
        budget = 2**27 if ceiling.is_cuda else 2**22
        ordered, rows = ceiling.sort(stable=True)
        bins, sizes = (part.tolist() for part in ordered.unique_consecutive(return_counts=True))
        for top, group in zip(bins, rows.split(sizes), strict=True):
            tokens = (
                slice(1, len(self.weight))
                if top == OPENING
                else slice(0, 1 + (top + 1) * self.voxels_per_bin)
            )
            for chunk in group.tensor_split(1 + len(group) * tokens.stop // budget):
                yield chunk, tokens

    def _logits(self, hidden: Tensor, tokens: slice, top_k: int | None) -> tuple[Tensor, Tensor | None]:
        """The logits of the open tokens, and the k-th largest where top-k cuts any."""
        logits = hidden @ self.weight[tokens].T
        if top_k is None or top_k >= logits.shape[1]:
            return logits, None
        return logits, logits.topk(top_k, sorted=False).values.amin(dim=1, keepdim=True)

    @staticmethod
    def _truncate(logits: Tensor, floor: Tensor | None) -> Tensor:
        return logits if floor is None else logits.masked_fill_(logits < floor, -torch.inf)

    def log_prob(self, hidden: Tensor, ceiling: Tensor, target: Tensor, top_k: int | None = None) -> Tensor:
        """ln p of each row's `target`."""
        result = hidden.new_empty(len(hidden))
        for rows, tokens in self._chunks(ceiling):
            logits, floor = self._logits(hidden[rows], tokens, top_k)
            column = target[rows, None] - tokens.start
            if floor is not None:
                chosen = logits.gather(1, column)
                logits.scatter_(
                    1, column, torch.where(chosen < floor - _RANK_SLACK, chosen, chosen.maximum(floor))
                )
            result[rows] = self._truncate(logits, floor).log_softmax(dim=1).gather(1, column)[:, 0]
        return result

    def sample(
        self, hidden: Tensor, ceiling: Tensor, uniform: Tensor, top_k: int | None
    ) -> tuple[Tensor, Tensor]:
        """A token per row and its ln p. `uniform`, (rows, 2), picks the pT bin or stop, and then the voxel."""
        token, probability = torch.empty_like(ceiling), hidden.new_empty(len(hidden))
        for rows, tokens in self._chunks(ceiling):
            chances = self._truncate(*self._logits(hidden[rows], tokens, top_k)).softmax(dim=1)
            stops = 1 - tokens.start
            voxels = chances[:, stops:].unflatten(1, (-1, self.voxels_per_bin))
            pt_bin = (
                invert_cdf(torch.cat([chances[:, :stops], voxels.sum(dim=2)], dim=1), uniform[rows, 0])
                - stops
            )
            within = invert_cdf(voxels[torch.arange(len(rows), device=rows.device), pt_bin], uniform[rows, 1])
            chosen = torch.where(pt_bin < 0, STOP, 1 + pt_bin * self.voxels_per_bin + within)
            token[rows] = chosen
            probability[rows] = chances.gather(1, chosen[:, None] - tokens.start)[:, 0]
        return token, probability.log()

    def loss(self, hidden: Tensor, ceiling: Tensor, target: Tensor) -> Tensor:
        """-Σ ln p over the rows."""
        if not torch.is_grad_enabled():
            return -self.log_prob(hidden.to(self.weight.dtype), ceiling, target).sum()
        device = hidden.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else self.weight.dtype
        return _CrossEntropy.apply(hidden, self.weight, dtype, target, self._chunks(ceiling))


def invert_cdf(weights: Tensor, uniform: Tensor) -> Tensor:
    """Draw a column per row, in proportion to `weights`, from float64 numbers in [0, 1)."""
    cumulative = weights.cumsum(dim=1, dtype=torch.float64)
    return torch.searchsorted(cumulative, uniform[:, None] * cumulative[:, -1:], right=True)[:, 0]


class _CrossEntropy(torch.autograd.Function):
    """Takes the gradient while a chunk's logits are still in the processor's cache, and keeps no logits."""

    @staticmethod
    def forward(
        context: Any,
        hidden: Tensor,
        weight: Tensor,
        dtype: torch.dtype,
        target: Tensor,
        chunks: Iterator[tuple[Tensor, slice]],
    ) -> Tensor:
        hidden_gradient, weight_gradient = torch.empty_like(hidden), torch.zeros_like(weight)
        probability = weight.new_empty(len(hidden))
        head, states = weight.to(dtype), hidden.to(dtype)
        for rows, tokens in chunks:
            state, column = states[rows], target[rows, None] - tokens.start
            error = (state @ head[tokens].T).softmax(dim=1, dtype=dtype)
            chosen = error.gather(1, column)
            probability[rows] = chosen[:, 0].to(weight.dtype)
            error.scatter_(1, column, chosen - 1)
            hidden_gradient[rows] = (error @ head[tokens]).to(hidden.dtype)
            weight_gradient[tokens] += error.T @ state
        context.save_for_backward(hidden_gradient, weight_gradient)
        return -probability.clamp_min(torch.finfo(weight.dtype).tiny).log().sum()

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        hidden_gradient, weight_gradient = context.saved_tensors
        return hidden_gradient * scale, weight_gradient * scale, None, None, None
