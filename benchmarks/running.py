"""What the benchmarks share: running the command, and watching its memory."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path


def jetsurf(*arguments):
    return [sys.executable, "-m", "jetsurf", *map(str, arguments)]


def settings(values, table=""):
    return [word for name, value in values.items() for word in ("--set", f"{table}{name}={value}")]


def watch(command):
    """Run a command, and give its seconds and its peak resident memory in GB. Linux only."""
    started, peak = time.monotonic(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError, IndexError):
                peak = int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
            time.sleep(0.01)
    if process.returncode:
        sys.exit(f"failed: {' '.join(command[:6])} ...")
    return time.monotonic() - started, peak * 1024 / 1e9
