"""From a tagger's outputs for many classes to the scores of pairs of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.base.pairs import ScorePair
from jetsurf.jets.class_pairs import choose_pairs, pair_key, parse_pair
from jetsurf.jets.classes import class_index, parse_labels

_ROUNDING = 0.01  # of probabilities in bfloat16


def _logarithms(outputs: Any, classes: Sequence[str] | None) -> tuple[list[str], np.ndarray]:
    """The classes, and outputs whose differences are log ratios, (jets, classes)."""
    try:
        if isinstance(outputs, Mapping):
            classes, outputs = list(outputs), np.column_stack(list(outputs.values()))
        values = np.asarray(outputs, np.float64)
    except (TypeError, ValueError):
        raise JetsurfError("with labels, roc takes a number for each jet and class") from None
    if values.ndim != 2 or values.shape[1] != len(classes or ()) or not len(values):
        raise JetsurfError(
            f"with labels, roc takes outputs of (jets, classes) and the names of those `classes`, not {values.shape} "
            f"and {len(classes or ())} names"
        )
    if (values < 0).any():
        return [*map(str, classes or ())], values
    if (values > 1 + _ROUNDING).any():
        raise JetsurfError(
            "the outputs are no probabilities, and none is negative; if they are logits, subtract their mean"
        )
    with np.errstate(divide="ignore"):
        return [*map(str, classes or ())], np.log(values)


def scores_by_pair(
    outputs: Any,
    labels: Any,
    classes: Sequence[str] | None,
    background: str | None,
    pairs: Sequence[str | Sequence[str]] | None,
    event_weights: np.ndarray | None,
) -> dict[str, ScorePair]:
    """By keys such as "W:qcd". A pair's score is the difference of its two logits, or of ln of its probabilities."""
    names, values = _logarithms(outputs, classes)
    present, index = parse_labels(labels, names, len(values))
    if event_weights is not None and len(event_weights) != len(values):
        raise JetsurfError(f"{len(values):,} jets need as many event weights, not {len(event_weights):,}")
    if pairs and background:
        raise JetsurfError("give either a background or `pairs`")
    asked = [x if isinstance(x, str) else pair_key(x) for x in ([pairs] if isinstance(pairs, str) else pairs or ())]
    found = {}
    for pair in [parse_pair(present, text) for text in asked] or choose_pairs(present, None, background):
        first, second = (values[:, class_index(names, name)] for name in pair)
        scores = np.subtract(first, second, out=np.zeros(len(values)), where=first != second)
        rows = [index == class_index(present, name) for name in pair]
        if (bad := np.flatnonzero(np.isnan(scores) & (rows[0] | rows[1]))).size:
            raise JetsurfError(f"an output of jet {bad[0]} is NaN")
        weights = None if event_weights is None else (event_weights[rows[0]], event_weights[rows[1]])
        found[pair_key(pair)] = ScorePair((scores[rows[0]], scores[rows[1]]), weights)
    return found
