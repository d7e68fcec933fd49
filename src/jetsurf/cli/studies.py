"""`demo`, `study`, `compare` and `export`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from jetsurf.cli import options as o
from jetsurf.cli.study_options import parse_taggers

if TYPE_CHECKING:
    from jetsurf.evaluation.results import Results

Out = Annotated[Path, Option(help="The study's folder. A rerun there goes on where it stopped.")]
_OWN_ARGUMENTS = ("name_or_toml", "data", "out", "reuse", "device", "tensorboard", "test", "taggers")


def _conclude(results: "Results", out: Path) -> None:
    from jetsurf.report.publish import PAGE, summary

    if os.environ.get("RANK", "0") == "0":
        print(f"\n{summary(results)}\n\nReport: {out / PAGE}")


def demo(
    out: Out = Path("jetsurf-demo"),
    name: Annotated[str, Option("--study", help="limit or surf.")] = "limit",
    seed: o.Seed = None,
    changes: o.Changes = None,
    device: o.Device = "auto",
) -> None:
    """Run the limit study in miniature, on bundled jets."""
    from jetsurf.workflow import run_demo

    settings = {"seed": seed} | o.refuse_reserved(o.parse_changes(changes), *_OWN_ARGUMENTS, "preset")
    _conclude(run_demo(name, out, settings, device), out)


def study(
    name: Annotated[str, Argument(help="limit, coverage, surf, language, gaussian, or a TOML file of your own.")],
    out: Out,
    more: Annotated[list[str] | None, Argument(hidden=True, metavar="MORE_DATA")] = None,
    data: Annotated[list[str] | None, Option(metavar="FILES...", help="Files, folders or globs of jets.")] = None,
    test: Annotated[
        list[str] | None, Option(metavar="FILES...", help="For limit, your own held-out jets, given like --data.")
    ] = None,
    tagger: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=FILE",
            help="For limit, your tagger: its scores of the test jets, an ONNX file, or a jetsurf model. "
            "Can be repeated. NAME=FILE,score=COLUMN names the column.",
        ),
    ] = None,
    preset: Annotated[str | None, Option(help="small or paper.  [default: small]")] = None,
    parts: Annotated[str | None, Option(help="Run only these parts, as in inflation,sizes.")] = None,
    scans: Annotated[str | None, Option(help="For limit, also any of power,regions,sizes,caps,features.")] = None,
    pairs: Annotated[
        list[str] | None,
        Option(
            metavar="Wqq:Zqq,Hbb:qcd", help="For limit, signals and backgrounds.  [default: each class against QCD]"
        ),
    ] = None,
    features: Annotated[
        str | None,
        Option(help="For limit, kin, kinpid, full, or columns.  [default: every standard one that all files have]"),
    ] = None,
    flatten: Annotated[
        str | None, Option(metavar="pt", help="For limit, weight the classes to one pT spectrum.")
    ] = None,
    decorrelate: Annotated[
        str | None,
        Option(metavar="mass", help="For limit, allow only taggers that keep the background's mass spectrum."),
    ] = None,
    jet_pt: Annotated[str | None, Option(metavar="LOW,HIGH", help="Keep only the jets in this window, in GeV.")] = None,
    jet_mass: Annotated[str | None, Option(metavar="LOW,HIGH", help="The same for the jet's mass.")] = None,
    efficiency: Annotated[
        list[str] | None,
        Option(metavar="0.3,0.5", help="The signal efficiencies to quote.  [default: 0.3,0.5,0.8 for limit, else 0.5]"),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the stages and their times, and run none.")] = False,
    reuse: Annotated[
        list[Path] | None, Option(metavar="FOLDER", help="Another study's folder, to copy finished stages from.")
    ] = None,
    signal: o.Signal = None,
    background: o.Background = None,
    seed: o.Seed = None,
    changes: o.Changes = None,
    classes: o.Classes = None,
    columns: o.Columns = None,
    label: o.Label = None,
    tree: o.Tree = None,
    unit: o.Unit = None,
    device: o.Device = "auto",
    tensorboard: o.Tensorboard = False,
) -> None:
    """Run a whole study, and write its report."""
    from jetsurf.workflow import describe_plan, run_study

    settings: dict[str, Any] = {"preset": preset, "signal": signal, "background": background, "seed": seed}
    settings |= {"parts": parts, "scans": scans, "jet_pt": jet_pt, "jet_mass": jet_mass}
    settings |= {"efficiencies": ",".join(efficiency or ()) or None, "test": test, "taggers": parse_taggers(tagger)}
    settings |= {"pairs": ",".join(pairs or ()) or None, "features": features}
    settings |= {"flatten": flatten, "decorrelate": decorrelate}
    settings |= o.reading_options(classes, columns, label, tree, unit)
    settings |= o.refuse_reserved(o.parse_changes(changes), *_OWN_ARGUMENTS)
    paths = [*(data or ()), *(more or ())]
    if dry_run:
        print(describe_plan(name, paths or None, out, settings, device, reuse or ()))
    else:
        _conclude(run_study(name, paths or None, out, settings, device, tensorboard, reuse or ()), out)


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
    unit: o.Unit = None,
    device: o.Device = "auto",
) -> None:
    """Compare generated jets with real ones."""
    from jetsurf.io.reading import stream
    from jetsurf.workflow import run_comparison

    real_jets, generated_jets = (
        stream(side, **o.reading_options(classes, columns, label, tree, unit)) for side in (real, generated)
    )
    settings = {"seed": seed} | o.refuse_reserved(o.parse_changes(changes), *_OWN_ARGUMENTS, "real", "generated")
    _conclude(run_comparison(real_jets, generated_jets, out, settings, device), out)


def export(
    model: Annotated[Path, Argument(help="A density's folder, or that of a limit or surf study.")],
    out: Annotated[Path, Option(help="A new folder for the training file and the test file.")],
    train_jets: Annotated[int, Option(help="Per class.")] = 100_000,
    test_jets: Annotated[int, Option(help="Per class.")] = 10_000,
    file_format: Annotated[str, Option("--format", help="root or parquet.")] = "root",
    signal: o.Signal = None,
    background: o.Background = None,
    seed: o.Seed = None,
    device: o.Device = "auto",
) -> None:
    """Write surrogate jets with their exact ratio, for a tagger of your own."""
    import jetsurf
    from jetsurf.base.progress import say

    options: dict[str, Any] = {"signal": signal, "background": background, "seed": seed or 0, "device": device}
    paths = jetsurf.export(model, out, train_jets=train_jets, test_jets=test_jets, file_format=file_format, **options)
    say(f"Train on {paths['train']}, score {paths['test']} in its order, and give the scores to `jetsurf gap`.")
