"""An edit to a user's own model renews its cache keys and its fingerprint, and nothing else does."""

import json
import shutil
import sys
import warnings

import pytest
from support import STORED, finish, start

import jetsurf
from jetsurf import JetsurfError, JetsurfWarning
from jetsurf.models import registry
from jetsurf.models.scorer import FunctionScorer
from jetsurf.training.settings import Recipe

HELPERS = "OFFSET = 101\nUNUSED = 'unused'\n"
SOURCE = """
import dataclasses, functools, logging, re, threading
import numpy as np, torch, jetsurf, my_helpers
from scipy import stats
from torch import relu as activation

SCALE, TABLE, NAMES = 102, {"a": [103]}, {"x", "y", "z", "104"}
EDGES, WEIGHTS, PRIOR = np.array([105.0]), torch.tensor([106.0]), stats.norm(107)
LAYER, PATTERN = torch.nn.LeakyReLU(108), re.compile("109")
RNG, LOCK, LOG = np.random.default_rng(), threading.Lock(), logging.getLogger("mine")
CACHE, CALLS = {"seed": 110}, 0

def helper(x):
    return deeper(x) + 111  # a comment

@functools.cache
def deeper(x, by=112):
    return helper(x - 1) if x else by

class Block(torch.nn.Module):
    depth = 113
    def forward(self, x):
        return x * 114

@dataclasses.dataclass
class Config:
    rate: float = 115
    sizes: list = dataclasses.field(default_factory=lambda: [116])

CONFIG, PARTIAL = Config(117), functools.partial(helper, 118)

def times(factor):
    def decorate(method):
        @functools.wraps(method)
        def scaled(self):
            return factor * method(self) + 119
        return scaled
    return decorate

class Mixin:
    def mixed(self):
        return 120

def make(closed):
    class Mine(Mixin, jetsurf.Density):
        kind = "mine"
        WIDTH = 121
        uniforms_per_constituent = 122
        made = 0

        class Settings(jetsurf.Density.Settings):
            depth: int = 123

        def encode(self, jets, rng, shift=124, *, stretch=125):
            import my_late_helpers
            return closed, SCALE, TABLE, NAMES, EDGES, WEIGHTS, PRIOR, LAYER, PATTERN, my_late_helpers.OFFSET

        @torch.no_grad()
        def loss(self, batch):
            return [helper(x) for x in batch], Block, CONFIG, PARTIAL, my_helpers.OFFSET, activation, RNG, LOCK, LOG

        @times(126)
        def decorated(self):
            return 127

        @functools.cached_property
        def cached(self):
            return 128

        def run(self):
            global CALLS
            CALLS += 1
            type(self).made += 1
            CACHE[RNG.random()] = CALLS
            calls.append(self.WIDTH)

    calls = []
    return Mine

Mine = make(129)
"""


@pytest.fixture(autouse=True)
def own_kinds_for_one_test(monkeypatch):
    monkeypatch.setattr(registry, "_OWN", {})


@pytest.fixture
def define(tmp_path, monkeypatch):
    """Run the source with one edit, as a notebook's cell is run, and give its variables."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(old="", new=""):
        for name, text in (("my_helpers", HELPERS), ("my_late_helpers", "OFFSET = 100")):
            (tmp_path / f"{name}.py").write_text(text.replace(old, new))
            monkeypatch.delitem(sys.modules, name, raising=False)
        scope = {"__name__": "__main__"}
        exec(SOURCE.replace(old, new), scope)
        return scope

    return run


def instance(kind):
    return kind(kind.Settings(), ("qcd", "top"), {})


def keys(scope):
    return json.dumps(Recipe.resolve(scope["Mine"], "small", {}).changed()), instance(scope["Mine"]).fingerprint


def test_every_edit_renews_the_keys_and_the_fingerprint(define):
    before = keys(define())
    for edit in [*((str(number), "999") for number in range(100, 130)), ("import relu", "import tanh")]:
        after = keys(define(*edit))
        assert after[0] != before[0], edit
        assert after[1] != before[1], edit


def test_so_does_a_change_in_a_running_program(define):
    scope = define()
    found = [keys(scope)]
    for line in ("SCALE = 0", "TABLE['a'][0] = 0", "Mine.WIDTH = 0", "CONFIG.rate = 0", "EDGES[0] = 0"):
        exec(line, scope)
        found.append(keys(scope))
    assert len(set(found)) == len(found)


def test_comments_lines_unused_names_and_the_codes_own_state_change_nothing(define):
    scope = define()
    before = keys(scope)
    assert keys(define("# a comment", "# another\n\n")) == keys(define("'unused'", "0")) == before
    instance(scope["Mine"]).run()
    scope["helper"](3)
    assert keys(scope) == before


def test_another_process_gives_the_same_hash(define, tmp_path, monkeypatch):
    expected = define()["Mine"].code_version()
    (tmp_path / "script.py").write_text(SOURCE + "print(Mine.code_version())")
    monkeypatch.setenv("PYTHONHASHSEED", "1")
    assert str(expected) in finish(start(tmp_path / "script.py"))


def test_a_functions_fingerprint_covers_the_model_that_it_calls():
    def calling(model):
        return FunctionScorer(lambda jets: model.score(jets, "top", "qcd"), ("top", "qcd")).fingerprint

    used, fresh, other = (jetsurf.load(STORED / "format-1" / kind) for kind in ("gpt", "gpt", "binned"))
    used.sample(3, "top")
    assert calling(used) == calling(fresh) != calling(other)


def test_loading_warns_of_a_class_that_has_changed(define, tmp_path):
    instance(jetsurf.register(define()["Mine"])).save(tmp_path / "model")
    with warnings.catch_warnings(action="error"):
        before = jetsurf.load(tmp_path / "model").fingerprint
    jetsurf.register(define("121", "5")["Mine"])
    with pytest.warns(JetsurfWarning, match="Mine has changed since this model was stored"):
        assert jetsurf.load(tmp_path / "model").fingerprint != before


def released_example(old="", new=""):
    scope = {"__name__": "own_generator"}
    exec((STORED / "format-1" / "own_generator.py").read_text("utf-8").replace(old, new), scope)
    return scope["Blob"]


def test_a_run_of_the_release_resumes_though_another_python_hashed_its_class(tmp_path):
    folder = shutil.copytree(STORED / "format-1" / "blob", tmp_path / "run")
    call = released_example(), STORED / "format-1" / "training.parquet", folder
    with pytest.warns(JetsurfWarning) as warned:
        model = jetsurf.train(*call, steps=40)
    assert "its model class cannot be checked" in str(warned[0].message)
    assert model.record == json.loads((folder / "model.json").read_text())["training"]
    with pytest.raises(JetsurfError, match=r"holds another run \(steps 40, not 41\)"):
        jetsurf.train(*call, steps=41)


def test_a_new_run_is_not_taken_for_that_of_other_constants(jets, tmp_path):
    jetsurf.train(released_example(), jets, tmp_path, steps=2)
    with pytest.raises(JetsurfError, match=r"holds another run \(constants"):
        jetsurf.train(released_example("per_constituent = 4", "per_constituent = 5"), jets, tmp_path, steps=2)
