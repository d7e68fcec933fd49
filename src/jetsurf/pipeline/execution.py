"""Running a graph: find the stages that are finished, time the models of the others, and then make those."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any, Literal

from jetsurf.base import progress
from jetsurf.pipeline.dispatch import Dispatch, dispatching
from jetsurf.pipeline.forecast import Forecast, Running
from jetsurf.pipeline.lazy import Lazy
from jetsurf.pipeline.plan_text import every_stage, short_plan
from jetsurf.pipeline.pool import Ask, Kind
from jetsurf.pipeline.probes import probes_for
from jetsurf.pipeline.schedule import Schedule
from jetsurf.pipeline.store import Job, Stage, StageRecord, Store
from jetsurf.pipeline.work import Activity, Timed, Work, Workload


@dataclass(frozen=True)
class Declared:
    """What a graph holds of its stages, by their ids."""

    jobs: dict[str, Callable[[], Job]] = field(default_factory=dict)
    works: dict[str, Work | None] = field(default_factory=dict)
    outputs: dict[str, Path] = field(default_factory=dict)  # of the finished ones
    announcements: list[Lazy[str]] = field(default_factory=list)


@dataclass(frozen=True)
class _Task:
    action: Literal["find", "make", "probe", "announce"]
    subject: Any  # a stage's id, or the number of a probe or of an announcement
    outputs: Mapping[str, Path]


class Execution:
    def __init__(self, stages: Mapping[str, Stage], declared: Declared, store: Store, given_jets: int) -> None:
        self.stages, self.declared, self.store = stages, declared, store
        self.workload = Workload(declared.works, given_jets)
        self.workers = max(1, min(len(store.workers.gpus), len(stages)))
        self.records: dict[str, StageRecord] = {}
        declared.outputs.clear()

    def plan(self) -> str:
        with self._forecasting() as (_, forecast):
            return f"{every_stage(forecast)}\n\n{self._short_plan(forecast)}"

    def run(self) -> None:
        with self._forecasting() as (dispatch, forecast):
            progress.say(self._short_plan(forecast))
            if forecast.expected:
                with progress.board() as board:
                    dispatch(_Making(self, forecast, board))
        self.store.records |= {stage.title: self.records[stage.id] for stage in self.stages.values()}

    def _short_plan(self, forecast: Forecast) -> str:
        return short_plan(forecast, self.declared.works, self.declared.announcements)

    @contextmanager
    def _forecasting(self) -> Iterator[tuple[Dispatch, Forecast]]:
        with dispatching(self.store.workers, self._perform, self.workers) as dispatch:
            if self.store.may_hold_stages():
                dispatch(_Finding(self))
            probing = _Probing(self)
            dispatch(probing)
            rates = probing.rates()
            expected = {stage: self.workload.seconds(stage, rates) for stage in self.missing()}
            groups = {stage: self.workload.group(stage) for stage in expected}
            yield dispatch, Forecast(self.stages, expected, groups, self.workers)

    def _perform(self, task: _Task, ask: Ask) -> Any:
        """In a worker, which knows of the run only what its task says."""
        self.declared.outputs.update(task.outputs)
        if task.action == "announce":
            return self.declared.announcements[task.subject].value
        if task.action == "probe":
            return probes_for(self.workload, self.missing())[task.subject].measure(task.outputs, self.store.device)
        stage, job = self.stages[task.subject], self.declared.jobs[task.subject]()
        if not ask(job.folder):
            return None
        found = self.store.find(stage, job)
        return (found, False) if found or task.action == "find" else (self.store.make(stage, job), True)

    def missing(self) -> list[str]:
        return [stage for stage in self.stages if stage not in self.declared.outputs]

    def task(self, action: Any, subject: Any) -> _Task | None:
        return None if subject is None else _Task(action, subject, self.declared.outputs)

    def finish(self, record: StageRecord) -> None:
        self.records[record.id], self.declared.outputs[record.id] = record, self.store.folder / record.path

    def tell(self, task: _Task, message: str) -> None:
        progress.show(f"{self.stages[task.subject].title}: {message}" if task.subject in self.stages else message)


class _Finding:
    """Whether a stage is finished shows only once those that it needs are, since its key holds their results."""

    def __init__(self, execution: Execution) -> None:
        self.execution, self.schedule = execution, Schedule(execution.stages, execution.missing())

    def next_task(self) -> _Task | None:
        return self.execution.task("find", self.schedule.take())

    def hear(self, task: _Task, kind: Kind, content: Any) -> bool | None:
        if kind == "asked":
            return self.schedule.claim(task.subject, content)
        if kind == "said":
            self.execution.tell(task, content)
        elif kind == "done" and content and (record := content[0]):
            self.schedule.finish(task.subject)
            self.execution.finish(record)
        return None


class _Probing:
    """Spare workers repeat the probes. So these meet the contention that the stages will, and all workers warm up."""

    def __init__(self, execution: Execution) -> None:
        missing = execution.missing()
        self.execution, self.probes = execution, [] if progress.is_quiet() else probes_for(execution.workload, missing)
        count = max(len(self.probes), min(execution.workers, len(missing))) if self.probes else 0
        self.waiting = (number % len(self.probes) for number in range(count))
        self.measured: dict[tuple[Timed, Activity], list[float]] = defaultdict(list)

    def next_task(self) -> _Task | None:
        return self.execution.task("probe", next(self.waiting, None))

    def hear(self, task: _Task, kind: Kind, content: Any) -> None:
        for activity, rate in content.items() if kind == "done" else ():
            self.measured[self.probes[task.subject].timed, activity].append(rate)

    def rates(self) -> dict[tuple[Timed, Activity], float]:
        return {key: median(rates) for key, rates in self.measured.items()}


class _Making:
    def __init__(self, execution: Execution, forecast: Forecast, board: progress.Board) -> None:
        self.execution, self.forecast, self.board = execution, forecast, board
        self.stages, self.schedule = execution.stages, Schedule(execution.stages, execution.missing())
        self.unannounced = dict(enumerate(execution.declared.announcements))

    def next_task(self) -> _Task | None:
        for number, sentence in self.unannounced.items():
            if set(sentence.needs) <= self.execution.records.keys():
                del self.unannounced[number]
                return self.execution.task("announce", number)
        return self.execution.task("make", self.schedule.take(self.forecast.seconds_left(), self.forecast.workers))

    def hear(self, task: _Task, kind: Kind, content: Any) -> bool | None:
        stage, forecast = task.subject, self.forecast
        if kind == "said" or (kind == "done" and task.action == "announce"):
            self.execution.tell(task, content)
        elif kind == "asked":
            return self.schedule.claim(stage, content) and self._start(stage)
        elif kind == "progress":
            if stage in forecast.running and self.execution.declared.works[stage]:  # others may have several parts
                forecast.running[stage].update(*content)
            self._show()
        elif content:
            record, made = content
            self.schedule.finish(stage)
            self.execution.finish(record)
            forecast.finish(stage, made)
            self._show()
        return None

    def _time_left(self) -> float:
        return self.forecast.time_for(self.forecast.seconds_left())

    def _start(self, stage: str) -> bool:
        self.forecast.running[stage] = Running()
        number, left = len(self.execution.records) + len(self.forecast.running), progress.duration(self._time_left())
        self.board.log(f"{self.stages[stage].title} ... (stage {number} of {len(self.stages)}, {left} left in all)")
        self._show()
        return True

    def _show(self) -> None:
        done, running = len(self.execution.records), self.forecast.running.items()
        rows = [(self.stages[stage].title, each.share, each.note) for stage, each in running]
        self.board.update(f"{done} of {len(self.stages)} stages done", self._time_left(), rows)
