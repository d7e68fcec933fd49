"""Writing a study's page, results and figures."""

import base64
import json
import re
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import jinja2

from jetsurf.base import files
from jetsurf.report.figures import loss_figure
from jetsurf.stats.estimate import spell
from jetsurf.studies.execution import RESULTS
from jetsurf.studies.summaries import passed
from jetsurf.studies.two_sample import PREFIX

PAGE = "report.html"


def _wording(results: dict[str, Any]) -> ModuleType:
    return import_module(f"jetsurf.report.{results['study']}")


def _warnings(results: dict[str, Any]) -> list[str]:
    notes = [
        f"The ratio of the {role} does not fit its own samples (see the checks). Do not use its weighted numbers."
        for role, checks in results.get("checks", {}).items()
        if not passed(checks)
    ]
    if results["settings"]["preset"] == "demo":
        notes.append(
            "This is a miniature: tiny networks, few jets and few constituents. "
            "It shows the method, and its numbers are not physics results."
        )
    return notes


def summary(results: dict[str, Any]) -> str:
    """The answer, for a terminal."""
    wording = _wording(results)
    findings = [f"{claim}\n  {detail}" for claim, detail in wording.answer(results)]
    return "\n".join([*findings, *_warnings(results)])


def _used_by_stages(run: dict[str, Any], part: str) -> list[dict[str, Any]]:
    """The different versions or hardware that did the work, which may not be those that made the report."""
    used = [stage[part] for stage in run["stages"].values()] or [run[part]]
    return [each for index, each in enumerate(used) if each not in used[:index]]


def render(results: dict[str, Any]) -> dict[str, bytes]:
    """Every file of the report, by name."""
    wording = _wording(results)
    drawings, models = wording.figures(results), results["models"]
    # A study may have dozens of two-sample classifiers, whose losses would crowd out the others.
    if drawn := {name: model for name, model in models.items() if not name.startswith(PREFIX)} or models:
        drawings["losses"] = loss_figure(drawn)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("jetsurf.report"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["spell"], environment.globals["used_by_stages"] = spell, _used_by_stages
    images = {name: base64.b64encode(drawing.image("svg")).decode() for name, drawing in drawings.items()}
    page = environment.get_template(f"{results['study']}.html").render(
        results=results, wording=wording, warnings=_warnings(results), images=images
    )
    return {
        **{f"{name}.pdf": drawing.image("pdf") for name, drawing in drawings.items()},
        **{f"{name}.npz": drawing.npz() for name, drawing in drawings.items()},
        PAGE: page.encode(),
        RESULTS: (json.dumps(results, indent=1, allow_nan=False) + "\n").encode(),
    }


def publish(results: dict[str, Any], out: Path) -> None:
    """Put the report in `out`. Files that it would change or outdate move to `earlier/` first, so none is lost."""
    report = render(results)
    changed = {name: content for name, content in report.items() if not _holds(out / name, content)}
    if replaced := [name for name in [*changed, *(_drawn_before(out) - set(report))] if (out / name).exists()]:
        numbers = [int(folder.name) for folder in out.glob("earlier/*") if folder.name.isdecimal()]
        archive = out / "earlier" / str(max(numbers, default=0) + 1)
        archive.mkdir(parents=True)
        for name in replaced:
            (out / name).rename(archive / name)
    for name, content in changed.items():
        files.write_bytes(out / name, content)


def _drawn_before(out: Path) -> set[str]:
    """The figure files that the present page names."""
    page = (out / PAGE).read_bytes() if (out / PAGE).exists() else b""
    return {name.decode() for name in re.findall(rb"<code>([a-z0-9-]+\.(?:pdf|npz))</code>", page)}


def _holds(path: Path, content: bytes) -> bool:
    return path.exists() and path.read_bytes() == content
