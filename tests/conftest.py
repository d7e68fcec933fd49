from functools import cache
from unittest import mock

import hypothesis
import pytest
import torch
from own_densities import Formula, Reweighted
from support import TINY, VARIANTS, example, toy_jets
from threadpoolctl import threadpool_limits

import jetsurf
from jetsurf.cli import main
from jetsurf.cli.allocator import keep_freed_memory

hypothesis.settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
hypothesis.settings.load_profile("quick")
torch.set_num_threads(1)  # tiny networks gain nothing from more, and bit-for-bit results need a fixed number
threadpool_limits(1)
keep_freed_memory()


@pytest.fixture(scope="module", autouse=True)
def without_probes():
    """Timing a tiny study's models for its forecast takes about a sixth of its time."""
    with mock.patch("jetsurf.pipeline.probes.Probe.measure", return_value={}):
        yield


@pytest.fixture(scope="session")
def jets():
    return toy_jets()


@pytest.fixture(scope="session")
def jet_file(jets, tmp_path_factory):
    path = tmp_path_factory.mktemp("jets") / "jets.parquet"
    jets.write(path)
    return path


@pytest.fixture(scope="session")
def model_folder(jets, tmp_path_factory):
    """Make a tiny model of a kind or variant, and a cap once, and give its folder."""

    @cache
    def folder(kind, cap):
        out = tmp_path_factory.mktemp("model")
        kind, changes = VARIANTS.get(kind, (kind, {}))
        if kind == "formula":
            Formula(Formula.Settings(cap=cap), jets.classes, {}).save(out)
        elif kind == "reweighted":
            Reweighted.of(*(jetsurf.load(folder(inner, cap)) for inner in ("gpt", "pet"))).save(out)
        elif kind == "refined":
            jetsurf.refine(folder("gpt", cap), jets, out, steps=150, learning_rate=1e-2, **TINY["tagger"])
        elif kind == "blob":
            jetsurf.train(example("own_generator").Blob, jets.leading(cap), out, steps=150)
        else:
            jetsurf.train(kind, jets.leading(cap), out, steps=150, learning_rate=1e-2, **TINY[kind] | changes)
        return out

    return lambda kind, cap=5: folder(kind, cap)


@pytest.fixture(scope="session")
def trained(model_folder):
    return lambda *key: jetsurf.load(model_folder(*key))


@pytest.fixture
def command(capsys):
    """Run the command in this process, check its exit code, and give what it printed."""

    def run(*arguments, code=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert ended.value.code == code, printed.err
        return printed.err if code else printed.out

    return run
