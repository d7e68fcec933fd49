"""`gpt`: SURF's autoregressive model of voxel tokens."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from jetsurf.jets import Jets
from jetsurf.models.density import Density, Drawn
from jetsurf.models.tokens.token_model import GptSettings, TokenModel


class Gpt(TokenModel, Density):
    """ln p = ln p(tokens) + ln p(jet | tokens). The pT bin never rises, which makes this exact."""

    kind = "gpt"
    noun = "model of tokens"
    adjustable = ("inference",)
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "small": {
            "layers": 2,
            "width": 64,
            "heads": 4,
            "feedforward": 256,
            "smooth_start": True,
            "steps": 4000,
            "batch": 128,
            "optimizer": "muon",
            "learning_rate": 8e-3,
            "validate_every": 500,
            "validation_jets": 500,
        },
        "paper": {
            "dropout": 0.1,
            "epochs": 150,
            "batch": 512,  # 256 for each of two classes
            "schedule": "cosine",
            "decay_end": 2 / 3,
            "final_rate": 0.1,
            "validation_fraction": 0.2,
            "validation_jets": 2_000_000,  # of SURF's 10 million a class
        },
    }

    def __init__(self, settings: GptSettings, classes: Sequence[str], statistics: dict[str, Any]) -> None:
        super().__init__(settings, classes, statistics)
        self.has_top_k = settings.head == "voxels"
        self.uniforms_per_constituent = self.uniforms_per_token + 3  # which smear it over its voxel

    def draw(self, uniform: np.ndarray, label: int, top_k: int | None, with_log_prob: bool) -> Drawn:
        chances = torch.tensor(uniform[..., :-3], device=self.device)
        with self.rounding(top_k is None):  # rounded logits would tie at rank k
            tokens, log_prob = self.network(label).sample(chances, top_k, label)
        pt, deta, dphi = self.voxels.smear(tokens.cpu().numpy(), uniform[..., -3:])
        if not with_log_prob:
            return (pt, deta, dphi), None
        return (pt, deta, dphi), log_prob.cpu().numpy() + self.voxels.log_density(self.jets_from(pt, deta, dphi))

    def evaluate(self, jets: Jets, label: int, top_k: int | None) -> Tensor:
        with self.rounding(top_k is None):
            of_tokens = self.network(label).log_prob(self.tensor(self.voxels.tokens(jets)), top_k, label)
        return of_tokens.cpu() + torch.from_numpy(self.voxels.log_density(jets))
