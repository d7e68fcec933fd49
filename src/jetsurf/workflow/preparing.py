"""Reading and checking the input of a study, and declaring its stages."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from jetsurf.base import maxima
from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError
from jetsurf.base.files import digest
from jetsurf.base.progress import say
from jetsurf.base.settings import check_names
from jetsurf.evaluation.curves import DEFAULT_POINT
from jetsurf.evaluation.given_taggers import TaggerReader
from jetsurf.evaluation.ratio import RatioChecks
from jetsurf.evaluation.results import GivenJets, Scope
from jetsurf.evaluation.serialising import WorkingPoint
from jetsurf.evaluation.two_sample import SIDES
from jetsurf.io.copies import refuse_rotations_in_space
from jetsurf.io.reading import stream
from jetsurf.io.stream import Census, only_classes
from jetsurf.jets.caps import lowest_cap
from jetsurf.jets.classes import choose_pair, class_index, class_key
from jetsurf.jets.units import check_same_unit
from jetsurf.pipeline.given_jets import COMPARED, GivenTest
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.selection import RealJets, Sample
from jetsurf.pipeline.stages import Stages
from jetsurf.studies import compare
from jetsurf.studies.definition import Conclusion, Context, Declared, StagesFor
from jetsurf.studies.request import Request, over_preset
from jetsurf.studies.settings import StudySettings, TwoClassSettings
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


def _census(real: RealJets, settings: TwoClassSettings, cap: int, processes: Processes) -> Census:
    if settings.windows() and not processes.on_rank_zero(lambda: any(True for _ in real.jets)):
        raise JetsurfError(f"no jet lies in the window of {' and '.join(settings.windows())}, in GeV")
    census = real.census(cap)
    census.check_labelled()
    return census


def _test_census(test: GivenTest, settings: TwoClassSettings, pair: Sequence[str], processes: Processes) -> Census:
    try:
        census = _census(RealJets(test.in_windows, processes.census), settings, maxima.CONSTITUENTS, processes)
        for name in pair:
            class_index(census.classes, name)
    except JetsurfError as error:
        raise JetsurfError(f"the test jets: {error}") from error.__cause__
    return census


def _spelled(labels: Mapping[str, str], classes: Sequence[str], taggers: Iterable[str]) -> dict[str, str]:
    """Under the names that the results have, since a class may be given in any spelling."""
    names = {class_key(name): name for name in classes}
    spelled = {key if key in taggers else names.get(class_key(key), key): text for key, text in labels.items()}
    check_names(spelled, [*classes, *taggers], "class or tagger in labels")
    return spelled


def _declare_on_jets(
    request: Request, data: Any, stages_for: StagesFor, processes: Processes
) -> tuple[TwoClassSettings, Declared]:
    asked = request.settings
    real = RealJets(stream(data, **request.reading).map(asked.select), processes.census)
    test = None if request.test is None else GivenTest(request.test, request.reading, asked.select)
    say("Read the jets ...")
    census = _census(real, asked, asked.cap, processes)
    pair = choose_pair(census.classes, asked.signal, asked.background)
    census.check_same_unit(pair)
    real.classes = [name for name in census.classes if name in pair]
    tested = [_test_census(test, asked, pair, processes)] if test else []
    for each in tested:
        scales = {f"test {name}": each.scales[each.classes[class_index(each.classes, name)]] for name in pair}
        check_same_unit(scales | {f"training {name}": census.scales[name] for name in pair})
    processes.on_rank_zero(lambda: refuse_rotations_in_space(chain(real.jets, test.in_windows if test else ())))

    cap, labels = _common_cap(asked.cap, census, *tested), _spelled(asked.labels, census.classes, request.taggers)
    settings, stages = asked.model_copy(update={"cap": cap, "labels": labels}), stages_for(pair)
    counts = {name: census.counts[name] for name in pair}
    scope, taggers = Scope(*pair, cap, GivenJets(counts, census.fingerprint), settings.windows()), {}
    if test:
        training = real.jets.map(lambda jets: only_classes(jets.leading(COMPARED), pair))
        stored_cap = lowest_cap(real.cut_below(max(asked.cap, COMPARED)), tested[0].cap)
        rows = processes.on_rank_zero(lambda: test.find_rows(pair, training, stored_cap))
        real.test = Sample(test.kept(rows, real.classes), digest(tested[0].fingerprint, real.classes, "test"))
        real.test_cap = tested[0].cap
        counts = dict(zip(pair, map(len, rows.by_role(rows.ids)), strict=True))
        if min(counts.values()) < 2:
            raise JetsurfError(f"too few test jets: {counts}")
        scope = replace(scope, test=GivenJets(counts, tested[0].fingerprint))
        reader = TaggerReader(stages, test, rows, real.test, cap)
        taggers = {name: reader.read(name, tagger) for name, tagger in request.taggers.items()}
    context = Context(stages, settings, real, taggers=taggers)
    parts = {name: request.study.parts[name](context) for name in request.parts}
    return settings, Declared(scope, stages, parts, context.checked)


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
        request.name, settings, found.scope, found.stages, found.parts, point, found.checked, study.has_verdict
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
