"""Reading and checking the input of a study, and declaring its stages."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from jetsurf.base import maxima
from jetsurf.base.errors import JetsurfError
from jetsurf.base.files import digest
from jetsurf.base.progress import say
from jetsurf.base.settings import check_names
from jetsurf.evaluation.curves import DEFAULT_POINT
from jetsurf.evaluation.given_pairs import read_for_pairs
from jetsurf.evaluation.ratio import RatioChecks
from jetsurf.evaluation.results import GivenJets, Scope, named_inputs
from jetsurf.evaluation.serialising import WorkingPoint
from jetsurf.evaluation.two_sample import SIDES
from jetsurf.io.reading import stream
from jetsurf.jets.class_pairs import ClassPair
from jetsurf.jets.classes import class_key
from jetsurf.jets.units import check_same_unit
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.stages import Stages
from jetsurf.studies import compare
from jetsurf.studies.definition import Conclusion, Context, Declared, DeclaredPair, StagesFor
from jetsurf.studies.limit import pairs
from jetsurf.studies.request import Request, over_preset
from jetsurf.studies.settings import StudySettings, TwoClassSettings
from jetsurf.training.processes import Processes
from jetsurf.workflow.study_input import StudyInput, common_cap


@dataclass(frozen=True)
class Prepared:
    """A study whose stages are known, and have yet to run."""

    name: str
    settings: StudySettings
    scope: Scope
    stages: Stages
    parts: Mapping[str, Conclusion]
    point: WorkingPoint = DEFAULT_POINT
    checked: Mapping[str, Lazy[RatioChecks]] = field(default_factory=dict)
    has_verdict: bool = False
    pairs: Mapping[ClassPair, DeclaredPair] = field(default_factory=dict)


def _spelled(labels: Mapping[str, str], classes: Sequence[str], taggers: Iterable[str]) -> dict[str, str]:
    """Under the names that the results have, since a class may be given in any spelling."""
    names = {class_key(name): name for name in classes}
    spelled = {key if key in taggers else names.get(class_key(key), key): text for key, text in labels.items()}
    check_names(spelled, [*classes, *taggers], "class or tagger in labels")
    return spelled


def _declare_on_jets(
    request: Request, data: Any, stages_for: StagesFor, processes: Processes
) -> tuple[TwoClassSettings, Declared]:
    given = StudyInput(request, data, processes)
    labels = _spelled(given.settings.labels, given.known_classes, request.taggers)
    settings = given.settings.model_copy(update={"cap": given.cap, "labels": labels})
    scope, stages = given.scope(), stages_for(given.pairs[0])
    parts = {name: request.study.parts[name] for name in request.parts}
    context: Context[Any] = Context(stages, settings, given.real, other_features=given)
    if given.has_many:
        pairs.check_parts(request.parts)
        by_pair = {}
        if request.taggers:
            by_pair = read_for_pairs(given.tagger_reader(stages), given.classes, given.pairs, request.taggers)
        return settings, pairs.declare(replace(context, pairs=given.pairs), scope, parts, by_pair)
    taggers = {name: given.tagger_reader(stages).read(name, tagger) for name, tagger in request.taggers.items()}
    context = replace(context, taggers=taggers)
    return settings, Declared(scope, stages, {name: part(context) for name, part in parts.items()}, context.checked)


def prepare_study(request: Request, data: Any, device: str, tensorboard: bool = False) -> Prepared:
    settings, study, data = request.settings, request.study, request.data or None if data is None else data

    def stages_for(pair: tuple[str, str]) -> Stages:
        return Stages(pair, settings.seed, device, tensorboard)

    if study.without_jets:
        if data is not None:
            raise JetsurfError(f"the study {request.name} makes its own data, and takes none")
        found = study.without_jets(settings, stages_for)
    elif data is None:
        raise JetsurfError("the study needs jets; give them with --data, or as `data` in its TOML file")
    else:
        settings, found = _declare_on_jets(request, data, stages_for, Processes.join(device))
    point = WorkingPoint(settings.efficiency)
    return Prepared(
        request.name,
        settings,
        found.scope,
        found.stages,
        found.parts,
        point,
        found.checked,
        study.has_verdict,
        found.pairs,
    )


def prepare_comparison(real: Any, generated: Any, changes: Mapping[str, Any], device: str) -> Prepared:
    asked = compare.CompareSettings.parse(over_preset(compare.PRESETS, changes))
    asked, sides = compare.as_inputs(asked, stream(real), stream(generated))
    say("Read the jets ...")
    censuses = [Processes.join(device).census(side) for side in sides]
    named = zip(SIDES, censuses, strict=True)
    check_same_unit(
        {f"{side} {name}".strip(): scale for side, census in named for name, scale in census.scales.items()}
    )
    settings = asked.model_copy(update={"cap": common_cap(asked.cap, *censuses)})
    matched = compare.matched_classes(*sides)
    chosen = {name: compare.choose_jets(name, streams, settings) for name, streams in matched.items()}
    counts = {side: census.jets for side, census in zip(SIDES, censuses, strict=True)}
    cap = settings.cap if settings.cap < maxima.CONSTITUENTS else None
    given = GivenJets(counts, digest(*(census.fingerprint for census in censuses)))
    scope = Scope(*SIDES, cap, given, features=named_inputs(asked.features or ()))
    stages = Stages(SIDES, settings.seed, device)
    return Prepared("compare", settings, scope, stages, {"classes": compare.declare(stages, settings, chosen)})
