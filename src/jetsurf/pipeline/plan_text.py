"""A study's plan in words."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from jetsurf.base.progress import duration
from jetsurf.pipeline.forecast import Forecast
from jetsurf.pipeline.lazy import Lazy
from jetsurf.pipeline.work import Work
from jetsurf.training.settings import Recipe

_OTHER = "Other work"


def _kind_of(work: Work | None) -> str:
    if work and isinstance(work.model, Recipe):
        return f"Training ({work.model.kind.kind})"
    return {"sample": "Sampling", "score": "Scoring"}[work.activity] if work else _OTHER


def _stages(count: int) -> str:
    return "stage" if count == 1 else "stages"


def short_plan(forecast: Forecast, works: Mapping[str, Work | None], announcements: Sequence[Lazy[Any]]) -> str:
    total, left = len(forecast.stages), forecast.expected
    if not left:
        return "Every stage was done before."
    kinds = defaultdict(list)
    for stage, seconds in left.items():
        kinds[_kind_of(works[stage])].append(seconds)
    before = f", of which {total - len(left):,} {'was' if total - len(left) == 1 else 'were'} done before"
    by_one = " A single worker would need:"
    lines = [f"Plan: {total:,} {_stages(total)}{before * (len(left) < total)}.{by_one * (forecast.workers > 1)}"]
    width = max(map(len, kinds))
    for kind, times in sorted(kinds.items(), key=lambda item: (item[0] == _OTHER, -sum(item[1]))):
        lines.append(f"  {kind:<{width}} {len(times):>4} {_stages(len(times)):<6} {duration(sum(times)):>7}")
    waited_for = (each for each in announcements if set(each.needs) & set(left))
    known = [
        f"The {each.name} will be known after about {duration(forecast.time_until(each.needs))}." for each in waited_for
    ]
    return "\n".join([*lines, " ".join([f"This will take about {duration(forecast.time_for(left))} here.", *known])])


def every_stage(forecast: Forecast) -> str:
    numbers, lines = {stage: str(number) for number, stage in enumerate(forecast.stages, 1)}, []
    for stage in forecast.stages.values():
        needs = f" (after {', '.join(numbers[each] for each in stage.needs)})" if stage.needs else ""
        time = duration(forecast.expected[stage.id]) if stage.id in forecast.expected else "done"
        lines.append(f"{numbers[stage.id]:>3}. {time:>7}  {stage.title}{needs}")
    return "\n".join(lines)
