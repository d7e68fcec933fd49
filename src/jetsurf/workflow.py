"""A whole study in one call: run it, then report it."""

import os
from collections.abc import Sequence
from importlib.resources import as_file, files
from typing import Any

from jetsurf.base.files import PathLike, as_path
from jetsurf.report.publish import publish
from jetsurf.studies.execution import execute, prepare_comparison, prepare_study
from jetsurf.studies.plan import make_plan
from jetsurf.training.processes import Processes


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
    work = prepare_study(make_plan(name_or_toml, settings), data, Processes.join(device))
    others = [as_path(folder) for folder in ([reuse] if isinstance(reuse, str | os.PathLike) else reuse)]
    return execute(work, as_path(out), device, tensorboard, publish, others)


def compare(real: Any, generated: Any, *, out: PathLike, device: str = "auto", **settings: Any) -> dict[str, Any]:
    """Compare any generator's jets with real ones, class by class, and leave a report in `out` as `study` does."""
    work = prepare_comparison(real, generated, settings, Processes.join(device))
    return execute(work, as_path(out), device, False, publish)


def demo(out: PathLike = "jetsurf-demo", **settings: Any) -> dict[str, Any]:
    """The SURF study in miniature, on bundled jets."""
    with as_file(files("jetsurf") / "data" / "demo_jets.parquet") as jets:
        return study("surf", jets, out=out, preset="demo", **settings)
