"""Reading and checking the input of a study, and declaring its stages."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from jetsurf.base import maxima
from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError
from jetsurf.base.files import digest
from jetsurf.base.progress import say
from jetsurf.evaluation.curves import DEFAULT_POINT
from jetsurf.evaluation.ratio import RatioChecks
from jetsurf.evaluation.results import GivenJets, Scope
from jetsurf.evaluation.serialising import WorkingPoint
from jetsurf.evaluation.two_sample import SIDES
from jetsurf.io.copies import refuse_rotations_in_space
from jetsurf.io.reading import stream
from jetsurf.io.stream import Census
from jetsurf.jets.classes import choose_pair
from jetsurf.jets.units import check_same_unit
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.selection import RealJets
from jetsurf.pipeline.stages import Stages
from jetsurf.studies import compare, gaussian
from jetsurf.studies.definition import Conclusion, Context
from jetsurf.studies.request import Request, over_preset
from jetsurf.studies.settings import StudySettings
from jetsurf.training.processes import Processes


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


def _common_cap(asked: int, *censuses: Census) -> int:
    cap = min(asked, *(census.cap or asked for census in censuses))
    if cap < asked and any(census.slots > cap for census in censuses):
        warn(f"Some jets were cut to {cap} constituents, so the leading {cap} of all are used.")
    return cap


def _prepare_toys(settings: gaussian.GaussianSettings, device: str, tensorboard: bool) -> Prepared:
    points = GivenJets(dict.fromkeys(gaussian.CLASSES, settings.train_points), gaussian.training_points(settings).key)
    scope = Scope(*gaussian.CLASSES, settings.cap, points, features=())
    stages = Stages(scope.pair, settings.seed, device, tensorboard)
    conclude, checks = gaussian.declare(stages, settings)
    point = WorkingPoint(settings.efficiency)
    return Prepared("gaussian", settings, scope, stages, {"toys": conclude}, point, {checks.name: checks})


def prepare_study(request: Request, data: Any, device: str, tensorboard: bool = False) -> Prepared:
    given, asked, processes = data is not None or bool(request.data), request.settings, Processes.join(device)
    if isinstance(asked, gaussian.GaussianSettings):
        if given:
            raise JetsurfError(f"the study {request.name} makes its own data, and takes none")
        return _prepare_toys(asked, device, tensorboard)
    if not given:
        raise JetsurfError("the study needs jets; give them with --data, or as `data` in its TOML file")
    jets = stream(request.data if data is None else data, **request.reading)
    real = RealJets(jets.map(asked.select), processes.census)
    say("Read the jets ...")
    if asked.windows() and not processes.on_rank_zero(lambda: any(True for _ in real.jets)):
        raise JetsurfError(f"no jet lies in the window of {' and '.join(asked.windows())}, in GeV")
    census = real.census(asked.cap)
    census.check_labelled()
    pair = choose_pair(census.classes, asked.signal, asked.background)
    census.check_same_unit(pair)
    processes.on_rank_zero(lambda: refuse_rotations_in_space(real.jets))
    settings = asked.model_copy(update={"cap": _common_cap(asked.cap, census)})
    real.classes = [name for name in census.classes if name in pair]
    counts = {name: census.counts[name] for name in pair}
    scope = Scope(*pair, settings.cap, GivenJets(counts, census.fingerprint), settings.windows())
    context = Context(Stages(pair, settings.seed, device, tensorboard), settings, real)
    parts = {name: request.study.parts[name](context) for name in request.parts}
    return Prepared(
        request.name, settings, scope, context.stages, parts, context.point, context.checked, request.study.has_verdict
    )


def prepare_comparison(real: Any, generated: Any, changes: Mapping[str, Any], device: str) -> Prepared:
    asked = compare.CompareSettings.parse(over_preset(compare.PRESETS, changes))
    sides = stream(real), stream(generated)
    say("Read the jets ...")
    censuses = [Processes.join(device).census(side) for side in sides]
    named = zip(SIDES, censuses, strict=True)
    check_same_unit(
        {f"{side} {name}".strip(): scale for side, census in named for name, scale in census.scales.items()}
    )
    settings = asked.model_copy(update={"cap": _common_cap(asked.cap, *censuses)})
    matched = compare.matched_classes(*sides)
    chosen = {name: compare.choose_jets(name, streams, settings) for name, streams in matched.items()}
    counts = {side: census.jets for side, census in zip(SIDES, censuses, strict=True)}
    cap = settings.cap if settings.cap < maxima.CONSTITUENTS else None
    scope = Scope(*SIDES, cap, GivenJets(counts, digest(*(census.fingerprint for census in censuses))))
    stages = Stages(SIDES, settings.seed, device)
    return Prepared("compare", settings, scope, stages, {"classes": compare.declare(stages, settings, chosen)})
