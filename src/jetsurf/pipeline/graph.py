"""The stages of a study and what each needs, known before any of them runs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from jetsurf.pipeline.execution import Declared, Execution
from jetsurf.pipeline.lazy import Lazy, needs_of
from jetsurf.pipeline.store import Job, Stage, Store
from jetsurf.pipeline.work import Work

_USUAL_JETS = 100_000


class Graph:
    """`stages` are in an order in which they can run. So can any other order that respects their `needs`."""

    def __init__(self) -> None:
        self.stages: dict[str, Stage] = {}
        self._declared = Declared()

    def add[Output](
        self,
        stage_id: str,
        title: str,
        name: str,
        job: Callable[[], Job],
        read: Callable[[Path], Output],
        *inputs: Lazy[Any],
        work: Work | None = None,
    ) -> Lazy[Output]:
        """The output of a new stage, under a `name`. `job` may use the values of the `inputs`, and of nothing else.

        It may run in a worker process, so all that it makes must go into its output. Declaring a stage must not start
        CUDA, or no worker can: read a model onto a device only within a `Lazy`. `work` serves the forecast of its time.
        """
        assert stage_id not in self.stages, f"two stages have the id {stage_id}"

        def job_with_inputs() -> Job:
            _ = [each.value for each in inputs]  # in all of torchrun's processes, though a job may run in one
            return job()

        self.stages[stage_id] = Stage(stage_id, title, needs_of(*inputs))
        self._declared.jobs[stage_id], self._declared.works[stage_id] = job_with_inputs, work
        return Lazy(name, lambda: read(self._declared.outputs[stage_id]), *inputs, stage=stage_id)

    def announce(self, sentence: Lazy[str]) -> None:
        """Say it as soon as the stages that it needs are done. The plan says when "the `name`" will be known."""
        self._declared.announcements.append(sentence)

    def run(self, store: Store, given_jets: int = _USUAL_JETS) -> None:
        """`given_jets`, about how many the study was given, serve the forecast."""
        Execution(self.stages, self._declared, store, given_jets).run()

    def plan(self, store: Store, given_jets: int = _USUAL_JETS) -> str:
        """Every stage, and then what `run` would say before it starts."""
        return Execution(self.stages, self._declared, store, given_jets).plan()
