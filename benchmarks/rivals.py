"""Other people's networks with our weights: baselines here, and oracles in the tests."""

import torch

_GPT2_NAMES = {
    "attention_norm": "ln_1",
    "attention_in": "attn.c_attn",
    "attention_out": "attn.c_proj",
    "mlp_norm": "ln_2",
    "mlp_in": "mlp.c_fc",
    "mlp_out": "mlp.c_proj",
}


def as_gpt2(net):
    """`transformers`' GPT-2 with the weights of a `VoxelGpt`."""
    from transformers import GPT2Config, GPT2LMHeadModel

    (tokens, width), blocks = net.embedding.shape, net.trunk.blocks
    size = {"vocab_size": tokens, "n_positions": net.cap, "n_embd": width, "n_layer": len(blocks)}
    size |= {"n_head": net.trunk.heads, "n_inner": blocks[0].mlp_in.out_features}
    size |= dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), net.trunk.dropout.p)
    gpt2 = GPT2LMHeadModel(GPT2Config(**size, activation_function="gelu", bos_token_id=0, eos_token_id=0))
    weights = {"wte.weight": net.embedding, "wpe.weight": net.positions}
    weights |= {f"ln_f.{name}": value for name, value in net.trunk.norm.state_dict().items()}
    for key, value in blocks.state_dict().items():
        layer, module, name = key.split(".")
        weights[f"h.{layer}.{_GPT2_NAMES[module]}.{name}"] = value.t()
    gpt2.to(net.embedding).eval().transformer.load_state_dict(weights)
    return gpt2


def as_weaver(net):
    """`weaver-core`'s ParticleNet with the weights of ours."""
    from weaver.nn.model.ParticleNet import ParticleNet

    blocks = [(net.neighbours, (block.centre.out_features,) * 3) for block in net.blocks]
    head = [(net.head[0].out_features, net.head[2].p)]
    theirs = ParticleNet(net.input_norm.num_features, net.head[3].out_features, blocks, head, False, trim=False)
    theirs.to(net.input_norm.weight).eval()
    pairs = [(theirs.bn_fts, net.input_norm), (theirs.fc[0][0], net.head[0]), (theirs.fc[1], net.head[3])]
    for edge_conv, block in zip(theirs.edge_convs, net.blocks, strict=True):
        pairs += zip([*edge_conv.bns, edge_conv.sc_bn], [*block.stages[::3], block.shortcut[1]], strict=True)
        first = torch.cat([block.centre.weight, block.difference.weight], dim=1)
        weights = first, block.stages[2].weight, block.stages[5].weight, block.shortcut[0].weight
        for conv, weight in zip([*edge_conv.convs, edge_conv.sc], weights, strict=True):
            conv.weight.data.copy_(weight.view_as(conv.weight))
    for target, source in pairs:
        target.load_state_dict(source.state_dict())
    return theirs
