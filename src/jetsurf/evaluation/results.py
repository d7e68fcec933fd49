"""A study's results, and `results.json`, which stores them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, JsonValue

from jetsurf.base import files
from jetsurf.base.errors import reading
from jetsurf.evaluation.ratio import RatioChecks
from jetsurf.evaluation.serialising import INLINE, NOT_STORED, UNLESS_NONE, WorkingPoint, to_json
from jetsurf.evaluation.verdict import StoredVerdict, Trust, Windows
from jetsurf.jets.class_pairs import pair_key
from jetsurf.jets.classes import choose_pair
from jetsurf.models.trainable import Trainable
from jetsurf.pipeline.machine import Machine
from jetsurf.pipeline.stages import training_id
from jetsurf.pipeline.store import StageRecord
from jetsurf.stats.conditions import Check

RESULTS, FORMAT = "results.json", 2


@dataclass(frozen=True)
class Finding:
    """What one part of a study finds, with the checks that it adds to the verdict."""

    at_top_level: ClassVar[bool] = False  # of results.json, and not under the part's name
    checks: Mapping[str, Check] = field(default_factory=dict, kw_only=True, metadata=NOT_STORED)


@dataclass(frozen=True)
class GivenJets:
    jets: Mapping[str, int]
    fingerprint: str
    effective_jets: Mapping[str, float] | None = field(default=None, metadata=UNLESS_NONE)  # (Σw)² / Σw², if weighted


@dataclass(frozen=True)
class Flattened:
    """The classes are weighted to one spectrum of a quantity, in this range in GeV."""

    quantity: str
    low: float
    high: float


def named_inputs(features: Sequence[str] = ()) -> tuple[str, ...]:
    """All that a model sees of a constituent."""
    return "pT", "Δη", "Δφ", *features


@dataclass(frozen=True)
class Scope:
    """The jets that every number of a study is about."""

    signal: str
    background: str
    cap: int | None
    data: GivenJets
    windows: Windows = field(default_factory=dict)
    features: Sequence[str] = named_inputs()
    test: GivenJets | None = field(default=None, metadata=UNLESS_NONE)  # the user's own held-out jets
    classes: Sequence[str] | None = field(default=None, metadata=UNLESS_NONE)  # of a study of many, with many pairs
    left_out: Sequence[str] | None = field(default=None, metadata=UNLESS_NONE)  # the files' other constituent columns
    flattened: Flattened | None = field(default=None, metadata=UNLESS_NONE)
    decorrelated: str | None = field(default=None, metadata=UNLESS_NONE)  # the quantity that taggers may not sculpt

    @property
    def pair(self) -> tuple[str, str]:
        return self.signal, self.background

    @property
    def roles(self) -> dict[str, str]:
        return {"signal": self.signal, "background": self.background}


@dataclass(frozen=True)
class Losses:
    step: int
    epoch: float
    learning_rate: float
    train: Mapping[str, float]  # by class
    validation: Mapping[str, float]


@dataclass(frozen=True)
class ModelSummary:
    """All but the timings, which differ from run to run."""

    kind: str
    fingerprint: str
    parameters: int
    two_sample_classifier: bool
    settings: Mapping[str, JsonValue]
    history: Sequence[Losses]
    record: Mapping[str, JsonValue] = field(metadata=INLINE)

    @staticmethod
    def of(model: Trainable, two_sample_classifier: bool) -> "ModelSummary":
        record = model.record
        return ModelSummary(
            model.kind,
            model.fingerprint,
            sum(weights.numel() for weights in model.parameters()),
            two_sample_classifier,
            model.settings.model_dump(mode="json") | record["settings"],
            [Losses(**{key: x for key, x in entry.items() if key != "seconds"}) for entry in record["history"]],
            {key: value for key, value in record.items() if key not in ("seconds", "settings", "history")},
        )


@dataclass(frozen=True)
class Run(Machine):
    stages: Mapping[str, StageRecord]  # by title
    figures: Sequence[str] = ()


@dataclass(frozen=True)
class PairResults:
    """What a study of many classes finds for two of them."""

    signal: str
    background: str
    parts: Mapping[str, Finding] = field(metadata=NOT_STORED)
    trust: Trust | None = field(metadata=UNLESS_NONE)
    checks: Mapping[str, RatioChecks]


def _stored_parts(parts: Mapping[str, Finding]) -> dict[str, Any]:
    stored: dict[str, Any] = {}
    for name, found in parts.items():
        stored |= to_json(found) if found.at_top_level else {name: to_json(found)}
    return stored


@dataclass(frozen=True)
class Results:
    study: str
    scope: Scope = field(metadata=INLINE)
    point: WorkingPoint = field(metadata=NOT_STORED)
    parts: Mapping[str, Finding] = field(metadata=NOT_STORED)
    trust: Trust | None = field(metadata=UNLESS_NONE)  # of a study that estimates the real jets' optimum
    checks: Mapping[str, RatioChecks]
    warnings: Sequence[str]
    models: Mapping[str, ModelSummary]
    settings: Mapping[str, JsonValue]
    run: Run
    pairs: Mapping[str, PairResults] = field(default_factory=dict, metadata=NOT_STORED)  # by keys such as "W:qcd"

    def of_pair(self, key: str) -> "Results":
        """As if the study had been of these two classes. The models are the whole study's, and stay with that."""
        own = self.pairs[key]
        scope = replace(self.scope, signal=own.signal, background=own.background, classes=None)
        return replace(self, scope=scope, parts=own.parts, trust=own.trust, checks=own.checks, models={}, pairs={})

    def part[Part: Finding](self, kind: type[Part]) -> Part | None:
        return next((found for found in self.parts.values() if isinstance(found, kind)), None)

    def finding[Part: Finding](self, kind: type[Part]) -> Part:
        """Of a part that always runs."""
        (found,) = (each for each in self.parts.values() if isinstance(each, kind))
        return found

    def with_figures(self, names: Sequence[str]) -> "Results":
        return replace(self, run=replace(self.run, figures=names))

    def stored_scope(self) -> dict[str, Any]:
        """The part of results.json that says which jets it is about."""
        return {**to_json(self.scope), "settings": self.settings}

    def stored(self) -> dict[str, Any]:
        """The content of results.json."""
        stored = {"format": FORMAT, "parts": list(self.parts), "efficiency": self.point.efficiency, **to_json(self)}
        if self.pairs:
            stored = {key: value for key, value in stored.items() if key not in ("signal", "background", "checks")}
            stored["pairs"] = {
                key: {**to_json(own), "parts": list(own.parts), **_stored_parts(own.parts)}
                for key, own in self.pairs.items()
            }
        return stored | _stored_parts(self.parts)


