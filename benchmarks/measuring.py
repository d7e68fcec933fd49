"""Time, peak memory and arithmetic of one piece of work, and the rows that compare contenders. Linux only."""

import argparse
import contextlib
import gc
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from jetsurf.base.heap import release_freed_memory
from jetsurf.cli.allocator import keep_freed_memory
from jetsurf.nets import kernels
from jetsurf.nets.hardware import choose_device, has_fast_bfloat16
from jetsurf.pipeline.machine import one_thread

keep_freed_memory()  # as the command does; the baselines gain from it too
DEVICE = choose_device()
PRECISIONS = ("float32", "bfloat16") if has_fast_bfloat16(DEVICE) else ("float32",)
ON_GPU = DEVICE.type == "cuda"
SCALE = 16 if ON_GPU else 1  # of the numbers of jets
ROWS = []  # all that `compare` has printed
_REPEAT_SECONDS = 0.3 if ON_GPU else 2
_LONG_SECONDS = 4 if ON_GPU else 2  # a shorter first run may have been mostly its warm-up
_COLUMNS = "{:32} {:22} {:>10} {:>8} {:>9} {:>8} {:>6}"


def _made_folder(text):
    Path(text).mkdir(parents=True, exist_ok=True)
    return Path(text)


def parser(description, parts):
    arguments = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    arguments.add_argument("jets", help="top and QCD jets")
    arguments.add_argument("scratch", type=_made_folder, help="a folder for weights and files, which later runs reuse")
    arguments.add_argument("--only", type=lambda text: text.split(","), default=list(parts), help=",".join(parts))
    return arguments


def seconds_of(work):
    started = time.perf_counter()
    result = work()
    if ON_GPU:
        torch.cuda.synchronize()
    return time.perf_counter() - started, result


def _status(name):
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{name}:")[1].split()[0])


def _watch_memory():
    """A function that gives the bytes added at the peak since this call: on a GPU, of its memory."""
    gc.collect()
    if ON_GPU:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        return lambda: torch.cuda.max_memory_allocated() - before
    release_freed_memory()
    Path("/proc/self/clear_refs").write_text("5")
    before = _status("VmRSS")
    return lambda: _status("VmHWM") - before


def products(work):
    """The floating-point operations in the matrix products of `work`."""

    def of_linear(x, *_, out_shape, **__):
        return 2 * x[-1] * math.prod(out_shape)

    ours = {torch.ops.mkldnn._linear_pointwise: of_linear} if kernels._HAS_ONEDNN else {}
    with one_thread(), FlopCounterMode(display=False, custom_mapping=ours) as counter:  # it counts in no other thread
        work()
    return counter.get_total_flops()


@cache
def machine_rate(precision):
    """Operations a second in a large matrix product, by the faster of PyTorch's routes."""
    size = 8192 if ON_GPU else 2048
    x = torch.randn(size, size, device=DEVICE, dtype=getattr(torch, precision))
    with torch.inference_mode():
        return 2 * size**3 / min(seconds_of(lambda f=f: f(x, x))[0] for f in [kernels.linear, torch.mm] * 8)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def error_against(truth):
    return lambda found: rms(found[: len(truth)] - truth[: len(found)])


@dataclass
class Contender:
    """`work(count)` does `count` jets, or a `share` of their equal steps, and gives what `error` takes."""

    name: str
    precision: str
    work: Callable
    count: int
    error: Callable | None = None
    share: float = 1
    ours: bool = False


@contextlib.contextmanager
def as_authors_run(precision):
    """PyTorch's own kernels, also where a baseline is made of our modules."""
    autocast = torch.autocast(DEVICE.type, torch.bfloat16, enabled=precision == "bfloat16")
    with autocast, mock.patch.object(kernels, "_HAS_ONEDNN", False):
        yield


def machine():
    name = torch.cuda.get_device_name(DEVICE) if ON_GPU else "cpu"
    return f"{name}, {torch.get_num_threads()} threads, torch {torch.__version__}"


def heading():
    rates = ", ".join(f"{machine_rate(name) / 1e9:,.0f} in {name}" for name in PRECISIONS)
    print(f"{machine()}. GFLOP/s: {rates}\n")
    print(_COLUMNS.format("work", "contender", "jets/s", "ratio", "error", "MB", "share"))


def compare(work, contenders):
    """A row for each. Its time is the best of some runs, and the ratio is to the first row."""
    first = None
    for each in contenders:
        peak, times = _watch_memory(), []
        while sum(times) < (_REPEAT_SECONDS if len(times) > 1 else _LONG_SECONDS):
            seconds, result = seconds_of(lambda each=each: each.work(each.count))
            times.append(seconds)
        rate, megabytes = each.count * each.share / min(times), peak() / 1e6
        first, error = first or rate, f"{each.error(result):.2g}" if each.error else ""
        few = max(1, each.count // 4)
        operations = products(lambda each=each, few=few: each.work(few)) / few if each.ours and not ON_GPU else 0
        share = f"{operations * rate / each.share / machine_rate(each.precision):.0%}" if operations else ""
        speed = f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"
        row = work, f"{each.name}, {each.precision}", speed, f"{rate / first:,.1f}×", error, f"{megabytes:,.0f}", share
        print(_COLUMNS.format(*row), flush=True)
        described = {"work": work, "contender": each.name, "precision": each.precision, "jets": each.count}
        ROWS.append(described | {"jets_per_second": rate, "ratio": rate / first, "error": error, "MB": megabytes})
