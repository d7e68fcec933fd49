"""The figure of `jetsurf roc`."""

import itertools
from pathlib import Path
from typing import Any

from jetsurf.base import files
from jetsurf.io.writing import check_ending
from jetsurf.report.figures import roc_figure
from jetsurf.report.style import COLOURS, FORMATS, Line


def save_curves(curves: dict[str, Any], out: Path, *, overwrite: bool) -> None:
    check_ending(out, [f".{kind}" for kind in FORMATS])
    files.refuse_existing(out, overwrite)
    lines = {name: Line(name, colour) for name, colour in zip(curves, itertools.cycle(COLOURS))}
    first = next(iter(curves.values()))
    ratio_label = "Over the first" if len(curves) > 1 else ""
    drawing = roc_figure(curves, lines, (first["signal"], first["background"]), "", ratio_label)
    files.write_bytes(out, drawing.image(out.suffix[1:].lower()), overwrite=overwrite)
