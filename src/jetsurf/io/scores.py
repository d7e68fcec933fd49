"""Our own score files: one row per input jet, in the input's order."""

import csv
import json
import zipfile
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from jetsurf.base import files
from jetsurf.io.tables.table import DESCRIPTION_KEY, dump_description
from jetsurf.io.tables.text import escape_formula
from jetsurf.io.writing import write_parquet_pieces
from jetsurf.jets.identity import checksum, content_ids

Rows = dict[str, np.ndarray]
Pieces = Callable[[], Iterable[Rows]]

JET_ID = "jet_id"
CONSTITUENTS = "constituents"
LOG_P, LOGIT = "log_p_", "logit_"  # before a class's name: a density's and a tagger's output for it
ROLES = ("signal", "background")

# In an export's folder: its description, and the exact scores of its test file.
EXPORT, EXPORT_FORMAT, EXPORTED_TRUTH = "export.json", 1, "test_ratio.parquet"


def score_checksums(signal: np.ndarray, background: np.ndarray) -> list[int]:
    """Sums that change when a score is edited, dropped or relabelled, and add up over pieces."""
    words = (
        np.ascontiguousarray(scores, np.float64).view(np.float32).reshape(-1, 2) for scores in (signal, background)
    )
    return [checksum(content_ids(side)) for side in words]


def class_checksum(rows: Rows, name: str) -> int:
    """Likewise, of every ln p of one class's jets, in a file of all classes."""
    log_probs = np.column_stack([rows[column] for column in sorted(rows) if column.startswith(LOG_P)])
    return checksum(content_ids(np.ascontiguousarray(log_probs[rows["label"] == name], np.float64).view(np.float32)))


def _write_parquet(path: Path, pieces: Pieces, description: str) -> None:
    write_parquet_pieces(path, pieces(), description)  # type: ignore[arg-type]


def _write_npz(path: Path, pieces: Pieces, description: str) -> None:
    """A column at a time, so that no more than one is in memory."""
    with zipfile.ZipFile(path, "w") as archive:
        for name in [*next(iter(pieces())), DESCRIPTION_KEY]:
            column = description if name == DESCRIPTION_KEY else np.concatenate([rows[name] for rows in pieces()])
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, column, allow_pickle=False)


def _csv_cells(column: np.ndarray) -> list[Any]:
    cells: list[Any] = column.tolist()
    return list(map(cache(escape_formula), cells)) if column.dtype.kind == "U" else cells


def _write_csv(path: Path, pieces: Pieces, description: str) -> None:
    """CSV has no place for a description, so two columns say which way the score points."""
    pair = {role: escape_formula(name) for role, name in json.loads(description).items() if role in ROLES}
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        for index, rows in enumerate(pieces()):
            if not index:
                writer.writerow([*rows, *pair])
            values = zip(*map(_csv_cells, rows.values()), strict=True)
            writer.writerows((*row, *pair.values()) for row in values)


WRITERS = {".parquet": _write_parquet, ".npz": _write_npz, ".csv": _write_csv}


def write_scores(path: Path, pieces: Pieces, description: dict[str, Any], *, overwrite: bool) -> None:
    with files.atomic(path, overwrite=overwrite) as draft:
        WRITERS[path.suffix.lower()](draft, pieces, dump_description(description))
