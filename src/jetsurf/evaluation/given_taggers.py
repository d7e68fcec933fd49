"""The user's own taggers, as scores of the user's test jets."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from jetsurf.base.cautions import warn
from jetsurf.base.errors import JetsurfError, reading
from jetsurf.base.files import PathLike, as_path, digest
from jetsurf.base.pairs import ScorePair
from jetsurf.base.settings import check_names
from jetsurf.evaluation.onnx_tagger import OnnxTagger
from jetsurf.evaluation.score_matching import match_scores
from jetsurf.io.further_inputs import ETA, features_in_words, further_inputs, in_words, seen_in_words, unused_in_words
from jetsurf.io.score_reading import Choice
from jetsurf.io.score_rows import ScoreRows, array_rows, find_score_files, one_score_per_row, read_rows
from jetsurf.io.stream import Held, JetStream
from jetsurf.io.weaver_variables import take_the_whole_jet
from jetsurf.jets import Jets
from jetsurf.jets.classes import choose_pair
from jetsurf.models.loading import load
from jetsurf.models.model import Model
from jetsurf.models.registry import truth_by_name
from jetsurf.models.scorer import Scorer
from jetsurf.models.storage import DESCRIPTION
from jetsurf.pipeline.given_jets import GivenTest, Rows
from jetsurf.pipeline.graph import Lazy
from jetsurf.pipeline.selection import Sample
from jetsurf.pipeline.stages import Arrays, Stages
from jetsurf.stats.roc import Curve, Pair
from jetsurf.stats.row_order import Order, judge_order

PATH = "path"  # in a tagger's table, beside the options of a score file
_OPTIONS = ("score", "label", "tree", "signal", "background")
_BATCH = 512  # jets that a function gets at once
_CLEAR_PULL = 3
_DIFFER_IN_TRAINING = torch.nn.Dropout, torch.nn.BatchNorm1d, torch.nn.BatchNorm2d


@dataclass(frozen=True)
class GivenScores:
    scores: Pair  # of the signal's and the background's test jets, each in their order
    source: str
    sees_more: Sequence[str]  # what the tagger is known to see beyond the study's inputs
    may_see_more: Sequence[str]  # what the test jets hold beyond them, where its own inputs are unknown
    in_order: bool = True  # False if the jets cannot confirm that each score is that of its own jet


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except JetsurfError as error:
        raise JetsurfError(f"tagger {name}: {error}") from error.__cause__


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _as_numbers(output: Any) -> np.ndarray:
    return output.detach().double().cpu().numpy() if isinstance(output, torch.Tensor) else np.asarray(output)


def _is_model(path: Path) -> bool:
    if not path.exists():
        return truth_by_name(str(path), {}) is not None
    return path.suffix == ".safetensors" or path.name == DESCRIPTION or (path / DESCRIPTION).exists()


def _load_scorer(path: PathLike, device: str) -> Scorer:
    if not isinstance(model := load(path, device=device), Scorer):
        raise JetsurfError(f"{path} is neither a density nor a tagger, and cannot score")
    return model


@dataclass(frozen=True)
class TaggerReader:
    """Whatever can be wrong with a tagger shows here, or in a stage that needs no other."""

    stages: Stages
    test: GivenTest
    rows: Rows
    whole: Sample  # the test jets, with all of their constituents
    cap: int
    features: tuple[str, ...] = ()  # that the study's models see

    def read(self, name: str, tagger: Any) -> Lazy[GivenScores]:
        with _naming(name):
            return self._read(name, tagger)

    def _read(self, name: str, tagger: Any) -> Lazy[GivenScores]:
        choice = Choice()
        if isinstance(tagger, Mapping) and PATH in tagger:
            check_names(tagger, (PATH, *_OPTIONS), "option")
            tagger, choice = tagger[PATH], Choice(**{key: str(tagger[key]) for key in _OPTIONS if key in tagger})
        if isinstance(tagger, list | tuple) and len(tagger) == 1 and _is_path(tagger[0]):
            tagger = tagger[0]
        if _is_path(tagger) and _is_model(as_path(tagger)):
            return self._model(name, _load_scorer(tagger, "cpu"), lambda: _load_scorer(tagger, self.stages.device))
        if isinstance(tagger, Scorer):
            return self._model(name, tagger, lambda: tagger)
        listed = tagger if isinstance(tagger, list | tuple) else [tagger]
        paths = [as_path(each) for each in listed] if all(map(_is_path, listed)) else []
        if any(path.suffix.lower() == ".onnx" for path in paths):
            return self._onnx(name, paths, choice)
        once = self.stages.processes.on_rank_zero
        if callable(tagger):
            found = once(lambda: self._function(tagger))
        elif paths:
            found = once(lambda: self._files(name, paths, choice))
        else:
            found = once(lambda: self._array(name, tagger, choice))
        return Lazy(name, lambda: found)

    def _beyond_the_cap(self, own_cap: int | None = None) -> list[str]:
        sees_further = min(self.rows.multiplicity.max(), own_cap or np.inf) > self.cap
        return [f"constituents beyond the leading {self.cap}"] * bool(sees_further)

    def _check_direction(self, scores: Pair, remedy: str) -> None:
        weight = self.rows.weight
        auc = Curve(ScorePair(scores, None if weight is None else self.rows.by_role(weight))).auc_estimate()
        if auc.value + _CLEAR_PULL * auc.error < 0.5:
            signal, background = self.stages.pair
            raise JetsurfError(
                f"its scores are high for {background}, and not {signal} (AUC {auc.value:.3f}); {remedy}"
            )

    def _with_features(self, features: Sequence[str]) -> JetStream:
        """The jets of `whole`."""
        return self.test.with_features(features).kept(self.rows, next(iter(self.whole.jets)).classes)

    def _model(self, name: str, model: Scorer, on_device: Callable[[], Scorer]) -> Lazy[GivenScores]:
        choose_pair(model.classes, *self.stages.pair)
        features = model.features if isinstance(model, Model) else ()
        further = [feature for feature in features if feature not in self.features]
        source, sees_more = f"a {model.kind} model", self._beyond_the_cap(model.cap) + features_in_words(further)
        whole = self.whole
        if further:
            wider = self._with_features(features)
            whole = Sample(wider, digest(whole.key, self.stages.processes.census(wider).fingerprint))
        scorer, jets = Lazy(f"given tagger {name}", on_device), Lazy("uncut test jets", lambda: whole)
        scored = self.stages.score(scorer, jets)
        return scored.map(lambda found: GivenScores(found.scores.scores, source, sees_more, ()), name)

    def _onnx(self, name: str, paths: Sequence[Path], choice: Choice) -> Lazy[GivenScores]:
        network, *others = sorted(paths, key=lambda path: path.suffix.lower() != ".onnx")
        if [path.suffix.lower() for path in others] not in ([], [".json"]) or choice.score:
            raise JetsurfError("an ONNX file goes with one JSON file, and the options `signal` and `background` only")
        pair = choice.signal or self.stages.pair[0], choice.background or self.stages.pair[1]
        tagger = OnnxTagger(network, next(iter(others), None), pair, self.test, self.rows)
        sees_more = self._beyond_the_cap(tagger.preprocessing.length)
        if not sees_more and self._beyond_the_cap() and take_the_whole_jet(tagger.preprocessing.variables):
            sees_more = ["the jet's pT before the cap"]
        sees_more += seen_in_words(tagger.columns, self._held(), self.features)

        def work() -> Arrays:
            with _naming(name):
                scores = tagger.score()
                self._check_direction(self.rows.by_role(scores), "check its output_names")
            return {"scores": scores}

        title = f"Score the test jets with the given tagger {name}"
        scored = self.stages.compute("onnx", name, title, lambda: [tagger.key(), self.whole.key], work)
        return scored.map(lambda found: GivenScores(self.rows.by_role(found["scores"]), network.name, sees_more, ()))

    def _held(self) -> list[str]:
        return in_words(x for each in self.test.inputs for x in further_inputs(each.content, self.test.reading))

    def _function(self, function: Callable[[Jets], Any]) -> GivenScores:
        """Never cached, since a function may read weights that no hash of its code covers."""
        if (
            isinstance(function, torch.nn.Module)
            and function.training
            and any(isinstance(layer, _DIFFER_IN_TRAINING) for layer in function.modules())
        ):
            raise JetsurfError("it is in training mode, with dropout or batch norm; call its .eval() first")
        parts, features, columns = [], [], []
        for jets in self._with_features(self.test.every_feature(self.features)).in_blocks(_BATCH):
            with torch.no_grad():
                parts.append(_as_numbers(function(jets)))
            if parts[-1].shape[:1] != (len(jets),):
                raise JetsurfError(f"it must give one score per jet, not {parts[-1].shape} for {len(jets)} jets")
            one_score_per_row(parts[-1])  # refuses any other shape at once
            features, columns = list(jets.features), [*jets.features, *jets.per_jet]
        scores = one_score_per_row(np.concatenate(parts))
        if np.isnan(scores).any():
            raise JetsurfError(f"it gives NaN for test jet {np.flatnonzero(np.isnan(scores))[0]}")
        self._check_direction(self.rows.by_role(scores), "negate them")
        unused = unused_in_words(in_words(columns), Held((), tuple(features)), self.features)
        return GivenScores(self.rows.by_role(scores), "a function", (), self._beyond_the_cap() + unused)

    def _files(self, name: str, patterns: Sequence[Any], choice: Choice) -> GivenScores:
        paths = find_score_files(patterns, self.test.names)
        given, names = read_rows(paths, choice, self.stages.pair), ", ".join(path.name for path in paths)
        with reading(names):
            return self._matched(name, given, f"{names} ({given.columns})")

    def _array(self, name: str, array: Any, choice: Choice) -> GivenScores:
        array = _as_numbers(array) if isinstance(array, torch.Tensor) else array
        return self._matched(name, array_rows(array, choice, self.stages.pair), "an array")

    def _matched(self, name: str, given: ScoreRows, source: str) -> GivenScores:
        rows, files = self.rows, ", ".join(self.test.names[:4]) + ", ..." * (len(self.test.names) > 4)
        values, is_proven = match_scores(given, rows, self.stages.pair)
        scores, order = rows.by_role(values), f"the order of the test files ({files}) and of their rows"
        self._check_direction(scores, "negate them" if is_proven else f"negate them, or check that they keep {order}")
        held, in_order = self._held(), True
        if not is_proven:
            described = rows.by_role(rows.observables), rows.by_role(rows.file[rows.kept])
            found = judge_order(scores, *described, sees_others=bool(set(held) - {ETA}))
            if found is Order.SHUFFLED:
                raise JetsurfError(
                    f"its scores do not follow the jets in the same rows; keep {order}, or add the column jet_id"
                )
            if not (in_order := found is not Order.UNKNOWN):
                warn(
                    f"The test jets cannot confirm that the scores of {name} are in their order, so only its own curve "
                    "is used. To show the order, add the column jet_id."
                )
        unused = unused_in_words(held, self.test.held, self.features)
        return GivenScores(scores, source, (), self._beyond_the_cap() + unused, in_order)
