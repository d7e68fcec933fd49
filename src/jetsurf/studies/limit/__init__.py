"""The limit for any two classes: a lower bound, an estimate, and the checks that say how far to trust it."""

from jetsurf.base.settings import check_names
from jetsurf.studies.definition import Study
from jetsurf.studies.limit import parts, scans
from jetsurf.studies.limit.settings import PRESETS, LimitSettings

_USUAL = {"bound": parts.bound, "optimum": parts.optimum, "gap": parts.gap, "surf": parts.surf, "tests": parts.tests}
_SCANS = {"power": scans.power, "regions": scans.regions, "sizes": scans.sizes, "caps": scans.caps}
_PARTS = _USUAL | _SCANS


def _chosen(settings: LimitSettings) -> list[str]:
    asked = _USUAL if settings.parts is None else settings.parts
    check_names(asked, _PARTS, "part")
    check_names(settings.scans, _SCANS, "scan")
    return [part for part in _PARTS if part in asked or part in settings.scans]


STUDY = Study(LimitSettings, PRESETS, _PARTS, _chosen, has_verdict=True, takes_taggers=True)
