"""Which device and precision to use, and how much work to hand it at once."""

import os
import re

import torch
from torch import Tensor

from jetsurf.base.errors import JetsurfError
from jetsurf.base.progress import say

_GPU_SHARE = 16  # so that a dozen processes can share a GPU
MOST_JETS = 2**15  # at once; a GPU's attention kernels take fewer than 2¹⁶


def choose_device(name: str = "auto") -> torch.device:
    """`auto` takes the CPU only where there is no GPU, and Slurm gave none."""
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", name := str(name)):
        raise JetsurfError(f"unknown device {name!r}; choose from auto, cpu, cuda, or one GPU as in cuda:1")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available() and not _slurm_gave_gpus()):
        return torch.device("cpu")
    try:
        torch.cuda.init()
    except Exception as error:  # its type depends on the cause
        wanted = "Slurm gave this job a GPU" if name == "auto" and _slurm_gave_gpus() else f"device is {name!r}"
        cause = str(error).strip().partition("\n")[0]
        raise JetsurfError(f"{wanted}, but CUDA does not start ({cause}); mend that, or choose device 'cpu'") from None
    return torch.device("cuda", _gpu_index(name))


def _slurm_gave_gpus() -> bool:
    """The first variable is a count. The others, which older Slurm sets too, list the GPUs from 0."""
    count = os.environ.get("SLURM_GPUS_ON_NODE")
    return count != "0" if count else bool(os.environ.get("SLURM_JOB_GPUS") or os.environ.get("SLURM_STEP_GPUS"))


def _gpu_index(name: str) -> int:
    count, local_rank = torch.cuda.device_count(), int(os.environ.get("LOCAL_RANK", 0))
    if ":" not in name:
        return local_rank % count
    index = int(name.removeprefix("cuda:"))
    if index >= count:
        raise JetsurfError(f"there is no device {name!r}; the last GPU that PyTorch sees is cuda:{count - 1}")
    if index != local_rank % count and int(os.environ.get("LOCAL_WORLD_SIZE", 1)) > 1:
        raise JetsurfError(
            f"under torchrun each process takes its own GPU, not {name!r}; "
            "give device 'cuda', and choose the GPUs with CUDA_VISIBLE_DEVICES"
        )
    return index


def announce_device(device: torch.device) -> None:
    """Say where the work will run. A command or a study does so once, at its start."""
    if device.type == "cuda":
        say(f"Running on {device} ({torch.cuda.get_device_name(device)}).")
    else:
        say(f"Running on the CPU (threads: {torch.get_num_threads()}).")


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    abilities = torch.cpu.get_capabilities()
    return bool(abilities.get("avx512_bf16") or abilities.get("amx_bf16"))


def batch_size(device: torch.device, floats_per_jet: int, cpu_floats: int = 2**20, copies: float = 10) -> int:
    """Jets at once: on a CPU what keeps the largest tensor near its cache, on a GPU what keeps it busy.

    There, `copies` of that tensor must fit into a share of the memory, and into half of what is free.
    """
    if device.type != "cuda":
        return max(1, cpu_floats // floats_per_jet)
    free, total = torch.cuda.mem_get_info(device)
    room = min(total // _GPU_SHARE, (free + torch.cuda.memory_reserved(device)) // 2)
    return max(1, min(MOST_JETS, int(room / (4 * copies * floats_per_jet))))


def to_device(values: Tensor, device: torch.device) -> Tensor:
    """From pinned memory, so that the host need not wait for the GPU."""
    return values.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else values


def to_host(*tensors: Tensor) -> list[Tensor]:
    """Wait for the GPU once, and not for each tensor."""
    copies = [tensor.to("cpu", non_blocking=True) for tensor in tensors]
    for device in {tensor.device for tensor in tensors if tensor.is_cuda}:
        torch.cuda.synchronize(device)
    return copies
