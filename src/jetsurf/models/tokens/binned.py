"""`binned`: the first paper's transformer, as a configuration of `gpt`."""

from typing import Any, ClassVar

from pydantic import Field

from jetsurf.base import maxima
from jetsurf.models.tokens.gpt import Gpt
from jetsurf.models.tokens.token_model import GptSettings
from jetsurf.nets.transformer import Activation


class BinnedSettings(GptSettings):
    cap: int = Field(100, ge=1, le=maxima.CONSTITUENTS)
    training_cap: int | None = Field(50, ge=1)
    summed_embeddings: bool = True
    activation: Activation = "relu"
    layers: int = Field(8, ge=1, le=256)
    heads: int = Field(4, ge=1)
    feedforward: int = Field(256, ge=1, le=65536)


class Binned(Gpt):
    """It knows no positions, so it can train on 50 constituents and then sample and score 100."""

    kind = "binned"
    Settings = BinnedSettings
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "small": Gpt.presets["small"],
        "paper": {
            "dropout": 0.1,
            "epochs": 50,
            "batch": 200,  # 100 for each of two classes
            "learning_rate": 5e-4,
            "schedule": "cosine",
            "final_rate": 2e-3,
            "validation_fraction": 0.25,  # 200,000 jets beside 600,000 for training
            "validation_jets": 200_000,
        },
    }
