"""Pre-norm transformer blocks, with a key/value cache for sampling one position at a time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import torch
from torch import Tensor, nn

from jetsurf.nets import compiled
from jetsurf.nets.kernels import GELU, Linear, attend, attend_cached, product_dtype

Activation = Literal["gelu", "relu"]
CACHE_GROWTH = 16  # positions


class KeyValueCache:
    """The keys and values of the jets still being sampled."""

    def __init__(self, entries: list[Tensor]) -> None:
        # Each block's keys and then its values, (jets, heads, positions, head width). Tensors of that size are
        # reused by the allocator, where one for all would be paged in anew for each batch.
        self.entries = entries
        self.length = 0

    def advance(self) -> list[Tensor]:
        """The entries up to one more position. A full cache grows, for the jets that are left."""
        for index, entry in enumerate(self.entries):
            jets, heads, positions, width = entry.shape
            if positions == self.length:
                self.entries[index] = entry.new_empty(positions + CACHE_GROWTH, jets, heads, width).movedim(0, 2)
                self.entries[index][:, :, :positions] = entry
        self.length += 1
        return [entry[:, :, : self.length] for entry in self.entries]

    def keep_first(self, count: int) -> None:
        self.entries = [entry[:count] for entry in self.entries]

    def keep(self, alive: Tensor) -> Tensor:
        """Drop finished jets, and return the old row of each new row.

        The last jets move into the gaps, so the copying grows with the jets that end, not those that go on.
        """
        count = int(alive.sum())
        gaps = (~alive[:count]).nonzero()[:, 0]
        movers = alive[count:].nonzero()[:, 0] + count
        for entry in self.entries if len(gaps) else ():
            entry[gaps, :, : self.length] = entry[movers, :, : self.length]
        self.keep_first(count)
        return torch.arange(count, device=alive.device).index_put_((gaps,), movers)


@dataclass(frozen=True)
class DistanceBias:
    """Of causal attention: a slope for each head, times a distance between positions that is the same both ways."""

    slopes: Tensor
    distance: Tensor  # (jets, new positions, all)
    future: Tensor  # (new positions, all)
    counts: Tensor  # of each jet's positions that matter

    @cached_property
    def values(self) -> Tensor:
        distance = self.distance[:, None].to(self.slopes.dtype)
        hidden = torch.where(self.future, -torch.inf, 0).to(distance.dtype)
        return torch.addcmul(hidden, self.slopes[:, None, None], distance)


class Block(nn.Module):
    def __init__(
        self,
        width: int,
        heads: int,
        feedforward: int,
        dropout: float = 0,
        activation: Activation = "gelu",
        layer_scale: float | None = None,
    ) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.LayerNorm(width)
        self.attention_in = Linear(width, 3 * width)
        self.attention_out = Linear(width, width)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp_in = Linear(width, feedforward)
        self.activation = GELU() if activation == "gelu" else nn.ReLU()
        self.mlp_out = Linear(feedforward, width)
        self.dropout = nn.Dropout(dropout)
        self.scales = None if layer_scale is None else nn.Parameter(torch.full((2, width), layer_scale))

    def project(self, x: Tensor) -> Tensor:
        """Queries, keys and values, (3, jets, heads, positions, head width)."""
        return self.attention_in(self.attention_norm(x)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, causal: bool = False) -> Tensor:
        return attend(query, key, value, mask, causal, self.dropout.p if self.training else 0)

    def finish(self, x: Tensor, attended: Tensor) -> Tensor:
        x = self._add(x, self.attention_out(attended.transpose(1, 2).flatten(2)), 0)
        return self._add(x, self.mlp_out(self.activation(self.mlp_in(self.mlp_norm(x)))), 1)

    def _add(self, x: Tensor, update: Tensor, branch: int) -> Tensor:
        update = self.dropout(update)
        return x + (update if self.scales is None else update * self.scales[branch].to(update.dtype))

    def forward(self, x: Tensor, mask: Tensor | None = None, causal: bool = False) -> Tensor:
        """`mask` is boolean or an additive bias, and broadcasts to (jets, heads, queries, keys)."""
        query, key, value = self.project(x)
        return self.finish(x, self._attend(query, key, value, mask, causal))

    def with_distances(self, x: Tensor, bias: DistanceBias) -> Tensor:
        narrow, drops = x.shape[2] <= compiled.LANES * self.heads, self.training and self.dropout.p
        if drops or not (narrow and compiled.pays(x)):
            return self(x, bias.values)
        from jetsurf.nets.compiled.attention import attend_with_pairs

        qkv, slopes = self.project(x).permute(1, 3, 0, 2, 4), bias.slopes[:, None].expand(*x.shape[:2], -1, -1)
        attended, _ = attend_with_pairs(qkv, slopes, bias.distance[:, :, None], bias.counts, causal=True)
        return self.finish(x, attended.transpose(1, 2))

    def summarise(self, token: Tensor, x: Tensor, present: Tensor) -> Tensor:
        """Update a class `token`, (jets, 1, width), that attends to itself and to the particles `present`."""
        query, key, value = self.project(torch.cat([token, x], dim=1))
        mask = nn.functional.pad(present, (1, 0), value=True)[:, None, None]
        return self.finish(token, self._attend(query[:, :, :1], key, value, mask))


class CausalTransformer(nn.Module):
    """GPT-2's trunk, from embeddings to hidden states. Padding follows the jet, so causality hides it."""

    def __init__(
        self, layers: int, width: int, heads: int, feedforward: int, dropout: float, activation: Activation
    ) -> None:
        super().__init__()
        self.heads = heads
        self.dropout = nn.Dropout(dropout)
        self.blocks = nn.ModuleList(Block(width, heads, feedforward, dropout, activation) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        for name, module in self.blocks.named_modules():
            if isinstance(module, nn.Linear):
                nn.init.normal_(module.weight, std=0.02 / (2 * layers) ** 0.5 if name.endswith("out") else 0.02)
                nn.init.zeros_(module.bias)

    def forward(self, x: Tensor, bias: DistanceBias | None = None) -> Tensor:
        x = self.dropout(x)
        for block in self.blocks:
            assert isinstance(block, Block)
            x = block.with_distances(x, bias) if bias else block(x, causal=True)
        return self.norm(x)

    def new_cache(self, jets: int, positions: int) -> KeyValueCache:
        like = self.norm.weight
        shape = positions, jets, self.heads, len(like) // self.heads
        dtype = product_dtype(like) if like.is_cuda else like.dtype  # a GPU would convert them at every position
        return KeyValueCache([like.new_empty(shape, dtype=dtype).movedim(0, 2) for _ in range(2 * len(self.blocks))])

    def step(self, x: Tensor, cache: KeyValueCache, bias: DistanceBias | None = None) -> Tensor:
        """The hidden state, (jets, width), at the position after those in `cache`."""
        x = x[:, None]
        known = cache.advance()
        for block, keys, values in zip(self.blocks, known[::2], known[1::2], strict=True):
            assert isinstance(block, Block)
            query, keys[:, :, -1:], values[:, :, -1:] = block.project(x)
            x = block.finish(x, attend_cached(query, keys, values, bias.values if bias else None))
        return self.norm(x[:, 0])
