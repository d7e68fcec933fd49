"""The answer of the limit study: an interval for the best possible rejection, and the user's taggers beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from jetsurf.evaluation.curves import CurveSummary
from jetsurf.evaluation.regions import Passing
from jetsurf.evaluation.results import Finding
from jetsurf.evaluation.serialising import UNLESS_NONE
from jetsurf.evaluation.verdict import Verdict
from jetsurf.stats.histograms import Overlay
from jetsurf.stats.roc import Rejection
from jetsurf.stats.sculpting import Sculpting


@dataclass(frozen=True)
class Interval:
    """The best possible rejection of the real jets at one efficiency. Without an estimate, only `lower` is known."""

    lower: float  # certain, at 95% confidence
    value: float | None  # the best estimate
    upper: float | None  # an estimate too: no sample proves an upper bound
    verdict: Verdict
    reasons: Sequence[str]  # the measurements that keep it from being supported
    remedies: Sequence[str]  # what would help, such as "more jets" or "more training"


@dataclass(frozen=True)
class LimitBand:
    """The interval along the curve. It is NaN where too few jets pass to draw it, or there is no estimate."""

    efficiency: np.ndarray
    lower: np.ndarray
    value: np.ndarray
    upper: np.ndarray


@dataclass(frozen=True)
class Standing:
    """A user's tagger at one efficiency, on the user's test jets."""

    rejection: float
    rejection_low: float  # the 68% interval
    rejection_high: float | None  # None where no background jet passes; `rejection` is then a 95% lower limit
    share: float | None  # of the limit's `value`
    share_low: float | None  # of its `upper` end
    share_high: float  # of its `lower` end; at most 1 for a tagger that joins the bound


@dataclass(frozen=True)
class Comparison:
    """All else about a user's tagger."""

    source: str
    curve: CurveSummary
    joins_bound: bool  # unless it is known to see more than the study, or its curve rests on an unconfirmed order
    sees_more: Sequence[str]
    may_see_more: Sequence[str]
    losses: Mapping[str, Passing]  # against the study's own best score on the same jets, at the leading efficiency
    in_order: bool = True  # False if the jets cannot confirm that each score is that of its own jet


@dataclass(frozen=True)
class AfterCut:
    """A score at the leading efficiency."""

    rejection: Rejection
    spectrum: Sculpting | None  # of the background's mass; None where no jet passes


@dataclass(frozen=True)
class Sculpted:
    as_given: AfterCut
    decorrelated: AfterCut


@dataclass(frozen=True)
class MassSculpting:
    own: Sculpted  # the study's mean of scores, on all held-out jets
    taggers: Mapping[str, Sculpted]  # the user's, on the test jets


@dataclass(frozen=True)
class Limit(Finding):
    """Efficiencies are keys such as "0.5"."""

    at_top_level = True

    limit: Mapping[str, Interval]
    band: LimitBand
    taggers: Mapping[str, Mapping[str, Standing]]
    comparisons: Mapping[str, Comparison]
    sculpting: MassSculpting | None = field(default=None, metadata=UNLESS_NONE)  # of a decorrelated limit


@dataclass(frozen=True)
class Likeness:
    """Held-out real jets of one class beside generated ones."""

    overlays: Mapping[str, Overlay]  # by the quantities of `jetsurf compare`
    real: np.ndarray  # a few jets to draw, (jets, 3, slots), of pT, Δη and Δφ
    generated: np.ndarray


@dataclass(frozen=True)
class Truthful:
    """One run of the coverage study: the whole method on jets of a known truth."""

    truth: str  # such as "prongs-100"
    jets: int  # per class
    optimum: Mapping[str, float]  # the true rejection, by efficiency
    limit: Mapping[str, Interval]
    inside: Mapping[str, bool]


@dataclass(frozen=True)
class Coverage(Finding):
    runs: Sequence[Truthful] = field(default=())
