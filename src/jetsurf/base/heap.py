"""Memory that is free, but that glibc still holds."""

import ctypes
import platform


def release_freed_memory() -> None:
    """Hand it back, between large pieces of work. One small array in use can keep hundreds of MB around it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
