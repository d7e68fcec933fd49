"""From the paths, folders, globs and arrays that a user gives, to single files and arrays."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError
from jetsurf.base.files import as_path
from jetsurf.io.tables import is_known_format
from jetsurf.jets import Jets

ENDINGS = (".parquet", ".pq", ".root", ".h5", ".hdf5", ".hdf", ".npz", ".npy")
_NUMBER = re.compile(r"(\.\d+)+$")  # grid jobs append their attempt, as in job.root.1


@dataclass(frozen=True)
class Input:
    """One file or array, and the class that the user gave all of its jets."""

    content: Any
    given_class: str | None = None


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _has_ending(path: Path) -> bool:
    return _NUMBER.sub("", path.name).lower().endswith(ENDINGS)


def _may_hold_jets(path: Path) -> bool:
    if not os.access(path, os.R_OK):
        return False
    if path.is_dir():
        return any(map(_has_ending, _visible(path)))
    return bool(set(ENDINGS) & set(path.suffixes)) or (path.is_file() and is_known_format(path))


def _files_in(folder: Path) -> list[Path]:
    found = list(filter(_has_ending, _visible(folder)))
    if not found:
        raise JetsurfError(f"{folder}: the folder has no files ending in {', '.join(ENDINGS)}")
    if skipped := [path.name for path in _visible(folder) if not _has_ending(path) and _may_hold_jets(path)]:
        names = ", ".join(skipped[:5]) + (", ..." if len(skipped) > 5 else "")
        warn(f"{folder}: {names} may hold jets, but only files with a known ending are read. Name them, or use a glob.")
    return found


def _matches(pattern: str | os.PathLike[str]) -> list[Path]:
    path = as_path(pattern)
    if path.exists():
        return [path]
    return list(map(Path, sorted(glob.glob(str(path), recursive=True))))  # noqa: PTH207 - it may be absolute


def find_files(pattern: str | os.PathLike[str]) -> list[Path]:
    """A file, the files of jets directly in a folder, or the matches of a glob, each once."""
    if not (matches := _matches(pattern)):
        raise JetsurfError(f"{as_path(pattern)}: no such file or folder")
    return list(dict.fromkeys(file for match in matches for file in (_files_in(match) if match.is_dir() else [match])))


def _class_and_path(text: str) -> tuple[str | None, str]:
    """Split NAME=PATH. Either may hold an equals sign, so the path is the longest one that exists."""
    splits = [(text[:at], text[at + 1 :]) for at in range(1, len(text) - 1) if text[at] == "="]
    if not splits or _matches(text):
        return None, text
    missing = (None, text) if os.sep in splits[0][0] else splits[0]
    return next((split for split in splits if _matches(split[1])), missing)


def find_inputs(given: Sequence[Any]) -> list[Input]:
    inputs = []
    for item in given:
        if isinstance(item, list | tuple) and all(isinstance(x, str | os.PathLike | Jets) for x in item):
            inputs += find_inputs(item)
        elif isinstance(item, str | os.PathLike):
            name, pattern = _class_and_path(os.fspath(item))
            inputs += [Input(path, name) for path in find_files(pattern)]
        else:
            inputs.append(Input(item))
    if not inputs:
        raise JetsurfError("no files or arrays were given")
    return inputs
