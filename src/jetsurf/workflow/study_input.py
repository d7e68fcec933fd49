"""The jets that a study is given: which classes, features and weights it takes, and its test jets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from jetsurf.base import maxima
from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError
from jetsurf.base.files import digest
from jetsurf.base.progress import say
from jetsurf.evaluation.given_taggers import TaggerReader
from jetsurf.evaluation.results import Flattened, GivenJets, Scope, named_inputs
from jetsurf.io.copies import refuse_rotations_in_space
from jetsurf.io.flattening import PtFlattening
from jetsurf.io.reading import stream
from jetsurf.io.stream import Census, JetStream, only_classes
from jetsurf.jets import Jets
from jetsurf.jets.caps import lowest_cap
from jetsurf.jets.class_pairs import ClassPair, choose_pairs, parse_pair
from jetsurf.jets.classes import choose_pair, class_index
from jetsurf.jets.units import check_same_unit
from jetsurf.pipeline.given_jets import COMPARED, GivenTest, Rows
from jetsurf.pipeline.selection import RealJets, Sample
from jetsurf.pipeline.stages import Stages
from jetsurf.studies.limit.settings import LimitSettings
from jetsurf.studies.request import Request
from jetsurf.studies.settings import TwoClassSettings
from jetsurf.training.processes import Processes

_MOST_CLASSES = 32

Columns = tuple[str, ...]


def common_cap(asked: int, *censuses: Census) -> int:
    cap = min(asked, *(census.cap or asked for census in censuses))
    if cap < asked and any(census.slots > cap for census in censuses):
        warn(f"Some jets were cut to {cap} constituents, so the leading {cap} of all are used.")
    return cap


def _pairs(settings: TwoClassSettings, classes: Sequence[str]) -> list[ClassPair]:
    if not isinstance(settings, LimitSettings):
        return [choose_pair(classes, settings.signal, settings.background)]
    if settings.pairs:
        return list(dict.fromkeys(parse_pair(classes, text) for text in settings.pairs))
    return choose_pairs(classes, settings.signal, settings.background)


def _effective_jets(census: Census, classes: Sequence[str]) -> dict[str, float] | None:
    """(Σw)² / Σw² of each class, or None where all jets count equally."""
    if not census.weighted:
        return None
    spelled = {name: census.classes[class_index(census.classes, name)] for name in classes}
    for name, own in spelled.items():
        if (total := census.weight_sums[own][0]) <= 0:
            raise JetsurfError(
                f"the event weights of the {name} jets add up to {total:g}, and their sum must be positive"
            )
    return {name: census.effective_counts[own] for name, own in spelled.items()}


@dataclass(frozen=True)
class _Read:
    """The jets with one choice of features."""

    real: RealJets
    census: Census
    test: GivenTest | None = None
    tested: Census | None = None


class StudyInput:
    """Reads and checks all jets. A model that cannot take their features is refused before that."""

    def __init__(self, request: Request, data: Any, processes: Processes) -> None:
        self._request, self._processes, self._given = request, processes, stream(data, **request.reading)
        self._given_test = None if request.test is None else stream(request.test, **request.reading)
        self._flattening: PtFlattening | None = None
        self.settings = asked = request.settings
        self.features: Columns = ()
        self.available: Columns = ()  # the standard features that all files have
        self._left_out: Sequence[str] | None = None
        if isinstance(asked, LimitSettings):
            self._choose_features(asked)

        say("Read the jets ...")
        real = self._training_jets(self.features)
        census = self._census(real, asked.cap)
        self.pairs = _pairs(asked, census.classes)
        self.has_many = len(self.pairs) > 1 or bool(getattr(asked, "pairs", None))
        self.known_classes = census.classes
        self.classes = [name for name in census.classes if self.has_many or name in self.pairs[0]]
        if len(self.classes) > _MOST_CLASSES:
            raise JetsurfError(
                f"a study takes up to {_MOST_CLASSES} classes, and the jets have {len(self.classes)}; "
                "choose or merge them with --classes"
            )
        census.check_same_unit(self.classes)
        self._check_weights(census)
        if getattr(asked, "flatten", None):
            self._flattening = processes.on_rank_zero(lambda: PtFlattening.fit(real.jets, self.classes))
            real = self._training_jets(self.features)

        self._read = read = self._with_test_jets(real, self.features)
        processes.on_rank_zero(
            lambda: refuse_rotations_in_space(chain(real.jets, read.test.in_windows if read.test else ()))
        )
        self.cap = common_cap(asked.cap, read.census, *filter(None, [read.tested]))
        self._rows = self._find_rows(read)
        self.real = self._finished(read)

    @property
    def _roles(self) -> Sequence[str]:
        """The classes in the order of the results, and of the test rows' roles."""
        return self.classes if self.has_many else self.pairs[0]

    def _choose_features(self, asked: LimitSettings) -> None:
        held = [each.held for each in (self._given, self._given_test) if each]
        self.available = tuple(name for name in held[0].features if all(name in each.features for each in held))
        self.settings = settings = asked if asked.features is not None else asked.with_found_features(self.available)
        self.features = settings.feature_columns
        self._left_out = list(dict.fromkeys(name for each in held for name in each.unused(self.features)))

    def _select(self, jets: Jets) -> Jets:
        """Flattening is fitted on jets without it, before any other stream is made."""
        selected = self.settings.select(jets)
        return self._flattening(selected) if self._flattening else selected

    def _training_jets(self, features: Columns) -> RealJets:
        return RealJets(self._given.as_input(features).map(self._select), self._processes.census)

    def _census(self, real: RealJets, cap: int) -> Census:
        windows = self.settings.windows()
        if windows and not self._processes.on_rank_zero(lambda: any(True for _ in real.jets)):
            raise JetsurfError(f"no jet lies in the window of {' and '.join(windows)}, in GeV")
        census = real.census(cap)
        census.check_labelled()
        return census

    def _with_test_jets(self, real: RealJets, features: Columns) -> _Read:
        real.classes, census = self.classes, real.census(self.settings.cap)
        if self._request.test is None:
            return _Read(real, census)
        try:
            test = GivenTest(self._request.test, self._request.reading, self._select, features=features)
            tested = self._census(RealJets(test.in_windows, self._processes.census), maxima.CONSTITUENTS)
            spelled = {name: tested.classes[class_index(tested.classes, name)] for name in self._roles}
        except JetsurfError as error:
            raise JetsurfError(f"the test jets: {error}") from error.__cause__
        scales = {f"test {name}": tested.scales[own] for name, own in spelled.items()}
        check_same_unit(scales | {f"training {name}": census.scales[name] for name in self._roles})
        return _Read(real, census, test, tested)

    def _check_weights(self, census: Census) -> None:
        if self._given_test and self._given_test.as_input("kin").has_weights() != census.weighted:
            weighted, other = ("training", "test") if census.weighted else ("test", "training")
            raise JetsurfError(
                f"the {weighted} jets have event weights and the {other} jets have none, so they stand for different "
                "jets; give both their weights, or count all jets equally with --columns weight=none"
            )
        negative = sum(census.negative_weights.get(name, 0) for name in self.classes)
        if negative and isinstance(self.settings, LimitSettings) and self.settings.seeds:
            raise JetsurfError(
                f"{negative:,} jets have negative event weights, from which no density can learn, so there can be no "
                "estimate of the limit; for the taggers' lower bound alone, give --set seeds=0"
            )

    def _find_rows(self, read: _Read) -> Rows | None:
        if not (read.test and read.tested):
            return None
        test, real = read.test, read.real
        training: JetStream = real.jets.map(lambda jets: only_classes(jets.leading(COMPARED), self._roles))
        stored_cap = lowest_cap(real.cut_below(max(self.settings.cap, COMPARED)), read.tested.cap)
        rows = self._processes.on_rank_zero(lambda: test.find_rows(self._roles, training, stored_cap))
        if min((counts := self._test_counts(rows)).values()) < 2:
            raise JetsurfError(f"too few test jets: {counts}")
        return rows

    def _test_counts(self, rows: Rows) -> dict[str, int]:
        counts = np.bincount(rows.role[rows.kept], minlength=len(self._roles))
        return dict(zip(self._roles, counts.tolist(), strict=True))

    def _finished(self, read: _Read) -> RealJets:
        if read.test and read.tested and self._rows:
            key = digest(read.tested.fingerprint, self.classes, "test")
            read.real.test = Sample(read.test.kept(self._rows, self.classes), key)
            read.real.test_cap = read.tested.cap
        return read.real

    def with_features(self, features: Columns) -> RealJets:
        """The same jets, as a study with other features would have them."""
        return self._finished(self._with_test_jets(self._training_jets(features), features))

    def scope(self) -> Scope:
        read, roles, flattening = self._read, self._roles, self._flattening
        counts = {name: read.census.counts[name] for name in roles}
        scope = Scope(
            *self.pairs[0],
            self.cap,
            GivenJets(counts, read.census.fingerprint, _effective_jets(read.census, roles)),
            self.settings.windows(),
            named_inputs(self.features),
            classes=self.classes if self.has_many else None,
            left_out=self._left_out,
            flattened=Flattened("pt", *flattening.pt_range) if flattening else None,
            decorrelated=getattr(self.settings, "decorrelate", None),
        )
        if not (read.tested and self._rows):
            return scope
        test = GivenJets(self._test_counts(self._rows), read.tested.fingerprint, _effective_jets(read.tested, roles))
        return replace(scope, test=test)

    def tagger_reader(self, stages: Stages) -> TaggerReader:
        assert self._read.test and self._rows and self.real.test
        return TaggerReader(stages, self._read.test, self._rows, self.real.test, self.cap, features=self.features)
