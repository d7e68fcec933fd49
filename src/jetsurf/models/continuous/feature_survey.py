"""What the training jets say of each further column: which values it repeats, and the scale of the others."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.jets import Jets
from jetsurf.jets.features import CHARGE, TYPES
from jetsurf.jets.reflections import ODD

ERROR_OF = {"d0val": "d0err", "dzval": "dzerr"}
ERRORS = tuple(ERROR_OF.values())
HIGHEST_CHARGE = 3

_SURVEYED_JETS = 30_000
_MOST_ATOMS = 256
_DISCRETE_SHARE = 0.99  # a column is discrete if its atoms hold so many of its entries
_ATOM_SHARE, _FEWEST_AT_AN_ATOM = 0.01, 5  # what makes an atom in any other column
_RESOLUTION = 0.03  # mm; the unit of an impact parameter that has no error
_BELOW_THE_LEAST = 30  # so far below a positive column's values lies its unit, and asinh is a logarithm


def species_columns(features: Sequence[str]) -> list[str]:
    """Charge and type, which are one choice."""
    return [name for name in features if name in (CHARGE, *TYPES)]


def other_columns(features: Sequence[str]) -> list[str]:
    """In the order in which they are chosen. An error comes before the value that it is the unit of."""
    return sorted((name for name in features if name not in (CHARGE, *TYPES)), key=lambda name: name not in ERRORS)


def species_values(name: str) -> range:
    return range(-HIGHEST_CHARGE, HIGHEST_CHARGE + 1) if name == CHARGE else range(2)


def check_species(jets: Jets, features: Sequence[str]) -> None:
    for name in species_columns(features):
        values, allowed = jets.features[name], species_values(name)
        if (bad := values != values.round().clip(allowed[0], allowed[-1])).any():
            raise JetsurfError(
                f"{name} must be a whole number from {allowed[0]} to {allowed[-1]}, not {values[bad][0]:g}"
            )


def species_index(columns: Mapping[str, Any], names: Sequence[str]) -> Any:
    """The place of each constituent's species among all combinations, as floats. For arrays and tensors alike."""
    index = 0
    for name in names:
        index = index * len(species_values(name)) + columns[name] - species_values(name)[0]
    return index


def _atoms(name: str, values: np.ndarray) -> np.ndarray:
    """The values that get a probability of their own, in rising order."""
    distinct, counts = np.unique(values, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_ATOMS]
    chosen = commonest[counts[commonest] > 1]
    if counts[chosen].sum() < _DISCRETE_SHARE * len(values):
        chosen = chosen[counts[chosen] >= max(_ATOM_SHARE * len(values), _FEWEST_AT_AN_ATOM)]
    # A mirror must turn atoms into atoms, or it would change the measure.
    return np.union1d(distinct[chosen], -distinct[chosen] if name in ODD else distinct[chosen]) + np.float32(0)


def _slots(atoms: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each value's atom, or the number of atoms if it is none."""
    return np.where(np.isin(values, atoms), np.searchsorted(atoms, values), len(atoms))


def _scale(name: str, values: np.ndarray, error: np.ndarray) -> dict[str, float]:
    """Of t = (asinh((x - centre) / unit) - mean) / deviation, which has a spread of one."""
    values = values.astype(np.float64)
    low, centre, high = np.quantile(values, [0.16, 0.5, 0.84])
    if name in ERROR_OF:
        centre, unit = 0, _RESOLUTION
    elif values.min() > 0:
        centre, unit = 0, np.quantile(values, 0.01) / _BELOW_THE_LEAST
    else:
        unit = (high - low) or values.std() or abs(centre) or 1
    stretched = np.arcsinh((values - centre) / np.where(error > 0, error, unit))
    deviation = stretched.std() if stretched.std() > 1e-6 else 1
    return {
        "centre": float(centre),
        "unit": float(unit),
        "mean": float(stretched.mean()),
        "deviation": float(deviation),
    }


def _pair_counts(before: np.ndarray, slots: np.ndarray) -> list[list[int]]:
    """Three lists: a slot of the column before, one of this column, and how often they come together."""
    pairs, counts = np.unique(before * (2 * _MOST_ATOMS + 1) + slots, return_counts=True)
    return [*(each.tolist() for each in np.divmod(pairs, 2 * _MOST_ATOMS + 1)), counts.tolist()]


def survey_features(jets: Jets, features: Sequence[str]) -> list[dict[str, Any]]:
    """The statistics of each choice that follows a constituent's direction, in their order."""
    jets = jets[:_SURVEYED_JETS]
    jets = jets[np.unique(jets.ids, return_index=True)[1]]  # a jet that comes twice makes no atoms
    check_species(jets, features)
    pt, columns = jets.pt[jets.mask], {name: jets.features[name][jets.mask] for name in features}
    choices: list[dict[str, Any]] = []
    before = np.zeros(len(pt), int)
    if names := species_columns(features):
        seen, slots = np.unique(species_index(columns, names).astype(int), return_inverse=True)
        choices.append({"names": names, "seen": seen.tolist(), "counts": _pair_counts(before, slots)})
        before = slots
    for name in other_columns(features):
        values, error = columns[name], columns.get(ERROR_OF.get(name, ""), np.zeros(len(pt)))
        atoms = _atoms(name, values)
        slots = _slots(atoms, values)
        # The scale is that of the values between the atoms, or of the atoms themselves if the column is discrete.
        usual = slots == len(atoms)
        if usual.mean() <= 1 - _DISCRETE_SHARE:
            usual = values != 0 if values.any() else values == 0
        choice = {"names": [name], "atoms": atoms.tolist(), "counts": _pair_counts(before, slots)}
        if name in ERRORS:
            choice["pt_ranges"] = [_pt_range(pt[slots == slot]) for slot in range(len(atoms))]
        choices.append(choice | _scale(name, values[usual], error[usual]))
        before = slots
    return choices


def _pt_range(pt: np.ndarray) -> list[float]:
    return [float(pt.min()), float(pt.max()), len(pt)]
