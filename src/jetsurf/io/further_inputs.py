"""What files and taggers have beyond the constituents' pT, Δη and Δφ, in words."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from jetsurf.io.decoding import Decoder
from jetsurf.io.stream import JetStream
from jetsurf.jets import Jets

# Each matches the end of a column's name, in any letter case.
_KINDS = {
    "the jet's η": r"eta|pz|e|energy|jet_kinematics|jet_features|^jet|^X",
    "particle types": r"charge|pdg_?id|pid|is_?(charged_?had\w*|neutral_?had\w*|photon|gamma|el\w*|mu\w*)|PFCands|^X",
    "impact parameters": r"(d0|dz|z0|dxy)(val|err|sig)?|PFCands",
}


def in_words(columns: Iterable[str]) -> list[str]:
    names = [str(name) for name in columns if name != "pid"]  # alone, it is OmniLearn's label
    return [words for words, ends in _KINDS.items() if any(re.search(f"(?i)(^|[_.])({ends})$", x) for x in names)]


def further_inputs(content: Any, reading: Mapping[str, Any]) -> list[str]:
    """The columns of one file or array, or the further columns of jets."""
    if isinstance(content, Jets | JetStream):
        jets = content if isinstance(content, Jets) else next(iter(content))
        return [*jets.features, *jets.per_jet]
    with Decoder(content, reading["columns"], reading["tree"]).opened() as (table, _):
        return list(table.columns)
