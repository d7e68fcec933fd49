"""The GPT as SURF's authors run it, for an ablation: any token may follow any other."""

from collections.abc import Sequence
from typing import Any, NoReturn

from jetsurf.base.errors import JetsurfError
from jetsurf.models.tokens.gpt import Gpt, GptSettings


class UnmaskedGpt(Gpt):
    """A model of token sequences alone. Many sequences give one jet, so it has no exact density of jets."""

    kind = "unmasked-gpt"

    def __init__(self, settings: GptSettings, classes: Sequence[str], statistics: dict[str, Any]) -> None:
        super().__init__(settings, classes, statistics)
        for label in range(len(classes)):
            self.network(label).masked = False

    def draw(self, *_: Any) -> NoReturn:
        raise JetsurfError("the authors' GPT has no exact density of jets; only `study surf` uses it")

    def evaluate(self, *_: Any) -> NoReturn:
        self.draw()
