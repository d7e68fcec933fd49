"""What a CPU can tell of steps on a GPU, and that cutting batches into pieces changes no gradient."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import TINY, long_jets, randomise, with_tracks
from torch.utils._python_dispatch import TorchDispatchMode

from jetsurf.models.registry import model_type
from jetsurf.models.trainable import Survey
from jetsurf.training.optimizers import _orthogonalise_together
from jetsurf.training.pieces import pieces
from jetsurf.training.processes import Processes
from jetsurf.training.settings import Recipe
from jetsurf.training.steps import Steps

_HOST_OPERATIONS = ("_local_scalar_dense", "lift_fresh", "nonzero", "masked_select", "unique")


class HostOperations(TorchDispatchMode):
    """Lists those that would make the host wait for a GPU, or copy to it."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        name = operation.__name__
        masks = name.startswith(("index.", "index_put")) and any(
            index is not None and index.dtype == torch.bool for index in arguments[1]
        )
        if masks or any(part in name for part in _HOST_OPERATIONS):
            self.found.append(name)
        return operation(*arguments, **options or {})


def untrained(kind, jets):
    recipe = Recipe.resolve(kind, "small", TINY[kind] | {"cap": jets.cap, "features": list(jets.features)})
    statistics = recipe.kind.measure(recipe.model, Survey(jets, np.ones((2, jets.cap + 1), int)))
    return randomise(recipe.kind(recipe.model, jets.classes, statistics), spread=0.1), recipe.training


@pytest.mark.parametrize("kind", [*(kind for kind in TINY if model_type(kind).static_shapes), "particlenet"])
@pytest.mark.parametrize("plain", [True, False], ids=["plain", "features and signs"])
def test_a_loss_with_static_shapes_never_turns_to_the_host(kind, plain):
    jets = long_jets(8, cap=10)
    if not plain and model_type(kind).takes_features:
        jets = with_tracks(jets).with_weight([1, -1] * 4)
    model, _ = untrained(kind, jets)
    batch = model.encode(jets, np.random.default_rng(0))
    with HostOperations() as seen:
        model.loss(batch).backward()
    assert bool(seen.found) != model.static_shapes, seen.found


@pytest.mark.parametrize("kind", ["continuous", "tagger", "pairwise"])
@pytest.mark.filterwarnings("ignore::DeprecationWarning:torch")
def test_a_loss_compiles_as_one_graph(kind):
    model, _ = untrained(kind, jets := long_jets(8, cap=10))
    batch = model.encode(jets, None)
    torch.testing.assert_close(torch.compile(model.loss, fullgraph=True, backend="eager")(batch), model.loss(batch))


@pytest.mark.parametrize("features", ["kin", "full"])
def test_the_continuous_sampler_turns_to_the_host_once(features):
    model, _ = untrained("continuous", with_tracks(long_jets(8, cap=10)).with_features(features))
    uniform, label = torch.rand(3, 10, model.network.uniforms, dtype=torch.float64), torch.zeros(3, dtype=int)
    with torch.no_grad(), HostOperations() as seen:
        model.network.sample(uniform, label, np.array([10, 4, 1]), cap=10, with_log_prob=True)
    assert seen.found == ["lift_fresh.default"]  # the counts go up


@pytest.mark.parametrize(
    ("kind", "features"),
    [(kind, "kin") for kind in TINY if not kind.endswith("fm") and kind != "particlenet"]
    + [("continuous", "full"), ("tagger", "full")],
)
def test_pieces_give_the_gradient_of_the_whole_batch(kind, features):
    jets = with_tracks(long_jets(64, cap=80)).with_features(features)
    model, settings = untrained(kind, jets)
    batches = Steps(model.double(), settings, Processes()).encode(jets, None)
    assert len(batches) > 1
    whole, parts = model.loss(model.encode(jets, None)), sum(map(model.loss, batches))
    torch.testing.assert_close(*(torch.autograd.grad(loss, model.parameters()) for loss in (whole, parts)))


def test_batch_norm_sees_the_whole_batch():
    jets = long_jets(64)
    assert len(Steps(*untrained("particlenet", jets), Processes()).encode(jets, None)) == 1


@given(st.integers(1, 1500), st.integers(1, 128), st.booleans())
def test_pieces_hold_every_jet_whole(count, cap, on_gpu):
    jets = long_jets(count, count, cap)
    assert sorted(np.concatenate([piece.ids for piece in pieces(jets, on_gpu)])) == sorted(jets.ids)


def test_a_cpu_pads_little_and_a_gpu_sees_few_shapes():
    jets, rng = long_jets(5000), np.random.default_rng(0)
    assert sum(piece.pt.size for piece in pieces(jets[:192], on_gpu=False)) < 1.3 * jets[:192].multiplicity.sum()
    for size in (256, 512, 2048):
        batches = (jets[rng.choice(len(jets), size)] for _ in range(50))
        assert len({tuple(piece.pt.shape for piece in pieces(batch, on_gpu=True)) for batch in batches}) <= 6


def test_matrices_of_unlike_shapes_are_orthogonalised_as_each_alone():
    generator = torch.Generator().manual_seed(0)
    together = [torch.randn(shape, generator=generator, dtype=float) for shape in ((2, 9, 20), (1, 30, 11), (3, 8, 8))]
    alone = [stack.clone() for stack in together]
    for stacks in (together, *([stack] for stack in alone)):
        _orthogonalise_together(stacks, torch.float64)
    torch.testing.assert_close(together, alone)
    assert (torch.linalg.svdvals(together[1]) - 1).abs().max() < 0.35
