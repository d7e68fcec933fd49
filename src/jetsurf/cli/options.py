"""Options that several commands share."""

import re
from typing import Annotated, Any

from typer import Argument, Option

from jetsurf.base.errors import JetsurfError

Files = Annotated[list[str], Argument(help="Files, folders or globs. NAME=PATH gives a file's jets the class NAME.")]
Classes = Annotated[str | None, Option(help="Classes to keep or merge, as in qcd,top or qcd,higgs=Hbb+Hcc.")]
Columns = Annotated[str | None, Option(help="Your column names by role, as in pt=pf_pt,eta=pf_eta,phi=pf_phi.")]
Features = Annotated[str | None, Option(help="kin, kinpid, full, or columns as in charge,d0val.  [default: kin]")]
Label = Annotated[str | None, Option(help="The class of jets that have none.")]
Tree = Annotated[str | None, Option(help="The ROOT tree, HDF5 group or collection of jets, if a file has several.")]
Unit = Annotated[str | None, Option(help="The unit of the files' momenta: GeV or MeV.")]
Signal = Annotated[str | None, Option(help="The signal class.")]
Background = Annotated[str | None, Option(help="The background class.")]
Seed = Annotated[int | None, Option(help="The same seed gives the same result.  [default: 0]")]
Device = Annotated[str, Option(help="auto, cpu, cuda, or one GPU as in cuda:1.")]
Changes = Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change a setting. Can be repeated.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")]
Tensorboard = Annotated[bool, Option("--tensorboard", help="Also write loss curves for TensorBoard.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
TopK = Annotated[int | None, Option(help="Keep only the k likeliest tokens at each step.")]
WorkerOption = Annotated[str | None, Option(metavar="INDEX/COUNT", help="Do one share of the shards, in a job array.")]

_COMMA = re.compile(r",(?![^\[\]=]*\])")  # but not one within an index, as in pt=x[:,0,:]


def _assignment(text: str, option: str) -> tuple[str, str]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals and value):
        raise JetsurfError(f"{option} takes NAME=VALUE, not {text!r}")
    return name, value


def parse_changes(changes: list[str] | None) -> dict[str, Any]:
    """`tagger.steps=500` goes into a table. Values stay text, which the settings convert and check."""
    parsed: dict[str, Any] = {}
    for change in changes or ():
        path, value = _assignment(change, "--set")
        table, _, name = path.rpartition(".")
        target = parsed.setdefault(table, {}) if table else parsed
        if not isinstance(target, dict):
            raise JetsurfError(f"--set gives {table} both a value and settings of its own")
        target[name] = None if value.lower() == "none" else value
    return parsed


def reading_options(
    classes: str | None, columns: str | None, label: str | None, tree: str | None, unit: str | None
) -> dict[str, Any]:
    options: dict[str, Any] = {"label": label, "tree": tree, "unit": unit}
    if classes is not None:
        entries = [entry.strip() for entry in classes.split(",") if entry.strip()]
        options["classes"] = dict(_assignment(x, "--classes") if "=" in x[1:] else (x, [x]) for x in entries)
    if columns is not None:
        options["columns"] = dict(_assignment(entry, "--columns") for entry in _COMMA.split(columns))
    return options


def refuse_reserved(changes: dict[str, Any], *reserved: str) -> dict[str, Any]:
    for name in set(changes) & set(reserved):
        raise JetsurfError(f"{name} is not a setting for --set; see --help")
    return changes
