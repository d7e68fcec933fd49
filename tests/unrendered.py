"""Figures are made, but not laid out or saved, which would take most of a small study's time."""

from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock


@contextmanager
def unrendered() -> Iterator[None]:
    with (
        mock.patch("jetsurf.report.style.ConstrainedLayoutEngine"),
        mock.patch("jetsurf.report.style.Drawing.image", lambda self, kind: self.figure.get_suptitle().encode()),
    ):
        yield


def header_of(path):
    """What stands above the figure in such a file."""
    return " ".join(path.read_text(encoding="utf-8").split())
