"""The limit study on jets of known truths: does its interval hold them?"""

from typing import Annotated, Self

from pydantic import Field, model_validator

from jetsurf.base.errors import JetsurfError
from jetsurf.base.files import digest
from jetsurf.base.seeds import derive_seed
from jetsurf.base.settings import Listed, check_names
from jetsurf.evaluation.limit import Coverage, Truthful
from jetsurf.evaluation.results import GivenJets, Scope
from jetsurf.evaluation.surrogate import Surrogate
from jetsurf.io.stream import JetStream
from jetsurf.jets import concatenate
from jetsurf.models.truths.named import TRUTHS, named_truth
from jetsurf.models.truths.truth import Truth
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.selection import RealJets
from jetsurf.pipeline.stages import Stages
from jetsurf.studies.definition import Context, Declared, StagesFor, Study
from jetsurf.studies.limit import settings as limit
from jetsurf.studies.limit.answer import answer, intervals

_PAIR = "top", "qcd"
_MOST_RUNS, _MOST_JETS = 100, 2_000_000


class CoverageSettings(limit.LimitSettings):
    """Run k has the truth `truths[k]`, and `jets[k]` jets a class. A single number of jets serves all."""

    truths: Annotated[tuple[str, ...], Listed, Field(min_length=1, max_length=_MOST_RUNS)]
    jets: Annotated[tuple[Annotated[int, Field(ge=100, le=_MOST_JETS)], ...], Listed]

    @model_validator(mode="after")
    def _runs_are_whole(self) -> Self:
        check_names(self.truths, TRUTHS, "truth")
        if len(self.jets) not in (1, len(self.truths)):
            raise JetsurfError(f"give one number of `jets`, or one for each of the {len(self.truths)} `truths`")
        if self.scans or not self.estimates or self.windows() or self.signal or self.background or self.pairs:
            raise JetsurfError("coverage runs the whole method on whole truths; it takes no scans, windows or classes")
        if self.features is not None or self.flatten or self.decorrelate:
            raise JetsurfError(
                "a truth's optimum is that of its jets as they are, with all their features, so coverage "
                "takes no `features`, `flatten` or `decorrelate`"
            )
        if self.cap < max(named_truth(name).cap for name in self.truths):
            raise JetsurfError("a truth's optimum is that of whole jets, so `cap` may not cut them")
        return self

    @property
    def runs(self) -> list[tuple[str, int]]:
        return list(zip(self.truths, self.jets * (len(self.truths) // len(self.jets)), strict=True))


def _limit_study(stages: Stages, settings: CoverageSettings, truth: Truth, count: int, seed: int, name: str) -> Context:
    """Its jets do not say where they came from."""
    samples = [truth.sample(count, jet_class, seed=seed).replace(origins=frozenset()) for jet_class in truth.classes]
    real = RealJets(JetStream.of(concatenate(samples)), stages.processes.census)
    real.classes = truth.classes
    return Context(stages, settings.model_copy(update={"cap": truth.cap}).with_features(truth.features), real, name)


def declare(settings: CoverageSettings, stages_for: StagesFor) -> Declared:
    stages, studies, runs = stages_for(_PAIR), [], settings.runs
    truths = {name: Lazy(f"truth {name}", lambda name=name: named_truth(name)) for name in settings.truths}  # type: ignore[misc]
    optima = {name: Surrogate(stages, truth, 0, 2 * settings.test_jets).optimum for name, truth in truths.items()}
    for index, (name, count) in enumerate(runs):
        repeat = runs[:index].count((name, count))
        seed, suffix = derive_seed(settings.seed, name, count, repeat), f" ({name}, {count:,} jets{', again' * repeat})"
        studies.append(_limit_study(stages, settings, truths[name].value, count, seed, suffix))
        answer(studies[-1])

    def outcome(name: str, count: int, study: Context) -> Truthful:
        found = intervals(study, answer(study))
        true = {key: optima[name].value.rejection(float(key)).value for key in found}
        inside = {key: each.lower <= true[key] <= (each.upper or 0) for key, each in found.items()}
        return Truthful(name, count, true, found, inside)

    def conclude() -> Coverage:
        return Coverage([outcome(*run, study) for run, study in zip(runs, studies, strict=True)])

    given = GivenJets(dict.fromkeys(_PAIR, sum(count for _, count in runs)), digest(runs, settings.seed))
    return Declared(Scope(*_PAIR, None, given), stages, {"coverage": conclude})


# The method was designed on other truths than these.
_RUNS = (
    ("prongs-10", 5000),
    ("prongs-1000", 5000),
    ("shower-10", 5000),
    ("shower-30", 5000),
    ("shower-300", 5000),
    ("shower-2000", 5000),
    ("prongs-100", 30_000),
    ("shower-300", 80_000),
)
_TABLE = dict(zip(("truths", "jets"), zip(*_RUNS, strict=True), strict=True))
STUDY = Study(
    CoverageSettings, {name: preset | _TABLE for name, preset in limit.PRESETS.items()}, {}, without_jets=declare
)
