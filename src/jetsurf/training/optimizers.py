"""Adam, or Muon for the hidden matrices with Adam for the rest."""

import torch
from torch import Tensor, nn

from jetsurf.training.settings import TrainingSettings

_NARROWEST_MUON_MATRIX = 8


class Optimizers:
    def __init__(self, model: nn.Module, settings: TrainingSettings) -> None:
        matrices = [module.weight for module in model.modules() if isinstance(module, nn.Linear)]
        orthogonalised = [
            m for m in matrices if settings.optimizer == "muon" and min(m.shape) >= _NARROWEST_MUON_MATRIX
        ]
        plain = [m for m in matrices if all(m is not other for other in orthogonalised)]
        rest = [p for p in model.parameters() if all(p is not matrix for matrix in matrices)]
        groups = [
            {"params": plain, "weight_decay": settings.weight_decay},
            {"params": rest, "weight_decay": 0},
        ]
        self.members: dict[str, torch.optim.Optimizer] = {
            "adam": torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
        }
        if orthogonalised:
            self.members["muon"] = torch.optim.Muon(
                orthogonalised, weight_decay=settings.weight_decay, adjust_lr_fn="match_rms_adamw"
            )

    def step(self, rate: float) -> None:
        for member in self.members.values():
            for group in member.param_groups:
                group["lr"] = rate
            member.step()
            member.zero_grad()

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{name}/{index}/{key}": value
            for name, member in self.members.items()
            for index, state in member.state_dict()["state"].items()
            for key, value in state.items()
        }

    def restore(self, groups: dict[str, dict[str, Tensor]]) -> None:
        for name, member in self.members.items():
            state: dict[int, dict[str, Tensor]] = {}
            for path, value in groups.get(name, {}).items():
                index, key = path.split("/")
                state.setdefault(int(index), {})[key] = value
            member.load_state_dict(member.state_dict() | {"state": state})
