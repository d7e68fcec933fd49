"""Any generator's samples against real jets: overlays, distances, and the classifier test."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from jetsurf.base import maxima
from jetsurf.base.errors import JetsurfError
from jetsurf.base.seeds import generator
from jetsurf.base.settings import Listed
from jetsurf.evaluation.observables import Observables, distances, feature_overlays, overlays
from jetsurf.evaluation.results import Finding
from jetsurf.evaluation.serialising import ALONE, UNLESS_NONE
from jetsurf.evaluation.two_sample import SIDES, TwoSampleTests
from jetsurf.io.copies import find_copies
from jetsurf.io.stream import JetStream, only_classes
from jetsurf.jets import Jets, concatenate
from jetsurf.jets.classes import class_key
from jetsurf.jets.features import feature_columns
from jetsurf.jets.identity import seeded_uniform
from jetsurf.models.tagger import Tagger
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.selection import Sample
from jetsurf.pipeline.splits import Split
from jetsurf.pipeline.stages import Stages
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.event_weights import effective_jets
from jetsurf.stats.histograms import Overlay, overlay
from jetsurf.stats.roc import Curve
from jetsurf.studies.definition import Conclusion
from jetsurf.studies.settings import RawSettings, StudySettings

_FEWEST_JETS = 100


class CompareSettings(StudySettings):
    cap: int = Field(maxima.CONSTITUENTS, ge=1, le=maxima.CONSTITUENTS)
    jets: int = Field(50_000, ge=_FEWEST_JETS, le=1_000_000)  # a side, per class
    test_fraction: float = Field(0.3, gt=0, lt=1)
    classifier: bool = True
    features: Annotated[tuple[str, ...], Listed] | None = None  # without it, the standard ones that both sides have
    tagger: RawSettings

    def features_of(self, role: str) -> tuple[str, ...]:
        return feature_columns(self.features or ())

    @model_validator(mode="after")
    def _tagger_fits(self) -> Self:
        self.recipe("tagger", Tagger)
        return self


PRESETS: dict[str, RawSettings] = {
    "small": {"tagger": {"kind": "pet", "steps": 1200, "validate_every": 200}},
    "paper": {"tagger": {"kind": "pet"}},
}


def as_inputs(
    asked: CompareSettings, real: JetStream, generated: JetStream
) -> tuple[CompareSettings, tuple[JetStream, JetStream]]:
    """The settings with their features decided, and both sides with just those."""
    shared = tuple(name for name in real.held.features if name in generated.held.features)
    features = shared if asked.features is None else feature_columns(asked.features)
    return asked.model_copy(update={"features": features}), (real.as_input(features), generated.as_input(features))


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


@dataclass(frozen=True)
class Distance:
    generated: Estimate
    baseline: Estimate  # to other real jets


@dataclass(frozen=True)
class ClassifierTest:
    auc: Estimate
    test_jets: int
    log_weight: Overlay


@dataclass(frozen=True)
class ClassComparison:
    jets: int
    histograms: Mapping[str, Overlay]
    distances: Mapping[str, Distance]
    classifier: ClassifierTest | None
    features: Mapping[str, Overlay] | None = field(default=None, metadata=UNLESS_NONE)
    # (Σw)² / Σw² of each side that has event weights
    effective_jets: Mapping[str, float] | None = field(default=None, metadata=UNLESS_NONE)


@dataclass(frozen=True)
class Comparison(Finding):
    by_class: Mapping[str, ClassComparison] = field(metadata=ALONE)


def _classifier_test(stages: Stages, settings: CompareSettings, name: str, sides: tuple[Jets, Jets]) -> Lazy[Curve]:
    slots, copies = max(side.pt.shape[1] for side in sides), find_copies(sides)

    def split(side: Jets) -> Split:
        jets = side.replace(cap=slots)
        held_out = seeded_uniform(copies.split_ids(jets), settings.seed, "test") < settings.test_fraction
        train, test = jets[~held_out], copies.unseen(jets[held_out], [jets[~held_out]])
        return Split(Lazy(name, lambda: Sample.of(train)), Lazy(name, lambda: Sample.of(test)))

    tests = TwoSampleTests(stages, settings.recipe("tagger"), settings.jets)
    return tests.run(f"{name} jets", split(sides[0]), split(sides[1]))


def _summary(curve: Curve) -> ClassifierTest:
    return ClassifierTest(curve.auc_estimate(), sum(curve.sizes), overlay(*curve.scores, weights=curve.event_weights))


def declare(stages: Stages, settings: CompareSettings, chosen: Mapping[str, tuple[Jets, Jets, Jets]]) -> Conclusion:
    tests = {name: _classifier_test(stages, settings, name, x[:2]) for name, x in chosen.items() if settings.classifier}

    def compare(name: str) -> ClassComparison:
        real, generated, other_real = map(Observables, chosen[name])
        weights = dict(zip(SIDES, (real.jets.weight, generated.jets.weight), strict=True))
        found, baseline = (distances(real, side, settings.seed) for side in (generated, other_real))
        return ClassComparison(
            len(real.jets),
            overlays(real, generated),
            {key: Distance(found[key], baseline[key]) for key in found},
            _summary(tests[name].value) if tests else None,
            feature_overlays(real, generated) or None,
            {side: effective_jets(each) for side, each in weights.items() if each is not None} or None,
        )

    return lambda: Comparison({name: compare(name) for name in chosen})
