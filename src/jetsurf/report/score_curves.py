"""The words and the figure of `jetsurf roc` and `jetsurf gap`."""

import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path

from jetsurf.base import files
from jetsurf.evaluation.score_curves import ScoreCurve
from jetsurf.io.writing import check_ending
from jetsurf.report.wording import describe_verdict, describe_windows, state_verdict
from jetsurf.stats.estimate import format_estimate

_SHARE = "A tagger's share of the optimum on these jets is not its share of the limit on real jets."


def _jets(found: ScoreCurve) -> str:
    cap = f", by their {found.cap} leading constituents" if found.cap else ""
    return found.curve.jets + cap + (describe_windows(found.trust.windows) if found.trust else "")


def _describe(name: str, found: ScoreCurve, baseline: str) -> Iterator[str]:
    curve = found.curve
    signal, background = (
        f"{found.signal} ({curve.signal_jets:,} jets)",
        f"{found.background} ({curve.background_jets:,} jets)",
    )
    yield f"{name}: the signal is {signal}, and the background is {background}"
    yield f"  About: {_jets(found)}\n  Columns: {found.columns}\n  AUC {curve.auc}"
    if found.auc_gap:
        yield f"  That is {found.auc_gap} below {baseline}, paired"
    if curve.auc.high < 0.5:
        yield "  The score is higher for the background. If that is not meant, swap them with --signal."
    for point, counted in curve.counted.items():
        line = f"{counted} counted ({round(counted.jets, 1):,} jets pass)"
        if curve.at[point].weighted:
            line = f"{curve.at[point]} weighted by the exact ratio, {line}"
        if ratios := curve.over_baseline:
            line += f"; {format_estimate(ratios.at[point])} of {baseline}" + ", paired" * ratios.paired
        yield f"  {point} {line}"


def describe_curves(curves: Mapping[str, ScoreCurve], baseline: str) -> str:
    lines = [line for name, found in curves.items() for line in _describe(name, found, baseline)]
    for claim, detail in state_verdict(next(iter(curves.values())).trust, "the surrogate's optimum"):
        lines += [claim, f"  {detail}", _SHARE]
    return "\n".join(lines)


def save_curves(curves: Mapping[str, ScoreCurve], out: Path, *, overwrite: bool) -> None:
    from jetsurf.report.figures import roc_figure
    from jetsurf.report.style import COLOURS, FORMATS, Line

    check_ending(out, [f".{kind}" for kind in FORMATS])
    files.refuse_existing(out, overwrite)
    lines = {name: Line(name, colour) for name, colour in zip(curves, itertools.cycle(COLOURS))}
    first, ratio_label = next(iter(curves.values())), "Over the first" if len(curves) > 1 else ""
    drawing = roc_figure(
        {name: x.curve for name, x in curves.items()}, lines, (first.signal, first.background), "", ratio_label
    )
    footer = [f"About: {'; '.join(dict.fromkeys(map(_jets, curves.values())))}."]
    footer += [describe_verdict(first.trust.verdict), _SHARE] if first.trust else []
    files.write_bytes(out, drawing.with_footer(*footer).image(out.suffix[1:].lower()), overwrite=overwrite)
