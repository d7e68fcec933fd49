"""The stages of a study and what each needs, known before any of them runs."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from jetsurf.pipeline.execution import Execution
from jetsurf.pipeline.store import Job, Stage, Store

T = TypeVar("T", covariant=True)
Other = TypeVar("Other")


class Lazy(Generic[T]):
    """Something, such as a model or some jets, whose `value` exists once the stages that it `needs` have run."""

    def __init__(self, name: str, compute: Callable[[], T], *inputs: "Lazy[Any]") -> None:
        self.name, self._compute = name, compute
        self.needs: tuple[str, ...] = tuple(dict.fromkeys(stage for each in inputs for stage in each.needs))

    @cached_property
    def value(self) -> T:
        return self._compute()

    def map(self, change: Callable[[T], Other], name: str | None = None) -> "Lazy[Other]":
        return Lazy(name or self.name, lambda: change(self.value), self)

    def named(self, name: str) -> "Lazy[T]":
        return Lazy(name, lambda: self.value, self)


class Graph:
    """`stages` are in an order in which they can run. So can any other order that respects their `needs`."""

    def __init__(self) -> None:
        self.stages: dict[str, Stage] = {}
        self._work: dict[str, tuple[Callable[[], Job], tuple[Lazy[Any], ...]]] = {}
        self._outputs: dict[str, Path] = {}

    def add(
        self,
        stage_id: str,
        title: str,
        name: str,
        job: Callable[[], Job],
        read: Callable[[Path], Other],
        *inputs: Lazy[Any],
    ) -> Lazy[Other]:
        """The output of a new stage, under a `name`. `job` may use the values of the `inputs`, and of nothing else.

        It may run in a worker process, so all that it makes must go into its output. Declaring a stage must not start
        CUDA, or no worker can: read a model onto a device only within a `Lazy`.
        """
        assert stage_id not in self.stages, f"two stages have the id {stage_id}"
        output = Lazy(name, lambda: read(self._outputs[stage_id]), *inputs)
        self.stages[stage_id], self._work[stage_id] = Stage(stage_id, title, output.needs), (job, inputs)
        output.needs = (stage_id,)
        return output

    def run(self, store: Store) -> None:
        Execution(self.stages, self._job, self._outputs, store).run()

    def _job(self, stage_id: str) -> Job:
        job, inputs = self._work[stage_id]
        _ = [each.value for each in inputs]  # in all of torchrun's processes, though a job may run in one
        return job()
