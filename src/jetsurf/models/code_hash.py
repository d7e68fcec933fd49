"""A hash of a user's own code."""

import inspect
from types import CodeType
from typing import Any

from jetsurf.base.files import digest


def _instructions(code: CodeType) -> list[Any]:
    """What a function does, whatever its file, line and comments."""
    constants = [
        _instructions(x) if isinstance(x, CodeType) else sorted(map(repr, x)) if isinstance(x, frozenset) else repr(x)
        for x in code.co_consts
    ]
    return [code.co_code.hex(), code.co_names, constants]


def hash_methods(own: list[type]) -> str:
    members = (getattr(x, "fget", None) or inspect.unwrap(x) for base in own for x in vars(base).values())
    return digest([_instructions(x.__code__) for x in members if inspect.isfunction(x)])


def hash_function(function: Any) -> str:
    return digest(_instructions(function.__code__))
