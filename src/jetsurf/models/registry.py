"""The kinds of model, by name."""

import re
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from jetsurf.base import maxima
from jetsurf.base.errors import JetsurfError
from jetsurf.base.settings import check_names
from jetsurf.models.model import Model, ModelSettings

KINDS = {
    "binned": "tokens.binned.Binned",
    "continuous": "continuous.model.Continuous",
    "epic-fm": "flows.epic_fm.EpicFm",
    "gpt": "tokens.gpt.Gpt",
    "pairwise": "taggers.pairwise.PairwiseTagger",
    "particlenet": "taggers.particlenet.ParticleNetTagger",
    "pet": "taggers.pet.PetTagger",
    "tagger": "taggers.quick_tagger.QuickTagger",
    "transformer-fm": "flows.transformer_fm.TransformerFm",
}
FOR_STUDIES = {
    "toy-fm": "flows.gaussian_toy.ToyFlow",
    "unmasked-gpt": "tokens.unmasked_gpt.UnmaskedGpt",
}  # no densities of jets
_TRUTHS = {"prongs": "truths.prongs.Prongs", "shower": "truths.shower.Shower"}
_UNTRAINED = _TRUTHS | {"refined": "refined.Refined"}  # a user's own kind of such a name wins
_OWN: dict[str, type[Model]] = {}


def register[Kind: type[Model]](kind: Kind) -> Kind:
    """Make a subclass of `Density` or `Tagger` known by its `kind`, so that it can be trained, loaded and studied.

    Its methods, and the constants and helpers that they use, are hashed into its cache keys and fingerprints, so
    results from before an edit are not taken for its own.
    """
    if not (isinstance(kind, type) and issubclass(kind, Model)):
        raise JetsurfError(f"a kind of model is a name, or a subclass of jetsurf.Density or Tagger, not {kind!r}")
    name = vars(kind).get("kind")
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w.-]{0,63}", name)) or name in KINDS | FOR_STUDIES:
        raise JetsurfError(f"{kind.__name__} needs a `kind` of its own: a new name of letters, digits and hyphens")
    _OWN[name] = kind
    return kind


def model_type(kind: str | type[Model]) -> type[Model]:
    if not isinstance(kind, str):
        return register(kind)
    if kind in _OWN:
        return _OWN[kind]
    if kind not in FOR_STUDIES | _UNTRAINED:
        check_names([kind], [*KINDS, *_OWN], "model")
    return _imported((KINDS | FOR_STUDIES | _UNTRAINED)[kind])


def truth_by_name(name: str, changes: Mapping[str, Any]) -> Model | None:
    """The truth with a name such as "prongs-100", or None if the name is not that of a kind of truth."""
    if name.rstrip("0123456789").removesuffix("-").removesuffix("-full") not in _TRUTHS:
        return None
    return _imported("truths.named.named_truth")(name, **changes)


def _imported(path: str) -> Any:
    module, name = path.rsplit(".", 1)
    return getattr(import_module(f"jetsurf.models.{module}"), name)


def check_size(kind: type[Model], settings: ModelSettings, classes: int) -> None:
    """Refuse a model past the size limit, before any memory is spent."""
    maxima.check(classes, maxima.CLASSES, "classes")
    maxima.check(kind.rough_size(settings, classes), maxima.PARAMETERS, "parameters")


def build[Built: Model](
    kind: type[Built], settings: ModelSettings, classes: Sequence[str], statistics: dict[str, Any], **wrapped: Model
) -> Built:
    check_size(kind, settings, len(classes))
    return kind(settings, classes, statistics, **wrapped)
