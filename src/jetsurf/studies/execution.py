"""Running a planned study on its data."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from jetsurf.base.errors import JetsurfError
from jetsurf.base.files import digest
from jetsurf.base.progress import say
from jetsurf.base.version import __version__
from jetsurf.io.reading import stream
from jetsurf.io.stream import only_classes, report_empty
from jetsurf.jets.classes import choose_pair
from jetsurf.nets.hardware import choose_device
from jetsurf.studies.cache import open_cache
from jetsurf.studies.plan import Plan
from jetsurf.studies.stages import Sample, Stages
from jetsurf.training.curves import check_tensorboard
from jetsurf.training.team import Team

RESULTS_FORMAT = 1


def _hardware(device: torch.device, team: Team) -> dict[str, Any]:
    name = (
        torch.cuda.get_device_name(device)
        if device.type == "cuda"
        else torch.cpu.get_capabilities().get("cpu_name")
    )
    return {
        "device": name or platform.machine(),
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "processes": team.size,
        "system": f"{platform.system()} {platform.machine()}",
    }


@contextmanager
def execute(
    plan: Plan, data: Any, out: Path, device: str, tensorboard: bool
) -> Iterator[tuple[dict[str, Any], Team]]:
    """Give the results, while the study's folder is still held."""
    chosen, team, settings = choose_device(device), Team.join(device), plan.settings
    if tensorboard:
        check_tensorboard()
    if data is None and not plan.data:
        raise JetsurfError("the study needs jets; give them with --data, or as `data` in its TOML file")
    jets = stream(plan.data if data is None else data, **plan.reading).leading(settings.cap)
    say("Read the data ...")
    team.by_leader(jets.check_labelled)
    census = team.by_leader(lambda: jets.census)
    report_empty(census.empty)
    pair = choose_pair(census.classes, settings.signal, settings.background)
    cap = census.cap or settings.cap
    if cap < settings.cap:
        say(f"Some jets were cut to {cap} constituents, so the study uses the leading {cap} of all.")
        settings = settings.model_copy(update={"cap": cap})
    both = [name for name in census.classes if name in pair]
    sample = Sample(
        jets.map(lambda piece: only_classes(piece, both).leading(cap)), digest(census.fingerprint, both)
    )

    with open_cache(out, team) as cache:
        findings = plan.study.run(Stages(cache, pair, settings.seed, device, tensorboard), settings, sample)
        versions = {name: version(name) for name in ("torch", "numpy", "scipy")}
        yield (
            {
                "format": RESULTS_FORMAT,
                "study": plan.name,
                "signal": pair[0],
                "background": pair[1],
                "cap": cap,
                "features": ["pT", "Δη", "Δφ"],
                **findings,
                "data": {
                    "jets": {name: census.counts[name] for name in pair},
                    "empty": census.empty,
                    "fingerprint": census.fingerprint,
                },
                "settings": settings.model_dump(mode="json"),
                "run": {
                    "versions": {"jetsurf": __version__, "python": platform.python_version(), **versions},
                    "hardware": _hardware(chosen, team),
                    "stages": cache.stages,
                },
            },
            team,
        )
