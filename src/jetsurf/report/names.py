"""What a reader sees for the name of a class or a tagger."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from jetsurf.jets.classes import class_key

_USUAL = {
    "qcd": "QCD",
    "top": "top",
    "hbb": "H→bb",
    "hcc": "H→cc",
    "hgg": "H→gg",
    "h4q": "H→4q",
    "hqql": "H→ℓνqq",
    "zqq": "Z→qq",
    "wqq": "W→qq",
    "tbl": "t→bℓν",
    "w": "W",
    "z": "Z",
    "higgs": "Higgs",
}
_WITHOUT_A_NAME = {"signal": ("1", "true"), "background": ("0", "-1", "false")}


def in_file_name(name: str, among: Sequence[str]) -> str:
    """A class's name or, unless all are fit for a path, its number."""
    return name if all(re.fullmatch(r"[A-Za-z0-9_]{1,30}", each) for each in among) else str(1 + among.index(name))


@dataclass(frozen=True)
class Names:
    labels: Mapping[str, str] = field(default_factory=dict)  # the user's, by a class's or tagger's name

    @staticmethod
    def of(settings: Mapping[str, Any]) -> "Names":
        return Names(settings.get("labels") or {})

    def tagger(self, name: str) -> str:
        return self.labels.get(name, name)

    def jet_class(self, name: str, role: str = "") -> str:
        """A signal that is only labelled 1 is called by its `role`, and so is a background labelled 0."""
        key = class_key(name)
        usual = role if key in _WITHOUT_A_NAME.get(role, ()) else _USUAL.get(key, name)
        return next((label for known, label in self.labels.items() if class_key(known) == key), usual)

    def pair(self, signal: str, background: str) -> tuple[str, str]:
        return self.jet_class(signal, "signal"), self.jet_class(background, "background")

    def classes_within(self, text: str, signal: str, background: str, others: Sequence[str] = ()) -> str:
        """For a sentence of the checks, which speak of "qcd jets"."""
        shown = {name: self.jet_class(name) for name in others} | dict(
            zip((signal, background), self.pair(signal, background), strict=True)
        )
        return re.sub(rf"(?<!\S)({'|'.join(map(re.escape, shown))})(?= jets)", lambda found: shown[found[0]], text)
