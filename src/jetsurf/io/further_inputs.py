"""What files and taggers have beyond the constituents' pT, Δη and Δφ, in words."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from jetsurf.io.decoding import Decoder
from jetsurf.io.stream import Held, JetStream
from jetsurf.jets import Jets
from jetsurf.jets.features import FEATURE_SETS, IMPACT_PARAMETERS, STANDARD

ETA, _TYPES, _IMPACT = "the jet's η", "particle types", "impact parameters"
_FEATURES = {_TYPES: FEATURE_SETS["kinpid"], _IMPACT: IMPACT_PARAMETERS}
_COLUMNS_NAMED = 3
_PLAIN = {"part_pt", "part_px", "part_py", "part_phi", "part_deta", "part_dphi", "part_mask", "jet_pt", "jet_phi"}
# Each matches the end of a column's name, in any letter case.
_KINDS = {
    ETA: r"eta|pz|e|energy|jet_kinematics|jet_features|^jet|^X",
    _TYPES: r"charge|pdg_?id|pid|is_?(charged_?had\w*|neutral_?had\w*|photon|gamma|el\w*|mu\w*)|PFCands|^X",
    _IMPACT: r"(d0|dz|z0|dxy)(val|err|sig)?|PFCands",
}


def in_words(columns: Iterable[str]) -> list[str]:
    names = [str(name) for name in columns if name != "pid"]  # alone, it is OmniLearn's label
    return [words for words, ends in _KINDS.items() if any(re.search(f"(?i)(^|[_.])({ends})$", x) for x in names)]


def unused_in_words(words: Iterable[str], held: Held, used: Collection[str]) -> list[str]:
    """Of what some jets hold, in `words` and as `held`, that which a study with the features `used` does not see."""
    unused = held.unused(used)

    def is_used(kind: str) -> bool:
        return bool(set(_FEATURES.get(kind, ())) & set(used)) and kind not in in_words(unused)

    others = [name for name in unused if not in_words([name])]
    listed = ", ".join(others[:_COLUMNS_NAMED]) + ", ..." * (len(others) > _COLUMNS_NAMED)
    return [kind for kind in words if not is_used(kind)] + [f"other columns ({listed})"] * bool(others)


def features_in_words(features: Collection[str]) -> list[str]:
    kinds = [kind for kind, names in _FEATURES.items() if set(names) & set(features)]
    return kinds + [f"the column {name}" for name in features if name not in STANDARD]


def seen_in_words(taken: Collection[str], held: Collection[str], used: Collection[str]) -> list[str]:
    """What a tagger that takes these of JetClass's columns sees beyond the features `used`, of what is `held`."""
    columns = [name for name in taken if name not in used and name.removeprefix("part_") not in used]
    words = [each for each in in_words(columns) if each in held]
    if "part_deta" in columns and ETA in held and ETA not in words:
        words.append(f"the sign of {ETA}")
    return words + [f"the column {name}" for name in sorted(columns) if name not in _PLAIN and not in_words([name])]


def further_inputs(content: Any, reading: Mapping[str, Any]) -> list[str]:
    """The columns of one file or array, or the further columns of jets."""
    if isinstance(content, Jets | JetStream):
        jets = content if isinstance(content, Jets) else next(iter(content))
        return [*jets.features, *jets.per_jet]
    with Decoder(content, reading["columns"], reading["tree"]).opened() as (table, _):
        own = table.description  # our own files have the columns of η, but only what their jets carried
        return [*own.get("features", ()), *own.get("per_jet", ())] if own else list(table.columns)
