"""Downloading the public data sets into a cache."""

import os
import shutil
import tarfile
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files as package_files
from pathlib import Path, PurePosixPath
from typing import Any

import pooch

from jetsurf.base import files
from jetsurf.base.errors import JetsurfError
from jetsurf.base.progress import progress, say
from jetsurf.base.settings import check_names
from jetsurf.base.version import __version__

_SECONDS_OF_SILENCE = 60
_HEADERS = {"User-Agent": f"jetsurf/{__version__}"}  # Zenodo has refused the default of `requests`


def catalogue() -> dict[str, Any]:
    return tomllib.loads((package_files("jetsurf") / "data" / "catalogue.toml").read_text(encoding="utf-8"))


def fetch(name: str, *parts: str, cache: files.PathLike | None = None, mirror: str | None = None) -> list[Path]:
    """Download parts of `jetclass`, `top` or `quark-gluon`, or all of it, and give the paths for `read`.

    A path exists only once its checksum has been verified, and is then used without the network.
    """
    known = catalogue()
    check_names([name], known, "data set")
    entries = known[name]["parts"]
    check_names(parts, entries, f"part of {name}")
    folder = files.as_path(cache or os.environ.get("JETSURF_CACHE") or pooch.os_cache("jetsurf")) / name
    base = (mirror or f"https://zenodo.org/record/{known[name]['record']}/files").rstrip("/")
    return [_fetch_part(base, folder, **entries[part]) for part in parts or entries]


def _fetch_part(base: str, folder: Path, file: str, md5: str) -> Path:
    target = folder / file.removesuffix(".tar")
    if not target.exists():
        with _workplace(folder, file) as work:
            if not target.exists():  # another process may have fetched it while this one waited
                download = _download(f"{base}/{file}", md5, work / file)
                (_unpack(download, work / "unpacked") if file.endswith(".tar") else download).rename(target)
    return target


@contextmanager
def _workplace(folder: Path, file: str) -> Iterator[Path]:
    """A hidden folder for this process alone, emptied of whatever a killed one left."""
    work = folder / f".{file}.partial"
    folder.mkdir(parents=True, exist_ok=True)
    with files.locked(folder / f".{file}.lock"):
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir()
        try:
            yield work
        finally:
            shutil.rmtree(work, ignore_errors=True)


class _Bar:
    """The progress bar that pooch expects."""

    def __init__(self, update: Any) -> None:
        self.show, self.total, self.done = update, 0, 0

    def update(self, count: int) -> None:
        self.done += count
        self.show(self.done / max(self.total, self.done, 1), f"{self.done / 2**20:,.0f} MB")

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        self.show(1)


def _download(url: str, md5: str, path: Path) -> Path:
    """With pooch's downloader alone, since `pooch.retrieve` prints through a logger that is the host's to set."""
    say(f"Download {url} ...")
    with progress(path.name, 1) as update:
        download = pooch.HTTPDownloader(_Bar(update), chunk_size=2**20, timeout=_SECONDS_OF_SILENCE, headers=_HEADERS)
        try:
            download(url, path, None)
        except OSError as error:
            raise JetsurfError(f"cannot download {url}: {str(error)[:200]}") from error
    if pooch.file_hash(str(path), "md5") != md5:
        raise JetsurfError(f"{url} does not have the checksum {md5}; nothing was kept")
    return path


def _bare_name(member: tarfile.TarInfo) -> str | None:
    """That of a plain file whose path stays inside the archive, on any system."""
    path = PurePosixPath(member.name)
    leaves = path.is_absolute() or ".." in path.parts or "\\" in member.name or ":" in member.name
    return path.name if member.isreg() and not member.issparse() and not leaves else None


def _unpack(archive: Path, folder: Path) -> Path:
    """Only the content of plain files comes out, under their bare names, so nothing can land outside `folder`."""
    folder.mkdir()
    try:
        with tarfile.open(archive, "r:") as tar:
            for member in (each for each in tar if not each.isdir()):
                if not (name := _bare_name(member)) or (folder / name).exists():
                    raise JetsurfError(f"{archive.name} has the unsafe entry {member.name!r}; nothing was kept")
                with tar.extractfile(member) as source, (folder / name).open("xb") as copy:  # type: ignore[union-attr]
                    shutil.copyfileobj(source, copy, 2**22)
    except tarfile.TarError as error:
        raise JetsurfError(f"{archive.name} is damaged ({error}); nothing was kept") from None
    return folder
