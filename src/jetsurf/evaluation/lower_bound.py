"""Any score's ROC on held-out jets is a lower bound on the true optimum."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from jetsurf.base.pairs import Pair, ScorePair, each_side
from jetsurf.evaluation.curves import CurveSummary, summarise_curve
from jetsurf.evaluation.results import Finding
from jetsurf.evaluation.serialising import INLINE, NOT_STORED, UNLESS_NONE, WorkingPoint
from jetsurf.jets import Jets, kinematics
from jetsurf.models.density import Density
from jetsurf.models.scorer import Scorer
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.selection import Sample
from jetsurf.pipeline.splits import HeldOut
from jetsurf.pipeline.stages import Stages
from jetsurf.stats.estimate import Estimate
from jetsurf.stats.event_weights import effective_jets, relative_weights_or_ones
from jetsurf.stats.roc import Curve

REAL = "real jets"
_PT_BINS = 20
_JETS_PER_PT_BIN = 100


@dataclass(frozen=True)
class LowerBound(Finding):
    bounding_score: str
    lower_limit: Mapping[str, float] = field(metadata=INLINE)  # at 95%, by keys such as r50_lower_limit
    validation_auc: Mapping[str, float] | None = field(metadata=UNLESS_NONE)  # if validation jets chose the score
    curves: Mapping[str, CurveSummary]  # on test jets
    mean_log_prob: Mapping[str, Mapping[str, Estimate]]  # by density and class
    pt_alone: CurveSummary
    measured: Mapping[str, Curve] = field(metadata=NOT_STORED)

    @property
    def best(self) -> CurveSummary:
        return self.curves[self.bounding_score]


def _of_jets(sample: Sample, pair: Sequence[str], quantity: Callable[[Jets], np.ndarray]) -> ScorePair:
    """In the order of the sample's scores, and with the same event weights."""
    sides = [[(quantity(jets), jets.weight) for jets in sample.only(name).jets if len(jets)] for name in pair]
    signal, background = (np.concatenate([values for values, _ in side]) for side in sides)
    if all(weights is None for side in sides for _, weights in side):
        return ScorePair((signal, background))
    first, second = (np.concatenate([np.ones(len(x)) if w is None else w for x, w in side]) for side in sides)
    return ScorePair((signal, background), (first, second))


def jet_pt(sample: Sample, pair: Sequence[str]) -> ScorePair:
    return _of_jets(sample, pair, lambda jets: kinematics.transverse_momentum(*jets.columns))


def jet_mass(sample: Sample, pair: Sequence[str]) -> ScorePair:
    return _of_jets(sample, pair, lambda jets: jets.mass)


def pt_alone(sides: Pair, tested: Pair) -> Curve:
    """The curve of the ratio of the classes' pT histograms. The jets that fill them are not those that are `tested`."""
    weights = relative_weights_or_ones(sides)
    bins = int(np.clip(sum(map(effective_jets, weights)) // _JETS_PER_PT_BIN, 2, _PT_BINS))
    edges = np.quantile(np.concatenate(sides), np.arange(1, bins) / bins)
    of_signal, of_background = (
        np.bincount(np.searchsorted(edges, x), w, bins).clip(0) + 0.5 for x, w in zip(sides, weights, strict=True)
    )
    return Curve(each_side(lambda x: (of_signal / of_background)[np.searchsorted(edges, x)], tested))


def lower_bound(
    stages: Stages, scorers: Mapping[str, Lazy[Scorer]], real: HeldOut, point: WorkingPoint
) -> Lazy[LowerBound]:
    """From one split, whose validation jets choose the score."""
    scored = {name: [stages.score(x, jets) for jets in (real.validation, real.test)] for name, x in scorers.items()}

    def measure() -> LowerBound:
        scores = {name: [each.value.scores.scores for each in both] for name, both in scored.items()}
        validation_auc = {name: Curve(validation).auc for name, (validation, _) in scores.items()}
        curves, best = (
            {name: Curve(test) for name, (_, test) in scores.items()},
            max(scores, key=validation_auc.__getitem__),
        )
        return LowerBound(
            best,
            {f"{point}_lower_limit".lower(): curves[best].rejection(point.efficiency).lower_limit},
            validation_auc,
            {name: summarise_curve(curve, REAL, point) for name, curve in curves.items()},
            {
                name: {jet_class: tested.value.mean_log_prob(jet_class) for jet_class in stages.pair}
                for name, (_, tested) in scored.items()
                if isinstance(scorers[name].value, Density)
            },
            summarise_curve(
                pt_alone(*(jet_pt(x.value, stages.pair) for x in (real.validation, real.test))), REAL, point
            ),
            curves,
        )

    return Lazy("lower bound", measure, *(each for both in scored.values() for each in both))
