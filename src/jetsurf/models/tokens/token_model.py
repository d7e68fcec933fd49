"""Transformers over sequences of voxel tokens, and how they are trained."""

from collections.abc import Sequence
from typing import Any, Literal, Self, cast

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from jetsurf.base import maxima
from jetsurf.jets import Jets, class_index
from jetsurf.models.model import Batch, RoundingSettings
from jetsurf.models.tokens.voxel_gpt import VoxelGpt
from jetsurf.models.tokens.voxels import Voxels
from jetsurf.models.trainable import Survey, Trainable
from jetsurf.models.transformer_settings import TransformerSettings
from jetsurf.nets.hardware import batch_size
from jetsurf.nets.transformer import Activation, CausalTransformer

_LEADING_PT_PLACE = 0.7  # how far up the range of ln pT a leading constituent typically lies


class GptSettings(TransformerSettings, RoundingSettings):
    pt_bins: int = Field(39, ge=1)
    angle_bins: int = Field(29, ge=1)
    smooth_start: bool = False
    summed_embeddings: bool = False
    activation: Activation = "gelu"
    shared: bool = False
    head: Literal["voxels", "chain"] = "voxels"
    training_cap: int | None = Field(None, ge=1)

    @property
    def voxels(self) -> int:
        return (self.pt_bins + 2) * (self.angle_bins + 2) ** 2

    @model_validator(mode="after")
    def _vocabulary_within_limit(self) -> Self:
        maxima.check(self.voxels, maxima.VOCABULARY, "voxels")
        if self.training_cap is not None and not self.summed_embeddings:
            raise ValueError("training_cap needs summed_embeddings, since later positions would never be learned")
        return self


class TokenModel(Trainable):
    """A model of the token sequences of jets, with a network per class or one for all."""

    Settings = GptSettings
    settings: GptSettings
    trims_padding = True

    def __init__(self, settings: GptSettings, classes: Sequence[str], statistics: dict[str, Any]) -> None:
        super().__init__(settings, classes, statistics)
        self.voxels = Voxels(statistics["log_pt_range"], settings.pt_bins, settings.angle_bins)
        size = settings.layers, settings.width, settings.heads, settings.feedforward, settings.dropout
        chain = settings.head == "chain"
        self.uniforms_per_token = 3 if chain else 2
        layout = settings.smooth_start, settings.summed_embeddings, chain, len(classes) * settings.shared
        self.networks = nn.ModuleList(
            VoxelGpt(self.voxels.shape, self.cap, CausalTransformer(*size, settings.activation), *layout)
            for _ in range(1 if settings.shared else len(classes))
        )

    @classmethod
    def measure(cls, settings: GptSettings, survey: Survey) -> dict[str, Any]:
        return {"log_pt_range": list(Voxels.log_pt_range(survey.sample))}

    @classmethod
    def rough_size(cls, settings: GptSettings, classes: int) -> int:
        return (1 if settings.shared else classes) * (
            settings.layers * settings.block_size + settings.voxels * settings.width
        )

    def estimate_leading_pt(self) -> float:
        low, high = self.statistics["log_pt_range"]
        return float(np.exp(low + _LEADING_PT_PLACE * (high - low)))

    def network(self, label: int) -> VoxelGpt:
        return cast(VoxelGpt, self.networks[0 if self.settings.shared else label])

    def parts(self) -> dict[str, list[int]]:
        if self.settings.shared:
            return super().parts()
        return {f"networks.{label}.": [label] for label in range(len(self.classes))}

    def encode(self, jets: Jets, rng: np.random.Generator) -> Batch:
        return {"tokens": self.tensor(self.voxels.tokens(jets)), "label": self.tensor(jets.label)}

    def loss(self, batch: Batch) -> Tensor:
        tokens, labels = batch["tokens"], batch["label"]
        cap = min(self.settings.training_cap or self.cap, self.cap)
        if self.settings.shared:
            return self.network(0).loss(tokens, cap, labels)
        return torch.stack([self.network(k).loss(tokens[labels == k], cap) for k in labels.unique().tolist()]).sum()

    def sample_tokens(self, count: int, jet_class: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Sequences as they are generated, (count, cap), and the ln p that the sampler gathered."""
        label = class_index(self.classes, jet_class)
        uniform = torch.tensor(rng.random((count, self.cap, self.uniforms_per_token)), device=self.device)
        with torch.inference_mode():
            parts = [self.network(label).sample(u, None, label) for u in uniform.split(self.sampling_batch())]
        tokens, log_prob = (torch.cat(each).cpu().numpy() for each in zip(*parts, strict=True))
        return tokens, log_prob

    def token_log_prob(self, tokens: np.ndarray, jet_class: str) -> np.ndarray:
        """ln p of sequences in the order given, without the terms that make it a density of jets."""
        label, batches = class_index(self.classes, jet_class), self.tensor(tokens).split(self.scoring_batch())
        with torch.inference_mode():
            return torch.cat([self.network(label).log_prob(x, None, label) for x in batches]).cpu().numpy()

    def sampling_batch(self) -> int:
        cache = 2 * self.settings.layers * self.settings.width * self.cap
        return batch_size(self.device, cache, 15 * 2**23, copies=0.5 if self.rounds else 1)

    def scoring_batch(self) -> int:
        return batch_size(self.device, self.settings.feedforward * self.cap, cpu_floats=2**22, copies=4)
