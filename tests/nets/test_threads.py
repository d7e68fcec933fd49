import threading
from functools import partial

import numpy as np
import pytest
import torch

from jetsurf.nets.threads import side_by_side


@pytest.fixture
def two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


def test_jobs_run_at_once_on_one_thread_each_and_keep_their_order(two_threads):
    both = threading.Barrier(2, timeout=60)

    def job(number):
        both.wait()
        return number, torch.get_num_threads(), torch.is_grad_enabled()

    assert list(side_by_side((partial(job, k) for k in range(6)), 6)) == [(k, 1, False) for k in range(6)]


def test_a_failure_arrives_and_leaves_the_threads_as_they_were(two_threads):
    before, later = threading.active_count(), []
    with pytest.raises(ZeroDivisionError):
        list(side_by_side([lambda: 1, lambda: 1 / 0, *[lambda: 1] * 5], 7))
    assert threading.active_count() == before
    (thread := threading.Thread(target=lambda: later.append(torch.get_num_threads()))).start()
    thread.join()
    assert (torch.get_num_threads(), *later) == (2, 2)


@pytest.mark.parametrize("kind", ["continuous", "tagger", "pairwise"])
def test_scores_do_not_depend_on_the_threads(kind, trained, jets, monkeypatch, request):
    monkeypatch.setenv("JETSURF_BATCH", "300")
    model = trained(kind)
    alone = model.score(jets, "top", "qcd")
    request.getfixturevalue("two_threads")
    assert model.batches_at_once(2) == 2
    assert np.array_equal(model.score(jets, "top", "qcd"), alone)


def test_a_sample_is_the_same_in_parts(trained, request):
    model = trained("continuous").double()
    alone, log_prob = model.sample_with_log_prob(3000, "top")
    request.getfixturevalue("two_threads")
    in_parts, gathered = model.sample_with_log_prob(3000, "top")
    np.testing.assert_allclose(in_parts.columns, alone.columns, atol=1e-5)
    np.testing.assert_allclose(gathered, log_prob, atol=1e-6)
