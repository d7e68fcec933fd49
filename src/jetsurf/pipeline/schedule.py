"""Which stage is next."""

from collections.abc import Mapping

from jetsurf.pipeline.store import Stage

# A chain of stages goes first once it is this share of the time that all the work left would take on all workers.
_URGENT_SHARE = 0.75


class Schedule:
    def __init__(self, stages: Mapping[str, Stage]) -> None:
        self.stages = stages
        self.waiting = {stage.id: set(stage.needs) for stage in stages.values()}  # with what each still waits for
        self.running: set[str] = set()
        self._makers: dict[str, str] = {}  # the running stages, by the folder that they make

    def take(self, seconds: Mapping[str, float], workers: int) -> str | None:
        """The earliest stage that can start, unless a chain would otherwise be left to run alone at the end."""
        ready = [stage for stage in self.stages if self.waiting.get(stage) == set()]
        if not ready:
            return None
        chains, work = self.chains(seconds), sum(seconds[stage] for stage in (*self.waiting, *self.running))
        longest = max(ready, key=chains.__getitem__)
        chosen = longest if workers > 1 and chains[longest] >= _URGENT_SHARE * work / workers else ready[0]
        del self.waiting[chosen]
        self.running.add(chosen)
        return chosen

    def chains(self, seconds: Mapping[str, float]) -> dict[str, float]:
        """For each unfinished stage, the time of the longest chain that starts with it."""
        chains = {stage: seconds[stage] for stage in (*self.waiting, *self.running)}
        for stage in reversed(list(self.stages.values())):
            for need in stage.needs:
                if need in chains:
                    chains[need] = max(chains[need], seconds[need] + chains[stage.id])
        return chains

    def claim(self, stage: str, folder: str) -> bool:
        """Whether a stage may make its folder. If another with the same key is at it, this one waits for that."""
        maker = self._makers.setdefault(folder, stage)
        if maker != stage:
            self.put_back(stage, maker)
        return maker == stage

    def put_back(self, stage: str, *after: str) -> None:
        self._stop(stage)
        self.waiting[stage] = set(after)

    def finish(self, stage: str) -> None:
        self._stop(stage)
        for needs in self.waiting.values():
            needs.discard(stage)

    def _stop(self, stage: str) -> None:
        self.running.remove(stage)
        self._makers = {folder: maker for folder, maker in self._makers.items() if maker != stage}
