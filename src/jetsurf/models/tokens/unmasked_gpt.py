"""The GPT as SURF's authors run it, for an ablation: any token may follow any other."""

from collections.abc import Sequence
from typing import Any

from jetsurf.models.tokens.gpt import Gpt
from jetsurf.models.tokens.token_model import GptSettings, TokenModel


class UnmaskedGpt(TokenModel):
    """A model of token sequences alone. Many sequences give one jet, so it has no exact density of jets."""

    kind = "unmasked-gpt"
    noun = "model of token sequences"
    presets = Gpt.presets

    def __init__(self, settings: GptSettings, classes: Sequence[str], statistics: dict[str, Any]) -> None:
        super().__init__(settings, classes, statistics)
        for label in range(len(classes)):
            self.network(label).masked = False
