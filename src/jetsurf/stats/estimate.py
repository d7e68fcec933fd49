"""A number with its error."""

import decimal
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtr, ndtri

from jetsurf.stats.event_weights import with_mean_one

ONE_SIGMA = 0.6826894921370859
BOUND_LEVEL = 0.95
_DIGITS = 3


def sigmas(level: float) -> float:
    """The half-width of a central Gaussian interval."""
    return float(ndtri((1 + level) / 2))


@dataclass(frozen=True, repr=False)
class Estimate:
    """`value` with a 68% interval from `low` to `high`, of which `error` is half the width.

    Where `bound` is set, the jets gave no estimate, and `value` is a 95% bound on that side.
    """

    value: float
    error: float
    low: float
    high: float
    bound: Literal["lower", "upper"] | None = None

    @staticmethod
    def linear(value: float, error: float) -> "Estimate":
        return Estimate(float(value), float(error), float(value - error), float(value + error))

    @staticmethod
    def logarithmic(value: float, log_error: float) -> "Estimate":
        low, high = value * math.exp(-log_error), value * math.exp(log_error)
        return Estimate(value, (high - low) / 2, low, high)

    @staticmethod
    def limit(value: float, side: Literal["lower", "upper"]) -> "Estimate":
        low, high = (value, math.inf) if side == "lower" else (0, value)
        return Estimate(value, math.nan, low, high, side)

    @staticmethod
    def of_mean(values: np.ndarray, weights: np.ndarray | None = None) -> "Estimate":
        if weights is None:
            return Estimate.linear(values.mean(), values.std(ddof=1) / math.sqrt(len(values)))
        values, weights = values[weights != 0], with_mean_one(weights[weights != 0])  # 0 × inf would be NaN
        mean = (weights * values).mean()
        return Estimate.linear(mean, (weights * (values - mean)).std(ddof=1) / math.sqrt(len(values)))

    def interval(self, errors: float, *, logarithmic: bool = False) -> tuple[float, float]:
        """The 68% interval, made so many times as wide."""
        if self.bound:
            # A bound rests on no jet passing, which has the chance exp(-expected).
            factor = math.log(ndtr(-errors)) / math.log(1 - BOUND_LEVEL)
            return self.low / factor, self.high * factor
        value, ends = self.value, (self.low, self.high)
        low, high = (value * (end / value) ** errors if logarithmic else value + errors * (end - value) for end in ends)
        return low, high

    def __str__(self) -> str:
        return format_estimate(self)

    def __repr__(self) -> str:
        return f"<estimate {self}>"


@dataclass(frozen=True)
class Band:
    """Values with their 68% intervals."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @staticmethod
    def of(estimates: Sequence[Estimate | None]) -> "Band":
        """A bound is no point, so it leaves a NaN."""
        rows = [(x.value, x.low, x.high) if x and not x.bound else (np.nan,) * 3 for x in estimates]
        return Band(*np.array(rows).T)


def format_estimate(estimate: Estimate | None, scale: float = 1, unit: str = "") -> str:
    """To the digits that its error supports."""
    if estimate is None:
        return "undetermined"
    value = estimate.value * scale
    if estimate.bound:
        return f"{'>' if estimate.bound == 'lower' else '<'} {_rounded(value, value / 10)}{unit}"
    error = estimate.error * scale
    if not error:
        return f"{value:,.5g}{unit}"
    above, below = estimate.high * scale - value, value - estimate.low * scale
    power = math.floor(math.log10(value)) if value >= 1e6 else 0
    value, error, above, below = (each / 10**power for each in (value, error, above, below))
    text = f"{_rounded(value, error)} ± {_rounded(error, error)}"
    if max(above, below) > 1.5 * min(above, below):
        finest = min(above, below) or max(above, below)
        text = f"{_rounded(value, finest)} +{_rounded(above, finest)} −{_rounded(below, finest)}"
    return f"({text}) × {power_of_ten(power)}{unit}" if power else text + unit


def format_rejection(value: float, rounding: str = decimal.ROUND_HALF_UP) -> str:
    return f"{decimal.Context(_DIGITS, rounding).create_decimal(f'{value:.12e}'):,f}"


def format_bound(lower: float) -> str:
    """Rounded down, so that it stays a bound.

    >>> format_bound(143.8), format_bound(25.3), format_bound(12_399)
    ('143', '25.3', '12,300')
    """
    return format_rejection(lower, decimal.ROUND_FLOOR)


def power_of_ten(power: int) -> str:
    return "10" + str(power).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def _rounded(value: float, error: float) -> str:
    digits = 1 - math.floor(math.log10(error)) if error > 0 else 3
    return f"{round(value, digits):,.{min(max(digits, 0), 8)}f}"
