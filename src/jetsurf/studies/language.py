"""The first paper: a transformer learns binned jets, scores them, and samples beyond its training multiplicity."""

import math
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from jetsurf.jets import Jets
from jetsurf.models.tagger import Tagger
from jetsurf.models.tokens.gpt import Gpt
from jetsurf.models.tokens.voxels import Voxels
from jetsurf.pipeline.selection import Sample, Source, Split
from jetsurf.pipeline.stages import Arrays, Scored, Stages
from jetsurf.stats.histograms import distributions, overlay, profile
from jetsurf.stats.roc import roc
from jetsurf.studies.definition import Study, TestJets, TrainingJets, TwoClassSettings
from jetsurf.studies.summaries import summarise_curve
from jetsurf.studies.surrogate import Surrogate
from jetsurf.studies.two_sample import classifier_test, of_class


class LanguageSettings(TwoClassSettings):
    """Numbers of jets are per class."""

    test_fraction: float = Field(gt=0, lt=1)
    test_jets: int = Field(ge=20, le=250_000)
    classifier_jets: TrainingJets
    check_jets: TestJets
    top_k: int = Field(5000, ge=2)
    runs: int = Field(3, ge=1, le=6)
    model: dict[str, Any]
    tagger: dict[str, Any]
    classifier: dict[str, Any]

    @model_validator(mode="after")
    def _roles_fit(self) -> Self:
        self.recipe("tagger", Tagger), self.recipe("classifier", Tagger)
        if getattr(self.recipe("model", Gpt).model, "head", None) == "chain":
            raise ValueError("[model] top-k sampling needs one head over all voxels, not a chain")
        return self


_PAIRED = ("binned", "ratio")  # curves of the jets that the tagger of continuous jets is tested on
PRESETS: dict[str, dict[str, Any]] = {
    "small": {
        "cap": 100,
        "test_fraction": 0.1,
        "test_jets": 4000,
        "classifier_jets": 12_000,
        "check_jets": 1000,
        "model": {"kind": "binned", "steps": 1500},
        "tagger": {"kind": "particlenet", "steps": 1500},
        "classifier": {"kind": "particlenet", "steps": 500, "validate_every": 100, "validation_jets": 600},
    },
    "paper": {
        "cap": 100,
        "test_fraction": 0.3,
        "test_jets": 200_000,
        "classifier_jets": 200_000,
        "check_jets": 20_000,
        "model": {"kind": "binned", "validation_fraction": 1 / 7},
        "tagger": {"kind": "particlenet"},
        "classifier": {"kind": "particlenet"},
    },
}


def _vocabulary(stages: Stages, model: Gpt, train: Sample) -> dict[str, Any]:
    """Figure 2: the distinct particles at each position of the training jets."""
    cap = min(model.settings.training_cap or model.cap, model.cap)

    def count() -> Arrays:
        seen = np.zeros((2, cap, 1 + model.voxels.count), bool)
        for jets in train.jets:
            seen[jets.labels_in(stages.pair)[:, None], np.arange(cap), model.voxels.tokens(jets.with_slots(cap))] = True
        return {"by_position": seen[..., 1:].sum(axis=2), "absent": 1 - seen[..., 1:].any(axis=1).mean(axis=1)}

    inputs = [train.key, model.voxels.description, cap, stages.pair]
    counts = stages.compute("Count distinct particles", "vocabulary", inputs, count)
    by_role = {role: {name: x[k].tolist() for name, x in counts.items()} for k, role in enumerate(stages.roles)}
    return {"voxels": model.voxels.count, "training_cap": cap} | by_role


def _probabilities(stages: Stages, voxels: Voxels, test: Sample, scored: Scored) -> dict[str, Any]:
    """Figure 3: ln p of the tokens, without the terms that make it a density."""
    log_probs, profiles = {}, {}
    for role, jet_class in stages.roles.items():
        jets = test.only(jet_class).jets.collect()
        for model_role, model_class in stages.roles.items():
            name = f"{role}_under_{model_role}"
            log_probs[name] = scored.log_prob(jet_class, model_class) - voxels.log_density(jets)
            profiles[name] = profile(jets.multiplicity, log_probs[name])
    return {
        "log_prob": distributions(log_probs),
        "by_multiplicity": profiles,
        "uniform_per_token": -math.log(1 + voxels.count),
    }


