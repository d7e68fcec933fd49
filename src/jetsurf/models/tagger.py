"""The interface of every supervised tagger, and the features that taggers see."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm

from jetsurf.base.errors import JetsurfError
from jetsurf.jets import Jets
from jetsurf.jets.classes import choose_pair
from jetsurf.models.feature_inputs import feature_inputs
from jetsurf.models.model import Batch, ModelSettings
from jetsurf.models.per_jet import per_jet
from jetsurf.models.pt_scale import leading_pt_from_spread
from jetsurf.models.trainable import Survey, Trainable

PARTICLE_FEATURES = 7
JET_FEATURES = 6
_LOG_PT = 2  # its place among the particle features
_SURVEYED_JETS, _SURVEYED_PAIRS, _SURVEYED_AT_ONCE = 20_000, 2**24, 2048
_LEAST_CHANCE = 0.003  # ε of the loss with negative event weights
_STANDARDISED = ("particle", "jet")


def raw_features(constituents: Tensor) -> Batch:
    """All follow from `constituents`, (jets, 3, slots) of pT, Δη and Δφ, which is all that the generators model."""
    pt, deta, dphi = constituents.unbind(1)
    mask, total = pt > 0, pt.sum(dim=1, keepdim=True)
    share, log_pt, radius = pt / total, pt.where(mask, 1).log(), torch.hypot(deta, dphi)
    particles = [deta, dphi, log_pt, log_pt - total.log(), share.sqrt(), radius, (radius + 0.005).log()]
    exact_pt, eta, phi = constituents.double().unbind(1)  # the mass is a small difference of large numbers
    sums = (exact_pt * torch.stack([eta.cosh(), phi.cos(), phi.sin(), eta.sinh(), eta, phi])).sum(dim=2)
    mass = (sums[0].square() - sums[1:4].square().sum(dim=0)).clamp_min(0).sqrt()
    centroid = (100 * sums[4:] / total[:, 0]).asinh()
    whole = [total[:, 0].log(), (mass / 100).asinh(), mass.log1p(), mask.sum(dim=1), *centroid]
    return {
        "mask": mask,
        "angles": torch.stack([deta, dphi], dim=2),
        "points": torch.stack([share, deta, dphi], dim=1),
        "particle": torch.stack(particles, dim=2),
        "jet": torch.stack([values.to(pt.dtype) for values in whole], dim=1),
    }


def _all_features(inputs: Batch, names: Sequence[str]) -> Batch:
    """What follows from the columns with these `names` comes after what follows from the kinematics."""
    features = raw_features(inputs["constituents"])
    if names:
        with torch.autocast(features["points"].device.type, enabled=False):
            further = feature_inputs(dict(zip(names, inputs["features"].unbind(1), strict=True)), features["points"])
        for name, values in zip(_STANDARDISED, further, strict=True):
            features[name] = torch.cat([features[name], *(each[..., None] for each in values)], dim=-1)
    return features


def _stacked(jets: Jets, names: Sequence[str]) -> dict[str, np.ndarray]:
    further = {"features": np.stack([jets.features[name] for name in names], axis=1)} if names else {}
    return {"constituents": np.stack(jets.columns, axis=1)} | further


def _spread(values: np.ndarray) -> list[list[float]]:
    deviation = values.std(axis=0, dtype=np.float64)
    return [values.mean(axis=0, dtype=np.float64).tolist(), np.where(deviation > 1e-6, deviation, 1).tolist()]


class Tagger(Trainable):
    """A classifier, whose score estimates the log likelihood ratio. A kind of tagger defines `logits`."""

    noun = "tagger"
    takes_features = True
    particle_features, jet_features = PARTICLE_FEATURES, JET_FEATURES  # with kinematics alone

    def __init__(self, settings: ModelSettings, classes: Sequence[str], statistics: dict[str, Any]) -> None:
        super().__init__(settings, classes, statistics)
        if len(classes) < 2:
            raise JetsurfError(f"a tagger needs two classes or more, and the jets have only {classes[0]!r}")
        if settings.features:
            one = {"constituents": torch.ones(1, 3, 1), "features": torch.ones(1, len(settings.features), 1)}
            found = _all_features(one, settings.features)
            self.particle_features, self.jet_features = (found[name].shape[-1] for name in _STANDARDISED)
        for name in _STANDARDISED:
            spread = statistics.get(f"{name}_spread", [[0.0], [1.0]])  # a kind may `measure` other things
            self.register_buffer(f"{name}_spread", torch.tensor(spread), persistent=False)

    @classmethod
    def measure(cls, settings: Any, survey: Survey) -> dict[str, Any]:
        names = settings.features
        sample = survey.sample[
            : min(_SURVEYED_JETS, 1 + _SURVEYED_PAIRS // settings.cap**2) if names else _SURVEYED_JETS
        ]
        particle, jet = [], []
        for start in range(0, len(sample), _SURVEYED_AT_ONCE):
            inputs = _stacked(sample[start : start + _SURVEYED_AT_ONCE], names)
            features = _all_features({key: torch.from_numpy(x) for key, x in inputs.items()}, names)
            particle.append(features["particle"][features["mask"]].numpy())
            jet.append(features["jet"].numpy())
        return {
            "particle_spread": _spread(np.concatenate(particle)),
            "jet_spread": _spread(np.concatenate(jet)),
            "class_counts": survey.multiplicities.sum(axis=1).tolist(),
        }

    def estimate_leading_pt(self) -> float | None:
        spread = self.statistics.get("particle_spread")
        return spread and leading_pt_from_spread(*(row[_LOG_PT] for row in spread))

    @property
    def trims_padding(self) -> bool:
        return not any(isinstance(module, _BatchNorm) for module in self.modules())

    def logits(self, batch: Batch) -> Tensor:
        """One number per jet and class, (jets, classes). Padding must not change it.

        `batch["particle"]` is (jets, slots, particle_features), `batch["jet"]` is (jets, jet_features), and
        `batch["mask"]`, (jets, slots), is false for padding.
        """
        raise JetsurfError(f"{type(self).__name__} needs a method `logits(batch)`")

    def _logits_of(self, inputs: Batch) -> Tensor:
        batch = self.with_features(inputs)
        logits, shape = self.logits(batch), (len(batch["mask"]), len(self.classes))
        if logits.shape != shape:
            raise JetsurfError(f"`logits` of {self.kind} must be (jets, classes), {shape}, not {tuple(logits.shape)}")
        return logits

    def inputs(self, jets: Jets) -> Batch:
        """What goes up to the device."""
        return {key: self.tensor(values) for key, values in _stacked(jets, self.settings.features).items()}

    def with_features(self, inputs: Batch) -> Batch:
        """What `logits` gets. It is computed on the device."""
        features = _all_features(inputs, self.settings.features)
        for name in _STANDARDISED:
            mean, deviation = self.get_buffer(f"{name}_spread")
            features[name] = (features[name] - mean) / deviation
        return features | inputs

    def encode(self, jets: Jets, rng: np.random.Generator) -> Batch:
        signs = {} if jets.weight is None else {"sign": self.tensor(np.sign(jets.weight))}
        return self.inputs(jets) | {"label": self.tensor(jets.label.astype(np.int64))} | signs

    @classmethod
    def has_usual_loss(cls) -> bool:
        return cls.encode is Tagger.encode and cls.loss is Tagger.loss

    @classmethod
    def takes_negative_weights(cls) -> bool:
        return cls.has_usual_loss()

    def doubt(self, batch: Batch) -> Tensor:
        """1 - p(its class), for each jet."""
        return 1 - self._logits_of(batch).double().softmax(dim=1).gather(1, batch["label"][:, None])[:, 0]

    def loss(self, batch: Batch) -> Tensor:
        """The cross entropy, which has no minimum if some event weights are negative. Each jet then has ± this:

        -Σ_k ([k is the class] + ε) ln(p_k + ε),

        which is bounded, and has its minimum at the same probabilities p.
        """
        logits = self._logits_of(batch)
        if "sign" not in batch:
            losses = torch.nn.functional.cross_entropy(logits, batch["label"], reduction="none")
            return (losses * batch.get("counts_as", 1)).sum()
        is_class = batch["label"][:, None] == torch.arange(len(self.classes), device=logits.device)
        log_chance = (logits.to(batch["sign"].dtype).softmax(dim=1) + _LEAST_CHANCE).log()
        return -(batch["sign"][:, None] * (is_class + _LEAST_CHANCE) * log_chance).sum()

    def _all_classes(self, jets: Jets) -> np.ndarray:
        """ln P(class | jet) - ln P(class), which is ln p(jet | class) but for a term that all classes share."""
        counts = np.array(self.statistics["class_counts"])

        def log_chances(batch: Jets) -> Tensor:
            with self.rounding():
                return self._logits_of(self.inputs(batch)).double().log_softmax(dim=1).T

        return per_jet(self, jets, log_chances, np.nan, (len(counts),)).T - np.log(counts / counts.sum())

    def score(self, jets: Jets, signal: str | None = None, background: str | None = None) -> np.ndarray:
        """Per jet, an estimate of ln p(signal) - ln p(background). NaN for an empty jet.

        Without either class, it has a column for each of `classes`, and the difference of two is their score.
        """
        if signal is None and background is None:
            return self._all_classes(jets)
        first, second = map(self.classes.index, choose_pair(self.classes, signal, background))
        counts = self.statistics["class_counts"]

        def log_odds(batch: Jets) -> Tensor:
            with self.rounding():
                logits = self._logits_of(self.inputs(batch))
            return logits[:, first] - logits[:, second]

        # Without the training set's own odds, the score estimates the likelihood ratio.
        return per_jet(self, jets, log_odds, np.nan) - np.log(counts[first] / counts[second])
