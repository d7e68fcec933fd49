"""Several scores of the same jets, made into one that estimates their log likelihood ratio."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit
from scipy.stats import rankdata

from jetsurf.base.errors import JetsurfError
from jetsurf.base.pairs import Pair, ScorePair, like, masses_of, rows_of
from jetsurf.stats.event_weights import relative_weights, relative_weights_or_ones, same_weights

LARGEST_LOG_RATIO = 30
_NEWTON_STEPS, _LONGEST_STEP, _CONVERGED = 100, 0.5, 1e-7
_PRIOR_ERROR = 1  # of each weight, about an even mean. It matters only for a few dozen jets


def fit_logistic(features: Pair, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights w for which `features @ w` is the log ratio of signal to background, and their covariance.

    Each side's features are (jets, weights). With event weights u, the covariance is H⁻¹ (Σ u² g gᵀ) H⁻¹, for the
    curvature H and each jet's gradient g.
    """
    x, is_signal = np.concatenate(features), np.repeat([1, 0], [len(side) for side in features])
    log_odds, weights = np.log(len(features[0]) / len(features[1])), start.astype(float)
    event_weights, prior = relative_weights(features), np.eye(len(start)) / _PRIOR_ERROR**2
    counts = np.concatenate(event_weights) if event_weights else np.ones(len(x))
    for _ in range(_NEWTON_STEPS):
        chance = expit(x @ weights + log_odds)
        spread = chance * (1 - chance)
        curvature = (x.T * (counts * spread)) @ x
        if counts.min() < 0 and np.linalg.eigvalsh(curvature)[0] < 0:  # Newton's step would lead uphill
            curvature = (x.T * (np.abs(counts) * spread)) @ x
        covariance = np.linalg.inv(curvature + prior)
        step = covariance @ (x.T @ (counts * (is_signal - chance)) - (weights - start) / _PRIOR_ERROR**2)
        weights += step / max(1, np.abs(step).max() / _LONGEST_STEP)
        if np.abs(step).max() < _CONVERGED:
            break
    if event_weights:
        covariance = covariance @ ((x.T * (counts * (is_signal - chance)) ** 2) @ x + prior) @ covariance
    return weights, covariance


def on_scale_of(reference: Pair, scores: Pair) -> ScorePair:
    """Each jet gets the reference's value at its own rank, so probabilities and logits mix. No label is used."""
    values = np.sort(np.concatenate(reference)).clip(-LARGEST_LOG_RATIO, LARGEST_LOG_RATIO)
    matched = np.interp(rankdata(np.concatenate(scores)) - 1, np.arange(len(values)), values)
    return like(reference, (matched[: len(scores[0])], matched[len(scores[0]) :]))


def stacked(scores: Sequence[Pair]) -> ScorePair:
    """A weighted mean of scores, of which the first is about a log ratio.

    Even rows get the weights that fit the odd rows, and odd rows those of the even, so no jet's label sets its score.
    """
    if not all(same_weights(scores[0], each) for each in scores):
        raise JetsurfError("scores of the same jets must have the same event weights")
    matched = [on_scale_of(scores[0], each) for each in scores]
    signal, background = (np.stack([np.ones_like(side[0]), *side], axis=1) for side in zip(*matched, strict=True))
    even_mean, result = np.array([0, *[1 / len(scores)] * len(scores)]), (signal[:, 0].copy(), background[:, 0].copy())
    for half in (0, 1):
        weights, _ = fit_logistic(rows_of(like(scores[0], (signal, background)), slice(1 - half, None, 2)), even_mean)
        result[0][half::2], result[1][half::2] = signal[half::2] @ weights, background[half::2] @ weights
    return like(scores[0], result)


def joined(parts: Sequence[Pair]) -> ScorePair:
    """Scores of different jets, one after the other. A part counts by its jets, whatever its event weights' scale."""

    def join(pairs: Sequence[Pair]) -> Pair:
        return np.concatenate([pair[0] for pair in pairs]), np.concatenate([pair[1] for pair in pairs])

    weights = join([*map(relative_weights_or_ones, parts)]) if any(map(relative_weights, parts)) else None
    masses = [found for part in parts if (found := masses_of(part))]
    return ScorePair(join(parts), weights, join(masses) if masses else None)
