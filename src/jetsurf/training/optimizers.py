"""Adam, or Muon for the hidden matrices with Adam for the rest."""

import math

import torch
from torch import Tensor, nn

from jetsurf.nets.hardware import has_fast_bfloat16
from jetsurf.training.settings import TrainingSettings

_NARROWEST_MUON_MATRIX = 8
_MOMENTUM = 0.95
_ALIGNMENT = 8  # of the sizes that matrix units take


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
        directions = []
        for matrices in self.by_shape.values():
            gradients = torch.stack([torch.zeros_like(m) if m.grad is None else m.grad for m in matrices])
            state = self.state[matrices[0]]
            if "momentum" not in state:
                state["momentum"] = torch.zeros_like(gradients)
            directions.append(gradients.lerp_(state["momentum"].lerp_(gradients, 1 - _MOMENTUM), _MOMENTUM))
        # A CPU is bound by its products, and a GPU by the number of its kernels.
        for stacks in [directions] if directions[0].is_cuda else [[stack] for stack in directions]:
            _orthogonalise_together(stacks, self.dtype)
        torch._foreach_mul_(directions, [0.2 * max(shape) ** 0.5 for shape in self.by_shape])
        torch._foreach_mul_(directions, group["lr"])
        weights = [matrix for matrices in self.by_shape.values() for matrix in matrices]
        torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
        torch._foreach_sub_(weights, [update for stack in directions for update in stack])


def _orthogonalise_together(stacks: list[Tensor], dtype: torch.dtype) -> None:
    """In place. Rows and columns of zeros stay zero, so matrices of any shapes can be padded into one stack."""
    wide = [stack.mT if stack.shape[1] > stack.shape[2] else stack for stack in stacks]
    shape = [_ALIGNMENT * math.ceil(max(stack.shape[axis] for stack in wide) / _ALIGNMENT) for axis in (1, 2)]
    counts = [len(stack) for stack in wide]
    padded = wide[0].new_zeros(sum(counts), *shape, dtype=dtype)
    for stack, place in zip(wide, padded.split(counts), strict=True):
        place[:, : stack.shape[1], : stack.shape[2]] = stack
    for stack, place in zip(wide, _orthogonalise(padded).split(counts), strict=True):
        stack.copy_(place[:, : stack.shape[1], : stack.shape[2]])


def _orthogonalise(x: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring all singular values of wide matrices near 1."""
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
        # A tensor, so that a captured step reads its new value.
        self.rate = torch.zeros((), device=next(model.parameters()).device)
        self.members: dict[str, torch.optim.Optimizer] = {}
        if any(p.requires_grad for p in plain + rest):
            self.members["adam"] = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
        if orthogonalised:
            self.members["muon"] = Muon(orthogonalised, settings.weight_decay)

    def step(self) -> None:
        # Fused Adam works alike either way, but complains unless this flag says whether it is being captured.
        capturing = self.rate.is_cuda and torch.cuda.is_current_stream_capturing()
        for member in self.members.values():
            for group in member.param_groups:
                group.update(lr=self.rate, capturable=capturing)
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
