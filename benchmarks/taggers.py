"""ParticleNet beside `weaver-core`'s, with the same weights."""

import copy

import torch
from measuring import PRECISIONS, SCALE, Contender, compare, error_against
from rivals import as_weaver
from tokens import baselines
from training_steps import our_steps, their_steps

import jetsurf


def rows(bench, size):
    settings = {"steps": 100, "batch": 32, "warmup": 10} if size == "paper" else {"steps": 300}
    folder, jets = bench.trained("particlenet", size, validation_jets=100, **settings), bench.test_jets()
    model, exact = jetsurf.load(folder), jetsurf.load(folder).double()
    weaver, batch = as_weaver(model.network), model.with_features(model.encode(jets, None))
    inputs = batch["angles"].mT.contiguous(), batch["particle"].mT.contiguous(), batch["mask"][:, None]

    def log_odds(network, count):
        dtype = next(network.parameters()).dtype
        logits = network(inputs[0][:count].to(dtype), inputs[1][:count].to(dtype, copy=True), inputs[2][:count])
        return (logits[:, 1].double() - logits[:, 0]).cpu().numpy()

    with torch.no_grad():
        error = error_against(log_odds(copy.deepcopy(weaver).double(), 64))
    contenders = baselines("weaver", lambda count: log_odds(weaver, count), 64, error)
    error, count = error_against(exact.score(jets[:64], "top", "qcd")), SCALE * (1024 if size == "paper" else 8192)
    for each in PRECISIONS:
        ours = jetsurf.load(folder, inference=each)
        contenders.append(
            Contender("ours", each, lambda n, ours=ours: ours.score(jets[:n], "top", "qcd"), count, error, ours=True)
        )
    compare(f"ParticleNet scoring, {size}", contenders)

    def loss(count):
        return torch.nn.functional.cross_entropy(weaver(*(x[:count].clone() for x in inputs)), batch["label"][:count])

    count = SCALE * 64
    compare(
        f"ParticleNet training, {size}",
        their_steps("weaver", weaver, loss, count) + our_steps(model, size, jets, count),
    )
