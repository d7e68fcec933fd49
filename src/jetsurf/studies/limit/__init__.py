"""The limit for any two classes: a lower bound, an estimate, an upper end, and how far to trust them."""

from jetsurf.studies.definition import Study
from jetsurf.studies.limit import answer, parts, scans
from jetsurf.studies.limit.settings import PRESETS, LimitSettings

_PARTS = {
    part.__name__: part
    for part in (
        *(answer.bound, answer.optimum, answer.limit),
        *(parts.tests, parts.gap, parts.surf),
        *(scans.power, scans.regions, scans.sizes, scans.caps, scans.features),
    )
}

STUDY = Study(LimitSettings, PRESETS, _PARTS, lambda given: given.chosen_parts, has_verdict=True, takes_taggers=True)
