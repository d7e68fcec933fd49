"""CSV as people save it: any usual separator, decimal commas, comments, and a title above the header."""

import csv
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.io.stream import CHUNK
from jetsurf.io.tables.table import Piece, Table

_LOOK_AHEAD = 200
_TITLE_LINES = 8
_NUMBER = re.compile(r"[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf(inity)?|nan)", re.IGNORECASE)
_MISSING = re.compile(r"n/?a|<na>|n\.a\.|null|none|missing|[-–—?]+|#(n/a|num|div|value|name|ref).*", re.IGNORECASE)
# What a spreadsheet would evaluate. A leading apostrophe keeps it text there, and is taken off again here.
_FORMULA = re.compile(r"(?!-\d+$)[' ]*[-+=@]")

# The header of `jetsurf score`, and its columns of class names, which may look like anything.
_OWN_HEADER = re.compile(r"label,.*,constituents,jet_id(,signal,background)?")
_OWN_TEXT = ("label", "signal", "background")

Row = tuple[int, list[str]]  # the line's number, and its cells


def escape_formula(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def _texts(cells: list[str]) -> np.ndarray:
    return np.array([cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell for cell in cells])


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                if line.strip(' \t\n,;|"\x1a') and not re.fullmatch(r"sep=.?\W*", line):
                    yield number, line.rstrip("\n")
    except UnicodeDecodeError:
        raise JetsurfError("the text is not UTF-8; save it as 'CSV UTF-8'") from None


def _cells(line: str, separator: str) -> list[str]:
    if '"' in line:
        cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(None if separator == " " else separator)
    return [cell.strip() for cell in cells]


def _is_marked(line: str) -> bool:
    """Whether it starts with #, other than as a spreadsheet's error value does."""
    return line.lstrip().startswith("#") and not line.lstrip().startswith(("#N/A", "#NUM", "#DIV", "#VALUE", "#NAME"))


def _comment_test(sample: list[str], separator: str, own: bool) -> Callable[[str], bool]:
    """A marked line is a comment, unless it fits the rows in `sample` with a first cell such as `#top`."""
    model = _cells(sample[len(sample) // 2], separator) if sample else []  # neither a title nor a footer
    starts_with_text = own or (bool(model) and not _NUMBER.fullmatch(model[0]))

    def is_comment(line: str) -> bool:
        if not _is_marked(line):
            return False
        first, *others = _cells(line, separator)
        is_name = own or (first.lstrip("#")[:1].isalpha() and not _NUMBER.fullmatch(first.lstrip("#")))
        return not (starts_with_text and is_name and len(others) == len(model) - 1 and _has_number(others))

    return is_comment


def _has_number(cells: list[str]) -> bool:
    return any(map(_NUMBER.fullmatch, cells))


def _is_row(cells: list[str], numeric: list[Row]) -> bool:
    """Whether a line without numbers is a row all the same, as `qcd,n/a` is, and so no header."""
    if len(cells) != len(numeric[-1][1]):
        return False
    recurs = any(cell and cell == other for _, row in numeric for cell, other in zip(cells, row, strict=False))
    return recurs or any(map(_MISSING.fullmatch, cells))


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
        if len(names) == width or not _is_marked(line):
            return names
    return [str(index) for index in range(width)]


def _first_row(rows: list[Row], numeric: list[Row]) -> int:
    """The line where the values start, below any title and header."""
    first, width = numeric[0][0], len(numeric[-1][1])
    for number, cells in rows[:_TITLE_LINES]:  # lines such as `Run,7` may stand above the header
        if _NUMBER.fullmatch(cells[0]):
            break
        if len(cells) == width and all(cells) and not _has_number(cells) and not _is_row(cells, numeric):
            first = max(first, number + 1)
            break
    for number, cells in reversed([row for row in rows if row[0] < first]):
        if not _is_row(cells, numeric):
            break
        first = number
    return first


def _values(name: str, cells: list[str], lines: list[int]) -> np.ndarray:
    """Numbers, or text if no cell is a number."""
    try:
        return np.array(cells, dtype=np.float64)
    except ValueError:
        odd = [k for k, cell in enumerate(cells) if not _NUMBER.fullmatch(cell)]
    if len(odd) == len(cells) and all(cells):
        return _texts(cells)
    name = f"column {name}" if name.isdigit() else name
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
    unmarked = [line for _, line in opening if not _is_marked(line)]
    own = bool(unmarked and _OWN_HEADER.fullmatch(unmarked[0]))
    separator = "," if own else _separator(unmarked)
    is_comment = _comment_test(unmarked, separator, own)
    content = [(number, line) for number, line in opening if not is_comment(line)]
    rows = [(number, _cells(line, separator)) for number, line in content]
    numeric = [(number, cells) for number, cells in rows if _has_number(cells)]
    if not numeric:
        raise JetsurfError("it holds no rows of numbers")
    first, width = numeric[0][0] if own else _first_row(rows, numeric), len(numeric[-1][1])
    above = [line for number, line in opening if number < first]
    names = _header(above, separator, width)
    if not above and separator == "," and all(re.fullmatch(r"-?\d+,\d+", line) for _, line in content):
        raise JetsurfError(f"{content[0][1]!r} may be two columns or a decimal comma; add a line of column names")
    repeated = [name for name in names if name and names.count(name) > 1]
    if repeated:
        raise JetsurfError(f"two columns are named {repeated[0]!r}")

    def data() -> Iterator[Row]:
        for number, line in _lines(path):
            if number < first or is_comment(line):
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
            columns = {name: [cells[at] for _, cells in block] for name, at in places.items()}
            yield {
                name: _texts(cells) if own and name in _OWN_TEXT else _values(name, cells, lines)
                for name, cells in columns.items()
            }

    return [Table("CSV", "", [name for name in names if name], pieces)]
