"""Writing a study's page, results and figures."""

import base64
import json
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import jinja2

from jetsurf.base import files
from jetsurf.base.errors import JetsurfError
from jetsurf.evaluation.results import RESULTS, Results, read_results
from jetsurf.report.limit.drawings import pair_figures
from jetsurf.report.losses import loss_figure
from jetsurf.report.names import Names
from jetsurf.report.style import VERDICT_COLOURS, Drawing
from jetsurf.report.wording import (
    Answer,
    describe_jets,
    format_measured,
    listed,
    percent,
    role_in_file_name,
    shown_roles,
)
from jetsurf.stats.estimate import format_bound, format_estimate, format_rejection

PAGE = "report.html"
_MINIATURE = (
    "This is a miniature: tiny networks, few jets and few constituents. "
    "It shows the method, and its numbers are not physics results."
)


def _kind(results: Results) -> str:
    """The name of its module and its template."""
    return "pairs" if results.pairs else results.study


def _wording(results: Results) -> ModuleType:
    return import_module(f"jetsurf.report.{_kind(results)}")


def _scope(results: Results) -> str:
    return getattr(_wording(results), "SCOPE", None) or describe_jets(results.stored_scope())


def _each_pair(results: Results) -> dict[str, Results]:
    """Of many classes, by what ends the names of its figures."""
    return {
        "".join(f"-{role_in_file_name(results, name)}" for name in own.scope.pair): own
        for own in map(results.of_pair, results.pairs)
    }


def _miniature(results: Results, words: str = _MINIATURE) -> list[str]:
    return [words] * (results.settings["preset"] == "demo")


def _with_shown_classes(results: Results, text: str) -> str:
    return Names.of(results.settings).classes_within(text, *results.scope.pair, results.scope.classes or ())


def summary(results: Results) -> str:
    """The answer, for a terminal."""
    answer: Answer = _wording(results).answer(results)
    first, *further = (f"{claim}\n  {detail}".rstrip() for claim, detail in answer.statements)
    lead = [first]
    if answer.table:
        claim, detail = answer.statements[0]
        lead, further = [claim, str(answer.table), detail], [_with_shown_classes(results, x) for x in further]
    if answer.ruling:
        lead = [str(answer.ruling), first, *(_with_shown_classes(results, x) for x in answer.ruling.grounds())]
    lead += [f"  Take care. {caution}" for caution in (*answer.cautions, *_miniature(results))]
    warnings = [f"Warning: {message}" for message in results.warnings]
    tables = ([str(table)] for table in answer.further_tables)
    paragraphs = [f"{_scope(results)}. {answer.terms}".rstrip()], lead, further, *tables, warnings
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _used_by_stages(results: Results, part: str) -> list[object]:
    """The different versions or hardware that did the work, which may not be those that made the report."""
    used = [getattr(machine, part) for machine in results.run.stages.values() or [results.run]]
    return [each for index, each in enumerate(used) if each not in used[:index]]


def _draw(results: Results) -> dict[str, Drawing]:
    drawings: dict[str, Drawing] = _wording(results).figures(results)
    if results.models:
        drawings["losses"] = loss_figure(results.models)
    _finish(results, drawings)
    for tag, own in _each_pair(results).items():
        drawings |= {name + tag: drawing for name, drawing in _finish(own, pair_figures(own)).items()}
    return drawings


def _finish(results: Results, drawings: dict[str, Drawing]) -> dict[str, Drawing]:
    ruling = _wording(results).answer(results).ruling
    notes = [_scope(results), *([ruling.on_figures] if ruling else [])]
    unchecked = [name for name, checks in results.checks.items() if checks.outcome != "passed"]
    if unchecked and getattr(_wording(results), "DRAWS_OPTIMA", False):
        notes.append(f"Not confirmed as optimal: the likelihood ratio of the {listed(unchecked)}")
    for drawing in drawings.values():
        drawing.finish([*(drawing.notes or notes), *_miniature(results, "A miniature, and no physics result")])
    return drawings


def _fill(template: str, results: Results, tag: str = "", **more: object) -> str:
    """`tag` ends the names of the figures."""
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
    return environment.get_template(f"{template}.html").render(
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
        in_file_name=partial(role_in_file_name, results),
        verdicts=VERDICT_COLOURS,
        tag=tag,
        **more,
    )


def _render(results: Results, drawings: dict[str, Drawing]) -> dict[str, bytes]:
    """Every file of the report, by name."""
    pictures: dict[str, Any] = {
        "images": {name: base64.b64encode(drawing.image("svg")).decode() for name, drawing in drawings.items()},
        "inches": {name: drawing.figure.get_figwidth() for name, drawing in drawings.items()},
    }
    sections = [_fill("pairs_section", own, tag, **pictures) for tag, own in _each_pair(results).items()]
    page = _fill(_kind(results), results, sections=sections, **pictures)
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
