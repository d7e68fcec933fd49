"""`jetsurf.roc`: from the scores that a user gives to checked curves, for two classes or many."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from jetsurf.base.cautions import warn
from jetsurf.base.drawing import as_text, given_or_current
from jetsurf.base.errors import JetsurfError
from jetsurf.base.pairs import Pair, ScorePair
from jetsurf.base.rows import are_labels_of
from jetsurf.stats.calibration import check_calibration
from jetsurf.stats.class_scores import scores_by_pair
from jetsurf.stats.event_weights import relative_weights
from jetsurf.stats.roc import Curve, as_scores

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CALIBRATED_JETS = 100_000  # at most, a side


class Curves(dict[str, Curve]):
    """What `jetsurf.roc` gives for many classes: a `Curve` for each pair, by keys such as "W:qcd"."""

    def __repr__(self) -> str:
        return "\n".join(f"{key}: AUC {x.auc_estimate()}, R50 {x.rejection(0.5)}" for key, x in self.items())

    def table(self, efficiencies: Sequence[float] = (0.3, 0.5, 0.8)) -> list[dict[str, Any]]:
        """Rows for `pandas.DataFrame`: those of `Curve.table` for every pair, with its AUC."""
        return [{"pair": key, "auc": x.auc} | row for key, x in self.items() for row in x.table(efficiencies)]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw every curve on a matplotlib `Axes`, by default the current one, and return it."""
        ax = given_or_current(ax)
        for key, curve in self.items():
            curve.plot(ax, label=as_text(key))
        return ax


def _is_calibrated(log_ratio: Pair) -> bool:
    signal, background = (side[:: 1 + len(side) // _CALIBRATED_JETS] for side in log_ratio)
    check = check_calibration("the log ratio's calibration", signal, background)
    if check.outcome == "failed":
        warn(f"The curve is counted, since the ratio is not exact: {check.deciding[0]}.")
    elif check.conditions[0].found is None:
        warn("The curve is counted, since too few jets overlap to check the ratio. To vouch for it, give checked=True.")
    else:
        return True
    return False


def _as_event_weights(given: Any, scores: Pair) -> Pair:
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise JetsurfError("event_weights must be a pair: the signal's weights, and then the background's")
    signal, background = (
        np.ones(len(side)) if weights is None else as_scores(weights, name, "event weight")
        for weights, side, name in zip(given, scores, ("signal", "background"), strict=True)
    )
    return signal, background


@overload
def roc(
    signal: Any,
    background: Any,
    *,
    event_weights: tuple[Any, Any] | None = ...,
    exact: bool = ...,
    log_ratio: tuple[Any, Any] | None = ...,
    checked: bool = ...,
) -> Curve: ...


@overload
def roc(
    signal: Any,
    background: str | None = ...,
    *,
    labels: Any,
    classes: Sequence[str] | None = ...,
    pairs: Sequence[str | Sequence[str]] | None = ...,
    event_weights: Any = ...,
) -> Curves: ...


def roc(
    signal: Any,
    background: Any = None,
    *,
    event_weights: Any = None,
    exact: bool = False,
    log_ratio: tuple[Any, Any] | None = None,
    checked: bool = False,
    labels: Any = None,
    classes: Sequence[str] | None = None,
    pairs: Sequence[str | Sequence[str]] | None = None,
) -> Curve | Curves:
    """The ROC curve of a score that is high for signal. Ties and ±inf are legal; NaN is an error.

    With `labels`, it takes all classes at once, and gives `Curves`: every class against the background, or the `pairs`.

    Args:
        signal, background: the scores of the signal jets, and those of the background jets. With `labels`, the first
            is each jet's probability or logit for each class, and the second the background's name, if it is not QCD.
        event_weights: how much each jet counts, for the signal and for the background. Either may be None. They may
            be negative, and only their proportions within a class matter. With `labels`, one for each jet.
        exact: the scores are ln p(signal) - ln p(background) of the very densities that the jets were drawn
            from, so ratio weights hold. They reach rejections far beyond the number of jets.
        log_ratio: that exact ratio for the signal and the background jets, to weight any other score with.
        checked: you have held that ratio against its sampler. Without this, a ratio whose calibration fails, or
            whose classes do not overlap, gives a counted curve and a warning.
        labels: each jet's class, as a name or as an index into `classes`.
        classes: the names of the outputs' columns, unless the outputs are a dictionary by class.
        pairs: signals and backgrounds, as in `["W:Z", "Hbb:qcd"]`.

    >>> roc([3, 2, 1, 0], [2.5, -1, -1, -2]).rejection(0.5).value
    4.0
    """
    if labels is not None:
        if exact or log_ratio is not None:
            raise JetsurfError("ratio weights go with one pair of classes: the signal's scores, and the background's")
        weights = None if event_weights is None else as_scores(event_weights, "given", "event weight")
        by_pair = scores_by_pair(
            signal, labels, classes, None if background is None else str(background), pairs, weights
        )
        return Curves({key: Curve(each) for key, each in by_pair.items()})
    if background is None or isinstance(background, str) or classes or pairs:
        raise JetsurfError(
            "roc takes the signal's scores and the background's, or outputs for all classes with `labels`"
        )
    scores = as_scores(signal, "signal"), as_scores(background, "background")
    if are_labels_of(*scores) or are_labels_of(*scores[::-1]):
        raise JetsurfError(
            "these look like labels and scores, but roc takes the signal's scores and then the background's: "
            "call roc(scores[labels == 1], scores[labels == 0])"
        )
    if event_weights is not None:
        scores = ScorePair(scores, _as_event_weights(event_weights, scores))
        if (exact or log_ratio is not None) and relative_weights(scores):
            raise JetsurfError("ratio weights hold only for whole samples of a density, which have no event weights")
    if log_ratio is None:
        return Curve(scores, scores if exact and (checked or _is_calibrated(scores)) else None)
    ratios = as_scores(log_ratio[0], "signal"), as_scores(log_ratio[1], "background")
    if exact or [len(side) for side in ratios] != [len(side) for side in scores]:
        raise JetsurfError("log_ratio goes without exact=True, and needs one value for each score")
    return Curve(scores, ratios if checked or _is_calibrated(ratios) else None)
