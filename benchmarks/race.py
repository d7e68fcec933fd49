"""How long `tagger` takes to reach the AUC that two published taggers have after 30 minutes.

    python benchmarks/race.py JETS SCRATCH [--minutes 30] [--only weaver,omnilearned,ours]

A rival's minutes are turned into steps by timing a few, so that its schedule ends on time. SCRATCH keeps those
steps and each rival's result, which later runs reuse. Rivals run in float32, with their authors' optimisers.
"""

import json
import tempfile
import time
import warnings

import numpy as np
import torch
from measuring import DEVICE, parser, seconds_of

import jetsurf
from jetsurf.models.tagger import raw_features

TEST_JETS = 24_000
TIMED_STEPS = 8


class Weaver:
    batch = 128

    def __init__(self, train):
        from weaver.nn.model.ParticleNet import ParticleNet
        from weaver.utils.nn.optimizer.ranger import Ranger

        self.network = ParticleNet(7, 2, [(16, (width,) * 3) for width in (64, 128, 256)], [(256, 0.1)], False)
        self.optimizer = Ranger(self.network.to(DEVICE).parameters(), lr=1e-2)
        features = raw_features(train[:20_000])[0][train.mask[:20_000]]
        self.mean, self.deviation = features.mean(axis=0), features.std(axis=0)

    def rate(self, share):
        return 1e-2 * 0.01 ** max(0, (share - 0.7) / 0.3)

    def logits(self, jets):
        features = (raw_features(jets)[0] - self.mean) / self.deviation
        inputs = np.stack([jets.deta, jets.dphi], axis=1), features.swapaxes(1, 2), jets.mask[:, None]
        return self.network(*(torch.tensor(np.ascontiguousarray(x), device=DEVICE) for x in inputs))


class OmniLearned:
    batch = 64

    def __init__(self, train):
        from omnilearned.network import PET2
        from omnilearned.utils import get_model_parameters, get_param_groups
        from pytorch_optimizer import Lion

        self.network = PET2(4, use_int=False, local_int=False, K=10, num_coord=2, **get_model_parameters("small"))
        self.optimizer = Lion(get_param_groups(self.network.to(DEVICE), 0.3, 5e-4), betas=(0.95, 0.98))

    def rate(self, share):
        return 5e-4 * min(share / 0.05, (1 + np.cos(np.pi * share)) / 2)

    def logits(self, jets):
        log_pt = np.log(np.where(jets.mask, jets.pt, 1))
        features = np.stack([jets.deta, jets.dphi, log_pt, log_pt + np.log(np.cosh(jets.deta))], axis=2)
        return self.network(torch.tensor(features, device=DEVICE), None)["y_pred"]


RIVALS = {"weaver": Weaver, "omnilearned": OmniLearned}


def train(rival, jets, steps):
    rng = np.random.default_rng(0)
    order = np.concatenate([rng.permutation(len(jets)) for _ in range(1 + steps * rival.batch // len(jets))])
    for step, rows in enumerate(order[: steps * rival.batch].reshape(steps, -1)):
        for group in rival.optimizer.param_groups:
            group["lr"] = rival.rate((step + 0.5) / steps)
        label = torch.tensor(jets.label[rows], device=DEVICE).long()
        torch.nn.functional.cross_entropy(rival.logits(jets[rows]), label).backward()
        rival.optimizer.step()
        rival.optimizer.zero_grad()


def auc(scores, test):
    return jetsurf.roc(scores[test.label == 1], scores[test.label == 0]).auc


def kept(path, work):
    if not path.exists():
        path.write_text(json.dumps(work()))
    return json.loads(path.read_text())


def steps_of(name, jets, minutes):
    rival = RIVALS[name](jets)
    train(rival, jets, 2)
    return round(60 * minutes * TIMED_STEPS / seconds_of(lambda: train(rival, jets, TIMED_STEPS))[0])


def auc_of(name, jets, test, steps):
    torch.manual_seed(0)
    rival = RIVALS[name](jets)
    train(rival, jets, steps)
    rival.network.eval()
    with torch.no_grad():
        logits = torch.cat([rival.logits(test[start : start + 32]) for start in range(0, len(test), 32)]).cpu()
    return auc((logits[:, 1] - logits[:, 0]).numpy(), test)


def climb(jets, test, goals, minutes):
    """Whole runs of `train`, each 1.4 times as long as the last, until every goal is reached."""
    for steps in (round(100 * 2 ** (k / 2)) for k in range(14)):
        with tempfile.TemporaryDirectory() as out:
            started = time.perf_counter()
            model = jetsurf.train("tagger", jets, out, steps=steps)
            seconds = time.perf_counter() - started
        found = auc(model.score(test, *jets.classes[::-1]), test)
        print(f"ours: {steps:,} steps, {seconds:.1f} s, AUC {found:.4f}", flush=True)
        for name in [name for name, goal in goals.items() if found >= goal]:
            print(f"  reaches {name}'s {goals.pop(name):.4f} in {60 * minutes / seconds:.0f}× less time")
        if not goals:
            return


def main():
    arguments = parser(__doc__, [*RIVALS, "ours"])
    arguments.add_argument("--minutes", type=float, default=30)
    options = arguments.parse_args()
    warnings.simplefilter("ignore")
    jets = jetsurf.read(options.jets).leading(40)
    jets = jets[np.random.default_rng(0).permutation(len(jets))]
    jets, test, minutes, goals = jets[TEST_JETS:], jets[:TEST_JETS], options.minutes, {}
    names = [name for name in RIVALS if name in options.only]
    paths = {name: options.scratch / f"{name}-{60 * minutes:.0f}s" for name in names}
    steps = {n: kept(paths[n].with_suffix(".steps"), lambda n=n: steps_of(n, jets, minutes)) for n in names}
    for name in names:
        goals[name] = kept(paths[name].with_suffix(".auc"), lambda n=name: auc_of(n, jets, test, steps[n]))
        print(f"{name}: {steps[name]:,} steps of {RIVALS[name].batch} jets, AUC {goals[name]:.4f}", flush=True)
    if "ours" in options.only:
        climb(jets, test, goals, minutes)


if __name__ == "__main__":
    main()
