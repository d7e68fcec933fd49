"""The field's style, and a figure with the arrays that it shows."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import matplotlib.style
import mplhep
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from matplotlib.transforms import Bbox

from jetsurf.stats.estimate import power_of_ten

COLOURS = ("#1845fb", "#c91f16", "#578d1a", "#c849a9", "#ff5e02", "#656364")
_STYLE = {
    "font.size": 15,
    "axes.labelsize": 16,
    "xtick.labelsize": 14,
    "ytick.labelsize": 14,
    "legend.fontsize": 12.5,
    "font.family": ["TeX Gyre Heros", "DejaVu Sans"],
    "text.parse_math": False,  # class and file names stay text
    "axes.linewidth": 1.2,
    "xtick.major.size": 8,
    "ytick.major.size": 8,
    "xtick.minor.size": 4,
    "ytick.minor.size": 4,
    "svg.hashsalt": "jetsurf",
    "svg.fonttype": "path",
    "pdf.fonttype": 3,
    "savefig.bbox": "standard",
}
_NO_DATE: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
FORMATS = tuple(_NO_DATE)
_LETTERS_PER_INCH, _LINE_INCHES = 13, 0.19  # of a footer


@contextmanager
def style() -> Iterator[None]:
    with matplotlib.style.context([mplhep.style.ROOT, _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


@dataclass(frozen=True)
class Drawing:
    figure: Figure
    arrays: dict[str, np.ndarray]
    footer_inches: float = 0

    def with_footer(self, *sentences: str) -> "Drawing":
        """What must stay with a figure when it leaves its report: which jets it is about, and the verdict."""
        width, height = self.figure.get_size_inches()
        lines = [line for text in sentences for line in textwrap.wrap(text, int(_LETTERS_PER_INCH * width))]
        with style():
            self.figure.text(0.1 / width, -0.04 / height, "\n".join(lines), size=11, va="top", in_layout=False)
        return replace(self, footer_inches=0.12 + _LINE_INCHES * len(lines))

    def image(self, kind: str) -> bytes:
        buffer = io.BytesIO()
        frame = Bbox.from_extents(0, -self.footer_inches, *self.figure.get_size_inches())
        with style():
            self.figure.savefig(buffer, format=kind, metadata=_NO_DATE[kind], dpi=110, bbox_inches=frame)
        return buffer.getvalue()

    def npz(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **self.arrays)
        return buffer.getvalue()


@dataclass(frozen=True)
class Line:
    label: str
    colour: str
    dashes: str = "-"


def log_axis(axes: Axes) -> None:
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    if high < 5 * low:  # too narrow for a logarithmic axis to have labels
        axes.set_yscale("linear")
        return
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 30 * low else (1,), numticks=9))
    wide = high > 1000 * low
    axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: power_of_ten(round(np.log10(y))) if wide else f"{y:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
