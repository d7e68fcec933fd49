import inspect
import re
import runpy
from pathlib import Path

import pytest

import jetsurf

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(str(DOCS / "make_reference.py"))


def test_the_reference_is_up_to_date(reference):
    assert reference["page"]() == (DOCS / "reference.md").read_text(encoding="utf-8"), "run docs/make_reference.py"


def test_the_reference_explains_every_public_name(reference):
    listed = {name for names in reference["SECTIONS"].values() for name in names}
    assert listed - set(reference["RETURNED"]) == set(jetsurf.__all__) - {"__version__"}
    assert [name for name in jetsurf.__all__ if not inspect.getdoc(getattr(jetsurf, name))] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_within_the_manual_leads_somewhere():
    broken = []
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / (path or page.name)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
