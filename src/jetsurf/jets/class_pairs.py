"""Which signal is held against which background, among many classes."""

from collections.abc import Sequence

from jetsurf.base.errors import JetsurfError
from jetsurf.jets.classes import USUAL_BACKGROUNDS, choose_pair, class_key

ClassPair = tuple[str, str]  # a signal and a background
SEPARATOR = ":"


def pair_key(pair: Sequence[str]) -> str:
    return SEPARATOR.join(pair)


def parse_pair(classes: Sequence[str], text: str) -> ClassPair:
    """From "W:qcd", in any letter case."""
    names = [name.strip() for name in text.split(SEPARATOR)]
    if len(names) != 2 or not all(names):
        raise JetsurfError(f"a pair is a signal and a background, as in W:qcd, not {text!r}")
    return choose_pair(classes, *names)


def choose_pairs(classes: Sequence[str], signal: str | None, background: str | None) -> list[ClassPair]:
    """The `signal` or else every other class, against the `background` or else the usual one.

    >>> choose_pairs(["qcd", "W", "Z"], None, None)
    [('W', 'qcd'), ('Z', 'qcd')]
    """
    if len(classes) <= 2:
        return [choose_pair(classes, signal, background)]
    if background is None:
        others = {class_key(name): name for name in classes if signal is None or class_key(name) != class_key(signal)}
        background = next((others[key] for key in USUAL_BACKGROUNDS if key in others), None)
    if background is None:
        raise JetsurfError(
            f"say which of {', '.join(classes)} is the background, or give `pairs`, as in {pair_key(classes[:2])}"
        )
    signals = [signal] if signal else [name for name in classes if class_key(name) != class_key(background)]
    return [choose_pair(classes, name, background) for name in signals]
