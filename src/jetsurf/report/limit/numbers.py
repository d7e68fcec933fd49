"""The limit's figures as text, which is the same in a sentence, a legend and a table."""

from collections.abc import Mapping

from jetsurf.evaluation.limit import Interval, Standing
from jetsurf.report.wording import format_measured, listed, percent
from jetsurf.stats.estimate import Estimate

_TWO_DIGITS = 0.095  # the least share that has them in whole per cent


def format_standing(found: Standing) -> str:
    if found.rejection_high is None:
        return format_measured(Estimate.limit(found.rejection, "lower"))
    low, high = found.rejection_low, found.rejection_high
    return str(Estimate(found.rejection, (high - low) / 2, low, high))


def format_share(found: Standing, field: str = "share") -> str:
    """Where no background jet passes, a share is a lower limit, like the rejection."""
    if (share := getattr(found, field)) is None:
        return ""
    words = f"{share:,.0%}" if share >= _TWO_DIGITS else f"{100 * share:.2g}%"
    return "> " * (found.rejection_high is None and share < 1) + words


def describe_verdicts(limit: Mapping[str, Interval]) -> str:
    """For a figure, which shows every working point."""
    points: dict[str, list[str]] = {}
    for efficiency in sorted(limit, key=float):
        if limit[efficiency].value is not None:
            points.setdefault(limit[efficiency].verdict, []).append(percent(efficiency))
    if not points:
        return "The limit has a lower bound, and no estimate"
    return f"Estimate of the limit: {', '.join(f'{x} at {listed(at)}' for x, at in points.items())} efficiency"


def key_of(efficiency: float, limit: Mapping[str, Interval]) -> str:
    return next(key for key in limit if float(key) == efficiency)
