"""Class names and labels."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from jetsurf.base import maxima
from jetsurf.base.errors import JetsurfError

UNLABELLED = -1
USUAL_BACKGROUNDS = ("qcd", "gluon", "background", "bkg", "-1", "0", "false")
JETCLASS_LABELS = ("QCD", "Hbb", "Hcc", "Hgg", "H4q", "Hqql", "Zqq", "Wqq", "Tbqq", "Tbl")
_JETCLASS_NAMES = {name.casefold(): name for name in JETCLASS_LABELS} | {"qcd": "qcd", "top": "top", "tbqq": "top"}


def canonical(name: str) -> str:
    return _JETCLASS_NAMES.get(name.casefold(), name)


def class_key(name: str) -> str:
    return canonical(str(name)).casefold()


def class_index(classes: Sequence[str], name: str) -> int:
    """Find a class, in any letter case."""
    keys = [class_key(known) for known in classes]
    if class_key(name) not in keys:
        known = f"the classes are {', '.join(classes)}" if classes else "the jets have no classes"
        raise JetsurfError(f"no class {name!r}; {known}")
    return keys.index(class_key(name))


def merge_classes(names: Iterable[str]) -> tuple[str, ...]:
    """Each class once, in its first spelling, in alphabetical order."""
    spellings: dict[str, str] = {}
    for name in names:
        if not name or not name.isprintable():
            raise JetsurfError(f"{name!r} cannot be the name of a class")
        spellings.setdefault(class_key(name), canonical(name))
    maxima.check(len(spellings), maxima.CLASSES, "classes")
    return tuple(spellings[key] for key in sorted(spellings))


def choose_pair(classes: Sequence[str], signal: str | None, background: str | None) -> tuple[str, str]:
    """The signal and the background. Of two classes, one may go unsaid, and both if one is a usual background."""
    if len(classes) < 2:
        raise JetsurfError(f"this needs two classes, and there is only {', '.join(classes) or 'none'}")
    pair = [None if name is None else classes[class_index(classes, name)] for name in (signal, background)]
    if pair == [None, None] and len(classes) == 2:
        usual = [name for name in classes if class_key(name) in USUAL_BACKGROUNDS]
        pair[1] = next(iter(usual or [name for name in classes if name.startswith("not ")]), None)
    others = [name for name in classes if name not in pair]
    first, second = (others[0] if name is None and len(others) == 1 else name for name in pair)
    if first is None or second is None:
        raise JetsurfError(f"say which of {', '.join(classes)} are the signal and the background")
    if first == second:
        raise JetsurfError(f"signal and background are both {first!r}")
    return first, second


def translate_labels(label: np.ndarray, old: Sequence[str], new: Sequence[str]) -> np.ndarray:
    index = {class_key(name): position for position, name in enumerate(new)}
    table = [index.get(class_key(name), UNLABELLED) for name in old]
    return np.array([*table, UNLABELLED], np.int32)[label]


def parse_labels(label: Any, classes: Sequence[str], count: int) -> tuple[tuple[str, ...], np.ndarray]:
    """The classes that occur, and an index into them per jet."""
    if label is None:
        if len(classes) > 1:
            raise JetsurfError("several classes need a label per jet")
        return merge_classes(classes), np.full(count, 0 if classes else UNLABELLED, np.int32)
    if isinstance(label, str):
        return parse_labels(None, [label], count)
    label = np.asarray(label)
    if label.shape != (count,):
        raise JetsurfError(f"{count} jets need {count} labels, not an array of shape {label.shape}")
    if label.dtype.kind in "bf":
        if not (np.isfinite(label) & (label == np.round(label.astype(float)))).all():
            raise JetsurfError("labels must be names or whole numbers")
        label = label.astype(np.int64)
    values, index = np.unique(label.astype(str) if label.dtype.kind in "OS" else label, return_inverse=True)
    names = [str(value) for value in values]
    if classes and label.dtype.kind in "iu":
        if count and not UNLABELLED <= values[0] <= values[-1] < len(classes):
            raise JetsurfError(f"labels run from {values[0]} to {values[-1]}, but there are {len(classes)} classes")
        names = [classes[value] if value != UNLABELLED else "" for value in values]
    merged = merge_classes(filter(None, names))
    return merged, translate_labels(index, names, merged)
