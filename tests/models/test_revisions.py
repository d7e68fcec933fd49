"""Cached stages outlive a release, so a kind whose behaviour changes must raise its `revision`.

Run as a script, this file pins each kind's behaviour at its present revision. A pin is never rewritten.
"""

import json
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

sys.path.insert(0, str(Path(__file__).parents[1]))
from support import STORED, TINY, VARIANTS, toy_jets, with_tracks

import jetsurf
from jetsurf.models.registry import FOR_STUDIES, KINDS, model_type
from jetsurf.training.inputs import PointInput
from jetsurf.training.run import train_recipe
from jetsurf.training.settings import Recipe

PINS = STORED / "revisions.json"
SETTINGS = {name: (kind, TINY[kind] | changes) for name, (kind, changes) in VARIANTS.items()}
SETTINGS |= {kind: (kind, settings) for kind, settings in TINY.items()}
SETTINGS |= {"subjet tagger": ("tagger", TINY["tagger"] | {"subjets": 2, "invariant": True})}
SETTINGS |= {f"full {kind}": (kind, TINY[kind] | {"features": "full"}) for kind in ("continuous", "tagger")}
SETTINGS |= {"unmasked-gpt": ("unmasked-gpt", TINY["gpt"]), "toy-fm": ("toy-fm", {"width": 8, "batch": 64})}


def train(kind, jets, settings):
    if kind != "toy-fm":
        return jetsurf.train(kind, jets, **settings)
    points = PointInput(jets.classes, "points", lambda: np.random.default_rng(0).normal(size=(2, 200, 10)))
    with tempfile.TemporaryDirectory() as out:
        return train_recipe(Recipe.resolve(kind, "small", settings), points, Path(out), seed=0)


def behaviour(kind, settings):
    jets = with_tracks(toy_jets(400).leading(4))
    training = {"steps": 6, "validate_every": 3, "learning_rate": 0.01, "warmup": 2}
    with mock.patch("jetsurf.training.optimizers.has_fast_bfloat16", return_value=False):  # as on any processor
        model = train(kind, jets, settings | training)
    found = {"losses": [[entry["train"]["top"], entry["validation"]["qcd"]] for entry in model.record["history"]]}
    if kind == "unmasked-gpt":
        tokens, _ = model.sample_tokens(3, "top", np.random.default_rng(0))
        return found | {"sample": tokens, "log_prob": model.token_log_prob(tokens, "top")}
    if kind == "toy-fm":
        points, _ = model.sample_points(3, "top", np.random.default_rng(0))
        return found | {"sample": points, "log_prob": model.point_log_prob(points, "top")}
    if isinstance(model, jetsurf.Density):
        found |= {"sample": model.sample(3, "top").columns, "log_prob": model.log_prob(jets[:4], "top")}
    return found | {"scores": model.score(jets[:4], "top", "qcd")}


def pin_name(name):
    return f"{name}, revision {model_type(SETTINGS[name][0]).revision}"


def test_every_kind_is_pinned():
    assert {*KINDS, *FOR_STUDIES} <= set(SETTINGS)


@pytest.mark.parametrize("name", SETTINGS)
def test_a_kind_behaves_as_it_did_at_its_revision(name):
    pins, how = json.loads(PINS.read_text()), "run `python tests/models/test_revisions.py`"
    assert pin_name(name) in pins, f"{pin_name(name)} is not pinned yet: {how}"
    for what, found in behaviour(*SETTINGS[name]).items():
        advice = (
            f"{name} has changed its {what}, and caches still hold the old. If that is meant, raise `revision` in "
            f"{model_type(SETTINGS[name][0]).__name__} and {how}"
        )
        np.testing.assert_allclose(found, pins[pin_name(name)][what], rtol=1e-3, atol=2e-3, err_msg=advice)


def test_a_raised_revision_renews_training_samples_and_scores(trained, monkeypatch):
    """Training stages are named after the recipe, and samples and scores after the fingerprint."""
    before = Recipe.resolve("gpt", "small", {}).changed(), trained("gpt").fingerprint
    monkeypatch.setattr(model_type("gpt"), "revision", model_type("gpt").revision + 1)
    assert Recipe.resolve("gpt", "small", {}).changed() != before[0]
    assert trained("gpt").fingerprint != before[1]


if __name__ == "__main__":
    pins = json.loads(PINS.read_text()) if PINS.exists() else {}
    for name in SETTINGS:
        if pin_name(name) not in pins:
            found = behaviour(*SETTINGS[name])
            pins[pin_name(name)] = {what: np.round(np.array(x, float), 5).tolist() for what, x in found.items()}
    PINS.write_text("{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(x)}" for name, x in pins.items()) + "\n}\n")
