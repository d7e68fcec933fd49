"""From the columns that a file has for each constituent to the standard features."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from jetsurf.io.layouts.layout import Arrays, Feature
from jetsurf.io.layouts.roles import FEATURE_ROLES, OWN_FEATURE, PDG_ID, Roles
from jetsurf.jets import pdg
from jetsurf.jets.features import CHARGE, IMPACT_PARAMETERS, TYPES

_SPELLINGS = {role.lower().replace("_", ""): role for role in FEATURE_ROLES} | {"pid": PDG_ID}
MM_PER_CM = 10
_ERRORS = {"d0val": "d0err", "dzval": "dzerr"}


def prefix_of(column: str) -> str | None:
    """What the columns beside a coordinate's start with: `part_` for `part_px`. An array's entries have no names."""
    found = re.fullmatch(r"([^\[+]*[._]|)[A-Za-z]+", column)
    return found and found[1]


def named_features(columns: Collection[str], prefix: str | None) -> dict[str, str]:
    """The roles that names give away, as those of `pf_charge` and `pf_pdgId` do beside `pf_pt`."""
    beside = [] if prefix is None else [name for name in columns if name.startswith(prefix)]
    spelled = {name[len(prefix or "") :].lower().replace("_", ""): name for name in beside}
    return {role: spelled[spelling] for spelling, role in reversed(_SPELLINGS.items()) if spelling in spelled}


def stored_as(column: str) -> Feature:
    return Feature((column,), lambda arrays: arrays[column])


def entry_of(column: str, index: int, factor: float = 1) -> Feature:
    """From an array of (jets, slots, features)."""
    return Feature((column,), lambda arrays: factor * arrays[column][..., index])


def derived(formula: Callable[..., np.ndarray], *sources: Feature) -> Feature:
    def compute(arrays: Arrays) -> np.ndarray:
        return formula(*(source.compute(arrays) for source in sources))

    return Feature(tuple(dict.fromkeys(column for source in sources for column in source.columns)), compute)


def _of_tracks(values: np.ndarray, error: np.ndarray, charge: np.ndarray) -> np.ndarray:
    """Files mark a particle without a track by NaN or by a negative error, and some give neutrals a value."""
    return np.where(np.isfinite(values) & (error >= 0) & (error < np.inf) & (charge != 0), values, 0)


def standard_features(stored: Mapping[str, Feature]) -> dict[str, Feature]:
    """Those that follow from what is `stored`, by role. Impact parameters are already in mm."""
    found = {name: stored[name] for name in (CHARGE, *TYPES) if name in stored}
    if ids := stored.get(PDG_ID):
        charge = found.setdefault(CHARGE, derived(pdg.charge_of, ids))
        if not set(TYPES) <= set(found):
            found |= {name: derived(partial(pdg.type_flag, name), ids, charge) for name in TYPES}
    unknown = Feature((), lambda arrays: np.ones(1))
    for name in (name for name in IMPACT_PARAMETERS if name in stored):
        error = stored.get(_ERRORS.get(name, name), unknown)
        found[name] = derived(_of_tracks, stored[name], error, found.get(CHARGE, unknown))
    return found


def features_by_role(places: Roles, mapped: Collection[str]) -> dict[str, Feature]:
    """`mapped` are the roles that the user gave."""
    stored = {x: stored_as(places[x]) for x in FEATURE_ROLES if x in places}
    own = {x.removeprefix(OWN_FEATURE): stored_as(column) for x, column in places.items() if x.startswith(OWN_FEATURE)}
    vouched = {*(role.removeprefix(OWN_FEATURE) for role in mapped), *([CHARGE, *TYPES] if PDG_ID in mapped else ())}
    return {name: replace(x, is_vouched=name in vouched) for name, x in (standard_features(stored) | own).items()}
