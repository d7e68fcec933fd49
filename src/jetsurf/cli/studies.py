"""`demo`, `study`, `compare` and `roc`."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from jetsurf.cli import options as o

Out = Annotated[Path, Option(help="The study's folder. A rerun there goes on where it stopped.")]
_OWN_ARGUMENTS = ("name_or_toml", "data", "out", "reuse", "device", "tensorboard")


def _conclude(results: dict[str, Any], out: Path) -> None:
    from jetsurf.report.publish import PAGE, summary

    if os.environ.get("RANK", "0") == "0":
        print(f"\n{summary(results)}\n\nReport: {out / PAGE}")


def demo(
    out: Out = Path("jetsurf-demo"), seed: o.Seed = None, changes: o.Changes = None, device: o.Device = "auto"
) -> None:
    """Run the SURF study in miniature, on bundled jets."""
    import jetsurf

    settings = {"seed": seed} | o.refuse_reserved(o.parse_changes(changes), *_OWN_ARGUMENTS, "preset")
    _conclude(jetsurf.demo(out, device=device, **settings), out)


def study(
    name: Annotated[str, Argument(help="surf, language, gaussian, or a TOML file of your own.")],
    out: Out,
    more: Annotated[list[str] | None, Argument(hidden=True, metavar="MORE_DATA")] = None,
    data: Annotated[list[str] | None, Option(metavar="FILES...", help="Files, folders or globs of jets.")] = None,
    preset: Annotated[str | None, Option(help="small or paper.  [default: small]")] = None,
    parts: Annotated[
        str | None, Option(help="The parts of surf to run, as in inflation,sizes.  [default: all]")
    ] = None,
    reuse: Annotated[list[Path] | None, Option(help="Another study's folder, to copy finished stages from.")] = None,
    signal: o.Signal = None,
    background: o.Background = None,
    seed: o.Seed = None,
    changes: o.Changes = None,
    classes: o.Classes = None,
    columns: o.Columns = None,
    label: o.Label = None,
    tree: o.Tree = None,
    device: o.Device = "auto",
    tensorboard: o.Tensorboard = False,
) -> None:
    """Run a whole study, and write its report."""
    import jetsurf

    settings = {"preset": preset, "parts": parts, "signal": signal, "background": background, "seed": seed}
    settings |= o.reading_options(classes, columns, label, tree)
    settings |= o.refuse_reserved(o.parse_changes(changes), *_OWN_ARGUMENTS)
    paths = [*(data or ()), *(more or ())]
    options: dict[str, Any] = {"reuse": reuse or (), "device": device, "tensorboard": tensorboard}
    _conclude(jetsurf.study(name, paths or None, out=out, **options, **settings), out)


def compare(
    real: Annotated[str, Argument(help="A file, folder or quoted glob of real jets.")],
    generated: Annotated[str, Argument(help="The same for the generator's jets.")],
    out: Out = Path("jetsurf-compare"),
    seed: o.Seed = None,
    changes: o.Changes = None,
    classes: o.Classes = None,
    columns: o.Columns = None,
    label: o.Label = None,
    tree: o.Tree = None,
    device: o.Device = "auto",
) -> None:
    """Compare generated jets with real ones."""
    import jetsurf

    sides = (jetsurf.stream(side, **o.reading_options(classes, columns, label, tree)) for side in (real, generated))
    settings = {"seed": seed} | o.refuse_reserved(o.parse_changes(changes), *_OWN_ARGUMENTS, "real", "generated")
    _conclude(jetsurf.compare(*sides, out=out, device=device, **settings), out)


def roc(
    files: Annotated[list[Path], Argument(help="Files of labelled scores, or the signal's and the background's.")],
    out: Annotated[Path | None, Option(help="Draw the curves to a .pdf, .png or .svg file.")] = None,
    efficiency: Annotated[
        list[float] | None, Option(help="A working point. Can be repeated.  [default: 0.3, 0.5]")
    ] = None,
    signal: o.Signal = None,
    background: o.Background = None,
    score: Annotated[str | None, Option(help="The column of scores.")] = None,
    label: Annotated[str | None, Option(help="The column of labels.")] = None,
    tree: o.Tree = None,
    as_json: o.Json = False,
    overwrite: o.Overwrite = False,
) -> None:
    """Give the AUC and rejections of score files, with errors."""
    from jetsurf.io.score_reading import Choice
    from jetsurf.stats.estimate import spell
    from jetsurf.studies.score_curves import compare_scores

    points = efficiency or [0.3, 0.5]
    curves = compare_scores(files, Choice(signal, background, score, label, tree), points)
    if out is not None:
        from jetsurf.report.score_curves import save_curves

        save_curves(curves, out, overwrite=overwrite)
    if as_json:
        print(json.dumps(curves, allow_nan=False))
        return
    for name, curve in curves.items():
        sizes = f"{curve['signal_jets']:,} {curve['signal']} and {curve['background_jets']:,} {curve['background']}"
        print(f"{name}: signal and background are {sizes} jets\n  AUC {spell(curve['auc'])}")
        if curve["auc"]["high"] < 0.5:
            print("  The score is higher for the background. If that is not meant, swap them with --signal.")
        for point, counted in curve["counted"].items():
            line = f"{spell(counted)} counted ({counted['jets']:,} jets pass)"
            if curve[point]["weighted"]:
                line = f"{spell(curve[point])} weighted, {line}"
            if ratios := curve.get("over_baseline"):
                line += f"; {spell(ratios[point])} of the first file's" + ", paired" * ratios["paired"]
            print(f"  {point.upper()} {line}")
