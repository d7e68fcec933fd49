"""Several scores of the same jets, made into one that estimates their log likelihood ratio."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit
from scipy.stats import rankdata

from jetsurf.stats.roc import Pair

LARGEST_LOG_RATIO = 30
_NEWTON_STEPS, _LONGEST_STEP, _CONVERGED = 100, 0.5, 1e-7
_PRIOR_ERROR = 1  # of each weight, about an even mean. It matters only for a few dozen jets


def fit_logistic(features: Pair, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights w for which `features @ w` is the log ratio of signal to background, and their covariance.

    Each side's features are (jets, weights).
    """
    x, is_signal = np.concatenate(features), np.repeat([1, 0], [len(side) for side in features])
    log_odds, weights = np.log(len(features[0]) / len(features[1])), start.astype(float)
    for _ in range(_NEWTON_STEPS):
        chance = expit(x @ weights + log_odds)
        covariance = np.linalg.inv((x.T * (chance * (1 - chance))) @ x + np.eye(len(start)) / _PRIOR_ERROR**2)
        step = covariance @ (x.T @ (is_signal - chance) - (weights - start) / _PRIOR_ERROR**2)
        weights += step / max(1, np.abs(step).max() / _LONGEST_STEP)
        if np.abs(step).max() < _CONVERGED:
            break
    return weights, covariance


def on_scale_of(reference: Pair, scores: Pair) -> Pair:
    """Each jet gets the reference's value at its own rank, so probabilities and logits mix. No label is used."""
    values = np.sort(np.concatenate(reference)).clip(-LARGEST_LOG_RATIO, LARGEST_LOG_RATIO)
    matched = np.interp(rankdata(np.concatenate(scores)) - 1, np.arange(len(values)), values)
    return matched[: len(scores[0])], matched[len(scores[0]) :]


def stacked(scores: Sequence[Pair]) -> Pair:
    """A weighted mean of scores, of which the first is about a log ratio.

    Even rows get the weights that fit the odd rows, and odd rows those of the even, so no jet's label sets its score.
    """
    matched = [on_scale_of(scores[0], each) for each in scores]
    signal, background = (np.stack([np.ones_like(side[0]), *side], axis=1) for side in zip(*matched, strict=True))
    even_mean, result = np.array([0, *[1 / len(scores)] * len(scores)]), (signal[:, 0].copy(), background[:, 0].copy())
    for half in (0, 1):
        weights, _ = fit_logistic((signal[1 - half :: 2], background[1 - half :: 2]), even_mean)
        result[0][half::2], result[1][half::2] = signal[half::2] @ weights, background[half::2] @ weights
    return result


def joined(parts: Sequence[Pair]) -> Pair:
    """Scores of different jets, one after the other."""
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])
