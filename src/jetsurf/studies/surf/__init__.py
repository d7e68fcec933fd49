"""SURF: train a target on a reference's samples, where the best possible tagger is known."""

from importlib import import_module
from typing import Any

from jetsurf.pipeline.selection import Source
from jetsurf.pipeline.stages import Stages
from jetsurf.studies.definition import Study
from jetsurf.studies.surf.cast import Cast
from jetsurf.studies.surf.settings import PRESETS, SurfSettings


def run(stages: Stages, settings: SurfSettings, source: Source) -> dict[str, Any]:
    cast = Cast(
        stages, settings, *stages.split(source.at(settings.cap), settings.test_fraction, settings.data_test_jets)
    )
    results: dict[str, Any] = {"parts": settings.chosen_parts()}
    for part in results["parts"]:
        results |= import_module(f"{__name__}.{part}").run(cast)
    return results | {"checks": stages.checks}


STUDY = Study(SurfSettings, PRESETS, run)
