"""CSV as people save it: any usual separator, decimal commas, comments, and a title above the header."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.io.stream import CHUNK
from jetsurf.io.tables.table import Piece, Table

_LOOK_AHEAD = 200
_TITLE_LINES = 8
_NUMBER = re.compile(r"[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf(inity)?|nan)", re.IGNORECASE)

Row = tuple[int, list[str]]  # the line's number, and its cells


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                if line.strip(' \t\n,;|"\x1a') and not line.startswith("sep="):
                    yield number, line.rstrip("\n")
    except UnicodeDecodeError:
        raise JetsurfError("the text is not UTF-8; save it as 'CSV UTF-8'") from None


def _cells(line: str, separator: str) -> list[str]:
    if '"' in line:
        cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(None if separator == " " else separator)
    return [cell.strip() for cell in cells]


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#") and not line.lstrip().startswith(("#N/A", "#NUM", "#DIV", "#VALUE", "#NAME"))


def _separator(lines: list[str]) -> str:
    """The first that splits most lines. The comma comes late, since it may be a decimal comma."""
    for separator in ";\t|, ":
        if 2 * sum(len(_cells(line, separator)) > 1 for line in lines) > len(lines):
            return separator
    return ";"


def _header(above: list[str], separator: str, width: int) -> list[str]:
    """The names from the last line above the numbers. NumPy's savetxt writes that line as a comment."""
    for line in reversed(above):
        names = _cells(line.lstrip("# "), separator)
        while len(names) > width and not names[-1]:
            names.pop()
        if len(names) == width or not _is_comment(line):
            return names
    return [str(index) for index in range(width)]


def _after_numbered_title(rows: list[Row], width: int) -> int | None:
    """The line after the header, where lines such as `Run,7` stand above that."""
    for number, cells in rows[:_TITLE_LINES]:
        if _NUMBER.fullmatch(cells[0]):
            break
        if len(cells) == width and all(cell and not _NUMBER.fullmatch(cell) for cell in cells):
            return number + 1 if any(_NUMBER.fullmatch(c) for n, above in rows if n < number for c in above) else None
    return None


def _values(name: str, cells: list[str], lines: list[int]) -> np.ndarray:
    """Numbers, or text if no cell is a number."""
    try:
        return np.array(cells, dtype=np.float64)
    except ValueError:
        odd = [k for k, cell in enumerate(cells) if not _NUMBER.fullmatch(cell)]
    if len(odd) == len(cells) and all(cells):
        return np.array(cells)
    if "" in cells:
        raise JetsurfError(f"line {lines[cells.index('')]}: {name} is empty")
    if odd:
        raise JetsurfError(f"line {lines[odd[0]]}: {name} is {cells[odd[0]]!r}, which is not a number")
    with_comma = next((k for k, cell in enumerate(cells) if "," in cell), None)
    if with_comma is not None and any("." in cell for cell in cells):
        raise JetsurfError(
            f"line {lines[with_comma]}: {cells[with_comma]!r} has a comma, while other values of {name} have "
            "a decimal point; use one of them, and no thousands separator"
        )
    return np.array([cell.replace(",", ".").replace("−", "-") for cell in cells], dtype=np.float64)


def tables(path: Path, closing: ExitStack) -> list[Table]:
    opening = list(itertools.islice(_lines(path), _LOOK_AHEAD))
    content = [(number, line) for number, line in opening if not _is_comment(line)]
    separator = _separator([line for _, line in content])
    rows = [(number, _cells(line, separator)) for number, line in content]
    numeric = [(number, cells) for number, cells in rows if any(map(_NUMBER.fullmatch, cells))]
    if not numeric:
        raise JetsurfError("it holds no rows of numbers")
    first, width = numeric[0][0], len(numeric[-1][1])
    if (start := _after_numbered_title(rows, width)) is not None:
        first = start
    above = [line for number, line in opening if number < first]
    names = _header(above, separator, width)
    if not above and separator == "," and all(re.fullmatch(r"-?\d+,\d+", line) for _, line in content):
        raise JetsurfError(f"{content[0][1]!r} may be two columns or a decimal comma; add a line of column names")
    repeated = [name for name in names if name and names.count(name) > 1]
    if repeated:
        raise JetsurfError(f"two columns are named {repeated[0]!r}")

    def data() -> Iterator[Row]:
        for number, line in _lines(path):
            if number < first or _is_comment(line):
                continue
            cells = _cells(line, separator)
            if cells == names:  # files joined with cat
                continue
            if len(cells) != len(names) and (len(cells) < len(names) - names.count("") or any(cells[len(names) :])):
                raise JetsurfError(
                    f"line {number} has {len(cells)} values, but there are {len(names)} columns: {line[:60]!r}"
                )
            yield number, cells + [""] * (len(names) - len(cells))

    def pieces(wanted: Sequence[str]) -> Iterator[Piece]:
        remaining = data()
        while block := list(itertools.islice(remaining, CHUNK)):
            lines = [number for number, _ in block]
            places = {name: names.index(name) for name in wanted}
            yield {name: _values(name, [cells[at] for _, cells in block], lines) for name, at in places.items()}

    return [Table("CSV", "", [name for name in names if name], pieces)]
