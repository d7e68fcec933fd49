"""What every velocity field of jets is told beside the constituents: the time, the class and the multiplicity."""

import torch
from torch import Tensor, nn

_TIME_FREQUENCIES = 8
_CLASS_WIDTH = 8
CONDITION_WIDTH = 2 * _TIME_FREQUENCIES + _CLASS_WIDTH + 2


class ConditionedField(nn.Module):
    def __init__(self, classes: int, cap: int) -> None:
        super().__init__()
        self.cap = cap
        self.class_embedding = nn.Embedding(classes, _CLASS_WIDTH)

    def condition(self, t: Tensor, label: Tensor, count: Tensor) -> Tensor:
        phase = t[:, None] * torch.arange(1, _TIME_FREQUENCIES + 1, device=t.device)
        size = torch.stack([4 * count / self.cap - 3, (count == self.cap).to(t.dtype)], dim=1)
        return torch.cat([phase.sin(), phase.cos(), self.class_embedding(label), size], dim=1)
