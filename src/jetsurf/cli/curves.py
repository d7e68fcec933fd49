"""`roc` and `gap`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from jetsurf.cli import options as o

if TYPE_CHECKING:
    from jetsurf.evaluation.score_curves import ScoreCurve

Efficiencies = Annotated[list[float] | None, Option(help="A working point. Can be repeated.  [default: 0.3, 0.5]")]
Figure = Annotated[Path | None, Option(help="Draw the curves to a .pdf, .png or .svg file.")]
Score = Annotated[str | None, Option(help="The column of scores.")]
Label = Annotated[str | None, Option(help="The column of labels, or their file.")]
Weight = Annotated[str | None, Option(help="The column of event weights, or none to count all jets equally.")]
Renamed = Annotated[
    list[str] | None,
    Option(metavar="NAME=TEXT", help="What the figure calls a file's curve or a class. Can be repeated."),
]


def _show(
    curves: "Mapping[str, ScoreCurve]",
    baseline: str,
    out: Path | None,
    rename: list[str] | None,
    as_json: bool,
    overwrite: bool,
) -> None:
    from jetsurf.evaluation.serialising import to_json
    from jetsurf.report.score_curves import describe_curves, save_curves

    if out is not None:
        save_curves(curves, out, dict(o._assignment(x, "--rename") for x in rename or ()), overwrite=overwrite)
    print(json.dumps(to_json(curves), allow_nan=False) if as_json else describe_curves(curves, baseline))


def roc(
    files: Annotated[list[Path], Argument(help="Files of labelled scores, a file per class, or labels and scores.")],
    out: Figure = None,
    rename: Renamed = None,
    efficiency: Efficiencies = None,
    signal: o.Signal = None,
    background: o.Background = None,
    pairs: Annotated[
        list[str] | None,
        Option(metavar="W:Z,Hbb:qcd", help="Signals and backgrounds.  [default: each class against the background]"),
    ] = None,
    score: Score = None,
    label: Label = None,
    weight: Weight = None,
    tree: o.Tree = None,
    as_json: o.Json = False,
    overwrite: o.Overwrite = False,
) -> None:
    """Give the AUC and rejections of score files, with errors."""
    from jetsurf.evaluation.score_curves import measure_curves
    from jetsurf.io.score_reading import Choice

    asked = [text for each in pairs or () for text in each.split(",")]
    curves = measure_curves(files, Choice(signal, background, score, label, tree, weight), efficiency or (), asked)
    _show(curves, "the first file's", out, rename, as_json, overwrite)


def gap(
    export: Annotated[Path, Argument(help="The folder that `jetsurf export` wrote.")],
    files: Annotated[list[Path], Argument(help="Your taggers' scores of its test file.")],
    out: Figure = None,
    rename: Renamed = None,
    efficiency: Efficiencies = None,
    score: Score = None,
    label: Label = None,
    weight: Annotated[str | None, Option(help="none passes over a column that looks like event weights.")] = None,
    tree: o.Tree = None,
    as_json: o.Json = False,
    overwrite: o.Overwrite = False,
) -> None:
    """Give your own tagger's gap to the optimum on a surrogate's generated jets, with paired errors."""
    from jetsurf.evaluation.own_tagger import measure_gaps
    from jetsurf.io.score_reading import Choice

    curves = measure_gaps(export, files, Choice(score=score, label=label, tree=tree, weight=weight), efficiency or ())
    _show(curves, "the optimum's", out, rename, as_json, overwrite)
