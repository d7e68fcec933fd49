"""Writes that are whole or absent, locks, and content hashes."""

import errno
import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from jetsurf.base import maxima
from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError, check_format, reading
from jetsurf.base.progress import say

PathLike = str | os.PathLike[str]
LOCK = ".lock"
_UNFINISHED = ".unfinished"
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)  # as Lustre, NFS and FUSE mounts refuse it
_LEASE_SECONDS = 60.0
_RENEWALS_PER_LEASE = 6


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
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold a lock, which frees itself however this process dies. Unless told to wait, refuse a live owner's.

    It is the system's lock or, where there is none, a lease: a file that a thread of its owner keeps renewing.
    """
    import filelock

    system_lock = filelock.WindowsFileLock if os.name == "nt" else filelock.UnixFileLock
    with ExitStack() as held:
        try:
            held.enter_context(system_lock(path, blocking=wait, fallback_to_soft=False))
        except filelock.Timeout:
            raise _taken(path) from None
        except OSError as error:
            if error.errno not in _NO_FLOCK:
                raise
            held.enter_context(_leased(path.with_name(f"{path.name}.lease"), wait))
        yield


@contextmanager
def _leased(path: Path, wait: bool) -> Iterator[None]:
    import filelock

    renewal = _LEASE_SECONDS / _RENEWALS_PER_LEASE
    lease = filelock.SoftFileLease(path, lease_duration=_LEASE_SECONDS, heartbeat_interval=renewal)
    if path.exists():
        say(f"Waiting to see whether the run that locked {path.parent} still lives ...")
    try:
        # Only a whole term without renewal shows that an owner on another node is dead.
        lease.acquire(timeout=-1 if wait else _LEASE_SECONDS + renewal)
    except filelock.Timeout:
        raise _taken(path) from None
    try:
        yield
    finally:
        if lease.compromise:
            warn(f"This run lost its lock on {path.parent}, so another may have worked there at the same time.")
        lease.release()


def _taken(lock: Path) -> JetsurfError:
    return JetsurfError(f"another run is working in {lock.parent}; wait for it, or choose another folder")


@contextmanager
def owning(folder: Path) -> Iterator[None]:
    """Be the only run in `folder`."""
    if folder.exists() and not folder.is_dir():
        raise JetsurfError(f"{folder} is a file; give a folder")
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder / LOCK, wait=False):
        yield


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
