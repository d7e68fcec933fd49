"""`roc` and `gap`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from jetsurf.cli import options as o

Figure = Annotated[Path | None, Option(help="Draw the curves to a .pdf, .png or .svg file.")]
Score = Annotated[str | None, Option(help="The column of scores.")]
Label = Annotated[str | None, Option(help="The column of labels, or their file.")]


def _show(curves: dict[str, Any], baseline: str, out: Path | None, as_json: bool, overwrite: bool) -> None:
    from jetsurf.stats.estimate import spell

    if out is not None:
        from jetsurf.report.score_curves import save_curves

        save_curves(curves, out, overwrite=overwrite)
    if as_json:
        print(json.dumps(curves, allow_nan=False))
        return
    for name, curve in curves.items():
        sizes = f"{curve['signal_jets']:,} {curve['signal']} and {curve['background_jets']:,} {curve['background']}"
        print(f"{name}: signal and background are {sizes} jets\n  Columns: {curve['columns']}")
        print(f"  AUC {spell(curve['auc'])}")
        if "auc_gap" in curve:
            print(f"  That is {spell(curve['auc_gap'])} below {baseline}, paired")
        if curve["auc"]["high"] < 0.5:
            print("  The score is higher for the background. If that is not meant, swap them with --signal.")
        for point, counted in curve["counted"].items():
            line = f"{spell(counted)} counted ({round(counted['jets'], 1):,} jets pass)"
            if curve[point]["weighted"]:
                line = f"{spell(curve[point])} weighted, {line}"
            if ratios := curve.get("over_baseline"):
                line += f"; {spell(ratios[point])} of {baseline}" + ", paired" * ratios["paired"]
            print(f"  {point.upper()} {line}")


def roc(
    files: Annotated[list[Path], Argument(help="Files of labelled scores, a file per class, or labels and scores.")],
    out: Figure = None,
    efficiency: Annotated[
        list[float] | None, Option(help="A working point. Can be repeated.  [default: 0.3, 0.5]")
    ] = None,
    signal: o.Signal = None,
    background: o.Background = None,
    score: Score = None,
    label: Label = None,
    tree: o.Tree = None,
    as_json: o.Json = False,
    overwrite: o.Overwrite = False,
) -> None:
    """Give the AUC and rejections of score files, with errors."""
    from jetsurf.io.score_pairing import read_labelled
    from jetsurf.io.score_reading import Choice
    from jetsurf.studies.score_curves import summarise_scores

    named = read_labelled(files, Choice(signal, background, score, label, tree))
    _show(summarise_scores(named, efficiency or [0.3, 0.5]), "the first file's", out, as_json, overwrite)


def gap(
    export: Annotated[Path, Argument(help="The folder that `jetsurf export` wrote.")],
    files: Annotated[list[Path], Argument(help="Your taggers' scores of its test file.")],
    out: Figure = None,
    score: Score = None,
    label: Label = None,
    tree: o.Tree = None,
    as_json: o.Json = False,
    overwrite: o.Overwrite = False,
) -> None:
    """Give your own tagger's gap to the optimum, with paired errors."""
    import jetsurf

    _show(jetsurf.gap(export, *files, score=score, label=label, tree=tree), "the optimum's", out, as_json, overwrite)
