"""A tagger that is told each constituent's surroundings, and so needs only cheap layers."""

import torch
from torch import Tensor, nn

from jetsurf.models.taggers.pet_network import mlp
from jetsurf.nets.kernels import Linear
from jetsurf.nets.neighbours import CROWD_FEATURES, crowding, nearest, squared_distances

_SURROUNDINGS = CROWD_FEATURES + 5
_PAIR_FEATURES = 3
_FLOOR = 1e-6  # of ΔR²


def _surroundings(points: Tensor, squared: Tensor) -> Tensor:
    """Of each constituent, (jets, slots, features), scaled to a spread of about one."""
    share, eta, phi = points.unbind(1)
    count, pt, offset = crowding(squared, points, points, torch.ones_like(share)).unflatten(2, (-1, 3)).unbind(3)
    crowds = torch.stack([(count - 1.3) / 0.8, (pt + 3) / 1.8, offset + 1], dim=3)
    # Coordinates along the jet's long and short axes, each pointing the way of the third moment.
    xx, yy, xy = ((share * moment).sum(dim=1, keepdim=True) for moment in (eta * eta, phi * phi, eta * phi))
    turn = torch.atan2(2 * xy, xx - yy) / 2
    aligned = [eta * turn.cos() + phi * turn.sin(), phi * turn.cos() - eta * turn.sin()]
    aligned = [4.5 * x * (1e6 * (share * x**3).sum(dim=1, keepdim=True)).tanh() for x in aligned]
    sums = share[:, None] @ squared
    reach = share[:, None] @ squared.sqrt()
    far = torch.where(share > 0, 0, 1)[:, None] + torch.eye(share.shape[1], device=share.device)
    closest = (squared + far).amin(dim=2)
    others = [sums[:, 0].log() + 2.5, reach[:, 0].log() * 2 + 3, closest.log() / 2 + 3]
    return torch.cat([crowds.flatten(2), torch.stack([*aligned, *others], dim=2)], dim=2)


class EdgeLayer(nn.Module):
    """Each constituent hears from its nearest neighbours in angle."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.ends = nn.LayerNorm(width), Linear(width, 2 * width)
        self.pair, self.output = Linear(_PAIR_FEATURES, width, bias=False), Linear(width, width)

    def forward(self, x: Tensor, rows: Tensor, pairs: Tensor) -> Tensor:
        own, other = self.ends(self.norm(x)).chunk(2, dim=2)
        edges = self.pair(pairs) + other.flatten(0, 1).index_select(0, rows).view(*pairs.shape[:3], -1)
        return x + self.output(edges.add_(own[:, :, None]).relu_().sum(dim=2) / pairs.shape[2])


class PoolLayer(nn.Module):
    """Each constituent hears from the jet as a whole."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.own = nn.LayerNorm(width), Linear(width, 2 * width)
        self.whole, self.output = mlp(2 * width, 2 * width, 2 * width), Linear(2 * width, width)

    def forward(self, x: Tensor, pool: Tensor) -> Tensor:
        normed = self.norm(x)
        return x + self.output(self.own(normed).add_(self.whole((pool @ normed).flatten(1))[:, None]).relu_())


class CrowdNet(nn.Module):
    def __init__(
        self, features: int, jet_features: int, classes: int, layers: int, edge_layers: int, width: int, neighbours: int
    ) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.embed, self.embed_jet = mlp(features + _SURROUNDINGS, 2 * width, width), Linear(jet_features, width)
        self.edge_layers = nn.ModuleList(EdgeLayer(width) for _ in range(edge_layers))
        self.pool_layers = nn.ModuleList(PoolLayer(width) for _ in range(layers))
        self.last = nn.Sequential(nn.LayerNorm(width), Linear(width, 2 * width), nn.ReLU(inplace=True))
        self.head = nn.Sequential(
            mlp(4 * width + jet_features, 2 * width, 2 * width), nn.GELU(), Linear(2 * width, classes)
        )

    def _edges(self, points: Tensor, squared: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Rows of the flattened batch, and each pair's features. A missing neighbour is the constituent itself."""
        slots = torch.arange(mask.shape[1], device=mask.device)
        index, exists = nearest(points[:, 1:].mT, mask, self.neighbours)
        # As many edges whatever the batch's padding.
        index, exists = (nn.functional.pad(x, (0, self.neighbours - x.shape[2])) for x in (index, exists))
        index = torch.where(exists, index, slots[:, None])
        distance, log_share = squared.gather(2, index), (points[:, 0] + 1e-6).log()
        unlike = (log_share.gather(1, index.flatten(1)).view_as(index) - log_share[..., None]).abs()
        pairs = torch.stack([distance.log() / 2 + 2.5, 5 * distance.sqrt(), unlike - 1], dim=3)
        return (index + len(slots) * torch.arange(len(mask), device=mask.device)[:, None, None]).flatten(), pairs

    def forward(self, points: Tensor, features: Tensor, jet_features: Tensor, mask: Tensor) -> Tensor:
        """Class logits. `points` is (jets, 3, slots), of each constituent's share of the pT, Δη and Δφ."""
        with torch.no_grad(), torch.autocast(points.device.type, enabled=False):
            squared = squared_distances(points, points).add_(_FLOOR)
            features = torch.cat([features, _surroundings(points, squared)], dim=2) * mask[..., None]
            edges = self._edges(points, squared, mask) if self.edge_layers else ()
        x = self.embed(features) + self.embed_jet(jet_features)[:, None]
        pool = torch.stack([mask / 20, points[:, 0].sqrt() / 3], dim=1).to(x.dtype)
        for layer in self.edge_layers:
            x = layer(x, *edges)
        for layer in self.pool_layers:
            x = layer(x, pool)
        pooled = (pool @ self.last(x)).flatten(1)
        with torch.autocast(points.device.type, enabled=False):
            return self.head(torch.cat([pooled.to(jet_features.dtype), jet_features], dim=1))
