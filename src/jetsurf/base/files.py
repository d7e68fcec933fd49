"""Writes that are whole or absent, locks, and content hashes."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jetsurf.base import maxima
from jetsurf.base.errors import JetsurfError, check_format, reading

PathLike = str | os.PathLike[str]
LOCK = ".lock"
_UNFINISHED = ".unfinished"


def as_path(path: PathLike) -> Path:
    return Path(path).expanduser()


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise JetsurfError(f"{path} is a folder; give a file name")
    if path.exists() and not overwrite:
        raise JetsurfError(f"{path} exists; choose another name, or ask to overwrite it")


@contextmanager
def atomic(path: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """Give a hidden path to write to, which becomes `path` only once the block has succeeded."""
    refuse_existing(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}{_UNFINISHED}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        refuse_existing(path, overwrite)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes, *, overwrite: bool = True) -> None:
    with atomic(path, overwrite=overwrite) as draft:
        draft.write_bytes(content)


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, (json.dumps(content, indent=1, allow_nan=False) + "\n").encode())


def read_versioned(path: Path, supported: int) -> dict[str, Any]:
    """Read one of our JSON files, which all state their format."""
    with reading(path):
        maxima.check(path.stat().st_size, maxima.DESCRIPTION_BYTES, "bytes")
        content: dict[str, Any] = json.loads(path.read_bytes())
        check_format(content.get("format"), supported)
        return content


def has_content(folder: Path) -> bool:
    return any(not entry.name.startswith(".") for entry in folder.iterdir())


@contextmanager
def owning(folder: Path) -> Iterator[None]:
    """Be the only run in `folder`. The system frees the lock when the process dies, however it dies."""
    import filelock

    if folder.exists() and not folder.is_dir():
        raise JetsurfError(f"{folder} is a file; give a folder")
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / LOCK, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise JetsurfError(f"another run is working in {folder}; wait for it, or choose another folder") from None
    try:
        yield
    finally:
        lock.release()


def remove_drafts(folder: Path) -> None:
    """Delete what killed writes left behind. Only the folder's owner may."""
    for draft in folder.rglob(f".*{_UNFINISHED}"):
        draft.unlink()


def digest_file(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*parts: Any) -> str:
    """A hash of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
