"""Which device and precision to use, and how much work to hand it at once."""

import ctypes
import os
import platform

import torch

from jetsurf.base.errors import JetsurfError


def choose_device(name: str = "auto") -> torch.device:
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        _keep_freed_memory()
        return torch.device("cpu")
    if name not in ("auto", "cuda"):
        raise JetsurfError(f"unknown device {name!r}; choose from auto, cpu, cuda")
    if not torch.cuda.is_available():
        raise JetsurfError("device 'cuda' was asked for, but PyTorch finds no GPU")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())


def _keep_freed_memory() -> None:
    """By default glibc hands each large tensor back to the system, and the page faults cost a quarter of a step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)
        ctypes.CDLL(None).mallopt(trim_threshold, 2**29)


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    abilities = torch.cpu.get_capabilities()
    return bool(abilities.get("avx512_bf16") or abilities.get("amx_bf16"))


def batch_size(device: torch.device, floats_per_jet: int, cpu_floats: int = 2**20) -> int:
    """Jets at once: on a CPU what keeps the largest tensor near its cache, on a GPU what keeps it busy."""
    floats = torch.cuda.get_device_properties(device).total_memory // 256 if device.type == "cuda" else cpu_floats
    return max(1, floats // floats_per_jet)
