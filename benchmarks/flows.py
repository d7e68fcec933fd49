"""EPiC-FM's likelihood and sampling beside SURF's recipe, on the same network."""

from functools import cache, partial
from itertools import pairwise

import numpy as np
import torch
from measuring import DEVICE, PRECISIONS, SCALE, Contender, as_authors_run, compare, error_against

import jetsurf
from jetsurf.models.flows.epic_fm import EpicSettings
from jetsurf.models.flows.field import CONDITION_WIDTH
from jetsurf.models.flows.ode import Solver
from jetsurf.models.loading import adjusted

EULER_STEPS = 300


def grown(flow):
    """The same field in a network of the paper's size, whose further units and layers have no effect.

    It costs what the paper's does, and is as stiff as a trained field. Minutes of training at that size would give
    a smooth one, which flatters the solver.
    """
    small, paper = flow.settings, EpicSettings()
    size = {name: getattr(paper, name) for name in ("layers", "width", "global_width")}
    large = type(flow)(small.model_copy(update=size), flow.classes, flow.statistics).to(flow.device).eval()
    inputs = {"jet_in": ["width", "width", "global_width"], "broadcast": ["global_width"]}
    trained = flow.state_dict()
    for name, weights in large.state_dict().items():
        module = name.split(".")[-2]
        if module in ("particle_out", "jet_out", "embed", "jet_start"):
            weights.zero_()
        if name not in trained:
            continue
        old = trained[name]
        if module in inputs and old.ndim == 2:
            parts = old.split([*(getattr(small, part) for part in inputs[module]), CONDITION_WIDTH], dim=1)
            widths = [*(size[part] for part in inputs[module]), CONDITION_WIDTH]
            old = torch.cat(
                [torch.nn.functional.pad(x, (0, n - x.shape[1])) for x, n in zip(parts, widths, strict=True)], 1
            )
        weights[: len(old)] = 0
        weights[tuple(map(slice, old.shape))] = old
    return large


def with_full_jacobians(flow, steps):
    euler = adjusted(flow, solver="euler", euler_steps=steps).requires_grad_(False)

    def trace(*batch):
        with torch.inference_mode(False), torch.enable_grad():
            x, *rest = (values.clone() for values in batch)
            return torch.func.jacrev(euler.network)(x, *rest).reshape(x.numel(), -1).trace()[None]

    euler.divergence, euler.divergence_batch = trace, lambda: 1
    return euler


def bare_stack_jacobians(settings, steps):
    """The least that the recipe can cost: the Jacobian of the field's particle linears alone, at each step."""
    width, x = settings.width, torch.randn(settings.cap, 3, device=DEVICE)
    widths = [3, *[width] * (1 + 2 * settings.layers), 3]
    stack = torch.nn.Sequential(*(torch.nn.Linear(*pair, bias=False) for pair in pairwise(widths)))
    jacobian = torch.func.jacrev(stack.to(DEVICE).requires_grad_(False))
    jacobian(x)  # the first call imports for seconds
    return lambda count: [jacobian(x) for _ in range(count * steps)]


@cache
def converged(folder, bench):
    exact = jetsurf.load(folder, nodes=64).double()
    log_prob = exact.log_prob(bench.test_jets()["top"][:64], "top")
    mean = jetsurf.load(folder).log_prob(bench.test_jets()["top"][:500], "top").mean()
    print(f"The flow's mean ln p on 500 held-out top jets is {mean:.1f}.")
    exact.solver = Solver(nodes=128)
    return log_prob, sampled(exact, 64)


def sampled(flow, count):
    """The first jets of a sample, in the flow's coordinates. Sorting each makes it blind to swaps in pT."""
    x = flow.space.forward(flow.sample(count, "top")[:64].with_slots(flow.cap))[0]
    return np.sort(x, axis=1)


def rows(bench, size):
    folder, paper = bench.trained("epic-fm", "small"), size == "paper"
    (true_log_prob, true_sample), jets = converged(folder, bench), bench.test_jets()["top"]
    flow = grown(jetsurf.load(folder)) if paper else jetsurf.load(folder)
    # At the paper's size a baseline takes a share of its steps. Its error is the one at `small`.
    steps = 10 if paper else EULER_STEPS
    euler, share = with_full_jacobians(flow, steps), steps / EULER_STEPS

    def baselines(name, work, count, truth):
        def run(precision, count):
            with as_authors_run(precision):
                return work(euler, count)

        error = None if paper else error_against(truth)
        return [Contender(name, each, partial(run, each), count, error, share) for each in PRECISIONS]

    def ours(precision, work, count, truth):
        model = adjusted(flow, inference=precision)
        return Contender("ours", precision, partial(work, model), SCALE * count, error_against(truth), ours=True)

    def log_prob(model, count):
        return model.log_prob(jets[:count], "top")

    contenders = [Contender("bare jacrev", "float32", bare_stack_jacobians(flow.settings, steps), 1, share=share)]
    contenders += baselines("jacrev", log_prob, 1 if paper else 8, true_log_prob)
    contenders += [ours(each, log_prob, 16 if paper else 400, true_log_prob) for each in PRECISIONS]
    compare(f"flow likelihood, {size}", contenders)
    contenders = baselines("Euler", sampled, SCALE * 128, true_sample)
    compare(f"flow sampling, {size}", [*contenders, ours("float32", sampled, 128 if paper else 4096, true_sample)])
