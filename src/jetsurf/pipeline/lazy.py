"""Values that exist only once some stages have run."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self


class Lazy[T]:
    """Something, such as a model or some jets, whose `value` exists once the stages that it `needs` have run."""

    def __init__(self, name: str, compute: Callable[[], T], *inputs: "Lazy[Any]", stage: str | None = None) -> None:
        """`stage` is the id of the stage whose output this is, if it is one."""
        self.name, self._compute, self.inputs, self.stage = name, compute, inputs, stage
        self.needs: tuple[str, ...] = (stage,) if stage else needs_of(*inputs)
        self.size: int | None = None

    @cached_property
    def value(self) -> T:
        return self._compute()

    def map[Other](self, change: Callable[[T], Other], name: str | None = None) -> "Lazy[Other]":
        return Lazy(name or self.name, lambda: change(self.value), self)

    def sized(self, jets: float) -> Self:
        """Say about how many jets these will be, of all classes together, for the forecast of the time."""
        self.size = round(jets)
        return self

    def named(self, name: str) -> "Lazy[T]":
        return Lazy(name, lambda: self.value, self)


def needs_of(*inputs: Lazy[Any]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(stage for each in inputs for stage in each.needs))
