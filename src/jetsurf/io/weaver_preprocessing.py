"""The `preprocess.json` that weaver writes beside an ONNX file, and the network's inputs that it describes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import awkward as ak
import numpy as np
from pydantic import AliasChoices, BaseModel, Field, TypeAdapter, ValidationError

from jetsurf.base import maxima
from jetsurf.base.errors import JetsurfError, reading

Padding = Literal["wrap", "constant"]

_UNBOUNDED = 1e32  # weaver's mark of a variable that it leaves as it is
_MOST_VARIABLES = 512


class _Scaling(BaseModel):
    median: float = 0
    norm_factor: float = 1
    lower_bound: float = -5
    upper_bound: float = 5
    pad: float = 0

    def apply(self, values: np.ndarray) -> np.ndarray:
        if (self.median, self.upper_bound) != (0, _UNBOUNDED):
            values = np.clip((values - self.median) * self.norm_factor, self.lower_bound, self.upper_bound)
        return np.nan_to_num(values)


class InputGroup(BaseModel):
    """One input of the network, (jets, variables, length)."""

    var_names: list[str] = Field(min_length=1, max_length=_MOST_VARIABLES)
    var_infos: dict[str, _Scaling]
    length: int | None = Field(ge=1, le=maxima.CONSTITUENTS, validation_alias=AliasChoices("var_length", "max_length"))
    pad_mode: Padding | None = None  # weaver does not write it

    def _padded(self, name: str, column: Any, padding: Padding) -> np.ndarray:
        scaling = self.var_infos[name]
        values = scaling.apply(ak.to_numpy(ak.ravel(column)).astype(np.float32))
        if self.length is None:
            return values
        counts = (ak.to_numpy(ak.num(column)) if column.ndim > 1 else np.ones(len(column), int))[:, None]
        slots = np.arange(self.length)
        filled = counts > (0 if padding == "wrap" else slots)
        index = np.where(filled, np.cumsum(counts)[:, None] - counts + slots % np.maximum(counts, 1), len(values))
        return np.append(values, np.float32(0 if padding == "wrap" else scaling.pad))[index]

    def array(self, variables: Mapping[str, Any], padding: Padding) -> np.ndarray:
        """With "wrap", a jet's own constituents fill the slots after its last one, again and again."""
        return np.stack([self._padded(x, variables[x], self.pad_mode or padding) for x in self.var_names], axis=1)


@dataclass(frozen=True)
class Preprocessing:
    groups: Mapping[str, InputGroup]
    output_names: list[str]

    @staticmethod
    def read(path: Path) -> "Preprocessing":
        with reading(path):
            maxima.check(path.stat().st_size, maxima.DESCRIPTION_BYTES, "bytes")
            stored = json.loads(path.read_bytes())
            try:
                groups = TypeAdapter(dict[str, InputGroup]).validate_python(
                    {x: stored[x] for x in stored["input_names"]}
                )
            except ValidationError as error:
                first = error.errors()[0]
                raise JetsurfError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
            for group in groups.values():
                if unknown := [name for name in group.var_names if name not in group.var_infos]:
                    raise JetsurfError(f"var_infos lacks {unknown[0]}")
                if all(name.endswith("mask") for name in group.var_names):
                    group.pad_mode = "constant"
            return Preprocessing(groups, [str(name) for name in stored["output_names"]])

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(name for group in self.groups.values() for name in group.var_names))

    @property
    def length(self) -> int:
        """The most constituents that the network sees."""
        return max(group.length or 1 for group in self.groups.values())

    def inputs(self, variables: Mapping[str, Any], padding: Padding) -> dict[str, np.ndarray]:
        return {name: group.array(variables, padding) for name, group in self.groups.items()}
