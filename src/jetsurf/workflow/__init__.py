"""A whole study in one call: prepare it, run it, and report it."""

import os
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

from jetsurf.base.files import PathLike, as_path
from jetsurf.evaluation.results import Results
from jetsurf.pipeline.store import Stage
from jetsurf.studies.request import parse_request
from jetsurf.workflow.preparing import prepare_comparison, prepare_study
from jetsurf.workflow.running import run

DEMO_JETS = str(files("jetsurf") / "data" / "demo_jets.parquet")


def run_study(
    name_or_toml: PathLike,
    data: Any,
    out: PathLike,
    settings: Mapping[str, Any],
    device: str = "auto",
    tensorboard: bool = False,
    reuse: Sequence[PathLike] = (),
) -> Results:
    request = parse_request(name_or_toml, settings)
    return run(lambda: prepare_study(request, data, device, tensorboard), as_path(out), [as_path(x) for x in reuse])


def run_comparison(real: Any, generated: Any, out: PathLike, settings: Mapping[str, Any], device: str) -> Results:
    return run(lambda: prepare_comparison(real, generated, settings, device), as_path(out))


def study(
    name_or_toml: PathLike,
    data: Any = None,
    *,
    out: PathLike,
    reuse: PathLike | Sequence[PathLike] = (),
    device: str = "auto",
    tensorboard: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Run a study, or go on with it, and leave `report.html`, `results.json` and the figures in `out`.

    Args:
        data: `Jets`, a `jetsurf.stream`, or paths.
        reuse: folders of other studies, from which finished stages are copied instead of being made again.
        settings: what a TOML file would hold, such as `preset="paper"` or `tagger={"steps": 500}`.

    Returns:
        The content of `results.json`.
    """
    others = [reuse] if isinstance(reuse, str | os.PathLike) else reuse
    return run_study(name_or_toml, data, out, settings, device, tensorboard, others).stored()


def plan(name_or_toml: PathLike, data: Any = None, **settings: Any) -> list[Stage]:
    """The stages that `study` would run, each with its `id`, its `title` and the ids that it `needs`.

    It reads the jets, and trains and writes nothing.
    """
    return list(prepare_study(parse_request(name_or_toml, settings), data, "cpu").stages.graph.stages.values())


def compare(real: Any, generated: Any, *, out: PathLike, device: str = "auto", **settings: Any) -> dict[str, Any]:
    """Compare any generator's jets with real ones, class by class, and leave a report in `out` as `study` does."""
    return run_comparison(real, generated, out, settings, device).stored()


def demo(out: PathLike = "jetsurf-demo", **settings: Any) -> dict[str, Any]:
    """The SURF study in miniature, on bundled jets."""
    return study("surf", DEMO_JETS, out=out, preset="demo", **settings)
