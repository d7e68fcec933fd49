"""The interface of whatever gives a number per jet."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.base.files import digest
from jetsurf.jets import Jets
from jetsurf.jets.classes import choose_pair
from jetsurf.models.code_hash import hash_function


@runtime_checkable
class Scorer(Protocol):
    """Every density and tagger is one, and so is a `FunctionScorer`."""

    @property
    def kind(self) -> str: ...

    @property
    def classes(self) -> tuple[str, ...]: ...

    @property
    def cap(self) -> int | None:
        """The number of leading constituents that it sees, or None for all."""

    @property
    def fingerprint(self) -> str:
        """Changes whenever its scores may."""

    def score(self, jets: Jets, signal: str, background: str) -> np.ndarray:
        """Float64 per jet, high for signal. NaN for an empty jet."""


@dataclass(frozen=True)
class FunctionScorer:
    """A function of `Jets` that is high for the first of two `classes`. It is never shown an empty jet.

    >>> count = FunctionScorer(lambda jets: jets.multiplicity, ("top", "qcd"))
    >>> count.score(Jets([[20.0, 90.0]], [[0.1, 0.0]], [[0.2, 0.0]]), "top", "qcd")
    array([2.])
    """

    function: Callable[[Jets], Any]
    classes: tuple[str, str]
    cap: int | None = None
    kind: str = "function"

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.kind, self.classes, self.cap, hash_function(self.function))

    def score(self, jets: Jets, signal: str, background: str) -> np.ndarray:
        sign = 1 if choose_pair(self.classes, signal, background)[0] == self.classes[0] else -1
        scores, filled = np.full(len(jets), np.nan), np.flatnonzero(jets.multiplicity)
        if len(filled):
            values = np.asarray(self.function((jets.leading(self.cap) if self.cap else jets)[filled]), np.float64)
            if values.shape != filled.shape:
                raise JetsurfError(f"{self.kind} must give one score per jet, not {values.shape} for {len(filled)}")
            if np.isnan(values).any():
                raise JetsurfError(f"{self.kind} gives NaN for jet {filled[np.isnan(values)][0]}")
            scores[filled] = sign * values
        return scores
