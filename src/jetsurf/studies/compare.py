"""Any generator's samples against real jets: overlays, distances, and the classifier test."""

from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from jetsurf.base import maxima
from jetsurf.base.errors import JetsurfError
from jetsurf.base.seeds import generator
from jetsurf.io.stream import JetStream, only_classes
from jetsurf.jets import Jets, concatenate
from jetsurf.jets.classes import class_key
from jetsurf.jets.identity import seeded_uniform
from jetsurf.models.tagger import Tagger
from jetsurf.pipeline.selection import Sample, Split
from jetsurf.pipeline.stages import Stages
from jetsurf.stats.histograms import overlay
from jetsurf.studies.definition import StudySettings
from jetsurf.studies.observables import Observables, distances
from jetsurf.studies.summaries import auc
from jetsurf.studies.two_sample import classifier_test

_FEWEST_JETS = 100


class CompareSettings(StudySettings):
    cap: int = Field(maxima.CONSTITUENTS, ge=1, le=maxima.CONSTITUENTS)
    jets: int = Field(50_000, ge=_FEWEST_JETS, le=1_000_000)  # a side, per class
    test_fraction: float = Field(0.3, gt=0, lt=1)
    classifier: bool = True
    tagger: dict[str, Any]

    @model_validator(mode="after")
    def _tagger_fits(self) -> Self:
        self.recipe("tagger", Tagger)
        return self


PRESETS: dict[str, dict[str, Any]] = {
    "small": {"tagger": {"kind": "pet", "steps": 1200, "validate_every": 200}},
    "paper": {"tagger": {"kind": "pet"}},
}


def matched_classes(real: JetStream, generated: JetStream) -> dict[str, tuple[JetStream, JetStream]]:
    """The classes that both sides have, each on its own. A side without classes meets the other's only class."""
    sides = real, generated
    for side in sides:
        if side.census.classes:
            side.census.check_labelled()
    names = [side.census.classes for side in sides]
    if not all(names) and max(map(len, names)) <= 1:
        return {next(iter(names[0] + names[1]), "all"): sides}
    shared = [name for name in names[0] if class_key(name) in map(class_key, names[1])]
    if not shared:
        real_names, generated_names = (", ".join(each) or "none" for each in names)
        raise JetsurfError(
            f"the real jets have the classes {real_names}, and the generated ones {generated_names}; "
            "give them a class in common, as in top=FILE"
        )

    def of_class(side: JetStream, name: str) -> JetStream:
        return side.map(lambda jets: only_classes(jets, [name]))

    return {name: (of_class(real, name), of_class(generated, name)) for name in shared}


def _choose(source: JetStream, count: int, rng: np.random.Generator) -> Jets:
    """`count` jets in random order. Copies of a jet stay, since repeating itself is a generator's fault."""
    rows, pieces, start = np.sort(rng.choice(source.census.jets, count, replace=False)), [], 0
    for jets in source:
        pieces.append(jets[rows[slice(*np.searchsorted(rows, [start, start + len(jets)]))] - start])
        start += len(jets)
    return concatenate(pieces)[rng.permutation(count)]


def choose_jets(name: str, sides: tuple[JetStream, JetStream], settings: CompareSettings) -> tuple[Jets, Jets, Jets]:
    """Equally many real, generated, and other real jets for the baseline: distances depend on the samples' size."""
    real, generated = (side.leading(settings.cap).map(lambda jets: jets[jets.multiplicity > 0]) for side in sides)
    count = min(settings.jets, real.census.jets // 2, generated.census.jets)
    if count < _FEWEST_JETS:
        raise JetsurfError(
            f"comparing {name} jets needs {2 * _FEWEST_JETS} real and {_FEWEST_JETS} generated ones, "
            f"not {real.census.jets} and {generated.census.jets}"
        )
    rng = generator(settings.seed, "compare", class_key(name))
    both = _choose(real, 2 * count, rng)
    return both[:count], _choose(generated, count, rng), both[count:]


def _classifier_test(stages: Stages, settings: CompareSettings, name: str, sides: tuple[Jets, Jets]) -> dict[str, Any]:
    splits, slots = [], max(side.pt.shape[1] for side in sides)
    for side in sides:
        jets = side.replace(cap=slots)
        held_out = seeded_uniform(jets.ids, settings.seed, "test") < settings.test_fraction
        splits.append(Split(Sample.of(jets[~held_out]), Sample.of(jets[held_out])))
    curve = classifier_test(stages, f"{name} jets", settings.recipe("tagger"), splits[0], splits[1])
    return {"auc": auc(curve), "test_jets": sum(curve.sizes), "log_weight": overlay(*curve.scores)}


def run(stages: Stages, settings: CompareSettings, chosen: dict[str, tuple[Jets, Jets, Jets]]) -> dict[str, Any]:
    classes = {}
    for name, jets in chosen.items():
        real, generated, other_real = map(Observables, jets)
        theirs = generated.for_histograms()
        found, baseline = (distances(real, side, settings.seed) for side in (generated, other_real))
        classes[name] = {
            "jets": len(real.jets),
            "histograms": {quantity: overlay(x, theirs[quantity]) for quantity, x in real.for_histograms().items()},
            "distances": {
                key: {"generated": found[key].to_json(), "baseline": baseline[key].to_json()} for key in found
            },
            "classifier": None,
        }
        if settings.classifier:
            classes[name]["classifier"] = _classifier_test(stages, settings, name, jets[:2])
    return {"classes": classes}
