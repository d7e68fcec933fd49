"""Event weights: what they may be, and how jets that have them join jets that have none."""

from collections.abc import Sequence

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.jets.arrange import check_values
from jetsurf.jets.classes import class_key

_ROUNDING = 1e-6  # of one constant, saved in float32 and in float64


def checked_weights(values: np.ndarray, first: int = 0) -> np.ndarray:
    """They may be zero or negative, as generators' are."""
    weights = values.astype(np.float64)
    check_values(np.isfinite(weights), "a weight that is NaN or infinite", first)
    return weights


def _class_names(label: np.ndarray, classes: Sequence[str]) -> dict[int, str]:
    """Of the labels that occur. Jets without a class count as one."""
    return {index: (*classes, "unlabelled")[index] for index in np.unique(label).tolist()}


class MissingWeights:
    """Gives weights to parts that have none. Only ratios within a class matter, so a whole class may lack them."""

    def __init__(self) -> None:
        self._has_weights: dict[str, bool] = {}

    def filled(self, weights: np.ndarray | None, label: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        for index, name in _class_names(label, classes).items():
            if weights is not None and (weights[label == index] == 1).all():
                continue  # these agree with jets that have none
            if self._has_weights.setdefault(class_key(name), weights is not None) != (weights is not None):
                raise JetsurfError(
                    f"only some of the {name} jets have event weights; give the others theirs, or add weight=none to "
                    "the `columns` option to count all jets equally"
                )
        return np.ones(len(label)) if weights is None else weights


class ClassConstants:
    """Finds out, part by part, whether each class has one value."""

    def __init__(self) -> None:
        self.values: dict[str, float] = {}

    def differing(self, values: np.ndarray, label: np.ndarray, classes: Sequence[str]) -> str | None:
        """A class in which these values differ from each other, or from the earlier ones."""
        for index, name in _class_names(label, classes).items():
            own = values[label == index]
            constant = self.values.setdefault(class_key(name), float(own[0]))
            if not np.allclose(own, constant, rtol=_ROUNDING, atol=0, equal_nan=True):
                return name
        return None
