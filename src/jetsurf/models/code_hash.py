"""Hashes of a user's own code, which are the same in every process and change with whatever the code computes.

Installed libraries enter by name only. The user's functions, classes and modules are followed wherever they lead.
"""

import copyreg
import hashlib
import inspect
import random
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec, resolve_name
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pydantic
import torch

from jetsurf.base.files import digest
from jetsurf.models.bytecode import instructions, names_in

_RANDOM_STREAMS = (np.random.Generator, np.random.RandomState, torch.Generator, random.Random)
_IN_EVERY_KEY = ("kind", "presets")  # the latter as the settings that they give

# A cache or a counter that the code itself writes counts with the value that it had when it was first hashed.
_FIRST_VALUES: dict[tuple[int, str], tuple[object, str | None]] = {}


def hash_class(kind: type, interface: type) -> dict[str, str]:
    """`code` for the methods of a subclass of `interface`, and `constants` for all else, if there is anything else."""
    own = [base for base in kind.__mro__ if issubclass(base, interface) and not base.__module__.startswith("jetsurf.")]
    if not own:
        return {}
    members = (getattr(x, "fget", None) or inspect.unwrap(x) for base in own for x in _members(base).values())
    methods = [x.__code__ for x in members if inspect.isfunction(x)]
    constants = _Hasher(kind, methods, own).settled()
    return {"code": digest([instructions(x) for x in methods])} | ({"constants": constants} if constants else {})


def hash_function(function: Any) -> str | None:
    return _Hasher(function, [], []).settled()


def _members(kind: type) -> dict[str, Any]:
    """Without the function that Python makes of the annotations, through which all of a class's state is reached."""
    return {name: value for name, value in vars(kind).items() if not name.startswith("__annotate")}


def _combined(parts: Mapping[str, Any]) -> str | None:
    present = {name: part for name, part in parts.items() if part is not None}
    return digest(present) if present else None


