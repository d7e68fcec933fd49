"""A whole study in one call: prepare it, run it, and report it."""

import os
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

from jetsurf.base.files import PathLike, as_path
from jetsurf.base.settings import check_names
from jetsurf.evaluation.results import Results
from jetsurf.pipeline.store import Stage
from jetsurf.report.study_result import StudyResult
from jetsurf.studies.request import parse_request
from jetsurf.workflow.preparing import prepare_comparison, prepare_study
from jetsurf.workflow.running import dry_run, run

DEMO_JETS = str(files("jetsurf") / "data" / "demo_jets.parquet")
_DEMOS = ("limit", "surf")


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


def describe_plan(
    name_or_toml: PathLike,
    data: Any,
    out: PathLike,
    settings: Mapping[str, Any],
    device: str,
    reuse: Sequence[PathLike],
) -> str:
    request = parse_request(name_or_toml, settings)
    return dry_run(lambda: prepare_study(request, data, device), as_path(out), [as_path(x) for x in reuse])


def run_comparison(real: Any, generated: Any, out: PathLike, settings: Mapping[str, Any], device: str) -> Results:
    return run(lambda: prepare_comparison(real, generated, settings, device), as_path(out))


def study(
    name_or_toml: PathLike,
    data: Any = None,
    *,
    out: PathLike,
    test: Any = None,
    taggers: Mapping[str, Any] | None = None,
    reuse: PathLike | Sequence[PathLike] = (),
    device: str = "auto",
    tensorboard: bool = False,
    **settings: Any,
) -> StudyResult:
    """Run a study, or go on with it, and leave `report.html`, `results.json` and the figures in `out`.

    Args:
        data: `Jets`, a `jetsurf.stream`, or paths.
        test: for `limit`, your own held-out jets, given like `data`. None of them may be among `data`.
        taggers: for `limit`, your own taggers by name. Each is a score file or an array in the order of `test`,
            a jetsurf model, a function of `Jets`, or an ONNX file from `weaver`.
        reuse: folders of other studies, from which finished stages are copied instead of being made again.
        settings: what a TOML file would hold, such as `efficiencies=[0.3, 0.5]` or `tagger={"steps": 500}`.

    Returns:
        The content of `results.json`, as a dictionary that prints, plots and tabulates itself.
    """
    others = [reuse] if isinstance(reuse, str | os.PathLike) else reuse
    settings |= {"test": test, "taggers": taggers}
    return StudyResult(run_study(name_or_toml, data, out, settings, device, tensorboard, others).stored())


def plan(name_or_toml: PathLike, data: Any = None, **settings: Any) -> list[Stage]:
    """The stages that `study` would run, each with its `id`, its `title` and the ids that it `needs`.

    It reads the jets, and trains and writes nothing.
    """
    return list(prepare_study(parse_request(name_or_toml, settings), data, "cpu").stages.graph.stages.values())


def compare(real: Any, generated: Any, *, out: PathLike, device: str = "auto", **settings: Any) -> StudyResult:
    """Compare any generator's jets with real ones, class by class, and leave a report in `out` as `study` does."""
    return StudyResult(run_comparison(real, generated, out, settings, device).stored())


def run_demo(name: str, out: PathLike, settings: Mapping[str, Any], device: str) -> Results:
    check_names([name], _DEMOS, "study for the demo")
    return run_study(name, DEMO_JETS, out, {**settings, "preset": "demo"}, device)


def demo(out: PathLike = "jetsurf-demo", *, study: str = "limit", device: str = "auto", **settings: Any) -> StudyResult:
    """Run the limit study in miniature, on bundled top and QCD jets. `study="surf"` runs SURF's miniature instead."""
    return StudyResult(run_demo(study, out, settings, device).stored())
