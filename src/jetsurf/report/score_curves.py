"""The words and the figure of `jetsurf roc` and `jetsurf gap`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath

from jetsurf.base import files
from jetsurf.base.settings import check_names
from jetsurf.evaluation.score_curves import ScoreCurve
from jetsurf.io.writing import check_ending
from jetsurf.jets.class_pairs import pair_key
from jetsurf.jets.classes import class_key
from jetsurf.report.names import Names
from jetsurf.report.wording import Ruling, define_point, describe_windows, rule_on_optimum
from jetsurf.stats.estimate import format_estimate

_ENDINGS = re.compile(r"\.(np[yz]|[ct]sv|txt|dat|parquet|pq|h5|hdf5?|root)(\.gz)?(?= against |$)", re.IGNORECASE)
_FILES_JETS = "the file's jets"  # is all that is known of most files
_SHARE = "A tagger's share of the optimum on these jets is not its share of the limit on real jets."


def _jets(found: ScoreCurve) -> str:
    cap = f", by their {found.cap} leading constituents" if found.cap else ""
    return found.curve.jets + cap + (describe_windows(found.trust.windows) if found.trust else "")


def _ruling(curves: Mapping[str, ScoreCurve]) -> Ruling | None:
    trust = next(iter(curves.values())).trust
    return rule_on_optimum(trust, "the generated jets'") if trust else None


def _short_names(paths: Sequence[str]) -> dict[str, str]:
    """Each file's name without its ending, or else its folder's: the first of these that tells the files apart."""
    bare = [PurePath(_ENDINGS.sub("", path)) for path in paths]
    choices = [x.name for x in bare], [x.parent.name for x in bare], list(map(str, bare)), paths
    return dict(zip(paths, next(x for x in choices if len(set(x)) == len(x) and all(x)), strict=True))


def _of_many_pairs(curves: Mapping[str, ScoreCurve]) -> bool:
    """As opposed to files that each have a pair of their own, and whose names are the keys."""
    return len(curves) > 1 and all(key.endswith(pair_key((x.signal, x.background))) for key, x in curves.items())


def _sized(found: ScoreCurve) -> tuple[str, str]:
    """The signal and the background, each with its number of jets."""
    sizes = found.curve.signal_jets, found.curve.background_jets
    worth = [f", worth {x:,.0f} unweighted" for x in found.curve.effective_jets or ()] or ["", ""]
    signal, background = (
        f"{Names().jet_class(name)} ({size:,} jets{more})"
        for name, size, more in zip((found.signal, found.background), sizes, worth, strict=True)
    )
    return signal, background


def _names(curves: Mapping[str, ScoreCurve], labels: Mapping[str, str]) -> Names:
    """A label goes to a class or a curve, which is named as its file is, with or without the ending."""
    roles = list(dict.fromkeys(name for found in curves.values() for name in (found.signal, found.background)))
    taggers = [*dict.fromkeys(x.tagger for x in curves.values() if x.tagger)] if _of_many_pairs(curves) else [*curves]
    short = _short_names(roles) | _short_names(taggers)
    classes = {class_key(x): x for name in roles for x in (name, short[name])}
    labels = {name if name in short else classes.get(class_key(name), name): x for name, x in labels.items()}
    check_names(labels, dict.fromkeys([*short.values(), *short]), "name")
    shown = {name: labels.get(name) or labels.get(brief) for name, brief in short.items()}
    from_files = {name: Names().jet_class(brief) for name, brief in short.items() if brief != name}
    return Names(from_files | {name: label for name, label in shown.items() if label})


def _describe(name: str, found: ScoreCurve, baseline: str) -> Iterator[str]:
    curve, (signal, background) = found.curve, _sized(found)
    yield f"{name}: the signal is {signal}, and the background is {background}"
    yield f"  About: {_jets(found)}\n  Columns: {found.columns}\n  AUC {curve.auc}"
    if found.auc_gap:
        yield f"  That is {found.auc_gap} below {baseline}, paired"
    if curve.auc.high < 0.5:
        yield "  The score is higher for the background. If that is not meant, swap them with --signal."
    for point, counted in curve.counted.items():
        line = f"{counted} counted ({round(counted.jets, 1):,} {'effective ' * bool(curve.effective_jets)}jets pass)"
        if curve.at[point].weighted:
            line = f"{curve.at[point]} weighted by the exact ratio, {line}"
        if ratios := curve.over_baseline:
            line += f"; {format_estimate(ratios.at[point])} of {baseline}" + ", paired" * ratios.paired
        yield f"  {point} {line}"


def _row(found: ScoreCurve) -> dict[str, str]:
    curve, names = found.curve, Names()
    row = {"signal": names.jet_class(found.signal), "background": names.jet_class(found.background)}
    row |= ({"tagger": found.tagger} if found.tagger else {}) | {"AUC": str(curve.auc)}
    row |= {str(point): f"{at}{'*' * at.weighted}" for point, at in curve.at.items()}
    if found.tagger:
        row[f"{curve.point} over the first's"] = format_estimate(curve.quoted_ratio) if curve.over_baseline else ""
    return row


def _table(curves: Mapping[str, ScoreCurve]) -> Iterator[str]:
    rows, first = [_row(found) for found in curves.values()], next(iter(curves.values()))
    widths = [max(len(title), *(len(row[title]) for row in rows)) for title in rows[0]]
    for cells in (rows[0], *(row.values() for row in rows)):
        yield "  ".join(map(str.ljust, cells, widths)).rstrip()
    if any(at.weighted for found in curves.values() for at in found.curve.at.values()):
        yield "* Weighted by the exact ratio. The others are counted."
    yield f"Classes: {', '.join(dict.fromkeys(each for found in curves.values() for each in _sized(found)))}"
    yield f"About: {'; '.join(dict.fromkeys(map(_jets, curves.values())))}"
    yield f"Columns of the first row: {first.columns}"


def describe_curves(curves: Mapping[str, ScoreCurve], baseline: str) -> str:
    """Files keep their names here, since these say what was read."""
    points = next(iter(curves.values())).curve.counted
    lines = [line for name, found in curves.items() for line in _describe(name, found, baseline)]
    if _of_many_pairs(curves):
        lines = list(_table(curves))
    if ruling := _ruling(curves):
        lines = [str(ruling), *ruling.grounds(), *lines, _SHARE]
    return "\n".join([define_point(list(points)[-1]), *lines])


def _pair_label(found: ScoreCurve, names: Names) -> str:
    pair = " against ".join(names.pair(found.signal, found.background))
    return f"{names.tagger(found.tagger)}, {pair}" if found.tagger else pair


def save_curves(curves: Mapping[str, ScoreCurve], out: Path, labels: Mapping[str, str], *, overwrite: bool) -> None:
    from jetsurf.report.figures import roc_figure
    from jetsurf.report.style import FORMATS, unlike_line

    check_ending(out, [f".{kind}" for kind in FORMATS])
    files.refuse_existing(out, overwrite)
    names, first = _names(curves, labels), next(iter(curves.values()))
    if many := _of_many_pairs(curves):
        shown = [_pair_label(found, names) for found in curves.values()]
        pair, baseline = ("signal", "background"), ""
    else:
        shown = [names.tagger(name) for name in curves]
        pair, baseline = names.pair(first.signal, first.background), shown[0] * (len(curves) > 1)
    lines = {name: unlike_line(shown[index], index) for index, name in enumerate(curves)}
    drawing = roc_figure({name: x.curve for name, x in curves.items()}, lines, pair, "", baseline)
    about, ruling = "; ".join(dict.fromkeys(map(_jets, curves.values()))), _ruling(curves)
    sizes = f"{first.curve.signal_jets:,} {pair[0]} and {first.curve.background_jets:,} {pair[1]} jets"
    alike = len({(x.curve.signal_jets, x.curve.background_jets) for x in curves.values()}) == 1
    about = about.replace(_FILES_JETS, "the test jets" if many else sizes if alike else "each tagger's own test jets")
    about += ", with event weights" * all(found.curve.effective_jets for found in curves.values())
    drawing.finish(
        [
            about[0].upper() + about[1:],
            *([ruling.on_figures, "Ratios on these jets need not hold on real ones"] if ruling else []),
        ]
    )
    files.write_bytes(out, drawing.image(out.suffix[1:].lower()), overwrite=overwrite)
