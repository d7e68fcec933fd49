"""`Jets`: constituents and classes in memory."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from jetsurf.base.drawing import as_text, draw_jet, given_or_current
from jetsurf.base.errors import JetsurfError
from jetsurf.base.settings import whole_number
from jetsurf.jets import caps, kinematics, substructure, units
from jetsurf.jets.arrange import arrange
from jetsurf.jets.classes import UNLABELLED, class_index, merge_classes, parse_labels, translate_labels
from jetsurf.jets.extras import WEIGHT, parse_features, parse_per_jet, shared_names
from jetsurf.jets.features import Features, feature_columns
from jetsurf.jets.identity import Origin, content_ids
from jetsurf.jets.weights import MissingWeights, checked_weights

if TYPE_CHECKING:
    import awkward
    from matplotlib.axes import Axes


class Jets:
    """Jets as lists of (pT, Δη, Δφ), each with a class.

    Args:
        pt, deta, dphi: a row per jet, as awkward arrays, lists, or NumPy arrays that are padded with zero pT. The
            angles are relative to the jet's axis, and the constituents may come in any order.
        label: one class name for all jets, a name per jet, or an index into `classes` per jet.
        cap: the number of constituents that the jets were cut to. Without it, that is the multiplicity at which the
            jets of a class pile up, if there is one.
        unit: that of pT, "GeV" or "MeV". Without it, what cannot be GeV is refused.
        features: further columns per constituent by name, each given like `pt`.
        per_jet: further numbers per jet, by name.
        weight: each jet's event weight. Only the ratios within a class matter.

    >>> jets = Jets([[20.0, 90.0], [50.0]], [[0.1, 0.0], [0.0]], [[0.2, 0.0], [0.0]], label=["top", "qcd"])
    >>> jets["top"].pt
    array([[90., 20.]], dtype=float32)

    Attributes:
        pt, deta, dphi: float32, (jets, slots), in falling pT (GeV), and zero where `mask` is false.
        features: by name, arrays like `pt`, whose entries stay with their constituents.
        per_jet: by name, 64-bit numbers, (jets,).
        classes, label: class names, and an index into them per jet (-1 where a jet has none).
        cap: the number of leading constituents that jets were cut to, or None where they are whole.
        origins: the densities that these jets were sampled from, if any.
    """

    def __init__(
        self,
        pt: Any,
        deta: Any,
        dphi: Any,
        label: Any = None,
        classes: Sequence[str] = (),
        cap: int | None = None,
        *,
        unit: str | None = None,
        features: Mapping[str, Any] | None = None,
        per_jet: Mapping[str, Any] | None = None,
        weight: Any = None,
    ) -> None:
        units.check_unit(unit)
        features = parse_features(features or {})
        self._set_constituents(arrange(pt, deta, dphi, features, unit=unit), features)
        self.per_jet = parse_per_jet(per_jet or {}, len(self))
        self.per_jet = self.with_weight(self.weight if weight is None else weight).per_jet
        if unit is None:
            units.check_is_gev(self.pt)
        self.classes, self.label = parse_labels(label, classes, len(self.pt))
        if cap is None:
            self.cap = caps.piled_up_at(caps.histograms(self.multiplicity, self.label, self.classes).values())
        else:
            self.cap = whole_number(cap, "cap", 1)
        self.origins: frozenset[Origin] = frozenset()

    @classmethod
    def arranged(
        cls,
        columns: Iterable[np.ndarray],
        label: np.ndarray,
        classes: tuple[str, ...],
        cap: int | None,
        features: Iterable[str] = (),
    ) -> Self:
        """Wrap what `arrange` has already seen: pT, Δη, Δφ, and then the `features` with these names."""
        jets = cls.__new__(cls)
        jets._set_constituents(columns, features)
        jets.label, jets.classes, jets.cap, jets.per_jet, jets.origins = label, classes, cap, {}, frozenset()
        return jets

    def _set_constituents(self, columns: Iterable[np.ndarray], features: Iterable[str]) -> None:
        self.pt, self.deta, self.dphi, *others = columns
        self.features = dict(zip(features, others, strict=True))

    def _map_constituents(self, change: Callable[[np.ndarray], np.ndarray], **attributes: Any) -> Self:
        pt, deta, dphi = map(change, self.columns)
        features = {name: change(values) for name, values in self.features.items()}
        return self.replace(pt=pt, deta=deta, dphi=dphi, features=features, **attributes)

    def replace(self, **attributes: Any) -> Self:
        jets = copy.copy(self)
        vars(jets).update(attributes)
        return jets

    @property
    def columns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.pt, self.deta, self.dphi

    def columns_with(self, features: Iterable[str]) -> list[np.ndarray]:
        return [*self.columns, *(self.features[name] for name in features)]

    @property
    def weight(self) -> np.ndarray | None:
        """Each jet's event weight, or None where all jets count equally."""
        return self.per_jet.get(WEIGHT)

    @property
    def mask(self) -> np.ndarray:
        """Which slots hold a constituent, (jets, slots)."""
        return self.pt > 0

    @property
    def multiplicity(self) -> np.ndarray:
        """The number of constituents of each jet."""
        return np.count_nonzero(self.pt, axis=1)

    @property
    def mass(self) -> np.ndarray:
        """Each jet's mass in GeV, from massless constituents."""
        return kinematics.mass(*self.columns)

    @property
    def tau21(self) -> np.ndarray:
        """The N-subjettiness ratio τ₂/τ₁, with β = 1 about exclusive kT axes. NaN below two constituents."""
        return substructure.subjettiness_ratios(self.columns)[0]

    @property
    def tau32(self) -> np.ndarray:
        """The N-subjettiness ratio τ₃/τ₂, likewise. NaN below three constituents."""
        return substructure.subjettiness_ratios(self.columns)[1]

    @property
    def d2(self) -> np.ndarray:
        """The energy correlation ratio e₃/e₂³, with β = 1. NaN below two constituents."""
        return substructure.d2(substructure.energy_flow(self.columns))

    @property
    def ids(self) -> np.ndarray:
        """A 64-bit hash of each jet's pT, Δη and Δφ, so further columns never move a jet across a split."""
        return content_ids(*self.columns)

    @property
    def counts(self) -> dict[str, int]:
        """The number of jets of each class."""
        counts = np.bincount(self.label[self.label != UNLABELLED], minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    def __len__(self) -> int:
        return len(self.pt)

    def __repr__(self) -> str:
        return f"<{len(self):,} jets, classes {self.counts}, cap {self.cap}>"

    def to_awkward(self) -> "awkward.Array":
        """A record per jet, without padding: lists `pt`, `deta` and `dphi`, any further columns, and `label`.

        `label` is the class's name, and is there if the jets have classes.
        """
        import awkward

        mask, counts = self.mask, self.multiplicity
        lists = zip(("pt", "deta", "dphi", *self.features), self.columns_with(self.features), strict=True)
        fields = [(name, awkward.unflatten(values[mask], counts)) for name, values in lists]
        fields += self.per_jet.items()
        if self.classes:
            names = awkward.Array(self.classes)[self.label]
            fields.append(("label", awkward.mask(names, self.label >= 0) if UNLABELLED in self.label else names))
        if len(dict(fields)) < len(fields):
            raise JetsurfError(f"two of the columns {', '.join(name for name, _ in fields)} share a name; rename one")
        return awkward.Array(dict(fields))

    def plot(self, ax: "Axes | None" = None, *, index: int = 0, **look: Any) -> "Axes":
        """Draw one jet in η and φ on a matplotlib `Axes`, by default the current one, and return it.

        A marker's area is its constituent's share of the pT. `look` goes to `Axes.scatter`, as in `color="red"`.
        """
        jet, ax = self[index], given_or_current(ax)
        draw_jet(ax, *jet.columns, **look)
        name = "" if jet.label[0] == UNLABELLED else f"{as_text(jet.classes[jet.label[0]])}: "
        pt = kinematics.transverse_momentum(*jet.columns)[0]
        ax.set_title(f"{name}pT {pt:.0f} GeV, mass {jet.mass[0]:.0f} GeV", size="medium")
        return ax

    def __getitem__(self, key: Any) -> Self:
        """Select jets, as in `jets["top"]`, `jets[0]`, `jets[:100]` or `jets[jets.mass > 150]`."""
        if isinstance(key, str):
            index = class_index(self.classes, key)
            chosen = self[self.label == index]
            return chosen.replace(classes=(self.classes[index],), label=np.zeros_like(chosen.label))
        if isinstance(key, int | np.integer):
            key = [key]
        per_jet = {name: values[key] for name, values in self.per_jet.items()}
        return self._map_constituents(lambda values: values[key], label=self.label[key], per_jet=per_jet)

    def leading(self, count: int) -> Self:
        """The `count` hardest constituents of each jet."""
        count = whole_number(count, "the number of leading constituents", 1)
        return self.with_slots(min(count, self.pt.shape[1])).replace(cap=min(count, self.cap or count))

    def with_slots(self, slots: int) -> Self:
        """Cut or pad the arrays to a width."""
        extra = slots - self.pt.shape[1]
        return self._map_constituents(lambda x: np.pad(x, ((0, 0), (0, extra))) if extra > 0 else x[:, :slots])

    def with_kinematics(self, pt: np.ndarray, deta: np.ndarray, dphi: np.ndarray) -> Self:
        """The same jets with other (pT, Δη, Δφ) in each slot, sorted anew. No density made these."""
        jets = self.replace(origins=frozenset())
        jets._set_constituents(arrange(pt, deta, dphi, self.features), self.features)
        return jets

    def with_features(self, features: Features) -> Self:
        """The same jets with only these features: "kin", "kinpid", "full", or a list of columns."""
        names = feature_columns(features)
        if missing := [name for name in names if name not in self.features]:
            has = ", ".join(self.features) or "kinematics alone"
            raise JetsurfError(f"the jets' constituents lack {', '.join(missing)}, and have {has}")
        return self.replace(features={name: self.features[name] for name in names})

    def with_weight(self, weight: Any) -> Self:
        """The same jets with these event weights, or with none for None."""
        per_jet = {name: values for name, values in self.per_jet.items() if name != WEIGHT}
        if weight is not None:
            per_jet[WEIGHT] = checked_weights(parse_per_jet({WEIGHT: weight}, len(self))[WEIGHT])
        return self.replace(per_jet=per_jet)

    def labels_in(self, classes: Sequence[str]) -> np.ndarray:
        """Each jet's index into other `classes`, or -1 where its class is not among them."""
        return translate_labels(self.label, self.classes, classes)


def concatenate(parts: Sequence[Jets]) -> Jets:
    """Join jets whose classes and padding may differ. They keep the further columns that all have.

    A class without event weights gets weights of 1 if another has some.
    """
    if len(parts) == 1:
        return parts[0]
    if len({part.weight is None for part in parts}) > 1:
        missing = MissingWeights()
        parts = [part.with_weight(missing.filled(part.weight, part.label, part.classes)) for part in parts]
    classes = merge_classes(name for part in parts for name in part.classes)
    shape = sum(map(len, parts)), max(part.pt.shape[1] for part in parts)
    features = shared_names([part.features for part in parts])
    columns = [np.zeros(shape, np.float32) for _ in parts[0].columns_with(features)]
    start = 0
    for part in parts:
        for joined, values in zip(columns, part.columns_with(features), strict=True):
            joined[start : start + len(part), : values.shape[1]] = values
        start += len(part)
    label = np.concatenate([part.labels_in(classes) for part in parts])
    cap = caps.lowest_cap(*(part.cap for part in parts))
    origins = frozenset(origin for part in parts for origin in part.origins)
    names = shared_names([part.per_jet for part in parts])
    per_jet = {name: np.concatenate([part.per_jet[name] for part in parts]) for name in names}
    return parts[0].arranged(columns, label, classes, cap, features).replace(per_jet=per_jet, origins=origins)
