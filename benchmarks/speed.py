"""Our likelihoods, sampling and training beside the papers' recipes, on the same weights and jets.

    python benchmarks/speed.py JETS FLOW

FLOW is a trained epic-fm. Baselines run in float32, as their authors run them.
"""

import argparse
import time

import numpy as np
import torch

import jetsurf
from jetsurf.nets.hardware import has_fast_bfloat16
from jetsurf.nets.ode import Solver
from jetsurf.training.optimizers import Optimizers
from jetsurf.training.settings import Recipe


def timed(work, jets, warm_up=True):
    """Jets per second, and the result."""
    if warm_up:
        work()
    started = time.perf_counter()
    result = work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return jets / (time.perf_counter() - started), result


def show(work, baseline, ours, note=""):
    print(
        f"{work:28} baseline {baseline:9.2f} jets/s   ours {ours:9.1f} jets/s   {ours / baseline:6.1f}×   {note}",
        flush=True,
    )


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def flow_rows(folder, jets):
    flow, jets = jetsurf.load(folder), jets["top"][:256]
    converged = jetsurf.load(folder, nodes=64).double().log_prob(jets[:32], "top")
    ours, found = timed(lambda: flow.log_prob(jets, "top"), len(jets))

    euler = jetsurf.load(folder, solver="euler").requires_grad_(False)
    euler_error = rms(euler.log_prob(jets[:32], "top") - converged)
    sampling_baseline = timed(lambda: euler.sample(512, "top"), 512, warm_up=False)[0]

    def full_jacobian(x, t, label, mask):
        with torch.inference_mode(False), torch.enable_grad():
            x, t, label, mask = (values.clone() for values in (x, t, label, mask))
            return torch.func.jacrev(euler.network)(x, t, label, mask).reshape(x.numel(), -1).trace()[None]

    euler.divergence, euler.divergence_batch = full_jacobian, lambda: 1
    baseline = timed(lambda: euler.log_prob(jets[:2], "top"), 2, warm_up=False)[0]
    errors = f"rms error {rms(found[:32] - converged):.3f} nats against {euler_error:.3f}"
    show("flow log-likelihood", baseline, ours, f"{errors}; mean ln p {found.mean():.1f}")

    with torch.inference_mode():
        field, noise = (flow._field(1, np.ones((32, flow.cap), bool)), torch.randn(32, flow.cap, 3, device=flow.device))
        exact = Solver(nodes=128).push(field, noise)
        mine, theirs = (rms((model.solver.push(field, noise) - exact).cpu().numpy()) for model in (flow, euler))
    ours = timed(lambda: flow.sample(2048, "top"), 2048)[0]
    show("flow sampling", sampling_baseline, ours, f"rms error {mine:.5f} against {theirs:.5f}")


def gpt_rows(jets, device):
    """At the paper's size, untrained. Sampling is left out: its speed depends on what the weights have learned."""
    from transformers import GPT2Config, GPT2LMHeadModel

    jets, recipe = jets["qcd"][:64].leading(40).with_slots(40), Recipe.resolve("gpt", "paper", {})
    statistics = {"log_pt_range": [-0.7603, 6.9063]}
    model = recipe.kind(recipe.model, jets.classes, statistics).to(device)
    size = {"vocab_size": 39_404, "n_positions": 42, "n_embd": 256, "n_layer": 12, "n_head": 8, "n_inner": 1024}
    gpt2 = GPT2LMHeadModel(GPT2Config(**size, bos_token_id=0, eos_token_id=0)).to(device)
    batch = model.encode(jets, None)
    inputs = torch.nn.functional.pad(batch["tokens"], (1, 0))[:, :-1]

    def their_loss():
        return torch.nn.functional.cross_entropy(gpt2(inputs).logits.flatten(0, 1), batch["tokens"].flatten())

    model.eval(), gpt2.eval()
    with torch.inference_mode():
        show("gpt scoring", timed(their_loss, 64)[0], timed(lambda: model.log_prob(jets, "qcd"), 64)[0])

    model.train(), gpt2.train()
    adam, optimizers = torch.optim.Adam(gpt2.parameters()), Optimizers(model, recipe.training)

    def their_step():
        their_loss().backward()
        adam.step()
        adam.zero_grad()

    def our_step():
        with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device)):
            loss = model.loss(batch)
        loss.backward()
        optimizers.step(1e-3)

    show("gpt training step", timed(their_step, 64)[0], timed(our_step, 64)[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("jets")
    parser.add_argument("flow")
    options = parser.parse_args()
    jets = jetsurf.read(options.jets)
    flow_rows(options.flow, jets)
    gpt_rows(jets, jetsurf.load(options.flow).device)


if __name__ == "__main__":
    main()
