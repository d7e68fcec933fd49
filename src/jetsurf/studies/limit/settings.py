"""The settings of the limit study."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from jetsurf.base import maxima
from jetsurf.base.errors import JetsurfError
from jetsurf.base.settings import Listed, check_names
from jetsurf.jets import features as standard
from jetsurf.jets.class_pairs import pair_key
from jetsurf.models.density import Density
from jetsurf.models.tagger import Tagger
from jetsurf.studies.settings import Efficiencies, HeldOutSettings, RawSettings, Share, TestJets, TrainingJets
from jetsurf.training.settings import TrainingSettings, overlay

USUAL_PARTS = ("bound", "optimum", "tests")
OTHER_PARTS = ("gap", "surf")
SCANS = ("power", "regions", "sizes", "caps", "features")
TAGGERS = {"tagger": "tagger", "second_tagger": "second tagger"}  # by role, their names in the results

_MOST_PAIRS = 50


def _as_texts(pairs: Any) -> Any:
    """A pair may be given as ("W", "qcd") too."""
    if not isinstance(pairs, list | tuple):
        return pairs
    return [pair_key([*map(str, pair)]) if isinstance(pair, list | tuple) else pair for pair in pairs]


Pairs = Annotated[tuple[str, ...], Field(min_length=1, max_length=_MOST_PAIRS), Listed, BeforeValidator(_as_texts)]


class LimitSettings(HeldOutSettings):
    """Numbers of jets are per class."""

    cap: int = Field(128, ge=1, le=maxima.CONSTITUENTS)
    efficiencies: Efficiencies = (0.3, 0.5, 0.8)
    pairs: Pairs | None = None  # such as "W:qcd"
    features: Annotated[tuple[str, ...], Listed] | None = None  # if unset, every standard one that all files have
    flatten: Literal["pt"] | None = None
    decorrelate: Literal["mass"] | None = None
    parts: Annotated[tuple[str, ...], Listed] | None = None
    scans: Annotated[tuple[str, ...], Listed] = ()
    folds: int = Field(ge=1, le=100)
    test_fraction: float | None = Field(None, gt=0, lt=1)  # type: ignore[assignment]
    data_test_jets: int = Field(ge=2, le=250_000)
    test_jets: TestJets
    seeds: int = Field(2, ge=0, le=100)  # with none, only taggers train, and give the bound
    target_seeds: int = Field(1, ge=1, le=100)
    target_jets: TrainingJets | None = None
    stretches: Annotated[tuple[Share, ...], Listed] = (0.01, 0.02, 0.05)
    tagger_jets: Annotated[list[TrainingJets], Listed, Field(min_length=1)]
    caps: Annotated[list[Annotated[int, Field(ge=1, le=maxima.CONSTITUENTS)]], Listed, Field(min_length=1)]
    surrogate: RawSettings
    refiner: RawSettings
    target: RawSettings  # changes to the surrogate's table, unless it names another kind
    tagger: RawSettings
    second_tagger: RawSettings

    def table(self, role: str) -> RawSettings:
        if role == "target" and self.target.get("kind", self.surrogate["kind"]) == self.surrogate["kind"]:
            return overlay(self.surrogate, self.target)
        if role in ("second_tagger", "refiner"):  # they train like the tagger, unless told otherwise
            training = {name: x for name, x in self.tagger.items() if name in TrainingSettings.model_fields}
            return overlay(training, super().table(role))
        return super().table(role)

    @property
    def feature_columns(self) -> tuple[str, ...]:
        return standard.feature_columns(self.features or ())

    def features_of(self, role: str) -> tuple[str, ...]:
        """A density that never trains need not be able to take them."""
        parts = set(self.chosen_parts)
        trains = {"target": "surf" in parts, "surrogate": self.seeds or parts & {*OTHER_PARTS, "regions", "sizes"}}
        return self.feature_columns if trains.get(role, True) else ()

    def with_features(self, columns: Sequence[str]) -> Self:
        return self.model_copy(update={"features": tuple(columns) or ("kin",)})._with_checked_recipes()

    def with_found_features(self, columns: Sequence[str]) -> Self:
        """Those that the files have, where the user chose none."""
        try:
            return self.with_features(columns)
        except JetsurfError as error:
            raise JetsurfError(
                f"{error}. The study uses all standard features that the files have; "
                "for pT, Δη and Δφ alone, give --features kin"
            ) from None

    def _with_checked_recipes(self) -> Self:
        self.recipe("surrogate", Density), self.recipe("target", Density)
        for role in (*TAGGERS, "refiner", "classifier"):
            self.recipe(role, Tagger)
        return self

    @model_validator(mode="after")
    def _roles_fit(self) -> Self:
        self._with_checked_recipes()
        check_names(self.parts or (), [*USUAL_PARTS, *OTHER_PARTS, *SCANS], "part")
        check_names(self.scans, SCANS, "scan")
        if self.pairs and (self.signal or self.background):
            raise JetsurfError("`pairs` names each signal and background, so give no `signal` or `background` with it")
        if not self.seeds and {"optimum", "tests", "caps"} & set(self.chosen_parts):
            raise JetsurfError("the estimate and its tests need a surrogate, so `seeds` must be 1 or more")
        return self

    @property
    def chosen_parts(self) -> list[str]:
        """The estimate builds on the bound, and the part `limit` gives the answer of either."""
        asked = {*((USUAL_PARTS if self.seeds else ["bound"]) if self.parts is None else self.parts), *self.scans}
        if asked & {"bound", "optimum"}:
            asked |= {"bound", "limit"}
        return [part for part in (*USUAL_PARTS, "limit", *OTHER_PARTS, *SCANS) if part in asked]

    @property
    def estimates(self) -> bool:
        return "optimum" in self.chosen_parts

    @property
    def held_out_share(self) -> float:
        """Of the real jets, by each fold."""
        return self.test_fraction or 1 / max(self.folds, self.seeds, 2)

    @property
    def fold_count(self) -> int:
        """Each seed has a fold of its own, and no two folds hold out the same jet."""
        return min(max(self.folds, self.seeds), int(round(1 / self.held_out_share, 6)))

    @property
    def seeded_folds(self) -> range:
        """Those that have a surrogate."""
        return range(1, 1 + min(self.seeds, self.fold_count))


def _networks(steps: int, batch: int, epochs: int) -> RawSettings:
    """The small models, for a budget. The classifier is unlike the refiner, so that it sees what that one misses."""
    budget = {"steps": steps, "batch": batch, "epochs": epochs, "validation_jets": 1000}
    supervised = budget | {"weight_decay": 0.1}
    return {
        "tagger": {"kind": "tagger", "subjets": 6, "invariant": True} | supervised,
        "second_tagger": {"kind": "pairwise"},
        "surrogate": {"kind": "continuous"} | budget | {"epochs": 40},
        "refiner": {"kind": "tagger", "subjets": 6, "invariant": False},
        "classifier": {"kind": "pairwise", "invariant": False} | supervised | {"steps": steps // 4},
    }


_SMALL: RawSettings = _networks(steps=1500, batch=256, epochs=24) | {
    "folds": 3,
    "data_test_jets": 50_000,
    "test_jets": 8000,
    "classifier_jets": 20_000,
    "tagger_jets": [1000, 5000, 20_000],
    "caps": [16, 32, 64, 128],
    "target": {},
}
PRESETS: dict[str, RawSettings] = {
    "demo": _SMALL
    | _networks(steps=400, batch=128, epochs=24)
    | {"cap": 16, "folds": 2, "test_jets": 2000, "classifier_jets": 4000},
    "small": _SMALL,
    "large": _SMALL
    | _networks(steps=5000, batch=512, epochs=24)
    | {"folds": 5, "test_jets": 20_000, "classifier_jets": 60_000},
    "paper": _SMALL
    | {
        "folds": 2,
        "test_fraction": 0.02,
        "data_test_jets": 200_000,
        "test_jets": 200_000,
        "classifier_jets": 2_000_000,
        "tagger_jets": [10_000, 100_000, 1_000_000],
        "tagger": {"kind": "tagger", "subjets": 6},
        "second_tagger": {"kind": "pairwise"},
        "surrogate": {"kind": "continuous"},
        "refiner": {"kind": "tagger", "subjets": 6},
        "classifier": {"kind": "pairwise", "invariant": False},
    },
}
