"""File formats as named columns that come in pieces. What the columns mean is for `layouts` and `scores`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from jetsurf.base.errors import JetsurfError, reading
from jetsurf.io.tables.arrays import in_memory
from jetsurf.io.tables.table import Table

_SIGNATURES = {b"PAR1": "parquet", b"root": "root", b"\x89HDF": "hdf5", b"PK\x03\x04": "arrays", b"\x93NUM": "arrays"}
_TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".dat")


def _signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def is_known_format(path: Path) -> bool:
    return _signature(path) in _SIGNATURES


def named_tables(tables: list[Table], tree: str | None) -> list[Table]:
    if not tables:
        raise JetsurfError("the file holds no table")
    if tree is None or not any(table.name for table in tables):
        return tables
    if tree not in [table.name for table in tables]:
        raise JetsurfError(f"no tree {tree!r}; it has {', '.join(table.name for table in tables)}")
    return [table for table in tables if table.name == tree]


@contextmanager
def open_tables(path: Path, *, text: bool = False) -> Iterator[list[Table]]:
    """The tables of a file, whose format is told from its first bytes. `text` admits CSV."""
    if not (signature := _signature(path)):
        raise JetsurfError("the file is empty")
    if signature in _SIGNATURES:
        module = _SIGNATURES[signature]
    elif text and path.suffix.lower() in _TEXT_ENDINGS:
        module = "text"
    else:
        raise JetsurfError(f"the file is damaged, or is not Parquet, ROOT, HDF5{', CSV' * text} or NumPy")
    with ExitStack() as closing:
        yield import_module(f"{__name__}.{module}").tables(path, closing)


def source_name(content: Any) -> str | None:
    """The file that some input is, or that uproot has opened it from."""
    if type(content).__module__.startswith("uproot."):
        return str(content.file.file_path)
    return str(content) if isinstance(content, Path) else None


@contextmanager
def tables_of(content: Any) -> Iterator[list[Table]]:
    """The tables of a path, of what uproot has open, or of arrays. Errors in the block name the file."""
    if isinstance(content, Path):
        with reading(content), open_tables(content) as tables:
            yield tables
    elif name := source_name(content):
        with reading(name):
            if content.file.closed:
                raise JetsurfError("it has been closed; keep it open while its jets are in use, or give its path")
            yield import_module(f"{__name__}.root").tables_in(content)
    else:
        yield [in_memory(content)]
