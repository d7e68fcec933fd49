"""`continuous`: an autoregressive density without bins, in one network for all classes."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from scipy.special import gammaln, logsumexp
from torch import Tensor

from jetsurf.jets import Jets
from jetsurf.jets.reflections import MIRRORS, ODD
from jetsurf.models.continuous.angle_space import RadialStretch, fit_knots, unbound
from jetsurf.models.continuous.feature_survey import check_species, survey_features
from jetsurf.models.continuous.history import History
from jetsurf.models.continuous.next_constituent import NextConstituent
from jetsurf.models.continuous.next_features import NextFeatures
from jetsurf.models.density import BLOCK, Density, Drawn
from jetsurf.models.model import Batch
from jetsurf.models.multiplicities import Multiplicities
from jetsurf.models.per_jet import in_batches
from jetsurf.models.pt_scale import median_leading_pt
from jetsurf.models.trainable import Survey, Trainable
from jetsurf.models.transformer_settings import TransformerSettings
from jetsurf.nets.hardware import batch_size, to_device, to_host
from jetsurf.nets.threads import side_by_side
from jetsurf.nets.transformer import CACHE_GROWTH, CausalTransformer

_SURVEYED_PAIRS = 2**22
_SAMPLER_FLOATS_PER_SLOT = 50  # its random numbers, the jet and the kernels' keys
_SAMPLER_FLOATS_PER_FEATURE = 12
_LEAST_JETS_OF_A_THREAD = 1200  # with fewer, samplers mostly wait for Python's lock
_CPU_SLOTS = 2500  # of a batch to score, which then stays near the processor's cache
_SCORING_COST_OF_FEATURES = 2  # a factor, in memory


class ContinuousSettings(TransformerSettings):
    resolution: float = Field(1e-3, ge=1e-4, le=0.1)
    mirrored: bool = False


class Continuous(Density, Trainable):
    """ln p = ln P(N | class) + Σ ln p(constituent | the harder ones, N, class) - ln N!.

    A `mirrored` model is the even mixture of that density's mirror images, whose errors partly cancel.
    """

    kind = "continuous"
    static_shapes = trims_padding = takes_features = thread_safe = True
    Settings = ContinuousSettings
    settings: ContinuousSettings
    adjustable = ("mirrored",)
    presets: ClassVar = {
        "small": {
            "layers": 3,
            "width": 64,
            "heads": 4,
            "feedforward": 160,
            "mirrored": True,
            "reflections": True,
            "average": 0.05,
            "steps": 5600,
            "epochs": 40,
            "batch": 192,
            "optimizer": "muon",
            "learning_rate": 8e-3,
            "weight_decay": 0.02,
            "validation_jets": 1000,
        },
        "paper": {
            "layers": 8,
            "mirrored": True,
            "reflections": True,
            "epochs": 20,
            "batch": 1024,
            "optimizer": "muon",
            "learning_rate": 2e-3,
            "weight_decay": 0.02,
            "warmup": 500,
        },
    }

    def __init__(self, settings: ContinuousSettings, classes: Sequence[str], statistics: dict[str, Any]) -> None:
        super().__init__(settings, classes, statistics)
        self.multiplicities = Multiplicities(statistics["multiplicities"])
        symmetric = settings.mirrored and statistics["symmetric"]
        self.mirrors = np.array(statistics.get("mirrors", MIRRORS)) if symmetric else MIRRORS[:1]
        further = None
        if settings.features:
            further = NextFeatures(settings.features, statistics["choices"], len(classes), settings.width)
        size = settings.layers, settings.width, settings.heads, settings.feedforward, settings.dropout
        self.network = NextConstituent(
            len(classes),
            CausalTransformer(*size, "gelu"),
            RadialStretch(statistics["knots"]),
            torch.tensor(statistics["spread"]),
            statistics["leading_pt"],
            statistics["radius"],
            settings.resolution,
            further,
        )
        self.uniforms_per_constituent = self.network.uniforms + 2  # the last two choose the mirror image and the count

    @classmethod
    def measure(cls, settings: ContinuousSettings, survey: Survey) -> dict[str, Any]:
        jets = survey.sample
        radii = np.hypot(jets.deta[jets.mask], unbound(torch.from_numpy(jets.dphi[jets.mask]), math.pi)[0].numpy())
        points = torch.tensor(np.stack(jets[: 1 + _SURVEYED_PAIRS // settings.cap**2].columns, axis=1))
        present, previous = points[:, 0] > 0, torch.nn.functional.pad(points[..., :-1], (1, 0))
        history = History(points, present.sum(dim=1), settings.cap, settings.resolution)
        features = history.extend(previous).features[present].double()
        mirrors = survey.mirrors(names := settings.features)
        further = {"mirrors": mirrors.tolist(), "choices": survey_features(jets, names)} if names else {}
        return {
            "knots": fit_knots(radii),
            "spread": [features.mean(dim=0).tolist(), features.std(dim=0).clamp_min(0.05).tolist()],
            "leading_pt": median_leading_pt(jets),
            "radius": max(float(np.quantile(radii, 0.997)), 0.01),
            "multiplicities": survey.multiplicities[:, 1:].tolist(),
            "symmetric": len(mirrors) > 1,
        } | further

    @classmethod
    def rough_size(cls, settings: ContinuousSettings, classes: int) -> int:
        return settings.layers * settings.block_size + settings.width * (5 * settings.width + 400 + 4 * classes)

    def estimate_leading_pt(self) -> float:
        return self.statistics["leading_pt"]

    def atoms(self) -> dict[str, list[float]]:
        return {each["names"][0]: each["atoms"] for each in self.statistics.get("choices", ()) if "atoms" in each}

    def _points(self, jets: Jets) -> np.ndarray:
        check_species(jets, self.features)
        return np.stack(jets.columns_with(self.features), axis=1)

    def _log_prob_of_count(self, label: int | np.ndarray, count: np.ndarray) -> np.ndarray:
        return self.multiplicities.log_prob(label, count) - gammaln(count + 1)

    def encode(self, jets: Jets, rng: np.random.Generator) -> Batch:
        of_count = self._log_prob_of_count(jets.label, jets.multiplicity)
        values = {"points": self._points(jets), "label": jets.label, "of_count": of_count}
        return {name: self.tensor(value) for name, value in values.items()}

    def loss(self, batch: Batch) -> Tensor:
        return -self.network.log_prob(batch["points"], batch["label"], self.cap).sum() - batch["of_count"].sum()

    def draw(self, uniform: np.ndarray, label: int, top_k: int | None, with_log_prob: bool) -> Drawn:
        counts = self.multiplicities.draw(label, uniform[:, 0, -1])
        parts = self._parts(order := np.argsort(-counts, kind="stable"), counts[order])
        on_device, back = torch.from_numpy(uniform).to(self.device), self.tensor(np.argsort(order))

        def sample(rows: np.ndarray) -> tuple[Tensor, Tensor]:
            chances = on_device[self.tensor(rows), : counts[rows[0]], : self.network.uniforms]
            labels = self.tensor(np.full(len(rows), label))
            return self.network.sample(chances, labels, counts[rows], self.cap, with_log_prob)

        drawn = zip(*side_by_side([partial(sample, rows) for rows in parts], len(parts)), strict=True)
        points, gathered = (values.numpy() for values in to_host(*(torch.cat(each)[back] for each in drawn)))
        log_prob = (
            self._mixed_with_images(self.jets_from(*points.swapaxes(0, 1)), label, gathered) if with_log_prob else None
        )
        signs = self.mirrors[(uniform[:, 0, -2] * len(self.mirrors)).astype(int)].astype(points.dtype)
        axes = [None, 0, 1, *map(ODD.get, self.features)]
        return tuple(points[:, k] * (1 if axis is None else signs[:, [axis]]) for k, axis in enumerate(axes)), log_prob

    def _parts(self, order: np.ndarray, falling_counts: np.ndarray) -> list[np.ndarray]:
        """One for each thread, with about as many constituents each. That of the short jets takes few positions.

        A single thread takes two in turn, which costs no time and halves the cache.
        """
        count = self.batches_at_once(min(max(2, torch.get_num_threads()), 1 + len(order) // _LEAST_JETS_OF_A_THREAD))
        sums = falling_counts.cumsum()
        cuts = sums.searchsorted(sums[-1] * np.arange(1, count) / count)
        return [rows for rows in np.split(order, cuts) if len(rows)]

    def _mixed_with_images(self, jets: Jets, label: int, gathered: np.ndarray) -> np.ndarray:
        """ln p, given the network's sums for the first of the mirror images."""
        sums, others = gathered[None], self.mirrors[1:]
        if len(others):
            images = in_batches(self, jets, lambda batch: self._sums(batch, [label], others)[:, 0], 0.0, (len(others),))
            sums = np.concatenate([sums, images])
        return logsumexp(sums, axis=0) - math.log(len(sums)) + self._log_prob_of_count(label, jets.multiplicity)

    def _sums(self, jets: Jets, labels: Sequence[int], mirrors: np.ndarray) -> Tensor:
        """Of the network's terms, (mirrors, labels, jets)."""
        points = self.tensor(self._points(jets))
        of_jets = [torch.full((len(jets),), label, device=points.device) for label in labels]
        terms = torch.stack(list(self.network.log_probs(points, of_jets, self.cap, mirrors.tolist())))
        return terms.sum(dim=2, dtype=torch.float64).unflatten(0, (len(mirrors), len(labels)))

    def log_probs_batch(self, jets: Jets, labels: Sequence[int]) -> Tensor:
        of_count = self._log_prob_of_count(np.array(labels)[:, None], jets.multiplicity) - math.log(len(self.mirrors))
        return self._sums(jets, labels, self.mirrors).logsumexp(dim=0) + to_device(torch.tensor(of_count), self.device)

    def log_prob_batch(self, jets: Jets, label: int) -> Tensor:
        return self.log_probs_batch(jets, [label])[0].cpu()

    def sampling_batch(self) -> int:
        """The cache grows in steps, and holds only the jets that go on."""
        going_on = self.multiplicities.chance[:, ::-1].cumsum(axis=1)[:, ::-1]
        positions = math.ceil((going_on * (np.arange(self.cap) + CACHE_GROWTH))[:, ::CACHE_GROWTH].max())
        cache = 2 * self.settings.layers * self.settings.width * positions
        per_slot = _SAMPLER_FLOATS_PER_SLOT + _SAMPLER_FLOATS_PER_FEATURE * len(self.features)
        size = batch_size(self.device, cache + per_slot * self.cap, 2**27, copies=2)
        return size if self.device.type == "cuda" else min(size, BLOCK)

    def scoring_batch(self) -> int:
        floats = self.cap * max(self.settings.feedforward, self.settings.heads * self.cap)
        size = batch_size(self.device, floats * (_SCORING_COST_OF_FEATURES if self.features else 1))
        return size if self.device.type == "cuda" else min(size, math.ceil(_CPU_SLOTS / self.cap))
