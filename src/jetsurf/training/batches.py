"""Shuffled batches from disk, in bounded memory. A step's batch depends on the seed and the step alone."""

import math

import numpy as np

from jetsurf.base.seeds import generator
from jetsurf.training.examples import Examples, Rows

_RUN = 64  # consecutive rows read at once
_WINDOW_BYTES = 2**27


class Batches[E: Examples]:
    """Each epoch shuffles the file's runs of rows, reads them a window at a time, and shuffles the window.

    A window holds thousands of runs from all over the file, so every batch mixes all files and classes.
    """

    def __init__(self, rows: Rows[E], size: int, seed: int) -> None:
        self.rows, self.seed = rows, seed
        self.size = min(size, rows.count)
        self.per_epoch = rows.count // self.size
        windows = math.ceil(4 * rows.width * rows.count / _WINDOW_BYTES)
        whole = math.lcm(self.size, _RUN)
        self._window_rows = whole * math.ceil(rows.count / windows / whole)
        self._loaded: tuple[int, int] | None = None
        self._window: np.ndarray = np.empty(0)
        self._order: np.ndarray = np.empty(0, int)

    def _load(self, epoch: int, window: int) -> None:
        if self._loaded == (epoch, window):
            return
        full, rest = divmod(self.rows.count, _RUN)
        runs = np.append(generator(self.seed, "runs", epoch).permutation(full), np.arange(full, full + bool(rest)))
        per_window = self._window_rows // _RUN
        chosen = np.sort(runs[window * per_window : (window + 1) * per_window])
        self._window = np.empty(0)  # freed before the next is read
        self._window = self.rows.read((chosen * _RUN).tolist(), _RUN)
        self._order = self._shuffled(self._window, generator(self.seed, "window", epoch, window))
        self._loaded = epoch, window

    def _shuffled(self, window: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.permutation(len(window))

    def _examples(self, rows: np.ndarray) -> E:
        return self.rows.decode(self._window[rows])

    def __getitem__(self, step: int) -> E:
        epoch, position = divmod(step, self.per_epoch)
        window, start = divmod(position * self.size, self._window_rows)
        self._load(epoch, window)
        return self._examples(self._order[start : start + self.size])

    def sample(self) -> E:
        """The first window, shuffled: all examples, or some hundred thousand."""
        self._load(0, 0)
        return self._examples(self._order)
