"""The autoregressive models beside `transformers`' GPT-2 and the first paper's loop."""

import copy
from functools import partial

import torch
from measuring import DEVICE, ON_GPU, PRECISIONS, SCALE, Contender, as_authors_run, compare, error_against, rms
from rivals import as_gpt2
from torch import nn
from training_steps import our_steps, their_steps

import jetsurf

# Our time depends on the pT that a model samples, which a short run learns.
BRIEFLY = {"smooth_start": True, "optimizer": "muon", "schedule": "linear", "validation_jets": 64, "warmup": 10}
TRAINING = {"paper": BRIEFLY | {"steps": 200, "batch": 24, "learning_rate": 3e-3}, "small": BRIEFLY | {"steps": 600}}
CHECKED = 64
GENERATED = 256 if ON_GPU else 64  # `generate` needs large batches to fill a GPU


def load(folder, precision):
    return jetsurf.load(folder, **({} if precision == "float32" else {"inference": precision}))


def samplers(folder, jets, count, top_k=None, precisions=PRECISIONS):
    """The error is that of the ln p which the sampler gathers, against a float64 pass over its jets.

    A briefly trained model stops early. Its speed is scaled down to jets as long as the real `jets`.
    """
    exact = jetsurf.load(folder).double()

    def contender(precision):
        model = load(folder, precision)
        sample, gathered = model.sample_with_log_prob(4 * CHECKED, "qcd", top_k=top_k)
        error = rms(gathered[:CHECKED] - exact.log_prob(sample[:CHECKED], "qcd", top_k=top_k))
        share = min(1, sample.multiplicity.mean() / jets.multiplicity.mean())
        work = partial(model.sample, jet_class="qcd", top_k=top_k)
        return Contender("ours", precision, work, count, lambda _: error, share, ours=True)

    return [contender(each) for each in precisions]


def scorers(folder, jets, count, precisions=PRECISIONS):
    error = error_against(jetsurf.load(folder).double().log_prob(jets[:CHECKED], "qcd"))
    models = {each: load(folder, each) for each in precisions}
    return [
        Contender("ours", each, lambda n, model=model: model.log_prob(jets[:n], "qcd"), count, error, ours=True)
        for each, model in models.items()
    ]


def baselines(name, work, count, error=None, share=1):
    def run(precision, count):
        with as_authors_run(precision), torch.no_grad():
            return work(count)

    return [Contender(name, each, partial(run, each), SCALE * count, error, share) for each in PRECISIONS]


def gpt_rows(bench, size):
    folder, jets = bench.trained("gpt", size, ["qcd"], **TRAINING[size]), bench.test_jets()["qcd"]
    model, count = jetsurf.load(folder), SCALE * (1024 if size == "paper" else 2048)
    gpt2, tokens = as_gpt2(model.network(0)), model.tensor(model.voxels.tokens(jets))

    def generate(top_k, count):
        start = torch.zeros(count, 1, dtype=torch.long, device=DEVICE)
        options = {"do_sample": True, "top_k": top_k, "max_new_tokens": 39, "pad_token_id": 0}
        return gpt2.generate(start, attention_mask=torch.ones_like(start), **options)

    for name, top_k, precisions in (("sampling", None, PRECISIONS), ("top-5000", 5000, ["float32"])):
        theirs = baselines("generate", partial(generate, top_k or 0), GENERATED, share=39 / 40)
        compare(f"gpt {name}, {size}", theirs + samplers(folder, jets, count, top_k, precisions))

    def losses(network, count):
        logits = network(nn.functional.pad(tokens[:count, :-1], (1, 0)), use_cache=False).logits
        terms = nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:count].flatten(), reduction="none")
        return (terms.view(count, -1) * nn.functional.pad(tokens[:count, :-1] > 0, (1, 0), value=True)).sum(dim=1)

    with torch.no_grad():
        error = error_against(losses(copy.deepcopy(gpt2).double(), 16).cpu().numpy())
    theirs = baselines("GPT-2", lambda count: losses(gpt2, count).cpu().numpy(), 64, error)
    compare(f"gpt scoring, {size}", theirs + scorers(folder, jets, count // 2))
    theirs = their_steps("GPT-2", gpt2, lambda count: losses(gpt2, count).mean(), SCALE * 64)
    compare(f"gpt training, {size}", theirs + our_steps(model, size, jets, SCALE * 64))


class PapersLoop(nn.Module):
    """The first paper's sampler: every step runs the whole network on every position."""

    def __init__(self, settings):
        super().__init__()
        width, self.shape = settings.width, (settings.pt_bins + 2, *[settings.angle_bins + 2] * 2)
        self.embeddings = nn.ModuleList(nn.Embedding(size, width) for size in self.shape)
        layer = nn.TransformerEncoderLayer(
            width, settings.heads, settings.feedforward, batch_first=True, norm_first=True
        )
        self.encoder = nn.TransformerEncoder(layer, settings.layers, nn.LayerNorm(width))
        self.head = nn.Linear(width, settings.voxels + 1)

    def sample(self, steps, count):
        tokens = torch.zeros(count, 51, dtype=torch.long, device=DEVICE)
        causal = nn.Transformer.generate_square_subsequent_mask(50, device=DEVICE)
        for position in range(steps):
            bins = torch.unravel_index((tokens[:, :50] - 1).clamp_min(0), self.shape)
            x = sum(embedding(each) for embedding, each in zip(self.embeddings, bins, strict=True))
            logits = self.head(self.encoder(x, causal, is_causal=True))[:, position]
            tokens[:, position + 1] = torch.multinomial(logits.float().softmax(dim=1), 1)[:, 0]


def binned_rows(bench, size):
    folder = bench.trained("binned", size, ["qcd"], cap=50, **TRAINING[size])
    model = jetsurf.load(folder)
    theirs = baselines("its loop", partial(PapersLoop(model.settings).to(DEVICE).eval().sample, 10), 16, share=10 / 50)
    ours = samplers(folder, bench.test_jets(50)["qcd"], SCALE * (1024 if size == "paper" else 2048))
    compare(f"binned sampling, {size}", theirs + ours)


def continuous_rows(bench, size):
    """No other code has this model, so there is no baseline."""
    folder = bench.trained(
        "continuous", size, **({"steps": 5, "batch": 64, "validation_jets": 64} if size == "paper" else {})
    )
    jets, count = bench.test_jets()["qcd"], SCALE * (512 if size == "paper" else 4096)
    compare(f"continuous sampling, {size}", samplers(folder, jets, count, precisions=["float32"]))
    compare(f"continuous scoring, {size}", scorers(folder, jets, count // 2, ["float32"]))
    compare(f"continuous training, {size}", our_steps(jetsurf.load(folder), size, jets, SCALE * 192))