class _Hasher:
    """Its hashes are None for what adds nothing to the `methods` of the classes `own`, hashed on their own."""

    def __init__(self, root: Any, methods: list[CodeType], own: list[type]) -> None:
        self.root, self.methods, self.own = root, methods, own
        self.packages = {"__main__", *(x.__module__.partition(".")[0] for x in own)}
        self.assigned: set[str] = set()
        self.filled: set[str] = set()
        self.seen: dict[int, tuple[object, str | None]] = {}  # the object is kept, so that its id is not used again

    def settled(self) -> str | None:
        for _ in range(2):  # the first pass finds the names that are written
            self.seen = {id(base): (base, None) for base in self.own}
            result = self._class(self.root) if self.own else self.hash(self.root)
        return result

    def _is_own(self, module: str, file: str | None = None) -> bool:
        package = module.partition(".")[0]
        folders = PurePath(file or getattr(sys.modules.get(package), "__file__", None) or "").parts
        installed = {"site-packages", "dist-packages"} & set(folders) or package in sys.stdlib_module_names
        return package in self.packages or not (installed or package == "jetsurf")

    def hash(self, value: Any) -> str | None:
        if value is None or type(value) in (bool, int, float, complex, str):
            return repr(value)
        if isinstance(value, bytes | bytearray):
            return hashlib.sha256(value).hexdigest()
        if id(value) not in self.seen:
            self.seen[id(value)] = value, "itself"
            self.seen[id(value)] = value, self._object(value)
        return self.seen[id(value)][1]

    def _object(self, value: Any) -> str | None:
        if type(value) in (list, tuple):
            return digest(type(value).__name__, [self.hash(x) for x in value])
        if type(value) in (set, frozenset):
            return digest("set", sorted(str(self.hash(x)) for x in value))
        if type(value) is dict:
            return digest("dict", [[self.hash(key), self.hash(x)] for key, x in value.items()])
        if isinstance(value, torch.Tensor):
            return digest(str(value.dtype), value.shape, self.hash(_raw_bytes(value)))
        if isinstance(value, torch.jit.ScriptModule):
            return digest(getattr(value, "code", None), self.hash(dict(value.state_dict())))
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, type):
            return digest(value.__name__, self._class(value) if self._is_own(value.__module__) else None)
        if isinstance(value, FunctionType) and self._is_own(value.__globals__.get("__name__") or "__main__"):
            return self._function(value)
        if isinstance(value, MethodType):
            return digest(self.hash(value.__func__), self.hash(value.__self__))
        if isinstance(value, property | cached_property):
            return self.hash(value.fget if isinstance(value, property) else value.func)
        if callable(value) or isinstance(value, classmethod):
            if hasattr(value, "__wrapped__"):
                return self.hash(value.__wrapped__)
            if inspect.isroutine(value) and not hasattr(value, "func"):
                return digest(getattr(value, "__name__", None), self.hash(getattr(value, "__self__", None)))
        return digest(self.hash(type(value)), [self.hash(x) for x in _state(value)])

    def _function(self, function: FunctionType) -> str | None:
        code, scope = function.__code__, function.__globals__
        names = names_in(code)
        self.assigned |= names.assigned
        self.filled |= names.filled
        parts = {
            "def": None if any(code is x for x in self.methods) else digest(instructions(code)),
            "= positional": function.__defaults__ and self.hash(function.__defaults__),
            "= keyword": function.__kwdefaults__ and self.hash(function.__kwdefaults__),
        }
        variables = [(scope, name, scope[name]) for name in sorted(names.variables) if name in scope]
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # not yet assigned
                variables.append((cell, name, cell.cell_contents))  # type: ignore[arg-type]
        variables += [(scope, name, module) for name, module in self._imported(names.imports, scope)]
        for holder, name, value in variables:
            parts[name] = self._named(holder, name, value, names.attributes)
        return _combined(parts)

    def _imported(self, imports: set[str], scope: dict[str, Any]) -> Iterator[tuple[str, ModuleType]]:
        """The user's modules that a function imports only when it runs."""
        for name in sorted(imports):
            with suppress(ImportError):
                module = resolve_name(name, scope.get("__package__"))
                package = find_spec(module.partition(".")[0])
                if package and self._is_own(module, package.origin):
                    yield f"import {name}", import_module(module)

    def _named(self, holder: object, name: str, value: Any, attributes: set[str]) -> str | None:
        """Of a variable, or of an attribute, whose name has a dot. Of a module, only the `attributes` count."""
        if isinstance(value, ModuleType):
            used = sorted(attributes & vars(value).keys()) if self._is_own(value.__name__) else []
            return _combined({x: self._named(vars(value), x, vars(value)[x], attributes - {x}) for x in used})
        if callable(value) and getattr(value, "__name__", None) == name:
            home = getattr(value, "__module__", None) or type(value).__module__
            if not self._is_own(home):
                return None  # imported under its own name, which the instructions hold
        filled = name in self.filled and isinstance(value, list | dict | set)
        if filled or name in self.assigned:
            key, kept = ((id(value), ""), value) if filled else ((id(holder), name), holder)
            if key not in _FIRST_VALUES:
                _FIRST_VALUES[key] = kept, self.hash(value)
            return _FIRST_VALUES[key][1]
        return self.hash(value)

    def _class(self, kind: type) -> str | None:
        own = [base for base in kind.__mro__ if self._is_own(base.__module__)]
        libraries = [base for base in kind.__mro__ if base not in own]
        parts: dict[str, Any] = {} if kind is self.root else {"bases": libraries[0].__name__}
        for depth, base in enumerate(own):
            for name, value in _members(base).items():
                bookkeeping = name.startswith("__") and not inspect.isroutine(value)
                if bookkeeping or name == "_abc_impl" or (name in _IN_EVERY_KEY and base in self.own):
                    continue
                unchanged = type(value) in (bool, int, str) and value == getattr(libraries[0], name, None)
                if not unchanged or any(name in vars(later) for later in own[depth + 1 :]):
                    parts[f"{depth}.{name}"] = self._named(base, f".{name}", value, set())
        if issubclass(kind, pydantic.BaseModel):
            fields = kind.model_fields | kind.__private_attributes__
            parts |= {name: self.hash((each.default, each.default_factory)) for name, each in fields.items()}
        return _combined(parts)


def _raw_bytes(tensor: torch.Tensor) -> bytes:
    return tensor.detach().cpu().to_dense().contiguous().reshape(-1).view(torch.uint8).numpy().tobytes()


def _state(value: Any) -> list[Any]:
    """What `copy` would take of an object, but for what moves on with use: random streams and cached properties."""
    if isinstance(value, _RANDOM_STREAMS):
        return []
    try:
        reduce = copyreg.dispatch_table.get(type(value))
        recipe = reduce(value) if reduce else value.__reduce_ex__(4)
    except Exception:  # libraries refuse with errors of their own
        return [getattr(value, "__dict__", None)]
    if isinstance(recipe, str):
        return [recipe]
    state = [list(x) if isinstance(x, Iterator) else x for x in recipe[1:]]
    lazy = [name for name, _ in inspect.getmembers_static(type(value), lambda x: isinstance(x, cached_property))]
    return [{name: x[name] for name in x if name not in lazy} if isinstance(x, dict) else x for x in state]
