"""The user's own taggers in a study of many classes, as scores for each pair."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jetsurf.base.errors import JetsurfError
from jetsurf.evaluation.given_taggers import PATH, GivenScores, TaggerReader
from jetsurf.evaluation.many_classes import against
from jetsurf.io.score_rows import ScoreRows
from jetsurf.jets import Jets
from jetsurf.jets.class_pairs import ClassPair, pair_key, parse_pair
from jetsurf.jets.classes import UNLABELLED, translate_labels
from jetsurf.pipeline.given_jets import Rows
from jetsurf.pipeline.graph import Lazy

PAIR = "pair"  # in a tagger's table: the only one that it is for
_TWO_COLUMNS = " over "  # in the words for a score that is the ratio of two classes' outputs
_ONE_SCORE = (
    "the study has several pairs of classes, so it needs a column per class, such as score_qcd and score_W, or the "
    'one pair that it is for, as in --tagger NAME=FILE,pair={0} or {{"path": tagger, "pair": "{0}"}}'
)


class _ReaderOfColumns(TaggerReader):
    """One score would be taken for every pair, whichever it was made for."""

    def _refuse(self) -> JetsurfError:
        return JetsurfError(_ONE_SCORE.format(pair_key(self.stages.pair)))

    def _function(self, function: Callable[[Jets], Any]) -> GivenScores:
        raise self._refuse()

    def _array(self, name: str, array: Any, choice: Any) -> GivenScores:
        if isinstance(array, list | tuple) or (getattr(array, "ndim", 1) > 1 and not hasattr(array, "columns")):
            raise self._refuse()  # nothing says which class a column is for
        return super()._array(name, array, choice)

    def _matched(self, name: str, given: ScoreRows, source: str) -> GivenScores:
        if _TWO_COLUMNS not in given.columns:
            raise self._refuse()
        return super()._matched(name, given, source)


def _rows_of_pair(rows: Rows, classes: Sequence[str], pair: ClassPair) -> Rows:
    """From rows whose roles are indices into all `classes`."""
    role = translate_labels(rows.role, classes, pair).astype(np.int8)
    own = role != UNLABELLED
    of_kept = {name: getattr(rows, name) for name in ("ids", "observables", "multiplicity", "weight")}
    of_kept = {name: values if values is None else values[own[rows.kept]] for name, values in of_kept.items()}
    return replace(rows, role=role, in_windows=rows.in_windows & own, kept=rows.kept & own, **of_kept)


def _uses(
    name: str, tagger: Any, classes: Sequence[str], pairs: Sequence[ClassPair]
) -> Iterator[tuple[ClassPair, Any]]:
    """The pairs that a tagger is for, each with the tagger as the reader takes it."""
    options = tagger if isinstance(tagger, Mapping) and PATH in tagger else {}
    try:
        if PAIR in options:
            if (pair := parse_pair(classes, str(options[PAIR]))) not in pairs:
                raise JetsurfError(f"its pair is none of the study's, which are {', '.join(map(pair_key, pairs))}")
            yield pair, {key: value for key, value in options.items() if key != PAIR}
        elif len(pairs) > 1 and {"signal", "background"} & set(options):
            raise JetsurfError("its options `signal` and `background` are those of one pair; name that with `pair`")
        else:
            yield from ((pair, tagger) for pair in pairs)
    except JetsurfError as error:
        raise JetsurfError(f"tagger {name}: {error}") from None


def read_for_pairs(
    reader: TaggerReader, classes: Sequence[str], pairs: Sequence[ClassPair], taggers: Mapping[str, Any]
) -> dict[ClassPair, dict[str, Lazy[GivenScores]]]:
    """`reader` has the test jets of all `classes`."""
    found: dict[ClassPair, dict[str, Lazy[GivenScores]]] = {pair: {} for pair in pairs}
    for name, given in taggers.items():
        uses = list(_uses(name, given, classes, pairs))
        for pair, tagger in uses:
            own = replace(
                reader,
                stages=replace(reader.stages, pair=pair),
                rows=_rows_of_pair(reader.rows, classes, pair),
                whole=reader.whole.only(*pair),
            )
            own = _ReaderOfColumns(**vars(own)) if len(uses) > 1 else own
            found[pair][name] = own.read(f"{name} ({against(pair)})", tagger)
    return found
