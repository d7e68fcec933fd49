"""Which stage is next."""

from collections.abc import Collection, Mapping

from jetsurf.pipeline.store import Stage

# A chain of stages goes first once it is this share of the time that all the work left would take on all workers.
_URGENT_SHARE = 0.75


def longest_chains(stages: Mapping[str, Stage], seconds: Mapping[str, float]) -> dict[str, float]:
    """For each stage that has `seconds`, the time of the longest chain of such stages that starts with it."""
    chains = dict(seconds)
    for stage in reversed([stage for stage in stages.values() if stage.id in chains]):
        for need in chains.keys() & stage.needs:
            chains[need] = max(chains[need], seconds[need] + chains[stage.id])
    return chains


class Schedule:
    def __init__(self, stages: Mapping[str, Stage], missing: Collection[str]) -> None:
        self.stages, unfinished = stages, set(missing)
        self.waiting = {stage: unfinished & set(stages[stage].needs) for stage in missing}  # with what each waits for
        self._makers: dict[str, str] = {}  # the stages that have started, by the folder that they make

    def take(self, seconds: Mapping[str, float] | None = None, workers: int = 1) -> str | None:
        """The earliest stage that can start, unless a chain would otherwise be left to run alone at the end.

        `seconds` is the time left of each unfinished stage.
        """
        if not (ready := [stage for stage in self.stages if self.waiting.get(stage) == set()]):
            return None
        chosen = ready[0]
        if seconds and workers > 1:
            chains = longest_chains(self.stages, seconds)
            longest = max(ready, key=chains.__getitem__)
            if chains[longest] >= _URGENT_SHARE * sum(seconds.values()) / workers:
                chosen = longest
        del self.waiting[chosen]
        return chosen

    def claim(self, stage: str, folder: str) -> bool:
        """Whether a stage may make its folder. If another with the same key is at it, this one waits for that."""
        maker = self._makers.setdefault(folder, stage)
        if maker != stage:
            self.waiting[stage] = {maker}
        return maker == stage

    def finish(self, stage: str) -> None:
        self._makers = {folder: maker for folder, maker in self._makers.items() if maker != stage}
        for needs in self.waiting.values():
            needs.discard(stage)
