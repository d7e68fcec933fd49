"""The options of `study` that take several words."""

import os
import re
from typing import Any

from typer.core import TyperCommand

from jetsurf.base.errors import JetsurfError

STUDY_NAME = re.compile(r"limit|.*\.toml", re.IGNORECASE)
_TAKE_SEVERAL = ("--test", "--tagger", "--efficiency", "--pairs")
_FILE_OPTION = re.compile(r"(\w+)=(.+)")


class StudyCommand(TyperCommand):
    """Words after `--test FILE`, as a shell's glob gives them, are test files. The parser would take them for data."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words: list[str] = []
        option = None
        for word in args:
            if word.startswith("--"):
                option = word.partition("=")[0]
            elif option in _TAKE_SEVERAL and words[-1] != option and not STUDY_NAME.fullmatch(word):
                words.append(option)
            words.append(word)
        return super().parse_args(ctx, words)


def parse_taggers(given: list[str] | None) -> dict[str, dict[str, Any]] | None:
    """NAME=FILE, then any further files and options such as score=COLUMN, after commas or as further words."""
    taggers: dict[str, dict[str, Any]] = {}
    tagger = None
    for text in given or ():
        name, equals, rest = text.partition("=")
        if equals and "," not in name and not os.path.exists(text):  # noqa: PTH110 - it takes any text
            tagger = taggers.setdefault(name.strip(), {"path": []})
        else:
            rest = text
        if tagger is None or not rest:
            raise JetsurfError(f"--tagger takes NAME=FILE, as in ParT=scores.root, not {text!r}")
        for part in [rest] if os.path.exists(rest) else filter(None, rest.split(",")):  # noqa: PTH110
            if tagger["path"] and (option := _FILE_OPTION.fullmatch(part)):
                tagger[option[1]] = option[2]
            else:
                tagger["path"].append(part)
    return taggers or None
