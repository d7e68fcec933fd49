"""Write docs/reference.md from the docstrings of the public names.

python docs/make_reference.py
"""

import inspect
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

import jetsurf
from jetsurf.evaluation.own_tagger import Gaps
from jetsurf.stats.estimate import ONE_SIGMA, Estimate
from jetsurf.stats.given_scores import Curves
from jetsurf.stats.roc import Rejection

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """\
# Reference

These are the public names of `import jetsurf`, and the objects that they return. The [glossary](glossary.md) explains
the terms, and `jetsurf COMMAND --help` describes each command. `python docs/make_reference.py` writes this page from
the docstrings.
"""
SECTIONS = {
    "Studies": ["study", "plan", "compare", "demo", "load", "StudyResult"],
    "Jets": ["read", "stream", "fetch", "Jets"],
    "Curves": ["roc", "Curve", "Curves", "Rejection", "Estimate"],
    "Models": ["train", "refine", "Density", "Tagger", "register"],
    "Your tagger on generated jets": ["export", "gap", "Gaps"],
    "Errors and warnings": ["JetsurfError", "JetsurfWarning"],
}
RETURNED = {"Curves": Curves, "Estimate": Estimate, "Gaps": Gaps, "Rejection": Rejection}
# What users call. The other members serve jetsurf itself, or a subclass.
MEMBERS = {
    "StudyResult": "table plot pair curves",
    "Jets": "weight mask multiplicity mass tau21 tau32 d2 counts ids __getitem__ leading to_awkward plot write",
    "Curve": "rejection auc auc_error auc_estimate ratio auc_difference weighted counted table plot",
    "Curves": "table plot",
    "Density": "sample log_prob score with_top_k cap save loss_table plot",
    "Tagger": "score logits cap save loss_table plot",
    "Gaps": "table plot",
}


def call(name: str, function: Callable) -> str:
    """The signature without its types, which the docstring gives in words."""
    parameters = inspect.signature(function).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"{name}{inspect.Signature(plain)}".replace(repr(ONE_SIGMA), "0.683")


def paragraph(text: str) -> str:
    if text.startswith(">>>"):
        return f"```pycon\n{text}\n```"
    heading, _, body = text.partition("\n")
    if heading == "Returns:":
        return f"**Returns:** {' '.join(body.split())}"
    if heading in ("Args:", "Attributes:"):
        entries = (" ".join(entry.split()).split(": ", 1) for entry in re.split(r"\n {4}(?! )", body))
        items = (f"- `{names.replace(', ', '`, `')}`: {meaning}" for names, meaning in entries)
        return "\n".join([f"**{heading.replace('Args', 'Arguments')}**\n", *items])
    return text


def markdown(thing: object) -> str:
    return "\n\n".join(map(paragraph, (inspect.getdoc(thing) or "").split("\n\n")))


def entries(name: str) -> Iterator[str]:
    thing = RETURNED.get(name) or getattr(jetsurf, name)
    yield f"### `{name}`"
    if inspect.isfunction(thing) or thing is jetsurf.Jets:
        yield f"```text\n{call(f'jetsurf.{name}', thing)}\n```"
    yield markdown(thing)
    for member in MEMBERS.get(name, "").split():
        found = getattr(thing, member)
        title = member if isinstance(found, property | cached_property) else call(member, found)
        yield f"#### `{name}.{title}`"
        yield markdown(found)


def page() -> str:
    blocks = [INTRODUCTION.strip()]
    for section, names in SECTIONS.items():
        blocks += [f"## {section}", *(block for name in names for block in entries(name))]
    return "\n\n".join(filter(None, blocks)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
