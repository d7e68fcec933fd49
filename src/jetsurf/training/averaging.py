"""A running mean of a model's weights, which takes out the noise of the last steps."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from torch import Tensor, nn


class Average:
    """It reaches back over about the last `share` of the steps so far. A share of 0 turns it off."""

    def __init__(self, model: nn.Module, share: float) -> None:
        self.share = share
        self.live = {name: x for name, x in model.state_dict().items() if share and x.is_floating_point()}
        self.weights = {name: x.clone() for name, x in self.live.items()}

    def update(self, step: int) -> None:
        for name, mean in self.weights.items():
            mean.lerp_(self.live[name], 1 / (1 + self.share * step))

    def restore(self, stored: Mapping[str, Tensor]) -> None:
        _copy(stored, self.weights)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Let the model have the mean weights for a while."""
        own = {name: x.clone() for name, x in self.live.items()}
        _copy(self.weights, self.live)
        try:
            yield
        finally:
            _copy(own, self.live)


def _copy(source: Mapping[str, Tensor], target: Mapping[str, Tensor]) -> None:
    for name, values in target.items():
        values.copy_(source[name])
