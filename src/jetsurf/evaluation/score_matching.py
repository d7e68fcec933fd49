"""From the rows of a user's scores to the test jets that they are of."""

from collections.abc import Iterator, Sequence

import numpy as np

from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError
from jetsurf.io.score_rows import ScoreRows
from jetsurf.jets.classes import UNLABELLED
from jetsurf.pipeline.given_jets import Rows


def _selections(rows: Rows) -> Iterator[np.ndarray]:
    """The rows of the test files that a user may have scored: all of them, or what is left after each cut."""
    for chosen in (np.ones(len(rows.role), bool), rows.selected, rows.role != UNLABELLED, rows.in_windows, rows.kept):
        yield chosen
        yield chosen & ~rows.empty


def _by_id(given: ScoreRows, rows: Rows) -> np.ndarray | None:
    """None if the ids are not jetsurf's, as an experiment's own column of that name is not."""
    if given.ids is None:
        return None
    wanted = (rows.ids.view(np.int64) if given.ids.min() < 0 else rows.ids).astype(given.ids.dtype)
    order = np.argsort(given.ids)
    found = order[np.searchsorted(given.ids, wanted, sorter=order) % len(order)]
    missing = np.count_nonzero(given.ids[found] != wanted)
    if missing == len(rows.ids):
        return None
    if missing:
        raise JetsurfError(f"its jet_id lacks {missing:,} of the {len(rows.ids):,} test jets; score all test files")
    in_both_classes = np.isin(rows.ids, np.intersect1d(*rows.by_role(rows.ids)))
    if given.role is not None and ((given.role[found] != rows.role[rows.kept]) & ~in_both_classes).any():
        raise JetsurfError("its labels are not those of the test jets with the same jet_id")
    return found


def _by_class(role: np.ndarray, rows: Rows, pair: Sequence[str]) -> np.ndarray:
    """Each class in its own order, so that files of one class each may come in any."""
    own = np.flatnonzero(role != UNLABELLED)
    counts = np.bincount(role[own], minlength=2)
    for chosen in _selections(rows):
        theirs = np.flatnonzero(chosen & (rows.role != UNLABELLED))
        if not np.array_equal(np.bincount(rows.role[theirs], minlength=2), counts):
            continue
        is_one_class_after_the_other = np.count_nonzero(np.diff(role[own])) == 1
        if not (is_one_class_after_the_other or np.array_equal(role[own], rows.role[theirs])):
            raise JetsurfError(
                "its labels do not follow those of the test jets; keep the order of the files and of their rows, "
                "or add the column jet_id"
            )
        found = np.zeros(len(chosen), np.int64)
        found[theirs[np.argsort(rows.role[theirs], kind="stable")]] = own[np.argsort(role[own], kind="stable")]
        return found[rows.kept]
    expected = [np.count_nonzero(rows.role == index) for index in range(2)]
    raise JetsurfError(
        f"it has scores of {counts[0]:,} {pair[0]} and {counts[1]:,} {pair[1]} jets, "
        f"but the test files have {expected[0]:,} and {expected[1]:,}"
    )


def _by_row(given: ScoreRows, rows: Rows) -> np.ndarray:
    chosen = next((chosen for chosen in _selections(rows) if chosen.sum() == len(given.scores)), None)
    if chosen is None:
        used = f", of which the study uses {len(rows.ids):,}" * (not rows.kept.all())
        raise JetsurfError(
            f"it has {len(given.scores):,} scores, but the test files have {len(rows.role):,} jets{used}"
        )
    found = (np.cumsum(chosen) - 1)[rows.kept]
    if given.labels is not None and np.intersect1d(*rows.by_role(given.labels[found])).size:
        raise JetsurfError("its labels do not follow those of the test jets; keep the order of the files and rows")
    return found


def match_scores(given: ScoreRows, rows: Rows, pair: Sequence[str]) -> tuple[np.ndarray, bool]:
    """The score of each test jet, and whether jet ids prove that it is that jet's."""
    if given.weight_columns and rows.weight is None:
        warn(
            f"{given.weight_columns[0]} beside a tagger's scores looks like event weights, and is not used. "
            "A study takes them from the test jets, which have none."
        )
    by_id = found = _by_id(given, rows)
    if found is None:
        found = _by_row(given, rows) if given.role is None else _by_class(given.role, rows, pair)
    if (bad := found[np.isnan(given.scores[found])]).size:
        raise JetsurfError(f"the score in row {bad[0]} is NaN")
    return given.scores[found], by_id is not None
