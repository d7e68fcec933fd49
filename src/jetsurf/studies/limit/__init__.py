"""The limit for any two classes: a lower bound, an estimate, and the checks that say how far to trust it."""

from typing import Any

from jetsurf.base.errors import JetsurfError
from jetsurf.pipeline.selection import Source
from jetsurf.pipeline.stages import Stages
from jetsurf.studies.definition import Study
from jetsurf.studies.limit import parts, scans
from jetsurf.studies.limit.cast import Cast
from jetsurf.studies.limit.settings import PRESETS, LimitSettings
from jetsurf.studies.limit.trust import judge

_PARTS = {
    "bound": parts.bound,
    "optimum": parts.optimum,
    "gap": parts.gap,
    "surf": parts.surf,
    "tests": parts.tests,
    "power": scans.power,
    "regions": scans.regions,
    "sizes": scans.sizes,
    "caps": scans.caps,
}


def run(stages: Stages, settings: LimitSettings, source: Source) -> dict[str, Any]:
    chosen = settings.chosen_parts()
    if "caps" in chosen and (cut := source.cut_below(max(settings.caps))):
        raise JetsurfError(f"the jets were cut to {cut} constituents, so `caps` can go no higher")
    cast = Cast(stages, settings, source)
    results = {part: _PARTS[part](cast) for part in chosen}
    return results | {"parts": chosen, "trust": judge(results), "checks": stages.checks}


STUDY = Study(LimitSettings, PRESETS, run)
