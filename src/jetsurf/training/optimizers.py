"""Adam, or Muon for the hidden matrices with Adam for the rest."""

import torch
from torch import Tensor, nn

from jetsurf.nets.hardware import has_fast_bfloat16
from jetsurf.training.settings import TrainingSettings

_NARROWEST_MUON_MATRIX = 8
_MOMENTUM = 0.95


class Muon(torch.optim.Optimizer):
    """`torch.optim.Muon` with Adam's step size, on all matrices of one shape at once.

    For small networks, PyTorch's loop over the matrices takes a third of the whole step.
    """

    def __init__(self, matrices: list[Tensor], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})
        self.dtype = torch.bfloat16 if has_fast_bfloat16(matrices[0].device) else torch.float32
        self.by_shape: dict[torch.Size, list[Tensor]] = {}
        for matrix in matrices:
            self.by_shape.setdefault(matrix.shape, []).append(matrix)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for shape, matrices in self.by_shape.items():
            gradients = torch.stack([torch.zeros_like(m) if m.grad is None else m.grad for m in matrices])
            state = self.state[matrices[0]]
            momentum = state.setdefault("momentum", torch.zeros_like(gradients)).lerp_(gradients, 1 - _MOMENTUM)
            updates = _orthogonalise(gradients.lerp_(momentum, _MOMENTUM).to(self.dtype)).to(gradients.dtype)
            for matrix, update in zip(matrices, updates * (0.2 * max(shape) ** 0.5), strict=True):
                matrix.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"])


def _orthogonalise(x: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring all singular values near 1."""
    if x.shape[1] > x.shape[2]:
        return _orthogonalise(x.mT.contiguous()).mT
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp_min(1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Optimizers:
    def __init__(self, model: nn.Module, settings: TrainingSettings) -> None:
        matrices = [module.weight for module in model.modules() if isinstance(module, nn.Linear)]
        orthogonalised = [
            m for m in matrices if settings.optimizer == "muon" and min(m.shape) >= _NARROWEST_MUON_MATRIX
        ]
        plain = [m for m in matrices if all(m is not other for other in orthogonalised)]
        rest = [p for p in model.parameters() if all(p is not matrix for matrix in matrices)]
        groups = [{"params": plain, "weight_decay": settings.weight_decay}, {"params": rest, "weight_decay": 0}]
        self.members: dict[str, torch.optim.Optimizer] = {}
        if any(p.requires_grad for p in plain + rest):
            self.members["adam"] = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
        if orthogonalised:
            self.members["muon"] = Muon(orthogonalised, settings.weight_decay)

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
            for path, value in groups[name].items():
                index, key = path.split("/")
                state.setdefault(int(index), {})[key] = value
            member.load_state_dict(member.state_dict() | {"state": state})
