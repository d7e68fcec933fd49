"""Add what is missing from the current format's folder. Nothing that is there is rewritten."""

import json
import os
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1]))
from support import STORED, TINY, TINY_STUDY, WITH_FEATURES, as_toml, toy_jets, with_tracks

import jetsurf
from jetsurf.models.storage import FORMAT
from jetsurf.training.loop import Trainer
from jetsurf.training.settings import Recipe

FOLDER = STORED / f"format-{FORMAT}"


def pinned(kind, changes):
    """Every setting spelled out, so that a later tuning of the presets does not change the call."""
    recipe = Recipe.resolve(kind, "small", changes)
    values = recipe.model.model_dump() | recipe.training.model_dump()
    return {name: value for name, value in values.items() if value is not None and name != "cap"}


def add_model(kind, jets):
    if kind in TINY:
        model = jetsurf.train(kind, FOLDER / "training.parquet", steps=40, **TINY[kind])
    elif kind in WITH_FEATURES:
        bare, tracks = kind.removesuffix("-full"), with_tracks(toy_jets(400).leading(6))
        if bare in TINY:
            model = jetsurf.train(bare, tracks, features="full", steps=40, **TINY[bare])
        else:
            model = jetsurf.load(f"{kind}-100", cap=jets.cap)
    elif kind == "refined":
        refiner = TINY["tagger"] | {"subjets": 2, "invariant": True}
        model = jetsurf.refine(FOLDER / "continuous", FOLDER / "training.parquet", steps=40, **refiner)
    else:
        model = jetsurf.load(f"{kind}-100", cap=jets.cap)
    model.save(FOLDER / kind)
    expected = {"fingerprint": model.fingerprint, "score": model.score(jets, "top", "qcd").tolist()}
    if isinstance(model, jetsurf.Density):
        expected["log_prob"] = model.log_prob(jets, "top").tolist()
        expected["sampled_pt"] = model.sample(3, "top", seed=1).pt.tolist()
        if model.features:
            expected["sampled_d0"] = model.sample(3, "top", seed=1).features["d0val"].tolist()
    (FOLDER / kind / "expected.json").write_text(json.dumps(expected) + "\n")


def add_stopped_run():
    settings, take_step = pinned("epic-fm", TINY["epic-fm"] | {"steps": 20}), Trainer.take_step

    def stopping(trainer, step):
        if step == 9:
            os.kill(os.getpid(), signal.SIGTERM)
        return take_step(trainer, step)

    whole = jetsurf.train("epic-fm", FOLDER / "training.parquet", **settings)
    with mock.patch.object(Trainer, "take_step", stopping), suppress(SystemExit):
        jetsurf.train("epic-fm", FOLDER / "training.parquet", FOLDER / "stopped", **settings)
    shutil.rmtree(FOLDER / "stopped" / "spool")
    expected = {"settings": settings, "validation": whole.record["history"][-1]["validation"]}
    (FOLDER / "stopped.json").write_text(json.dumps(expected) + "\n")


def add_study():
    settings = TINY_STUDY | {"train_jets": 100, "reference_test_jets": 60, "target_test_jets": 60}
    for role in ("reference", "target", "tagger"):
        changes = dict(settings[role])
        settings[role] = {"kind": (kind := changes.pop("kind"))} | pinned(kind, changes)
    (FOLDER / "study.toml").write_text(as_toml({"data": "training.parquet"} | settings))
    jetsurf.study(FOLDER / "study.toml", out=FOLDER / "study")
    for pattern in ("*.pdf", "*.npz", "*.html"):
        for drawn in (FOLDER / "study").glob(pattern):
            drawn.unlink()


if __name__ == "__main__":
    for name, count in (("training.parquet", 400), ("jets.parquet", 6), ("jets.root", 6), ("jets.h5", 6)):
        if not (FOLDER / name).exists():
            toy_jets(count).leading(6).write(FOLDER / name)
    for kind in (*TINY, "refined", "prongs", "shower"):
        if not (FOLDER / kind).exists():
            add_model(kind, jetsurf.read(FOLDER / "jets.parquet"))
    if not (FOLDER / "full.parquet").exists():
        with_tracks(toy_jets(6).leading(6)).write(FOLDER / "full.parquet")
    for kind in WITH_FEATURES:
        if not (FOLDER / kind).exists():
            add_model(kind, jetsurf.read(FOLDER / "full.parquet"))
    for name, add in (("stopped", add_stopped_run), ("study", add_study)):
        if not (FOLDER / name).exists():
            add()
    for lock in FOLDER.rglob(".lock"):
        lock.unlink()
