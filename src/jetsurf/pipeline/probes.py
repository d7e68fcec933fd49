"""Timing a study's real models on a few jets, before it starts."""

import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing, suppress
from contextvars import Context
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from jetsurf.base import progress
from jetsurf.base.seeds import generator
from jetsurf.io.stream import JetStream
from jetsurf.jets import Jets
from jetsurf.models.density import Density
from jetsurf.models.model import Model
from jetsurf.models.registry import build
from jetsurf.models.truths.named import named_truth
from jetsurf.nets.hardware import choose_device
from jetsurf.pipeline.lazy import Lazy
from jetsurf.pipeline.selection import Sample
from jetsurf.pipeline.work import Activity, Timed, Work, Workload
from jetsurf.training.inputs import JetInput, PointInput
from jetsurf.training.processes import Processes
from jetsurf.training.settings import Recipe
from jetsurf.training.steps import Steps

_SECONDS = 0.2  # that a measurement aims at
_LONGEST_CALL = 3  # seconds, after which no larger one is tried
_SHARE_OF_THE_WORK = 0.05  # beyond which it grows no further
_JETS = 1024
_FEWEST_JETS = 100
_SIZES = {"cpu": (2, 16, 128, 1024), "cuda": (256, 2048, 8192)}
_LARGEST_CPU_BATCH = 256  # beyond it, a CPU's time per jet stays the same
_GPU_WARM_UPS = 3  # steps: one runs eagerly, and one is captured
_LEAST_SHARE_PER_JET = 0.25  # of the time of a call, whose rest is its fixed cost


@dataclass
class Probe:
    timed: Timed
    model: Recipe | Lazy[Any]
    jets: Lazy[Any] | int  # like those that it will see
    totals: dict[Activity, float] = field(default_factory=dict)  # the jets that the study needs of it

    def measure(self, done: Collection[str], device: str) -> dict[Activity, float]:
        """Seconds per jet. It leaves out what fails, since the stage itself will give the better message."""
        given = self.model.value if isinstance(self.model, Lazy) and set(self.model.needs) <= set(done) else None
        source = given if isinstance(given, Density) else _nearest(self.jets, set(done))
        rates: dict[Activity, float] = {}

        def quietly() -> None:
            with suppress(Exception), warnings.catch_warnings(action="ignore"), progress.sent_to(lambda *_: None):
                self._time(given, source, choose_device(device), rates)

        with torch.random.fork_rng(devices=[]):
            Context().run(quietly)  # in which no warning is recorded
        return rates

    def _time(self, model: Any, source: Any, device: torch.device, rates: dict[Activity, float]) -> None:
        most = {activity: _SHARE_OF_THE_WORK * total for activity, total in self.totals.items()}
        if isinstance(self.model, Recipe):
            jets = (
                source
                if isinstance(source, PointInput)
                else _some_jets(source, self.model.model.cap, self.model.model.features)
            )
            model, rates["train"] = _time_training(self.model, jets, device, most.get("train", 0))
        elif model is not None:
            count = min(_JETS, int(max(most.values())) + _FEWEST_JETS)
            jets = _some_jets(source, model.cap, model.settings.features if isinstance(model, Model) else (), count)
        else:
            return

        def score(count: int) -> None:
            assert isinstance(jets, Jets)
            model.score(jets[np.arange(count) % len(jets)], *model.classes[:2])

        def sample(count: int) -> None:
            model.sample_from(generator(0), count, 0)

        sizes = _SIZES[device.type]
        if "sample" in most:  # a tagger within a density scores what that draws
            rates["sample"] = _per_jet(sample if isinstance(model, Density) else score, sizes, most["sample"])
        if "score" in most:
            rates["score"] = _per_jet(score, sizes, most["score"])


