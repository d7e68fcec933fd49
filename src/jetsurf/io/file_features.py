"""Which features a file or array really has, judged on its first jets, and which all inputs of a call share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.io.layouts.layout import Layout
from jetsurf.io.stream import Held
from jetsurf.io.tables.table import Table, dimensions
from jetsurf.jets.features import STANDARD, TYPES, usable_together

_ENOUGH_CONSTITUENTS = 1000
_FEWEST_CONSTITUENTS = 50  # fewer may be equal by chance
_KINEMATICS = {"pt", "et", "eta", "phi", "deta", "dphi", "px", "py", "pz", "e", "energy", "mask", "valid"}
_PLACEHOLDER = (
    "the first constituents all have one value, as in a placeholder; if it is real, name its column in `columns`"
)

# For some features' names, their values at the constituents of one piece after another.
Values = Callable[[Sequence[str]], Iterator[Mapping[str, np.ndarray]]]


@dataclass(frozen=True)
class Offer:
    """What one input has for each constituent."""

    where: str  # as errors start
    features: Sequence[str]
    constants: Mapping[str, float] = field(default_factory=dict)  # among the `features`
    faults: Mapping[str, str] = field(default_factory=dict)  # why it lacks some that its columns seem to give
    others: Sequence[str] = ()  # columns that give no feature


def _ranges(values: Values, names: Sequence[str]) -> tuple[dict[str, list[float]], int]:
    """Each feature's lowest and highest value, and the most constituents that a piece had."""
    ranges: dict[str, list[float]] = {name: [np.inf, -np.inf] for name in names}
    most = 0
    for piece in values(names):
        for name, own in piece.items():
            ranges[name] = [np.min(own, initial=ranges[name][0]), np.max(own, initial=ranges[name][1])]
            most = max(most, len(own))
        if most >= _ENOUGH_CONSTITUENTS:
            break
    return ranges, most


def _probe(values: Values, names: Sequence[str]) -> tuple[dict[str, float], dict[str, str]]:
    """The features that are constant, and those that cannot be read, each with the reason."""
    try:
        ranges, count = _ranges(values, names)
    except JetsurfError as error:
        if len(names) == 1:
            return {}, {names[0]: str(error)}
        found = [_probe(values, [name]) for name in names]
        return {k: x for own, _ in found for k, x in own.items()}, {k: x for _, own in found for k, x in own.items()}
    faults = {name: "some of its values are NaN, or no particle's" for name, x in ranges.items() if np.isnan(x).any()}
    constants = {name: float(low) for name, (low, high) in ranges.items() if low == high}
    return constants if count >= _FEWEST_CONSTITUENTS else {}, faults


def _other_columns(table: Table, layout: Layout) -> list[str]:
    if (prefix := layout.prefix) is None:
        return []
    used = layout.used
    beside = [x for x in table.columns if x.startswith(prefix) and x not in used]
    beside = [x for x in beside if x[len(prefix) :].lower() not in _KINEMATICS]

    def holds_lists(name: str) -> bool:
        try:
            return (first := table.peek(name)) is not None and dimensions(first) > 1
        except (JetsurfError, TypeError, ValueError):
            return False

    return beside if prefix else list(filter(holds_lists, beside))


def offer_of(table: Table, layout: Layout, where: str, values: Values) -> Offer:
    """A standard feature that never varies is a placeholder, and would tell this file's jets from all others."""
    probed = [name for name, feature in layout.features.items() if not feature.is_vouched]
    constants, faults = _probe(values, probed) if probed else ({}, {})
    placeholders = [x for x in constants if x in STANDARD and (x not in TYPES or set(TYPES) <= set(constants))]
    for name in placeholders:
        faults[name] = _PLACEHOLDER
    features = [name for name in layout.features if name not in faults]
    return Offer(where, features, constants, faults, _other_columns(table, layout))


def held_by_all(offers: Sequence[Offer], among: Sequence[str] | None) -> Held:
    names = [name for name in STANDARD if among is None or name in among]
    shared = usable_together([name for name in names if all(name in offer.features for offer in offers)])
    seen = (name for offer in offers for name in (*offer.features, *offer.faults, *offer.others))
    return Held(shared, tuple(name for name in dict.fromkeys(seen) if name not in shared))


def check_offered(offers: Sequence[Offer], names: Sequence[str]) -> None:
    for offer in offers:
        if missing := [name for name in names if name not in offer.features]:
            if faulty := [name for name in missing if name in offer.faults]:
                raise JetsurfError(f"{offer.where}{faulty[0]} cannot be used: {offer.faults[faulty[0]]}")
            has = ", ".join([*offer.features, *offer.others][:20]) or "kinematics alone"
            raise JetsurfError(
                f"{offer.where}the constituents lack {', '.join(missing)}, and have {has}; "
                "ask for fewer features, or name their columns in the `columns` option"
            )
    for name in (name for name in names if name not in STANDARD):
        if len({offer.constants.get(name) for offer in offers}) > 1:
            offer = next(offer for offer in offers if name in offer.constants)
            raise JetsurfError(
                f"{offer.where}{name} is {offer.constants[name]:g} for all of its first constituents, but not in the "
                f"other files, so it would tell them apart; if it is real, add part_{name}=COLUMN to `columns`"
            )
