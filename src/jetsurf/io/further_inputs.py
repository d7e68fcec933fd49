"""What files and taggers have beyond the constituents' pT, Δη and Δφ, in words."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from jetsurf.io.decoding import Decoder
from jetsurf.io.stream import JetStream
from jetsurf.jets import Jets

ETA = "the jet's η"
_PLAIN = {"part_pt", "part_px", "part_py", "part_phi", "part_deta", "part_dphi", "part_mask", "jet_pt", "jet_phi"}
# Each matches the end of a column's name, in any letter case.
_KINDS = {
    ETA: r"eta|pz|e|energy|jet_kinematics|jet_features|^jet|^X",
    "particle types": r"charge|pdg_?id|pid|is_?(charged_?had\w*|neutral_?had\w*|photon|gamma|el\w*|mu\w*)|PFCands|^X",
    "impact parameters": r"(d0|dz|z0|dxy)(val|err|sig)?|PFCands",
}


def in_words(columns: Iterable[str]) -> list[str]:
    names = [str(name) for name in columns if name != "pid"]  # alone, it is OmniLearn's label
    return [words for words, ends in _KINDS.items() if any(re.search(f"(?i)(^|[_.])({ends})$", x) for x in names)]


def seen_in_words(columns: Collection[str], held: Collection[str]) -> list[str]:
    """What a tagger sees that takes these of JetClass's columns, from jets that hold what `held` says."""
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
