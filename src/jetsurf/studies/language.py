"""The first paper: a transformer learns binned jets, scores them, and samples beyond its training multiplicity."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from jetsurf.base.pairs import Pair, weights_of
from jetsurf.evaluation.curves import CurveSummary
from jetsurf.evaluation.results import Finding
from jetsurf.evaluation.serialising import INLINE
from jetsurf.evaluation.surrogate import Surrogate
from jetsurf.evaluation.two_sample import of_class
from jetsurf.jets import Jets
from jetsurf.models.tagger import Tagger
from jetsurf.models.tokens.gpt import Gpt
from jetsurf.models.tokens.voxels import Voxels
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.selection import Sample
from jetsurf.pipeline.splits import Split, trained_on
from jetsurf.pipeline.stages import Arrays, Scored, Stages
from jetsurf.stats.histograms import Overlay, Profile, distributions, overlay, profile
from jetsurf.stats.roc import Curve
from jetsurf.studies.definition import Conclusion, Context, Study, real_jets, two_sample_tests
from jetsurf.studies.settings import HeldOutSettings, RawSettings, TestJets


class LanguageSettings(HeldOutSettings):
    """Numbers of jets are per class."""

    test_jets: int = Field(ge=20, le=250_000)
    check_jets: TestJets
    top_k: int = Field(5000, ge=2)
    runs: int = Field(3, ge=1, le=6)
    model: RawSettings
    tagger: RawSettings

    @model_validator(mode="after")
    def _roles_fit(self) -> Self:
        self.recipe("tagger", Tagger), self.recipe("classifier", Tagger)
        if getattr(self.recipe("model", Gpt).model, "head", None) == "chain":
            raise ValueError("[model] top-k sampling needs one head over all voxels, not a chain")
        return self

    @property
    def real_test_jets(self) -> int:
        return self.test_jets


_PAIRED = ("binned", "ratio")  # curves of the jets that the tagger of continuous jets is tested on
PRESETS: dict[str, RawSettings] = {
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
        "model": {"kind": "binned", "validation_fraction": 1 / 7, "validation_jets": 100_000},
        "tagger": {"kind": "particlenet"},
        "classifier": {"kind": "particlenet"},
    },
}


@dataclass(frozen=True)
class Occurring:
    by_position: np.ndarray
    absent: float  # the share of the voxels that occur nowhere


@dataclass(frozen=True)
class Vocabulary:
    """Figure 2: the distinct particles at each position of the training jets."""

    voxels: int
    training_cap: int
    by_role: Mapping[str, Occurring] = field(metadata=INLINE)


@dataclass(frozen=True)
class Probabilities:
    """Figure 3: ln p of the tokens, without the terms that make it a density."""

    log_prob: Arrays
    by_multiplicity: Mapping[str, Profile]
    uniform_per_token: float


@dataclass(frozen=True)
class Generation:
    """Figures 5 and 6 for one sample. Both sides are at the centres of the model's own bins."""

    jet_class: str
    top_k: int | None
    curve: CurveSummary
    histograms: Mapping[str, Overlay]
    beyond_training_cap: Mapping[str, float]  # the shares of real and generated jets


@dataclass(frozen=True)
class Language(Finding):
    at_top_level = True
    curves: Mapping[str, CurveSummary]
    own_optimum: CurveSummary
    vocabulary: Vocabulary
    probabilities: Probabilities
    scores: Arrays
    samples: Mapping[str, Generation]


def _training_cap(model: Gpt) -> int:
    return min(model.settings.training_cap or model.cap, model.cap)


def _vocabulary(stages: Stages, model: Lazy[Gpt], train: Lazy[Sample]) -> Lazy[Vocabulary]:
    def count() -> Arrays:
        voxels, cap = model.value.voxels, _training_cap(model.value)
        seen = np.zeros((2, cap, 1 + voxels.count), bool)
        for jets in train.value.jets:
            seen[jets.labels_in(stages.pair)[:, None], np.arange(cap), voxels.tokens(jets.with_slots(cap))] = True
        return {"by_position": seen[..., 1:].sum(axis=2), "absent": 1 - seen[..., 1:].any(axis=1).mean(axis=1)}

    def key() -> object:
        return [train.value.key, model.value.voxels.description, _training_cap(model.value), stages.pair]

    def summarise(counts: Arrays) -> Vocabulary:
        by_role = dict(zip(stages.roles, map(Occurring, counts["by_position"], counts["absent"]), strict=True))
        return Vocabulary(model.value.voxels.count, _training_cap(model.value), by_role)

    return stages.compute("vocabulary", model.name, "Count distinct particles", key, count, model, train).map(summarise)


