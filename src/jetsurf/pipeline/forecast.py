"""The time that a study has left, corrected as its stages run."""

import time
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from jetsurf.pipeline.schedule import longest_chains
from jetsurf.pipeline.store import Stage

_TELLING_SHARE = 0.05  # of a stage, from which its own progress tells its time
_WEIGHT_OF_PROBES = 5.0  # in seconds of running stages
_LEAST_LEFT = 0.2  # of the time so far, for a stage that is overdue


@dataclass
class Running:
    started: float = field(default_factory=time.monotonic)
    share: float = 0  # that is done
    earlier: float = 0  # the share that an earlier run did
    note: str = ""
    whole: float | None = None  # the seconds that all of it would take at its pace so far

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def update(self, share: float, earlier: float, note: str) -> None:
        self.share, self.earlier, self.note = share, earlier, note
        if share - earlier >= _TELLING_SHARE:
            self.whole = self.elapsed / (share - earlier)


@dataclass
class Forecast:
    stages: Mapping[str, Stage]
    expected: Mapping[str, float]  # the seconds of the stages that were missing at the start
    groups: Mapping[str, Hashable]
    workers: int
    running: dict[str, Running] = field(default_factory=dict)
    took: dict[str, float | None] = field(default_factory=dict)  # None for a stage that proved to be there

    def finish(self, stage: str, made: bool) -> None:
        running = self.running.pop(stage)
        self.took[stage] = running.elapsed / max(1 - running.earlier, _TELLING_SHARE) if made else None

    def seconds_left(self) -> dict[str, float]:
        """Of each unfinished stage: its forecast, times how far off those of its group were, or else those of all."""
        expected: Counter[Hashable] = Counter()
        found: Counter[Hashable] = Counter()
        for stage, seconds in (self.took | {stage: each.whole for stage, each in self.running.items()}).items():
            for group in (None, self.groups[stage]) if seconds else ():
                expected[group] += self.expected[stage]  # type: ignore[assignment]
                found[group] += seconds  # type: ignore[assignment,operator]

        def factor(group: Hashable, otherwise: float) -> float:
            return (found[group] + _WEIGHT_OF_PROBES * otherwise) / (expected[group] + _WEIGHT_OF_PROBES)

        overall = factor(None, 1)
        left = {
            x: seconds * factor(self.groups[x], overall) for x, seconds in self.expected.items() if x not in self.took
        }
        for stage, each in self.running.items():
            by_forecast = max(left[stage] * (1 - each.earlier) - each.elapsed, _LEAST_LEFT * each.elapsed)
            left[stage] = by_forecast if each.whole is None else each.whole * (1 - each.share)
        return left

    def time_for(self, seconds: Mapping[str, float]) -> float:
        """Midway between Graham's bounds on the time of a list schedule, of total work W and longest chain C on n:

        max(W / n, C) ≤ time ≤ (W - C) / n + C
        """
        work, chain = sum(seconds.values()), max(longest_chains(self.stages, seconds).values(), default=0)
        return (max(work / self.workers, chain) + (work - chain) / self.workers + chain) / 2

    def time_until(self, needs: tuple[str, ...]) -> float:
        """If these stages, and all that they need, go first."""
        wanted = set(needs)
        for stage in reversed(list(self.stages.values())):
            if stage.id in wanted:
                wanted.update(stage.needs)
        return self.time_for({stage: seconds for stage, seconds in self.seconds_left().items() if stage in wanted})
