"""The next token by the chain rule: its pT bin or stop, then its η bin, then its φ bin."""

import torch
from torch import Tensor, nn

from jetsurf.models.tokens.next_token import STOP
from jetsurf.nets.kernels import Linear, invert_cdf


class ChainHead(nn.Module):
    """It has the methods of `Head`, with a hundred logits for a token instead of tens of thousands, and no top-k."""

    def __init__(self, shape: tuple[int, ...], width: int) -> None:
        super().__init__()
        self.shape = shape
        self.given = nn.ModuleList(nn.Embedding(size, width) for size in (1 + shape[0], shape[1]))
        self.outputs = nn.ModuleList(
            nn.Sequential(Linear(width, 2 * width), nn.GELU(), Linear(2 * width, size))
            for size in (1 + shape[0], *shape[1:])
        )

    def _log_chances(self, hidden: Tensor, ceiling: Tensor, earlier: list[Tensor]) -> Tensor:
        """Of the bin after the `earlier` ones. The first is 0 for stop, and 1 more than the pT bin otherwise."""
        for embedding, chosen in zip(self.given, earlier, strict=False):
            hidden = hidden + embedding(chosen)
        logits = self.outputs[len(earlier)](hidden).to(next(self.parameters()).dtype)
        if not earlier:
            pt_bin = torch.arange(-1, self.shape[0], device=hidden.device)
            ruled_out = (pt_bin > ceiling[:, None]) | ((pt_bin < 0) & (ceiling[:, None] == self.shape[0]))
            logits = logits.masked_fill(ruled_out, -torch.inf)
        return logits.log_softmax(dim=1)

    @staticmethod
    def _total(chances: list[Tensor], bins: list[Tensor]) -> Tensor:
        pt, eta, phi = (each.gather(1, chosen[:, None])[:, 0] for each, chosen in zip(chances, bins, strict=True))
        return pt + (eta + phi) * (bins[0] != STOP)

    def log_prob(self, hidden: Tensor, ceiling: Tensor, target: Tensor, top_k: int | None = None) -> Tensor:
        voxel, (_, eta_bins, phi_bins) = target - 1, self.shape
        bins = [1 + voxel // (eta_bins * phi_bins), voxel // phi_bins % eta_bins, voxel % phi_bins]
        return self._total([self._log_chances(hidden, ceiling, bins[:k]) for k in range(3)], bins)

    def sample(self, hidden: Tensor, ceiling: Tensor, uniform: Tensor, top_k: int | None) -> tuple[Tensor, Tensor]:
        """`uniform` is (rows, 3)."""
        chances: list[Tensor] = []
        bins: list[Tensor] = []
        for k in range(3):
            chances.append(self._log_chances(hidden, ceiling, bins))
            bins.append(invert_cdf(chances[-1].exp(), uniform[:, k]))
        token = 1 + ((bins[0] - 1) * self.shape[1] + bins[1]) * self.shape[2] + bins[2]
        return torch.where(bins[0] == STOP, STOP, token), self._total(chances, bins)

    def loss(self, hidden: Tensor, ceiling: Tensor, target: Tensor) -> Tensor:
        return -self.log_prob(hidden, ceiling, target).sum()
