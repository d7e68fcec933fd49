"""What the benchmarks share: running the command, and watching its memory."""

import contextlib
import itertools
import subprocess
import sys
import time
from pathlib import Path

_SECONDS_BETWEEN_LOOKS, _LOOKS_PER_SUM = 0.02, 100  # a sum takes tens of milliseconds


def jetsurf(*arguments):
    return [sys.executable, "-m", "jetsurf", *map(str, arguments)]


def settings(values, table=""):
    return [word for name, value in values.items() for word in ("--set", f"{table}{name}={value}")]


def _kilobytes(process, file, name):
    return int(Path(f"/proc/{process}/{file}").read_text().split(f"{name}:")[1].split()[0])


def _with_workers(process):
    """Their memory together, in which a page that they share counts once."""
    workers = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    return sum(_kilobytes(each, "smaps_rollup", "Pss") for each in (process, *workers)) if workers else 0


def watch(command, log=None):
    """Run a command, and give its seconds and its peak resident memory in GB. Linux only."""
    started, peak = time.monotonic(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log) as process:
        for look in itertools.takewhile(lambda _: process.poll() is None, itertools.count()):
            with contextlib.suppress(OSError, IndexError):
                peak = max(peak, _kilobytes(process.pid, "status", "VmHWM"))
                if not look % _LOOKS_PER_SUM:
                    peak = max(peak, _with_workers(process.pid))
            time.sleep(_SECONDS_BETWEEN_LOOKS)
    if process.returncode:
        sys.exit(f"failed: {' '.join(command[:6])} ...")
    return time.monotonic() - started, peak * 1024 / 1e9
