import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetsurf.stats.row_order import Order, judge_order


def sample(seed, count, shared, unseen, noise):
    """Observables that separate by 2, and a score of `shared` times their best sum, and of something else."""
    rng, shift = np.random.default_rng(seed), np.array([1, 0])[:, None]
    observables = rng.normal(size=(2, count, 4)) + shift[..., None]
    other = rng.normal(size=(2, count)) + unseen * shift
    return shared * observables.sum(axis=2) / 2 + noise * other, observables, np.zeros((2, count), int)


@given(st.integers(0, 999), st.sampled_from([3, 30, 300, 3000]), st.floats(0.1, 8), st.floats(0, 2), st.booleans())
def test_scores_in_order_are_never_refused_however_weak_or_coarse(seed, count, noise, unseen, as_cut):
    scores, *rest = sample(seed, count, 1, unseen / max(noise, 1), noise)
    scores = (scores > np.median(scores)).astype(float) if as_cut else scores
    assert judge_order(scores, *rest) is not Order.SHUFFLED


@pytest.mark.parametrize("rows", [slice(0, 6000), slice(4500, 6000), slice(0, 1500)])
def test_shuffled_rows_of_one_class_are_found(rows):
    scores, *rest = sample(0, 6000, 1, 1, 1)
    assert judge_order(scores, *rest) is Order.FOLLOWS
    np.random.default_rng(1).shuffle(scores[0, rows])
    assert judge_order(scores, *rest) is Order.SHUFFLED


def test_few_jets_cannot_tell():
    assert judge_order(*sample(0, 30, 0, 2, 1)) is Order.UNKNOWN
    assert judge_order(*sample(0, 3000, 0, 0, 1)) is Order.SHUFFLED
