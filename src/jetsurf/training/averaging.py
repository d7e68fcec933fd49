"""A running mean of a model's weights, which takes out the noise of the last steps."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from torch import Tensor, nn
from torch.optim.swa_utils import get_swa_multi_avg_fn


class Average:
    """It reaches back over about the last `share` of the steps so far. A share of 0 turns it off.

    PyTorch's `AveragedModel` would copy the whole model, and average its counters and constant buffers too.
    """

    def __init__(self, model: nn.Module, share: float) -> None:
        self.share = share
        self.live = {name: x for name, x in model.state_dict().items() if share and x.is_floating_point()}
        self.weights = {name: x.clone() for name, x in self.live.items()}

    def update(self, step: int) -> None:
        """The mean so far counts as `share * step` sets of weights, and the new ones as one more."""
        if self.share:
            get_swa_multi_avg_fn()(list(self.weights.values()), list(self.live.values()), self.share * step)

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
