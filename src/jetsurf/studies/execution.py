"""Reading and checking the input of a study, and running it."""

import os
import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from jetsurf.base import maxima
from jetsurf.base.errors import JetsurfError
from jetsurf.base.files import digest
from jetsurf.base.progress import say
from jetsurf.base.version import __version__
from jetsurf.io.reading import stream
from jetsurf.io.stream import Census
from jetsurf.jets.classes import choose_pair
from jetsurf.jets.units import check_same_unit
from jetsurf.nets.hardware import announce_device, choose_device
from jetsurf.pipeline.selection import Source
from jetsurf.pipeline.stages import Stages
from jetsurf.pipeline.store import open_cache
from jetsurf.studies import compare
from jetsurf.studies.definition import StudySettings
from jetsurf.studies.plan import Plan, over_preset
from jetsurf.studies.two_sample import SIDES
from jetsurf.training.curves import check_tensorboard
from jetsurf.training.processes import Processes

RESULTS, RESULTS_FORMAT = "results.json", 1

Publish = Callable[[dict[str, Any], Path], None]


def _machine(device: torch.device, processes: Processes) -> dict[str, Any]:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else torch.cpu.get_capabilities().get("cpu_name")
    libraries = {name: version(name) for name in ("torch", "numpy", "scipy")}
    return {
        "versions": {"jetsurf": __version__, "python": platform.python_version(), **libraries},
        "hardware": {
            "device": name or platform.machine(),
            "cores": os.cpu_count(),
            "threads": torch.get_num_threads(),
            "processes": processes.size,
            "system": f"{platform.system()} {platform.machine()}",
        },
    }


@dataclass(frozen=True)
class Work:
    """A study whose input has been read and checked."""

    name: str
    settings: StudySettings
    pair: tuple[str, str]
    facts: dict[str, Any]  # about the input, for the results
    recipe: Callable[[Stages], dict[str, Any]]


def _common_cap(asked: int, *censuses: Census) -> int:
    cap = min(asked, *(census.cap or asked for census in censuses))
    if cap < asked and any(census.slots > cap for census in censuses):
        say(f"Some jets were cut to {cap} constituents, so the leading {cap} of all are used.")
    return cap


def prepare_study(plan: Plan, data: Any, processes: Processes) -> Work:
    given = data is not None or bool(plan.data)
    if plan.study.own_data is not None:
        if given:
            raise JetsurfError(f"the study {plan.name} makes its own data, and takes none")
        data = plan.study.own_data(plan.settings)
    elif not given:
        raise JetsurfError("the study needs jets; give them with --data, or as `data` in its TOML file")
    jets = stream(plan.data if data is None else data, **plan.reading)
    source = Source(jets.map(plan.settings.select), processes.census)
    say("Read the data ...")
    if plan.settings.windows() and not processes.on_rank_zero(lambda: any(True for _ in source.jets)):
        raise JetsurfError(f"no jet lies in the window of {' and '.join(plan.settings.windows())}, in GeV")
    census = source.census(plan.settings.cap)
    census.check_labelled()
    pair = choose_pair(census.classes, plan.settings.signal, plan.settings.background)
    census.check_same_unit(pair)
    cap = _common_cap(plan.settings.cap, census)
    settings = plan.settings.model_copy(update={"cap": cap})
    source.classes = [name for name in census.classes if name in pair]
    facts = {
        "signal": pair[0],
        "background": pair[1],
        "cap": cap,
        "windows": settings.windows(),
        "features": ["pT", "Δη", "Δφ"],
        "data": {"jets": {name: census.counts[name] for name in pair}, "fingerprint": census.fingerprint},
    }
    return Work(plan.name, settings, pair, facts, lambda stages: plan.study.run(stages, settings, source))


def prepare_comparison(real: Any, generated: Any, changes: Mapping[str, Any], processes: Processes) -> Work:
    asked = compare.CompareSettings.parse(over_preset(compare.PRESETS, changes))
    sides = stream(real), stream(generated)
    say("Read the data ...")
    censuses = [processes.census(side) for side in sides]
    check_same_unit(
        {
            f"{side} {name}".strip(): own
            for side, c in zip(SIDES, censuses, strict=True)
            for name, own in c.scales.items()
        }
    )
    settings = asked.model_copy(update={"cap": _common_cap(asked.cap, *censuses)})
    matched = compare.matched_classes(*sides)
    chosen = {name: compare.choose_jets(name, streams, settings) for name, streams in matched.items()}
    facts = {
        "cap": settings.cap if settings.cap < maxima.CONSTITUENTS else None,
        "data": {
            "jets": {side: census.jets for side, census in zip(SIDES, censuses, strict=True)},
            "fingerprint": digest(*(census.fingerprint for census in censuses)),
        },
    }
    return Work("compare", settings, SIDES, facts, lambda stages: compare.run(stages, settings, chosen))


@contextmanager
def open_stages(
    out: Path, pair: tuple[str, str], seed: int, device: str, tensorboard: bool, reuse: Sequence[Path]
) -> Iterator[Stages]:
    chosen, processes = choose_device(device), Processes.join(device)
    announce_device(chosen)
    if tensorboard:
        check_tensorboard()
    with open_cache(out, processes, _machine(chosen, processes), reuse) as cache:
        yield Stages(cache, pair, seed, device, tensorboard)


def execute(
    work: Work, out: Path, device: str, tensorboard: bool, publish: Publish, reuse: Sequence[Path] = ()
) -> dict[str, Any]:
    """Run the stages that are missing, and `publish` the results while the folder is still held."""
    with open_stages(out, work.pair, work.settings.seed, device, tensorboard, reuse) as stages:
        findings = work.recipe(stages)
        run = stages.cache.machine | {"stages": stages.cache.stages}
        settings = work.settings.record()
        results = {
            "format": RESULTS_FORMAT,
            "study": work.name,
            **work.facts,
            **findings,
            "models": stages.models,
            "settings": settings,
            "run": run,
        }
        stages.cache.processes.on_rank_zero(lambda: publish(results, out))
    return results
