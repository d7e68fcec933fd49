"""Settings of the whole process, which the command may make and the library may not."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
_KEPT_KERNELS = 128


def keep_freed_memory() -> None:
    """By default glibc hands each large tensor back to the system, and the page faults cost a quarter of a step."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**25)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 2**29)


def keep_fewer_kernels() -> None:
    """oneDNN compiles a kernel for each shape. By default 1,024 are kept, which take 0.5 GB and split the heap."""
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, str(_KEPT_KERNELS))