class _StoredStage(BaseModel):
    id: str
    path: str


class _StoredRun(BaseModel):
    stages: dict[str, _StoredStage]
    figures: list[str]


class _StoredPair(BaseModel):
    trust: StoredVerdict


class StoredResults(BaseModel):
    """What later commands need of a finished study."""

    signal: str | None = None
    background: str | None = None
    windows: Windows = {}
    trust: StoredVerdict = StoredVerdict()
    run: _StoredRun
    classes: Any = None
    pairs: dict[str, _StoredPair] = {}

    def trust_in(self, signal: str | None, background: str | None) -> StoredVerdict:
        """With the study's windows. Of many classes, a pair that was not asked for has not been checked."""
        own = self.pairs and self.pairs.get(pair_key(choose_pair(self.classes, signal, background)))
        return (own.trust if own else self.trust).model_copy(update={"windows": self.windows})

    def path(self, stage_id: str) -> str | None:
        return next((stage.path for stage in self.run.stages.values() if stage.id == stage_id), None)


def _from_format_1(stored: dict[str, Any], folder: Path) -> None:
    """It had no ids of stages and no list of figures, and its checks could pass for want of jets."""
    for title, stage in stored["run"]["stages"].items():
        stage["id"] = training_id(title.removeprefix("Train the ")) if title.startswith("Train the ") else title
    stored["run"]["figures"] = [path.stem for path in folder.glob("*.npz") if path.with_suffix(".pdf").exists()]
    stored["trust"] = {"reasons": ["its study has yet to be run with this release's checks"]}


def read_results(folder: Path) -> StoredResults:
    stored = files.read_versioned(folder / RESULTS, FORMAT)
    with reading(folder / RESULTS):
        if stored["format"] == 1:
            _from_format_1(stored, folder)
        return StoredResults.model_validate(stored)
