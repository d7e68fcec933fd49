"""A tagger that is told each constituent's surroundings, and so needs only cheap layers."""

import torch
from torch import Tensor, nn

from jetsurf.models.taggers.pet_network import mlp
from jetsurf.models.taggers.subjets import SubjetLayer, directions
from jetsurf.models.taggers.surroundings import Surrounded
from jetsurf.nets import compiled
from jetsurf.nets.kernels import Linear
from jetsurf.nets.neighbours import nearest

_PAIR_FEATURES = 3


class EdgeLayer(nn.Module):
    """Each constituent hears from its nearest neighbours in angle."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.ends = nn.LayerNorm(width), Linear(width, 2 * width)
        self.pair, self.output = Linear(_PAIR_FEATURES, width, bias=False), Linear(width, width)

    def forward(self, x: Tensor, rows: Tensor, pairs: Tensor) -> Tensor:
        ends = self.ends(self.norm(x)).flatten(0, 1).unflatten(1, (2, -1))
        return x + self.output(self._edge_means(ends, rows, pairs).view_as(x))

    def _edge_means(self, ends: Tensor, rows: Tensor, pairs: Tensor) -> Tensor:
        if compiled.pays(ends):
            from jetsurf.models.taggers.compiled_edges import edge_means

            return edge_means(ends, rows, pairs, self.pair.weight.T)
        own, other = ends.unbind(1)
        edges = other.contiguous().index_select(0, rows.flatten())
        edges.addmm_(pairs.flatten(1).T.to(edges.dtype), self.pair.weight.T.to(edges.dtype))
        return (edges.view(-1, *own.shape) + own).relu_().sum(dim=0) / len(rows)


class PoolLayer(nn.Module):
    """Each constituent hears from the jet as a whole."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.own = nn.LayerNorm(width), Linear(width, 2 * width)
        self.whole, self.output = mlp(2 * width, 2 * width, 2 * width), Linear(2 * width, width)

    def forward(self, x: Tensor, pool: Tensor) -> Tensor:
        normed = self.norm(x)
        return x + self.output(self.own(normed).add_(self.whole((pool @ normed).flatten(1))[:, None]).relu_())


class PooledNet(nn.Module):
    """The two ends of a tagger: it embeds the constituents, and sums them up into class logits."""

    def __init__(self, inputs: tuple[int, int], invariant: bool, width: int) -> None:
        super().__init__()
        features, self.jet_features = Surrounded.sizes(*inputs, invariant)
        self.embed, self.embed_jet = mlp(features, 2 * width, width), Linear(self.jet_features, width)

    def add_head(self, classes: int, width: int, further: int = 0) -> None:
        """After the layers in between, since checkpoints number the weights in their order."""
        self.last = nn.Sequential(nn.LayerNorm(width), Linear(width, 2 * width), nn.ReLU(inplace=True))
        self.head = nn.Sequential(
            mlp(4 * width + self.jet_features + further, 2 * width, 2 * width), nn.GELU(), Linear(2 * width, classes)
        )

    def embedded(self, jets: Surrounded) -> Tensor:
        return self.embed(jets.particle) + self.embed_jet(jets.jet)[:, None]

    def logits(self, x: Tensor, jets: Surrounded, *further: Tensor) -> Tensor:
        inputs = [(jets.pool.to(x.dtype) @ self.last(x)).flatten(1), jets.jet, *further]
        with torch.autocast(x.device.type, enabled=False):
            return self.head(torch.cat([each.to(jets.jet.dtype) for each in inputs], dim=1))


class CrowdNet(PooledNet):
    def __init__(
        self,
        inputs: tuple[int, int],
        classes: int,
        layers: int,
        edge_layers: int,
        width: int,
        neighbours: int,
        subjets: int,
        invariant: bool,
    ) -> None:
        super().__init__(inputs, invariant, width)
        self.neighbours, self.subjets = neighbours, subjets
        self.edge_layers = nn.ModuleList(EdgeLayer(width) for _ in range(edge_layers))
        self.pool_layers = nn.ModuleList(
            SubjetLayer(width, subjets) if subjets else PoolLayer(width) for _ in range(layers)
        )
        self.add_head(classes, width, 2 * width if subjets else 0)

    def _edges(self, points: Tensor, squared: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Each edge's row in the flattened batch, and its features. A missing neighbour is the constituent itself.

        The edges are (neighbours, jets × slots), in which order their sum and its gradient are fastest.
        """
        slots = torch.arange(mask.shape[1], device=mask.device)
        index, exists = nearest(points[:, 1:].mT, mask, self.neighbours)
        # As many edges whatever the batch's padding.
        index, exists = (nn.functional.pad(x, (0, self.neighbours - x.shape[2])) for x in (index, exists))
        index = torch.where(exists, index, slots[:, None])
        distance, log_share = squared.gather(2, index), (points[:, 0] + 1e-6).log()
        unlike = (log_share.gather(1, index.flatten(1)).view_as(index) - log_share[..., None]).abs()
        pairs = torch.stack([distance.log() / 2 + 2.5, 5 * distance.sqrt(), unlike - 1])
        rows = index + len(slots) * torch.arange(len(mask), device=mask.device)[:, None, None]
        return rows.movedim(2, 0).flatten(1).contiguous(), pairs.movedim(3, 1).flatten(2).contiguous()

    def forward(self, jets: Surrounded) -> Tensor:
        with torch.no_grad(), torch.autocast(jets.points.device.type, enabled=False):
            edges = self._edges(jets.points, jets.squared, jets.mask) if self.edge_layers else ()
            momenta = (jets.points[:, 0], directions(jets.points), jets.jet_pt) if self.subjets else ()
        x, whole = self.embedded(jets), []
        for layer in self.edge_layers:
            x = layer(x, *edges)
        for layer in self.pool_layers:
            if self.subjets:
                x, *whole = layer(x, jets.pool.to(x.dtype), *momenta)
            else:
                x = layer(x, jets.pool.to(x.dtype))
        return self.logits(x, jets, *whole)
