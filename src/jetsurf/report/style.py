"""The field's style, and a figure with the arrays that it shows."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import mplhep
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from jetsurf.stats.estimate import power_of_ten

COLOURS = ("#1845fb", "#c91f16", "#578d1a", "#c849a9", "#ff5e02", "#656364")
VERDICT_COLOURS = {"supported": "#1a7f37", "inconclusive": "#b26a00", "contradicted": "#c91f16"}
VERDICT_MARKERS = dict(zip(VERDICT_COLOURS, "osD", strict=True))
PALE = "#c9cdd4"
_STYLE = {
    "font.size": 15,
    "axes.labelsize": 16,
    "axes.titlesize": 14,
    "axes.titlelocation": "left",
    "axes.unicode_minus": True,
    "xtick.labelsize": 14,
    "ytick.labelsize": 14,
    "legend.fontsize": 12.5,
    "legend.title_fontsize": 12.5,
    # Journals ask for embedded TrueType. mplhep brings Fira Sans as that, and its Helvetica only as PostScript.
    "font.family": ["Fira Sans", "DejaVu Sans"],
    "pdf.fonttype": 42,
    "text.parse_math": False,  # class and file names stay text
    "axes.linewidth": 1.2,
    "xtick.major.size": 8,
    "ytick.major.size": 8,
    "xtick.minor.size": 4,
    "ytick.minor.size": 4,
    "figure.constrained_layout.w_pad": 0.08,
    "figure.constrained_layout.h_pad": 0.06,
    "svg.hashsalt": "jetsurf",
    "svg.fonttype": "path",
    "savefig.bbox": "standard",
}
FEW_TICKS = {"xtick.minor.visible": False, "ytick.minor.visible": False}  # for many panels, where they are slow
_NO_DATE: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
FORMATS = tuple(_NO_DATE)
_HEADER_POINTS, _LETTERS_PER_INCH, _LINE_INCHES, _AXIS_INCHES = 11, 13.5, 0.19, 1


@contextmanager
def style(*changes: dict[str, Any]) -> Iterator[None]:
    with matplotlib.style.context([mplhep.style.ROOT, _STYLE, *changes]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


@dataclass(frozen=True)
class Drawing:
    figure: Figure
    arrays: dict[str, np.ndarray]
    title: str = ""
    caveat: str = ""
    notes: Sequence[str] | None = None  # in place of the study's jets and verdict, for a figure about others

    def finish(self, notes: Sequence[str]) -> None:
        """Put above the frame what must stay with a figure in a paper: which jets it is about, and the verdict."""
        figure, (width, height) = self.figure, self.figure.get_size_inches()
        letters = int(_LETTERS_PER_INCH * (width - _AXIS_INCHES))
        lines = [line for text in (self.title, *notes, self.caveat) for line in textwrap.wrap(text, letters)]
        figure.set_figheight(height + _LINE_INCHES * len(lines))
        with style():
            header = figure.suptitle("\n".join(lines), x=0, ha="left", size=_HEADER_POINTS)
            ConstrainedLayoutEngine().execute(figure)
            figure.set_layout_engine(None)  # or each format would lay it out again
            header.set_x(min(figure.axes[0].get_position().x0, _AXIS_INCHES / width))

    def image(self, kind: str) -> bytes:
        buffer = io.BytesIO()
        with style():
            self.figure.savefig(buffer, format=kind, metadata=_NO_DATE[kind], dpi=150)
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


def unlike_line(label: str, index: int, colours: Sequence[str] = COLOURS) -> Line:
    """For any number of curves: once the colours are used up, the dashes change."""
    dashes = ("-", "--", "-.", ":")
    return Line(label, colours[index % len(colours)], dashes[index // len(colours) % len(dashes)])


def log_axis(axes: Axes) -> None:
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    if high < 5 * low:  # too narrow for a logarithmic axis to have labels
        axes.set_yscale("linear")
        return
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 50 * low else (1,), numticks=9))
    wide = high > 1000 * low
    axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: power_of_ten(round(np.log10(y))) if wide else f"{y:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
