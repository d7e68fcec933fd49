"""The limit study on many classes. Its models learn all of them, and each pair gets an answer."""

from collections.abc import Callable, Mapping, Sequence

from jetsurf.base.errors import JetsurfError
from jetsurf.evaluation.given_taggers import GivenScores
from jetsurf.evaluation.results import Scope
from jetsurf.jets.class_pairs import ClassPair
from jetsurf.pipeline.graph import Lazy
from jetsurf.studies.definition import Conclusion, Declared, DeclaredPair
from jetsurf.studies.limit.models import Limit

_BY_CLASS = ("tests",)
_BY_PAIR = ("bound", "optimum", "limit", "caps", "features")

Taggers = Mapping[ClassPair, Mapping[str, Lazy[GivenScores]]]


def check_parts(parts: Sequence[str]) -> None:
    if others := [name for name in parts if name not in (*_BY_CLASS, *_BY_PAIR)]:
        raise JetsurfError(f"{others[0]} is for two classes only; choose them with --signal and --background")


def declare(
    study: Limit, scope: Scope, parts: Mapping[str, Callable[[Limit], Conclusion]], taggers: Taggers
) -> Declared:
    pairs = {}
    for pair in study.pairs:
        own = study.of_pair(pair, taggers.get(pair, {}), {})
        pairs[pair] = DeclaredPair({name: part(own) for name, part in parts.items() if name in _BY_PAIR}, own.checked)
    by_class = {name: part(study) for name, part in parts.items() if name in _BY_CLASS}
    return Declared(scope, study.stages, by_class, pairs=pairs)
