"""Batches side by side on a CPU. A small network's operations are too short to be shared well between threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context

import torch

_MOST_AT_ONCE = 8  # more would wait for Python's lock


def side_by_side[T](jobs: Iterable[Callable[[], T]], count: int) -> Iterator[T]:
    """The results, in order and without gradients. Up to `count` jobs run at once, and share PyTorch's threads."""
    threads = torch.get_num_threads()
    if (count := min(count, threads, _MOST_AT_ONCE)) <= 1:
        yield from (job() for job in jobs)
        return
    pool = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(threads // count,))
    started: deque[Future[T]] = deque()
    try:
        for job in jobs:
            started.append(pool.submit(copy_context().run, torch.inference_mode()(job)))
            if len(started) > count:
                yield started.popleft().result()
        yield from (each.result() for each in started)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # which is also the number for threads that start later
