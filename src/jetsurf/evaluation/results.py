"""A study's results, and `results.json`, which stores them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, JsonValue

from jetsurf.base import files
from jetsurf.base.errors import reading
from jetsurf.evaluation.ratio import RatioChecks
from jetsurf.evaluation.serialising import INLINE, NOT_STORED, UNLESS_NONE, WorkingPoint, to_json
from jetsurf.evaluation.verdict import StoredVerdict, Trust, Windows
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


Part = TypeVar("Part", bound=Finding)


@dataclass(frozen=True)
class GivenJets:
    jets: Mapping[str, int]
    fingerprint: str


@dataclass(frozen=True)
class Scope:
    """The jets that every number of a study is about."""

    signal: str
    background: str
    cap: int | None
    data: GivenJets
    windows: Windows = field(default_factory=dict)
    features: Sequence[str] = ("pT", "Δη", "Δφ")
    test: GivenJets | None = field(default=None, metadata=UNLESS_NONE)  # the user's own held-out jets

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

    def part(self, kind: type[Part]) -> Part | None:
        return next((found for found in self.parts.values() if isinstance(found, kind)), None)

    def finding(self, kind: type[Part]) -> Part:
        """Of a part that always runs."""
        (found,) = (each for each in self.parts.values() if isinstance(each, kind))
        return found

    def with_figures(self, names: Sequence[str]) -> "Results":
        return replace(self, run=replace(self.run, figures=names))

    def stored(self) -> dict[str, Any]:
        """The content of results.json."""
        stored = {"format": FORMAT, "parts": list(self.parts), "efficiency": self.point.efficiency, **to_json(self)}
        for name, found in self.parts.items():
            stored |= to_json(found) if found.at_top_level else {name: to_json(found)}
        return stored


class _StoredStage(BaseModel):
    id: str
    path: str


class _StoredRun(BaseModel):
    stages: dict[str, _StoredStage]
    figures: list[str]


class StoredResults(BaseModel):
    """What later commands need of a finished study."""

    signal: str | None = None
    background: str | None = None
    windows: Windows = {}
    trust: StoredVerdict = StoredVerdict()
    run: _StoredRun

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
