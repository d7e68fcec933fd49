"""`inspect`, `convert` and `fetch`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from jetsurf.base.cautions import recording
from jetsurf.base.progress import say
from jetsurf.cli import options as o

_CLASSES_SHOWN = 10
_COLUMNS_SHOWN = 40

_Features = Annotated[
    str | None, Option(help="kin, kinpid, full, or a list of columns.  [default: those that all files have]")
]


def _range_lines(found: dict[str, Any], quantity: str) -> list[str]:
    spans = [(quantity, found["ranges"][quantity])]
    if len(by_class := found["ranges_by_class"]) > 1:
        spans += [(f"  {name}", own[quantity]) for name, own in by_class.items() if own][:_CLASSES_SHOWN]
    return [f"{name}: {low:.4g} to {high:.4g}" for name, (low, high) in spans]


def _file_line(file: dict[str, Any]) -> str:
    words = [file["layout"], file["format"], file["collection"], file["unit"] != "GeV" and f"in {file['unit']}"]
    return f"{file['path']}: {', '.join(filter(None, words))}"


def _feature_lines(found: dict[str, Any]) -> list[str]:
    lines = [f"features: {', '.join(found['features']) or 'kinematics alone'}"]
    some = dict.fromkeys(name for file in found["files"] for name in file["features"] if name not in found["features"])
    if some:
        lines.append(f"  left out, though a file has them: {', '.join(some)}")
    by_reason: dict[tuple[str, str], list[str]] = {}
    for file in found["files"]:
        for name, reason in file["unusable_features"].items():
            by_reason.setdefault((file["path"], reason), []).append(name)
    reasons = [f"  {', '.join(names)} of {path} left out: {reason}" for (path, reason), names in by_reason.items()]
    return lines + reasons[:_CLASSES_SHOWN]


def _weight_lines(found: dict[str, Any]) -> list[str]:
    if found["weights"] is None:
        return ["event weights: none"]
    columns = dict.fromkeys("*".join(file["weights"]) for file in found["files"] if file["weights"])
    return [f"event weights: {', '.join(columns)}"] + [
        f"  {name}: sum {own['sum']:.4g}, {own['effective_jets']:,.0f} effective jets, {own['negative']:,} negative"
        for name, own in list(found["weights"].items())[:_CLASSES_SHOWN]
    ]


def _describe(found: dict[str, Any]) -> str:
    lines = list(map(_file_line, found["files"]))
    if left_out := list(dict.fromkeys(name for file in found["files"] for name in file["left_out"])):
        more = f", and {len(left_out) - _COLUMNS_SHOWN:,} more, which --json lists" * (len(left_out) > _COLUMNS_SHOWN)
        lines.append(f"columns left out: {', '.join(left_out[:_COLUMNS_SHOWN])}{more}")
    counts = found["classes"] | ({"(none)": found["unlabelled"]} if found["unlabelled"] else {})
    sizes, cut = found["multiplicity"], found["cap"]
    lines += [
        f"jets: {found['jets']:,}, of which {found['empty']:,} are empty",
        f"classes: {', '.join(f'{name} {count:,}' for name, count in counts.items())}",
        *_weight_lines(found),
        *_feature_lines(found),
        f"constituents: {found['constituents']:,}; per jet {sizes['min']} to {sizes['max']}, "
        f"median {sizes['median']}, mean {sizes['mean']:.1f}"
        + (f"; at most {found['stored_cap']} were stored" if found["stored_cap"] else ""),
        *(line for quantity in found["ranges"] for line in _range_lines(found, quantity)),
        f"a cap of {cut['constituents']} cuts {cut['jets_cut']:.1%} of the jets, "
        f"{cut['constituents_cut']:.1%} of the constituents and {cut['pt_cut']:.2%} of the pT",
        *(
            f"  {name}: {share:.1%} of the jets"
            for name, share in list(cut["jets_cut_by_class"].items())[:_CLASSES_SHOWN]
        ),
        f"jets in which two constituents coincide within 1e-5: {found['jets_with_coinciding']:.1%}",
    ]
    return "\n".join(lines)


def inspect(
    files: o.Files,
    cap: Annotated[int, Option(help="Say what this cap on constituents would cut.")] = 40,
    classes: o.Classes = None,
    columns: o.Columns = None,
    label: o.Label = None,
    tree: o.Tree = None,
    unit: o.Unit = None,
    features: _Features = None,
    as_json: o.Json = False,
) -> None:
    """Say what files of jets hold."""
    from jetsurf.io.inspection import inspect as look

    with recording() as warnings:
        found = look(files, cap=cap, features=features, **o.reading_options(classes, columns, label, tree, unit))
    print(json.dumps(found | {"warnings": warnings}, indent=1, allow_nan=False) if as_json else _describe(found))


def convert(
    files: o.Files,
    out: Annotated[Path, Option(help="A .parquet or .root file (JetClass's columns), or .h5 (OmniLearned's).")],
    leading: Annotated[int | None, Option(help="Keep only this many of the hardest constituents.")] = None,
    classes: o.Classes = None,
    columns: o.Columns = None,
    label: o.Label = None,
    tree: o.Tree = None,
    unit: o.Unit = None,
    features: _Features = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Write jets in another layout."""
    import jetsurf
    from jetsurf.io.stream import report_empty
    from jetsurf.io.writing import omnilearned_options, write

    jets = jetsurf.stream(files, features=features, **o.reading_options(classes, columns, label, tree, unit))
    jets = jets if leading is None else jets.leading(leading)
    write(jets, out, overwrite=overwrite)
    report_empty(jets.census.empty)
    numbered = out.suffix.lower() in (".h5", ".hdf5")
    names = [f"{name} (pid {index})" if numbered else name for index, name in enumerate(jets.census.classes)]
    say(f"{out} holds {jets.census.jets:,} jets. Classes: {', '.join(names) or 'none'}.")
    if numbered and (options := omnilearned_options(jets.census.features)):
        say(f"Give omnilearned {' '.join(options)}, or convert with --features kin.")


def fetch(
    name: Annotated[str, Argument(help="jetclass, top or quark-gluon.")],
    parts: Annotated[list[str] | None, Argument(help="As in val, test or train0.  [default: all]")] = None,
    cache: Annotated[
        Path | None, Option(help="Where to keep it.  [default: $JETSURF_CACHE, or the user's cache]")
    ] = None,
    mirror: Annotated[str | None, Option(help="The address of a folder with the same files.")] = None,
) -> None:
    """Download a public data set, and print its paths."""
    import jetsurf

    for path in jetsurf.fetch(name, *(parts or ()), cache=cache, mirror=mirror):
        print(path)
