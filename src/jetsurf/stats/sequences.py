"""How much of some token sequences turns up in others."""

from collections.abc import Iterable

import numpy as np

from jetsurf.jets.identity import content_ids


def _runs(tokens: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """A hash of every run of consecutive tokens, and the row that it is in. Token 0 is padding."""
    padded = np.pad(tokens.astype(np.uint32), ((0, 0), (0, length)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, length, axis=1)
    whole = windows[..., -1] > 0
    return content_ids(windows[whole]), np.nonzero(whole)[0]


def repeated_runs(tokens: np.ndarray, others: Iterable[np.ndarray], length: int) -> np.ndarray:
    """Per row of `tokens`, how many of its runs of `length` tokens occur anywhere in the pieces `others`.

    >>> repeated_runs(np.array([[1, 2, 3, 0], [4, 2, 1, 0]]), [np.array([[5, 1, 2, 3]])], 2).tolist()
    [2, 0]
    """
    runs, rows = _runs(tokens, length)
    distinct, which = np.unique(runs, return_inverse=True)
    seen = np.zeros(len(distinct), bool)
    for piece in others if len(distinct) else ():
        theirs = np.sort(_runs(piece, length)[0])
        nearest = np.searchsorted(distinct[:-1], theirs)
        seen[nearest[distinct[nearest] == theirs]] = True
    return np.bincount(rows[seen[which]], minlength=len(tokens))