def _overlays(voxels: Voxels, real: Jets, generated: Jets) -> dict[str, Any]:
    """Figure 5, from jets at their bin centres."""
    sides, histograms = (real, generated), {}
    for k, (name, axis) in enumerate(zip(("log_pt", "deta", "dphi"), voxels.axes, strict=True)):
        values = [np.where(jets.mask, jets.columns[k], np.nan) for jets in sides]
        edges = axis.low + axis.width * np.arange(-1, axis.bins + 2)
        histograms[name] = overlay(*(np.log(x) if axis.logarithmic else x for x in values), edges=edges)
    return histograms | {
        "multiplicity": overlay(real.multiplicity, generated.multiplicity),
        "jet_mass": overlay(real.mass, generated.mass),
    }


def _generation(
    stages: Stages, settings: LanguageSettings, data: Split, name: str, model: Gpt, jet_class: str, top_k: int | None
) -> dict[str, Any]:
    """Figures 5 and 6 for one sample. Both sides are at the centres of the model's own bins."""
    real = of_class(data, jet_class, settings.classifier_jets).map(lambda jets: jets.at_centres(model.voxels))
    generated = Split(
        *(
            stages.sample(f"Sample {name} for {use}", model, count, use, classes=[jet_class], top_k=top_k)
            for use, count in (("training", settings.classifier_jets), ("testing", settings.test_jets))
        )
    ).map(lambda jets: jets.at_centres(model.voxels))
    curve = classifier_test(stages, name, settings.recipe("classifier"), real, generated, name)
    sides = real.test.jets.collect(), generated.test.jets.collect()
    beyond = [float(np.mean(jets.multiplicity > (model.settings.training_cap or model.cap))) for jets in sides]
    return {
        "class": jet_class,
        "top_k": top_k,
        "curve": summarise_curve(curve),
        "histograms": _overlays(model.voxels, *sides),
        "beyond_training_cap": {"real": beyond[0], "generated": beyond[1]},
    }


def run(stages: Stages, settings: LanguageSettings, source: Source) -> dict[str, Any]:
    data, _ = stages.split(source.at(settings.cap), settings.test_fraction, settings.test_jets)
    (signal, background), recipe, k = stages.pair, settings.recipe("model"), settings.top_k
    model = stages.train("transformer", recipe, data.train)
    assert isinstance(model, Gpt)

    curves = {}
    for name, jets in (("continuous", data), ("binned", data.map(lambda jets: jets.at_centres(model.voxels)))):
        tagger = stages.train(f"tagger of {name} jets", settings.recipe("tagger"), jets.train)
        curves[name] = roc(*stages.score(f"Score {name} jets with their tagger", tagger, jets.test).scores.scores)
    tested = stages.score("Score test jets with the transformer", model, data.test)
    seen = stages.trained_on("transformer", model, data.train, settings.test_jets)
    curves["ratio"] = roc(*tested.scores.scores)
    curves["training_ratio"] = roc(*stages.score("Score training jets with the transformer", model, seen).scores.scores)

    asked = {
        "run 1": (model, background, k),
        "all tokens": (model, background, None),
        "half k": (model, background, k // 2),
        "double k": (model, background, 2 * k),
        "signal": (model, signal, k),
    }
    for number in range(2, settings.runs + 1):
        # Each class has a network of its own, so half of the batch trains the background's alone as before.
        name, alone = f"run {number}", recipe.trained_with(batch=math.ceil(recipe.training.batch / 2))
        again = stages.train(f"transformer of {name}", alone, data.train.only(background), name)
        assert isinstance(again, Gpt)
        asked[name] = again, background, k
    own = Surrogate(stages, "transformer", model, 0, settings.check_jets).optimum
    return {
        "curves": {
            name: summarise_curve(curve, None if name == "continuous" else curves["continuous"], paired=name in _PAIRED)
            for name, curve in curves.items()
        },
        "own_optimum": summarise_curve(own),
        "vocabulary": _vocabulary(stages, model, data.train),
        "probabilities": _probabilities(stages, model.voxels, data.test, tested),
        "scores": distributions(dict(zip(stages.roles, tested.scores.scores, strict=True))),
        "samples": {name: _generation(stages, settings, data, name, *sample) for name, sample in asked.items()},
        "checks": stages.checks,
    }


STUDY = Study(LanguageSettings, PRESETS, run)
