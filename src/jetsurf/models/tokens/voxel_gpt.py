"""A causal transformer over voxel tokens."""

import math

import torch
from torch import Tensor, nn

from jetsurf.models.tokens.chain_head import ChainHead
from jetsurf.models.tokens.next_token import STOP, Head
from jetsurf.nets.transformer import CausalTransformer


class VoxelGpt(nn.Module):
    """Token 0 is both the start of a jet and its stop.

    In SURF's network, one embedding of the voxels serves as input and as head, and positions are learned. With
    `summed`, it is the head alone: the input is the sum of three embeddings of the bins, without positions.
    With `chain`, the head is a `ChainHead`. With `classes`, one network serves that many, and is told a label.
    """

    masked = True  # the pT bin never rises

    def __init__(
        self,
        shape: tuple[int, ...],
        cap: int,
        trunk: CausalTransformer,
        smooth_start: bool,
        summed: bool = False,
        chain: bool = False,
        classes: int = 0,
    ) -> None:
        super().__init__()
        width = len(trunk.norm.weight)
        self.shape, self.cap, self.summed = shape, cap, summed
        self.voxels_per_bin = shape[1] * shape[2]
        self.embedding = nn.Parameter(0.02 * torch.randn(1 + math.prod(shape), width))
        if summed:
            self.bin_embedding = nn.Parameter(0.02 * torch.randn(1 + sum(shape), width))
        else:
            self.positions = nn.Parameter(0.02 * torch.randn(cap, width))
        self.trunk = trunk
        if smooth_start:
            self.embedding.data[1:] = _plane_waves(shape, width)
            if summed:
                waves = self.embedding.data[1:].unflatten(0, shape)
                middle = shape[1] // 2
                self.bin_embedding.data[1:] = (
                    torch.cat([waves[:, middle, middle], waves[0, :, middle], waves[0, middle]]) / 2
                )
        self.chain = ChainHead(shape, width) if chain else None
        self.class_embedding = nn.Parameter(0.02 * torch.randn(classes, width)) if classes else None
        if summed and chain:
            del self.embedding  # neither input nor head

    @property
    def head(self) -> Head | ChainHead:
        return self.chain or Head(self.embedding, self.voxels_per_bin)

    def _embed(self, previous: Tensor, positions: slice, label: Tensor | int) -> Tensor:
        x = self._embed_tokens(previous, positions)
        return x if self.class_embedding is None else x + self.class_embedding[label].unsqueeze(-2)

    def _embed_tokens(self, previous: Tensor, positions: slice) -> Tensor:
        if not self.summed:
            return nn.functional.embedding(previous, self.embedding) + self.positions[positions]
        voxel, (pt_bins, eta_bins, phi_bins) = previous - 1, self.shape
        bins = (
            voxel // self.voxels_per_bin,
            pt_bins + voxel // phi_bins % eta_bins,
            pt_bins + eta_bins + voxel % phi_bins,
        )
        rows = (1 + torch.stack(bins, dim=-1)) * (previous != STOP)[..., None]
        return nn.functional.embedding(rows, self.bin_embedding).sum(dim=-2)

    def _ceiling(self, previous: Tensor) -> Tensor:
        highest = (previous - 1) // self.voxels_per_bin if self.masked else self.shape[0] - 1
        return torch.where(previous == STOP, self.shape[0], highest)

    def predictions(
        self, tokens: Tensor, cap: int | None = None, label: Tensor | int = 0
    ) -> tuple[Tensor, tuple[Tensor, Tensor, Tensor]]:
        """Where a jet makes a choice, and (hidden state, ceiling, chosen token) there.

        A jet that reaches the cap makes no choice to stop.
        """
        previous = nn.functional.pad(tokens, (1, 0))[:, : cap or self.cap]
        target = nn.functional.pad(tokens, (0, 1))[:, : cap or self.cap]
        chooses = previous != STOP
        chooses[:, 0] = True
        rows = chooses.flatten().nonzero()[:, 0]  # found before the trunk starts, so that the host need not wait for it
        hidden = self.trunk(self._embed(previous, slice(previous.shape[1]), label))
        hidden, previous, target = (each.flatten(0, 1).index_select(0, rows) for each in (hidden, previous, target))
        return chooses, (hidden, self._ceiling(previous), target)

    def loss(self, tokens: Tensor, cap: int, label: Tensor | int = 0) -> Tensor:
        return self.head.loss(*self.predictions(tokens, cap, label)[1])

    def log_prob(self, tokens: Tensor, top_k: int | None, label: int = 0) -> Tensor:
        chooses, choices = self.predictions(tokens, label=label)
        terms = torch.zeros_like(chooses, dtype=torch.float64)
        terms[chooses] = self.head.log_prob(*choices, top_k).double()
        return terms.sum(dim=1)

    def sample(self, uniform: Tensor, top_k: int | None, label: int = 0) -> tuple[Tensor, Tensor]:
        """Tokens, (jets, cap), and their ln p, from `uniform` of shape (jets, cap, 2), or 3 with `chain`."""
        jets, cap, _ = uniform.shape
        tokens = torch.zeros(jets, cap, dtype=torch.long, device=uniform.device)
        log_prob = uniform.new_zeros(jets)
        rows, previous = torch.arange(jets, device=uniform.device), tokens[:, 0].clone()
        head, cache = self.head, self.trunk.new_cache(jets, cap)
        for position in range(cap):
            hidden = self.trunk.step(self._embed(previous[:, None], slice(position, position + 1), label)[:, 0], cache)
            previous, term = head.sample(hidden, self._ceiling(previous), uniform[rows, position], top_k)
            tokens[rows, position] = previous
            log_prob[rows] += term
            kept = cache.keep(previous != STOP)
            if not len(kept):
                break
            rows, previous = rows[kept], previous[kept]
        return tokens, log_prob


def _plane_waves(shape: tuple[int, ...], width: int) -> Tensor:
    """Embeddings under which near voxels start alike, so that a short run need not learn each one apart."""
    grid = torch.cartesian_prod(*(torch.linspace(-1, 1, size) for size in shape))
    waves = torch.randn(3, width) * torch.logspace(0, 1, width)
    along_pt = torch.arange(width) % 3 == 0
    waves *= torch.stack([along_pt, ~along_pt, ~along_pt])
    return 0.1 * torch.cos(grid @ waves + 2 * math.pi * torch.rand(width))
