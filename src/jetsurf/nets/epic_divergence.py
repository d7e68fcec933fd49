"""The exact divergence of an EPiC field, without its Jacobian.

A path from a particle's coordinate back to its own velocity either stays within the particle, or leaves a
global vector g_l for the last time at some layer l:

    div v = Σ_i tr(∂v_i/∂x_i at fixed g) + Σ_l Σ_i tr(∂v_i/∂g_l within particle i · dg_l/dx_i).

The parts within a particle take 3 tangents and 3 cotangents, whatever the multiplicity. dg_l/dx_i also needs
the response of the pooled particles to each earlier g, which takes one tangent per component of g. A full
Jacobian takes 3N tangents through every layer.
"""

from typing import cast

import torch
from torch import Tensor

from jetsurf.nets.epic import SUM_SCALE, Epic, EpicLayer
from jetsurf.nets.kernels import linear, silu_slope


def _step(layer: EpicLayer, tangents: Tensor, slope: Tensor) -> Tensor:
    return layer.particle_out(layer.particle_in(tangents).mul_(slope)).add_(tangents)


def _pooled_responses(layers: list[EpicLayer], slopes: list[Tensor], entry: Tensor) -> list[Tensor]:
    """d(Σ particles)/dg after each of `layers`, (jets, global width, width), for a g that enters the first."""
    hidden = slopes[0] * entry.T.contiguous()
    responses = [layers[0].particle_out(hidden.sum(dim=1))]
    tangents = None
    for previous, layer, slope in zip(layers, layers[1:], slopes[1:], strict=False):
        update = previous.particle_out(hidden)
        tangents = update if tangents is None else tangents.add_(update)
        hidden = layer.particle_in(tangents).mul_(slope)
        responses.append(responses[-1] + layer.particle_out(hidden.sum(dim=1)))
    return responses


@torch.no_grad()
def divergence(net: Epic, x: Tensor, t: Tensor, label: Tensor, mask: Tensor) -> Tensor:
    """Σ ∂v/∂x over the real particles of each jet."""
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

    jet_tangent = torch.zeros_like(exits[0])
    earlier: list[tuple[Tensor, list[Tensor]]] = []
    for index, layer in enumerate(layers):
        from_mean, from_sum, from_jet = layer.jet_in.weight[:, : 2 * width + global_width].split(
            [width, width, global_width], dim=1
        )
        out = layer.jet_out.weight * silu_slope(seen.jet[index])[:, None]
        from_pool = ((out @ from_mean) / count[:, None, None] + SUM_SCALE * (out @ from_sum)).mT
        jet_tangent = jet_tangent + jet_tangent @ (out @ from_jet).mT + own.flatten(1, 2) @ from_pool
        for source, responses in earlier:
            jet_tangent += source @ (responses.pop(0) @ from_pool)
        total += (exits[index] * jet_tangent).sum(dim=(1, 2))
        if index + 1 < len(layers):
            own = _step(layer, own, slopes[index])
            earlier.append((jet_tangent, _pooled_responses(layers[index:-1], slopes[index:-1], entries[index])))
    return total
