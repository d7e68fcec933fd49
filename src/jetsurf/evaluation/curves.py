"""A ROC curve as a result: its figures, its band, and its ratios to another curve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from jetsurf.evaluation.serialising import INLINE, NOT_STORED, UNLESS_NONE, WorkingPoint
from jetsurf.stats.estimate import Band, Estimate
from jetsurf.stats.roc import EFFICIENCIES, Curve, Rejection

USUAL_POINTS = WorkingPoint(0.3), WorkingPoint(0.5)
DEFAULT_POINT = USUAL_POINTS[1]


@dataclass(frozen=True)
class Ratios:
    at: Mapping[WorkingPoint, Estimate | None] = field(metadata=INLINE)
    paired: bool
    rejection: Band


@dataclass(frozen=True)
class CurveSummary:
    jets: str  # which jets it is about
    method: Literal["weighted", "counted", "closed form"]
    signal_jets: int
    background_jets: int
    auc: Estimate
    point: WorkingPoint = field(metadata=NOT_STORED)  # the one that is quoted
    at: Mapping[WorkingPoint, Rejection] = field(metadata=INLINE)
    counted: Mapping[WorkingPoint, Rejection]
    efficiency: np.ndarray
    rejection: Band
    over_baseline: Ratios | None = field(default=None, metadata=UNLESS_NONE)
    # (Σw)² / Σw² of the signal and of the background, where they have event weights
    effective_jets: tuple[float, float] | None = field(default=None, metadata=UNLESS_NONE)

    @property
    def quoted(self) -> Rejection:
        return self.at[self.point]

    @property
    def quoted_ratio(self) -> Estimate | None:
        return self.over_baseline.at[self.point] if self.over_baseline else None


def summarise_curve(
    curve: Curve,
    jets: str,
    point: WorkingPoint,
    baseline: Curve | None = None,
    *,
    paired: bool = False,
    also: Sequence[WorkingPoint] = USUAL_POINTS,
) -> CurveSummary:
    """A curve's figures and, if there is a `baseline`, its ratios to that."""
    points, efficiencies = dict.fromkeys([*also, point]), EFFICIENCIES.tolist()
    ratios = None
    if baseline:
        at = {each: curve.ratio(baseline, each.efficiency, paired=paired) for each in points}
        ratios = Ratios(at, paired, Band.of([curve.ratio(baseline, each, paired=paired) for each in efficiencies]))
    return CurveSummary(
        jets,
        "weighted" if curve.weighted else "counted",
        *curve.sizes,
        curve.auc_estimate(),
        point,
        {each: curve.rejection(each.efficiency) for each in points},
        {each: curve.counted().rejection(each.efficiency) for each in points},
        EFFICIENCIES,
        Band.of([curve.rejection(efficiency) for efficiency in efficiencies]),
        ratios,
        curve.effective_sizes if curve.event_weights else None,
    )
