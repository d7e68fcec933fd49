"""Which device and precision to use, and how much work to hand it at once."""

import os

import torch

from jetsurf.base.errors import JetsurfError


def choose_device(name: str = "auto") -> torch.device:
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if name not in ("auto", "cuda"):
        raise JetsurfError(f"unknown device {name!r}; choose from auto, cpu, cuda")
    if not torch.cuda.is_available():
        raise JetsurfError("device 'cuda' was asked for, but PyTorch finds no GPU")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    abilities = torch.cpu.get_capabilities()
    return bool(abilities.get("avx512_bf16") or abilities.get("amx_bf16"))


def batch_size(device: torch.device, floats_per_jet: int, cpu_floats: int = 2**20) -> int:
    """Jets at once: on a CPU what keeps the largest tensor near its cache, on a GPU what keeps it busy."""
    floats = (
        torch.cuda.get_device_properties(device).total_memory // 256 if device.type == "cuda" else cpu_floats
    )
    return max(1, floats // floats_per_jet)
