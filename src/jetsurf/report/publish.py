"""Writing a study's page, results and figures."""

import base64
import json
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType

import jinja2

from jetsurf.base import files
from jetsurf.base.errors import JetsurfError
from jetsurf.evaluation.results import RESULTS, Results, read_results
from jetsurf.report.figures import loss_figure
from jetsurf.report.style import Drawing
from jetsurf.report.wording import describe_jets, describe_verdict
from jetsurf.stats.estimate import format_estimate

PAGE = "report.html"
_MINIATURE = (
    "This is a miniature: tiny networks, few jets and few constituents. "
    "It shows the method, and its numbers are not physics results."
)


def _wording(results: Results) -> ModuleType:
    return import_module(f"jetsurf.report.{results.study}")


def _scope(results: Results) -> str:
    scope = results.scope
    return getattr(_wording(results), "SCOPE", None) or describe_jets(*scope.pair, scope.cap, scope.windows)


def _miniature(results: Results) -> list[str]:
    return [_MINIATURE] * (results.settings["preset"] == "demo")


def summary(results: Results) -> str:
    """The answer, for a terminal."""
    statements = [f"{claim}\n  {detail}" for claim, detail in _wording(results).answer(results)]
    warnings = [f"Warning: {message}" for message in results.warnings]
    return "\n".join([_scope(results), *statements, *warnings, *_miniature(results)])


def _used_by_stages(results: Results, part: str) -> list[object]:
    """The different versions or hardware that did the work, which may not be those that made the report."""
    used = [getattr(machine, part) for machine in results.run.stages.values() or [results.run]]
    return [each for index, each in enumerate(used) if each not in used[:index]]


def _draw(results: Results) -> dict[str, Drawing]:
    drawings: dict[str, Drawing] = _wording(results).figures(results)
    # A study may have dozens of two-sample classifiers, whose losses would crowd out the others.
    if (
        models := {name: model for name, model in results.models.items() if not model.two_sample_classifier}
        or results.models
    ):
        drawings["losses"] = loss_figure(models)
    footer = [_scope(results), *([describe_verdict(results.trust.verdict)] if results.trust else [])]
    if unchecked := [name for name, checks in results.checks.items() if checks.outcome != "passed"]:
        footer.append(
            f"Not known to be optimal, since its checks did not pass: the ratio of the {', '.join(unchecked)}."
        )
    return {name: drawing.with_footer(*footer, *_miniature(results)) for name, drawing in drawings.items()}


def _render(results: Results, drawings: dict[str, Drawing]) -> dict[str, bytes]:
    """Every file of the report, by name."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("jetsurf.report"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["estimate"], environment.globals["used_by_stages"] = format_estimate, _used_by_stages
    page = environment.get_template(f"{results.study}.html").render(
        results=results,
        parts=results.parts,
        point=results.point,
        classes=results.scope.roles,
        wording=_wording(results),
        scope=_scope(results),
        warnings=[*results.warnings, *_miniature(results)],
        images={name: base64.b64encode(drawing.image("svg")).decode() for name, drawing in drawings.items()},
    )
    return {
        **{f"{name}.pdf": drawing.image("pdf") for name, drawing in drawings.items()},
        **{f"{name}.npz": drawing.npz() for name, drawing in drawings.items()},
        PAGE: page.encode(),
        RESULTS: (json.dumps(results.with_figures(list(drawings)).stored(), indent=1, allow_nan=False) + "\n").encode(),
    }


def publish(results: Results, out: Path) -> list[str]:
    """Put the report in `out`, and name its figures. Files that it would change or outdate move to `earlier/`."""
    drawings = _draw(results)
    report = _render(results, drawings)
    changed = {name: content for name, content in report.items() if not _holds(out / name, content)}
    if replaced := [name for name in [*changed, *(_drawn_before(out) - set(report))] if (out / name).exists()]:
        numbers = [int(folder.name) for folder in out.glob("earlier/*") if folder.name.isdecimal()]
        archive = out / "earlier" / str(max(numbers, default=0) + 1)
        archive.mkdir(parents=True)
        for name in replaced:
            (out / name).rename(archive / name)
    for name, content in changed.items():
        files.write_bytes(out / name, content)
    return list(drawings)


def _drawn_before(out: Path) -> set[str]:
    with suppress(JetsurfError):  # there are no results yet, or they are damaged
        figures = read_results(out).run.figures
        return {path.name for path in out.iterdir() if path.stem in figures and path.suffix in (".pdf", ".npz")}
    return set()


def _holds(path: Path, content: bytes) -> bool:
    return path.exists() and path.read_bytes() == content
