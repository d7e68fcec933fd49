"""What a compiled function does, which names it reads, and which it writes."""

import dis
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from types import CodeType
from typing import Any

_FILLING_METHODS = ("add", "append", "clear", "extend", "insert", "pop", "setdefault", "update")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_NAMED_LOADS = ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_ATTR")


def instructions(code: CodeType) -> list[Any]:
    """What a function does, whatever its file, line and comments."""
    constants = [
        instructions(x) if isinstance(x, CodeType) else sorted(map(repr, x)) if isinstance(x, frozenset) else repr(x)
        for x in code.co_consts
    ]
    return [code.co_code.hex(), code.co_names, constants]


@dataclass
class Names:
    """Of a function and those nested in it. Where variables and attributes share a set, an attribute has a dot."""

    variables: set[str] = field(default_factory=set)  # global ones
    attributes: set[str] = field(default_factory=set)
    imports: set[str] = field(default_factory=set)
    assigned: set[str] = field(default_factory=set)  # as in `global n; n += 1` or `Blob.n += 1`
    filled: set[str] = field(default_factory=set)  # as in `cache[key] = value` or `log.append(value)`


@cache
def names_in(code: CodeType) -> Names:
    names = Names()
    for steps in (list(dis.get_instructions(each)) for each in _with_nested(code)):
        for index, step in enumerate(steps):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                names.variables.add(step.argval)
            elif step.opname == "IMPORT_NAME":
                level, _ = [x.argval for x in steps[:index] if x.opname != "EXTENDED_ARG"][-2:]
                names.imports.add("." * level + step.argval)
            elif step.opname == "STORE_GLOBAL" or (step.opname == "STORE_DEREF" and step.argval in code.co_freevars):
                names.assigned.add(step.argval)
            elif step.opname == "STORE_ATTR" and _expression(steps, index)[0].argval != "self":
                names.assigned.add(f".{step.argval}")
            elif step.opname in (*_ATTRIBUTE_LOADS, "IMPORT_FROM"):
                names.attributes.add(step.argval)
            if step.opname == "STORE_SUBSCR" or (step.opname in _ATTRIBUTE_LOADS and step.argval in _FILLING_METHODS):
                loads = [x for x in _expression(steps, index) if x.opname in _NAMED_LOADS]
                names.filled |= {"." * (x.opname == "LOAD_ATTR") + x.argval for x in loads}
    return names


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _expression(steps: list[dis.Instruction], index: int) -> list[dis.Instruction]:
    """The steps that begin where this one does in the source: for `a.b[c] = d`, those of `a`, `a.b` and the store."""
    starts = [step.positions and (step.positions.lineno, step.positions.col_offset) for step in steps[: index + 1]]
    return [step for step, start in zip(steps, starts, strict=False) if start == starts[-1]]
