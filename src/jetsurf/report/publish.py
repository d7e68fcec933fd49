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
from jetsurf.report.losses import loss_figure
from jetsurf.report.names import Names
from jetsurf.report.style import Drawing
from jetsurf.report.wording import Answer, describe_jets, format_measured, listed, percent, shown_pair, shown_roles
from jetsurf.stats.estimate import format_bound, format_estimate, format_rejection

PAGE = "report.html"
_MINIATURE = (
    "This is a miniature: tiny networks, few jets and few constituents. "
    "It shows the method, and its numbers are not physics results."
)


def _wording(results: Results) -> ModuleType:
    return import_module(f"jetsurf.report.{results.study}")


def _scope(results: Results) -> str:
    scope = results.scope
    given = getattr(_wording(results), "SCOPE", None)
    return given or describe_jets(shown_pair(results), scope.cap, scope.windows, scope.features)


def _miniature(results: Results, words: str = _MINIATURE) -> list[str]:
    return [words] * (results.settings["preset"] == "demo")


def _with_shown_classes(results: Results, text: str) -> str:
    return Names.of(results.settings).classes_within(text, *results.scope.pair)


def summary(results: Results) -> str:
    """The answer, for a terminal."""
    answer: Answer = _wording(results).answer(results)
    first, *further = (f"{claim}\n  {detail}".rstrip() for claim, detail in answer.statements)
    lead = [first]
    if answer.ruling:
        lead = [str(answer.ruling), first, *(_with_shown_classes(results, x) for x in answer.ruling.grounds())]
    lead += [f"  Take care. {caution}" for caution in (*answer.cautions, *_miniature(results))]
    warnings = [f"Warning: {message}" for message in results.warnings]
    paragraphs = [f"{_scope(results)}. {answer.terms}".rstrip()], lead, further, warnings
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _used_by_stages(results: Results, part: str) -> list[object]:
    """The different versions or hardware that did the work, which may not be those that made the report."""
    used = [getattr(machine, part) for machine in results.run.stages.values() or [results.run]]
    return [each for index, each in enumerate(used) if each not in used[:index]]


def _draw(results: Results) -> dict[str, Drawing]:
    drawings: dict[str, Drawing] = _wording(results).figures(results)
    if results.models:
        drawings["losses"] = loss_figure(results.models)
    ruling = _wording(results).answer(results).ruling
    notes = [_scope(results), *([ruling.on_figures] if ruling else [])]
    unchecked = [name for name, checks in results.checks.items() if checks.outcome != "passed"]
    if unchecked and getattr(_wording(results), "DRAWS_OPTIMA", False):
        notes.append(f"Not confirmed as optimal: the likelihood ratio of the {listed(unchecked)}")
    for drawing in drawings.values():
        drawing.finish(notes + _miniature(results, "A miniature, and no physics result"))
    return drawings


def _render(results: Results, drawings: dict[str, Drawing]) -> dict[str, bytes]:
    """Every file of the report, by name."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("jetsurf.report"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        "estimate": format_estimate,
        "bound": format_bound,
        "measured": format_measured,
        "rejection": format_rejection,
        "percent": percent,
        "thousands": "{:,}".format,
        "sentence": lambda text: _with_shown_classes(results, text[:1].upper() + text[1:]),
    }
    answer = _wording(results).answer(results)
    page = environment.get_template(f"{results.study}.html").render(
        results=results,
        parts=results.parts,
        point=results.point,
        names=Names.of(results.settings),
        classes=shown_roles(results),
        wording=_wording(results),
        answer=answer,
        scope=_scope(results),
        cautions=[*answer.cautions, *_miniature(results)],
        used_by_stages=_used_by_stages,
        images={name: base64.b64encode(drawing.image("svg")).decode() for name, drawing in drawings.items()},
        inches={name: drawing.figure.get_figwidth() for name, drawing in drawings.items()},
    )
    return {
        **{f"{name}.pdf": drawing.image("pdf") for name, drawing in drawings.items()},
        **{f"{name}.npz": drawing.npz() for name, drawing in drawings.items()},
        PAGE: page.replace(" ± ", "&nbsp;±&nbsp;").encode(),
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