def _probabilities(stages: Stages, voxels: Voxels, test: Sample, scored: Scored) -> Probabilities:
    log_probs, weights, profiles = {}, {}, {}
    for role, jet_class in stages.roles.items():
        jets = test.only(jet_class).jets.collect()
        for model_role, model_class in stages.roles.items():
            name = f"{role}_under_{model_role}"
            log_probs[name] = scored.log_prob(jet_class, model_class) - voxels.log_density(jets)
            weights[name], profiles[name] = jets.weight, profile(jets.multiplicity, log_probs[name], jets.weight)
    return Probabilities(distributions(log_probs, weights), profiles, -math.log(1 + voxels.count))


def _by_role(stages: Stages, scores: Pair) -> Arrays:
    weights = weights_of(scores) or (None, None)
    return distributions(dict(zip(stages.roles, scores, strict=True)), dict(zip(stages.roles, weights, strict=True)))


def _overlays(voxels: Voxels, real: Jets, generated: Jets) -> dict[str, Overlay]:
    """Figure 5, from jets at their bin centres."""
    sides, weights, histograms = (real, generated), (real.weight, generated.weight), {}
    for k, (name, axis) in enumerate(zip(("log_pt", "deta", "dphi"), voxels.axes, strict=True)):
        values = [np.where(jets.mask, jets.columns[k], np.nan) for jets in sides]
        edges = axis.low + axis.width * np.arange(-1, axis.bins + 2)
        histograms[name] = overlay(
            *(np.log(x) if axis.logarithmic else x for x in values), edges=edges, weights=weights
        )
    return histograms | {
        "multiplicity": overlay(real.multiplicity, generated.multiplicity, weights=weights),
        "jet_mass": overlay(real.mass, generated.mass, weights=weights),
    }


def _binned(jets: Split, model: Lazy[Gpt]) -> Split:
    return jets.map(lambda sample: sample.at_centres(model.value.voxels), "binned", model)


def _generation(
    study: Context[LanguageSettings], name: str, model: Lazy[Gpt], jet_class: str, top_k: int | None
) -> Callable[[], Generation]:
    settings, truncated = study.settings, model.map(lambda whole: whole.with_top_k(top_k))
    train, test = (
        study.stages.sample(f"{name} for {use}", truncated, count, use, classes=[jet_class])
        for use, count in (("training", settings.classifier_jets), ("testing", settings.test_jets))
    )
    real = _binned(of_class(real_jets(study), jet_class, settings.classifier_jets), model)
    generated = _binned(Split(train, test), model)
    curve = two_sample_tests(study).run(name, real, generated, name).named("real against generated jets")

    def conclude() -> Generation:
        sides = {"real": real.test.value.jets.collect(), "generated": generated.test.value.jets.collect()}
        beyond = {
            side: float(np.average(jets.multiplicity > _training_cap(model.value), weights=jets.weight))
            for side, jets in sides.items()
        }
        return Generation(
            jet_class, top_k, study.summary(curve), _overlays(model.value.voxels, *sides.values()), beyond
        )

    return conclude


def declare(study: Context[LanguageSettings]) -> Conclusion:
    stages, settings, real = study.stages, study.settings, real_jets(study)
    (signal, background), recipe, k = stages.pair, settings.recipe("model"), settings.top_k
    model = stages.train("transformer", recipe, real.train, Gpt)

    scored = {
        name: stages.score(study.tagger(f"tagger of {name} jets", "tagger", jets.train), jets.test)
        for name, jets in (("continuous", real), ("binned", _binned(real, model)))
    }
    scored["ratio"] = tested = stages.score(model, real.test)
    scored["training_ratio"] = stages.score(model, trained_on(stages, model, real.train, settings.test_jets))
    curves = {name: each.map(lambda x: Curve(x.scores.scores)) for name, each in scored.items()}

    asked = {
        "run 1": (model, background, k),
        "all tokens": (model, background, None),
        "half k": (model, background, k // 2),
        "double k": (model, background, 2 * k),
        "signal": (model, signal, k),
    }
    # Each class has a network of its own, so half of the batch trains the background's alone as before.
    alone, jets = (
        recipe.trained_with(batch=math.ceil(recipe.training.batch / 2)),
        real.train.map(lambda x: x.only(background)),
    )
    for name in (f"run {number}" for number in range(2, settings.runs + 1)):
        asked[name] = stages.train(f"transformer of {name}", alone, jets, Gpt, name), background, k
    own, vocabulary = (
        Surrogate(stages, model, 0, settings.check_jets, study.checked).optimum,
        _vocabulary(stages, model, real.train),
    )
    samples = {name: _generation(study, name, *sample) for name, sample in asked.items()}
    return lambda: Language(
        {
            name: study.summary(curve, None if name == "continuous" else curves["continuous"], paired=name in _PAIRED)
            for name, curve in curves.items()
        },
        study.summary(own),
        vocabulary.value,
        _probabilities(stages, model.value.voxels, real.test.value, tested.value),
        _by_role(stages, tested.value.scores.scores),
        {name: conclude() for name, conclude in samples.items()},
    )


STUDY = Study(LanguageSettings, PRESETS, {"language": declare})