def probes_for(workload: Workload, stages: Iterable[str]) -> list[Probe]:
    """One for each different model that these stages use."""
    probes: dict[Timed, Probe] = {}
    for work in filter(None, (workload.works[stage] for stage in stages)):
        for timed, training in workload.parts(work.model):
            own: Work = training or work
            probe = probes.setdefault(timed, Probe(timed, timed if isinstance(timed, Lazy) else own.model, own.jets))
            probe.totals[work.activity] = probe.totals.get(work.activity, 0) + workload.jets_through(work)
    return [probe for probe in probes.values() if any(probe.totals.values())]


def _nearest(jets: Lazy[Any] | int, done: set[str]) -> Sample | PointInput | Density | None:
    """What already exists of all that the `jets` will come from."""
    waiting = [jets] if isinstance(jets, Lazy) else []
    for each in waiting:
        if not set(each.needs) <= done:
            waiting += [other for other in each.inputs if other not in waiting]
        elif isinstance(each.value, Sample | PointInput | Density):
            return each.value
    return None


def _some_jets(source: Sample | Density | None, cap: int | None, features: Sequence[str], count: int = _JETS) -> Jets:
    """Their two classes are made up, since a file may hold one class after the other."""
    source = source or named_truth("prongs-full-100" if features else "prongs-100")
    jets = next(iter(source.jets)) if isinstance(source, Sample) else source.sample_from(generator(0), count, 0)[0]
    jets = jets[jets.multiplicity > 0][:count].leading(cap or jets.pt.shape[1])
    return jets.replace(label=np.arange(len(jets), dtype=np.int32) % 2, classes=("a", "b"), origins=frozenset())


def _time_training(recipe: Recipe, jets: Jets | PointInput, device: torch.device, most: float) -> tuple[Any, float]:
    """A new model, and the seconds per jet of its steps on at `most` so many."""
    alone, on_gpu, rng = Processes(), device.type == "cuda", generator(0)
    given = jets if isinstance(jets, PointInput) else JetInput(JetStream.of(jets), alone)
    size = recipe.training.batch if on_gpu else min(recipe.training.batch, _LARGEST_CPU_BATCH)
    with tempfile.TemporaryDirectory() as folder:
        examples = given.split(Path(folder), recipe, 0, alone)
        batch = examples.batches.sample()[np.arange(size) % examples.batches.rows.count]
    model = build(recipe.kind, examples.settings, given.classes, examples.statistics).to(device)
    if not most:
        return model.eval(), 0
    with closing(Steps(model, recipe.training, alone)) as steps:

        def step() -> float:
            return _seconds(lambda: steps.take(batch, rng, recipe.training.rate(0, None)).item())

        times = [step() for _ in range(_GPU_WARM_UPS if on_gpu else 1)][-1:]
        while sum(times[1:]) < _SECONDS and len(times) <= max(1, most / size):
            times.append(step())
    return model.eval(), float(np.median(times[1:])) / size


def _per_jet(work: Callable[[int], None], sizes: Sequence[int], most: float) -> float:
    """From ever larger calls, until the jets take more of a call's time than its fixed cost does."""
    size = sizes[0]
    seconds = min(_seconds(partial(work, size)) for _ in range(2))  # the first call warms the model up
    for larger in sizes[1:]:
        longer = _seconds(partial(work, larger))
        rate = max((longer - seconds) / (larger - size), _LEAST_SHARE_PER_JET * longer / larger)
        # A sampler's fixed cost follows its longest jet, so among a few jets it passes for a cost of each.
        is_telling = larger >= _FEWEST_JETS or longer > _LONGEST_CALL
        if (is_telling and longer - seconds > max(seconds, _SECONDS)) or larger > max(most, _FEWEST_JETS):
            break
        size, seconds = larger, longer
    return rate


def _seconds(work: Callable[[], object]) -> float:
    """Work that imports something, such as a compiled loop, is timed again."""
    started, modules = time.monotonic(), len(sys.modules)
    work()
    return _seconds(work) if len(sys.modules) > modules else time.monotonic() - started
