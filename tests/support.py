"""Toy jets and tiny models for the tests."""

import functools
import json
import os
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch

from jetsurf import Jets
from jetsurf.jets.features import TYPES

SHARED = Path(__file__).parents[2] / "shared" / "data"
STORED = Path(__file__).parent / "stored"
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="the public files are not beside the checkout")

_TRANSFORMER = {"layers": 2, "width": 16, "heads": 2, "feedforward": 16}
_QUICK = {"batch": 64, "validation_jets": 100, "warmup": 5, "precision": "float32"}
TINY = {
    "epic-fm": {"layers": 2, "width": 16, "global_width": 4} | _QUICK,
    "gpt": _TRANSFORMER | {"pt_bins": 4, "angle_bins": 3} | _QUICK,
    "pet": _TRANSFORMER | {"edge_width": 8, "neighbours": 3} | _QUICK,
    "binned": _TRANSFORMER | {"pt_bins": 4, "angle_bins": 3, "training_cap": 4} | _QUICK,
    "particlenet": {"layers": 2, "width": 8, "neighbours": 3, "head_width": 16} | _QUICK,
    "continuous": _TRANSFORMER | _QUICK,
    "transformer-fm": _TRANSFORMER | {"layers": 1} | _QUICK,
    "tagger": {"layers": 1, "width": 8, "neighbours": 3} | _QUICK,
    "pairwise": _TRANSFORMER | {"layers": 1} | _QUICK,
}
DENSITIES = ["epic-fm", "gpt", "binned", "continuous", "transformer-fm"]
OWN_DENSITIES = ["blob", "formula", "refined"]  # the example, that of own_densities.py, and one that wraps others
TAGGERS = ["pet", "particlenet", "tagger", "pairwise"]
WITH_FEATURES = ["continuous-full", "tagger-full", "prongs-full"]  # the stored models that have them
# Settings that make another model of a kind, as (kind, changes).
VARIANTS = {
    "shared gpt": ("gpt", {"shared": True}),
    "chain binned": ("binned", {"head": "chain", "shared": True}),
}

TINY_STUDY = {
    "parts": "inflation",
    "cap": 4,
    "train_jets": 600,
    "reference_test_jets": 300,
    "target_test_jets": 300,
    "data_test_jets": 50,
    **{
        role: {"kind": kind, "steps": 30, "validate_every": 10} | TINY[kind]
        for role, kind in (("reference", "epic-fm"), ("target", "gpt"), ("tagger", "pet"))
    },
}


def tiny(kind, steps=30):
    """A study's table for a tiny model."""
    return {"kind": kind, "steps": steps, "validate_every": 10} | TINY[kind]


def toy_jets(count=2000, slots=6, seed=0):
    """Two classes that overlap: top jets have more constituents, which are harder and lie wider apart."""
    rng = np.random.default_rng(seed)
    top = np.arange(count) % 2
    multiplicity = 1 + rng.binomial(slots - 1, 0.4 + 0.2 * top)
    pt = np.exp(rng.normal(2 + 0.4 * top[:, None], 0.7, (count, slots))) * (np.arange(slots) < multiplicity[:, None])
    deta, dphi = rng.normal(0, 0.3 + 0.1 * top[:, None], (2, count, slots))
    return Jets(pt, deta, dphi, top, ("qcd", "top"))


def with_tracks(jets, seed=0, errors=None):
    """The standard features: top jets have more muons and more displaced tracks. `errors` are those of d0."""
    rng, shape, top = np.random.default_rng(seed), jets.pt.shape, jets.label[:, None] == 1
    drawn = rng.random(shape) + 0.1 * top
    kind = np.searchsorted([0.5, 0.65, 0.9, 0.95], drawn)
    charged = np.isin(kind, (0, 3, 4))
    features = {name: kind == index for index, name in enumerate(TYPES)}
    features["charge"] = charged * rng.choice([-1, 1], shape)
    d0err = np.where(jets.pt > 10, 0.01, 0.04) if errors is None else errors
    spread = np.where(rng.random(shape) < 0.05 + 0.3 * top, 15, 1)
    for axis, error in (("d0", d0err), ("dz", 2 * d0err)):
        features |= {f"{axis}val": charged * error * spread * rng.normal(size=shape), f"{axis}err": charged * error}
    return Jets(*jets.columns, jets.label, jets.classes, jets.cap, features=features)


def assert_same_jets(first, second):
    slots = max(first.pt.shape[1], second.pt.shape[1])
    for mine, theirs in zip(first.with_slots(slots).columns, second.with_slots(slots).columns, strict=True):
        np.testing.assert_array_equal(mine, theirs)
    assert first.counts == second.counts
    np.testing.assert_array_equal(first.label, second.labels_in(first.classes))


def assert_same_weights(first, second):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


def long_jets(count, seed=0, cap=128):
    """With about the multiplicities of top and QCD jets."""
    rng = np.random.default_rng(seed)
    filled = np.arange(cap) <= rng.gamma(7, 6.5, (count, 1))
    columns = rng.lognormal(1, 1, (count, cap)) * filled, *rng.normal(0, 0.2, (2, count, cap))
    return Jets(*columns, np.arange(count) % 2, ("qcd", "top"), cap, unit="GeV").with_slots(cap)


def randomise(module, spread=0.4, seed=0):
    """Weights far from their start, at which many layers do nothing."""
    generator = torch.Generator().manual_seed(seed)
    for weights in module.parameters():
        weights.data = spread * torch.randn(weights.shape, generator=generator, dtype=weights.dtype)
    return module


def flags(settings, prefix=""):
    """Nested settings as --set options."""
    return [
        word
        for name, value in settings.items()
        for word in (flags(value, f"{name}.") if isinstance(value, dict) else ["--set", f"{prefix}{name}={value}"])
    ]


def start(*arguments, processes=1, **options):
    """Start the command in a process of its own, or under torchrun."""
    launcher = ["-m", "torch.distributed.run", "--nnodes=1", f"--nproc-per-node={processes}", "--standalone"]
    command = [sys.executable, *([*launcher, "--local-addr=127.0.0.1"] if processes > 1 else []), *map(str, arguments)]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def finish(process, code=0):
    output = process.communicate(timeout=240)[0]
    assert process.returncode == code, output
    return output


def oracle(module):
    """Import part of energyflow or jetnet, or skip. Nothing that is compared needs their `wasserstein`."""
    sys.modules.setdefault("wasserstein", mock.MagicMock())
    return pytest.importorskip(module)


@functools.cache
def example(name):
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py")))


def as_toml(settings):
    lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items() if not isinstance(value, dict)]
    tables = [f"\n[{key}]\n{as_toml(value)}" for key, value in settings.items() if isinstance(value, dict)]
    return "\n".join(lines) + "\n" + "".join(tables)
