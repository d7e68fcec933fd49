"""Typed results as JSON values. A result is a dataclass, and its fields are its keys unless they are marked."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel

# Marks, for `field(metadata=...)`.
INLINE = {"inline": True}  # its own keys stand in its place
UNLESS_NONE = {"unless_none": True}
ALONE = {"alone": True}  # it stands in the place of the whole result
NOT_STORED = {"stored": False}


@dataclass(frozen=True)
class WorkingPoint:
    """A signal efficiency. The background rejection at 0.5 is called R50, and stored as `r50`."""

    efficiency: float

    def __str__(self) -> str:
        return f"R{100 * self.efficiency:g}"


def to_json(value: object) -> Any:
    """NaN and infinities become None."""
    if is_dataclass(value):
        stored: dict[str, Any] = {}
        for each in fields(value):
            marks, inner = each.metadata, getattr(value, each.name)
            if marks == ALONE:
                return to_json(inner)
            if marks == INLINE:
                stored |= to_json(inner)
            elif marks != NOT_STORED and not (marks == UNLESS_NONE and inner is None):
                stored[each.name] = to_json(inner)
        return stored
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, Mapping):
        return {str(key).lower() if isinstance(key, WorkingPoint) else key: to_json(x) for key, x in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return to_json(value.tolist())
    if isinstance(value, list | tuple):
        return [to_json(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
