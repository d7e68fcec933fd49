"""The exact divergence of an EPiC field, without its Jacobian.

A path from a particle's coordinate back to its own velocity either stays within the particle, or leaves a
global vector g_l for the last time at some layer l:

    div v = Σ_i tr(∂v_i/∂x_i at fixed g) + Σ_l Σ_i tr(∂v_i/∂g_l within particle i · dg_l/dx_i).

The parts within a particle take 3 tangents and 3 cotangents, whatever the multiplicity. dg_l/dx_i also needs
the response of the pooled particles to each earlier g, which takes one tangent per component of g. A full
Jacobian takes 3N tangents through every layer.

Those responses are most of the work. Tangents from the first half of the layers and cotangents from the second
meet in the middle, which halves their way.
"""

from itertools import accumulate
from typing import cast

import torch
from torch import Tensor

from jetsurf.models.flows.epic import SUM_SCALE, Epic, EpicLayer
from jetsurf.nets.kernels import linear, silu_slope

Step = tuple[Tensor, Tensor, Tensor]  # x += outward(slope * inward(x)), as (inward, slope, outward)


def _carry(steps: list[Step], first: Tensor, x: Tensor | None) -> tuple[list[Tensor], Tensor]:
    """Take vectors, (jets, vectors, slots, width), through `steps`, of which the first has `first` for inward(x).

    Returns each step's hidden vectors summed over the particles, and the vectors at the end.
    """
    sums = []
    for index, (inward, slope, outward) in enumerate(steps):
        hidden = linear(x, inward).mul_(slope) if index and x is not None else first * slope
        sums.append(hidden.sum(dim=2))
        update = linear(hidden, outward)
        x = update if x is None else update.add_(x)
    assert x is not None
    return sums, x


def _couplings(
    layers: list[EpicLayer], slopes: list[Tensor], entries: list[Tensor], from_pools: list[Tensor], dtype: torch.dtype
) -> dict[tuple[int, int], Tensor]:
    """For l < m, how g_l moves the update of g_m through the particles: (jets, global width, global width)."""
    found: dict[tuple[int, int], Tensor] = {}
    middle = len(layers) // 2
    steps = [
        (layer.particle_in.weight.to(dtype), slope.transpose(1, 2).to(dtype), layer.particle_out.weight.to(dtype))
        for layer, slope in zip(layers[:-1], slopes, strict=False)
    ]
    tangents = []
    for source in range(middle):
        sums, end = _carry(steps[source:middle], entries[source].T[:, None].to(dtype).contiguous(), None)
        tangents.append(end.flatten(2))
        pooled = accumulate(
            layer.particle_out(x.to(entries[0])) for layer, x in zip(layers[source:], sums, strict=False)
        )
        found |= {(source, sink): x @ from_pools[sink] for sink, x in enumerate(pooled, source + 1)}
    back = [(outward.T.contiguous(), slope, inward.T.contiguous()) for inward, slope, outward in steps[middle:]]
    for sink in range(middle + 1, len(layers)):
        start, way = from_pools[sink].mT[:, :, None].to(dtype).contiguous(), back[: sink - middle][::-1]
        sums, end = _carry(way, linear(start, way[0][0]), start)
        found |= {(sink - k, sink): (x.to(entries[0]) @ entries[sink - k]).mT for k, x in enumerate(sums, 1)}
        found |= {(source, sink): (x @ end.flatten(2).mT).to(entries[0]) for source, x in enumerate(tangents)}
    return found


@torch.no_grad()
def divergence(net: Epic, x: Tensor, t: Tensor, label: Tensor, mask: Tensor, rough: bool = False) -> Tensor:
    """Σ ∂v/∂x over the real particles of each jet. With `rough`, the responses to g, a small term, are in bfloat16."""
    _, gain, seen = net.run(x, t, label, mask)
    layers = cast(list[EpicLayer], list(net.layers))
    width, global_width = net.embed.in_features, net.jet_start.out_features
    count = mask.sum(dim=1).to(x.dtype)
    input_slope, *slopes = ((silu_slope(pre) * mask[..., None])[:, :, None] for pre in seen.particle)
    entries = [layer.broadcast.weight[:, :global_width] for layer in layers]

    cotangents = net.output.weight
    exits: list[Tensor] = []
    for layer, slope, entry in reversed(list(zip(layers, slopes, entries, strict=True))):
        hidden = linear(cotangents, layer.particle_out.weight.T) * slope
        exits.insert(0, linear(hidden.flatten(1, 2), entry.T))
        cotangents = linear(hidden, layer.particle_in.weight.T).add_(cotangents)

    own = net.embed(input_slope * net.input.weight.T.contiguous())
    total = count * gain.sum(dim=1) + (cotangents * own).sum(dim=(1, 2, 3))

    from_pools, from_jets = [], []
    for layer, pre in zip(layers, seen.jet, strict=True):
        out = layer.jet_out.weight * silu_slope(pre)[:, None]
        from_mean, from_sum, from_jet = linear(out, layer.jet_in.weight[:, : 2 * width + global_width].T).split(
            [width, width, global_width], dim=2
        )
        from_pools.append((from_mean / count[:, None, None] + SUM_SCALE * from_sum).mT)
        from_jets.append(from_jet.mT)
    couplings = _couplings(layers, slopes, entries, from_pools, torch.bfloat16 if rough else x.dtype)

    jet_tangents: list[Tensor] = []
    for index, layer in enumerate(layers):
        jet_tangent = own.flatten(1, 2) @ from_pools[index]
        if index:
            jet_tangent += jet_tangents[-1] + jet_tangents[-1] @ from_jets[index]
        for source, earlier in enumerate(jet_tangents):
            jet_tangent.baddbmm_(earlier, couplings[source, index])
        jet_tangents.append(jet_tangent)
        total += (exits[index] * jet_tangent).sum(dim=(1, 2))
        if index + 1 < len(layers):
            own = layer.particle_out(layer.particle_in(own).mul_(slopes[index])).add_(own)
    return total
